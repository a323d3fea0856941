"""`fetch` against the tests' loopback servers: completeness, recovery and download speed.

The photos are synthetic, and no live service is called. Usage: python benchmarks/fetch.py
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from harness import header, landloom, python, row

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from services.photo_servers import BOX, FLICKR_KEY, MAPILLARY_KEY, PHOTO_SERVERS, Panoramax, scatter

KEYS = {"FLICKR_API_KEY": FLICKR_KEY, "MAPILLARY_ACCESS_TOKEN": MAPILLARY_KEY}
SEQUENTIAL = """
import httpx, pathlib
with httpx.Client(trust_env=False) as client:
    for item in client.get("{url}/api/search", params={{"bbox": "{box}", "limit": 10000}}).json()["features"]:
        pathlib.Path("{folder}", item["id"]).write_bytes(client.get(item["assets"]["thumb"]["href"]).content)
"""
AREA = ",".join(map(str, BOX))


def arguments(server, folder):
    return [
        "fetch",
        AREA,
        "-o",
        folder,
        "--from",
        server.name,
        "--service-url",
        f"{server.name}={server.url}",
    ]


def completeness(folder):
    header("service", "photos", "listed", "twice", "shortfall said", "requests", "CPU s", "peak MB")
    for kind in PHOTO_SERVERS:
        server = kind(scatter(80_000, pile=700))
        cost = landloom(*arguments(server, folder / kind.name), "--list-only", "--json", env=KEYS)
        ids = pd.read_csv(folder / kind.name / "photos.csv").id
        said = '"shortfall"' in cost.stdout
        row(
            kind.name,
            80_000,
            ids.nunique(),
            ids.duplicated().sum(),
            said,
            len(server.seen),
            cost.cpu_s,
            cost.peak_mb,
        )
        server.close()


def recovery(folder):
    server = Panoramax(scatter(8000))
    landloom(*arguments(server, folder / "clean"), "--max-photos=600")
    server.served.clear()
    server.failing = 0.2
    command = [*arguments(server, folder / "hurt"), "--max-photos=600"]
    with subprocess.Popen([sys.executable, "-m", "landloom", *command]) as process:
        while process.poll() is None and len(list(folder.glob("hurt/photos/*"))) < 300:
            time.sleep(0.02)
        process.kill()
    kept = {f"/img/{path.stem.partition('-')[2]}.jpg" for path in folder.glob("hurt/photos/*")}
    landloom(*command)
    clean, hurt = (
        {path.name: path.read_bytes() for path in (folder / name).rglob("*.*") if path.suffix != ".gpkg"}
        for name in ("clean", "hurt")
    )
    twice = {name for name, count in server.served.items() if count > 1}
    header("images at the kill", "same files as a clean run", "of those, sent twice", "in flight, sent twice")
    row(len(kept), clean == hurt, len(twice & kept), len(twice - kept))
    server.close()


def speed(folder, count=600):
    server = Panoramax(scatter(count))
    server.latency = 0.1

    def span():
        """From the first request to the last, as the server saw them."""
        times = [seen[0] for seen in server.seen]
        server.seen.clear()
        return times[-1] - times[0]

    peer, peer_span = python(SEQUENTIAL.format(url=server.url, box=AREA, folder=folder)), span()
    ours, our_span = landloom(*arguments(server, folder / "fast")), span()
    header(f"{count} images at 100 ms", "sequential wall s", "landloom wall s", "ratio")
    row("the requests", peer_span, our_span, peer_span / our_span)
    row("the whole process", peer.wall_s, ours.wall_s, peer.wall_s / ours.wall_s)
    server.close()


if __name__ == "__main__":
    for part in (completeness, recovery, speed):
        with tempfile.TemporaryDirectory() as scratch:
            part(Path(scratch))

"""Drawing: the sheet and the page against GeoPandas, the page of 100,000 regions, review and the demo.

    python benchmarks/publish.py [draw] [page] [review] [demo]

The regions are Cambridge's parcels, repeated side by side, with random probabilities: those
compress worse than real ones, so the sizes err on the large side.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
from harness import DATA, header, landloom, python, row

from landloom import load_legend, review_map
from landloom.core.evidence import Evidence, label_columns, with_columns
from landloom.core.summary import Summary
from landloom.project.files import write_project
from landloom.publish.folder import publish_map
from landloom.publish.styled import write_labelled

LEGEND = load_legend("urban")
READ = "import geopandas; rows = geopandas.read_file({0!r}, layer='regions'); "
PLOT = READ + (
    "axes = rows.plot('label', legend=True, edgecolor='k', linewidth=0.1, figsize=(11.69, 8.27)); "
    "axes.figure.savefig({1!r}, dpi=300)"
)
PEERS = {"png": PLOT, "pdf": PLOT, "html": READ + "rows.explore('label', tiles=None).save({1!r})"}


def staged(count: int) -> tuple[gpd.GeoDataFrame, list[Evidence]]:
    parcels = gpd.read_file(DATA / "places/cambridge_ma/parcels.gpkg").geometry
    copies = [parcels.translate(8000 * (i % 3), 6000 * (i // 3)) for i in range(count // len(parcels) + 1)]
    shapes = pd.concat(copies, ignore_index=True)[:count]
    rng = np.random.default_rng(0)

    def random(names: list[str]) -> pd.DataFrame:
        return pd.DataFrame(rng.dirichlet(np.full(len(names), 0.5), count), columns=names)

    ids = [f"{block}-{lot}" for block, lot in rng.integers(1, 9999, (count, 2))]
    columns = label_columns(random(LEGEND.names)).assign(area_m2=shapes.area, decided_by="buildings")
    sources = {"photos": 9, "buildings": 4, "image": 5, "context": 9}
    evidence = [
        Evidence(name, random(LEGEND.names[:classes]), rng.random(count), pd.DataFrame(), trust=0.9)
        for name, classes in sources.items()
    ]
    return with_columns(gpd.GeoDataFrame({"id": ids}, geometry=shapes), columns), evidence


def draw(folder: Path) -> None:
    header("regions", "output", "CPU s", "GeoPandas CPU s", "ratio", "MB", "its MB", "peak MB", "its peak MB")
    for count in (1500, 13_000, 100_000):
        layer = folder / f"{count}.gpkg"
        write_labelled(staged(count)[0], layer, LEGEND, Summary())
        for kind, code in PEERS.items():
            mine, theirs = folder / f"{count}.{kind}", folder / f"peer{count}.{kind}"
            ours = landloom("draw", layer, "-o", mine)
            peer = python(code.format(str(layer), str(theirs)), env={"MPLBACKEND": "agg"})
            sizes = (path.stat().st_size / 1e6 for path in (mine, theirs))
            row(
                count,
                kind,
                ours.cpu_s,
                peer.cpu_s,
                peer.cpu_s / ours.cpu_s,
                *sizes,
                ours.peak_mb,
                peer.peak_mb,
            )


def page(folder: Path) -> None:
    from playwright.sync_api import sync_playwright

    table, evidence = staged(100_000)
    started = time.process_time()
    publish_map(folder, table, LEGEND, Summary(), evidence=evidence, id_column="id")
    cpu_s = time.process_time() - started
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        tab, tools = browser.new_page(), browser.new_browser_cdp_session()

        def browser_cpu_s() -> float:
            return sum(
                process["cpuTime"] for process in tools.send("SystemInfo.getProcessInfo")["processInfo"]
            )

        time.sleep(3)  # let the browser finish starting
        idle = browser_cpu_s()
        tab.goto((folder / "map.html").as_uri(), timeout=120_000)
        drawn = tab.wait_for_selector("body[data-drawn-ms]", timeout=120_000).get_attribute("data-drawn-ms")
        drawing_s = browser_cpu_s() - idle
    header("regions", "all five files, CPU s", "map.html MB", "drawn after s", "Chromium's CPU s")
    row(
        len(table),
        cpu_s,
        (folder / "map.html").stat().st_size / 1e6,
        int(drawn) / 1e3,
        drawing_s,
    )


def review(folder: Path) -> None:
    """Label Cambridge's parcels as they are offered, by key, with their true classes."""
    from playwright.sync_api import sync_playwright

    place = DATA / "places/cambridge_ma"
    truth = gpd.read_file(place / "parcels.gpkg")["land_use"]
    names = sorted(truth.dropna().unique())
    tables = {"regions": "parcels", "buildings": "buildings"}
    document = {name: {"path": str(place / f"{file}.gpkg")} for name, file in tables.items()}
    document |= {
        "context": {"zoning": str(place / "zoning.gpkg")},
        "legend": {"classes": {n: {} for n in names}},
    }
    write_project(folder / "project.toml", document)
    started = time.process_time()
    with review_map(folder, browser=False, workers=1) as running, sync_playwright() as driver:
        opening_s, learning, showing = time.process_time() - started, [], []
        tab = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tools = tab.context.new_cdp_session(tab)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def page_cpu_s() -> float:
            return next(
                m["value"]
                for m in tools.send("Performance.getMetrics")["metrics"]
                if m["name"] == "TaskDuration"
            )

        tab.goto(running.url)
        tab.get_by_text("up to date").wait_for(timeout=300_000)
        tab.keyboard.press("n")
        while len(learning) < 40:
            label = truth[int(tab.inner_text("#heading h2").split()[-1]) - 1]
            started, before = time.process_time(), page_cpu_s()
            tab.keyboard.press("n" if pd.isna(label) else str(names.index(label) + 1))
            tab.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
            showing.append(page_cpu_s() - before)
            tab.get_by_text("up to date").wait_for(timeout=300_000)
            learning += [time.process_time() - started] * pd.notna(label)
    header(
        "regions",
        "opening, CPU s",
        "label to map: median, CPU s",
        "longest",
        "key to next region: median, CPU s",
        "longest",
    )
    row(len(truth), opening_s, np.median(learning), max(learning), np.median(showing), max(showing))


def demo(folder: Path) -> None:
    header("demo", "CPU s", "wall s", "peak MB")
    caches = {name: str(folder / name) for name in ("NUMBA_CACHE_DIR", "MPLCONFIGDIR", "LANDLOOM_CACHE")}
    for run in ("first run", "warm"):
        cost = landloom("demo", "-o", folder / "demo", "--overwrite", env=caches)
        row(run, cost.cpu_s, cost.wall_s, cost.peak_mb)


if __name__ == "__main__":
    parts = {"draw": draw, "page": page, "review": review, "demo": demo}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))

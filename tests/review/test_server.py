import io
import subprocess
import sys
import time

import httpx
import numpy as np
import pandas as pd
import pytest
from affine import Affine
from PIL import Image

from landloom import InputError, Raster, load_legend, map_land_use, review_map
from landloom.core.evidence import Evidence
from landloom.io.tables import read_table
from landloom.io.vectors import read_vector
from landloom.publish.content import rows_content
from landloom.publish.page import backdrop
from landloom.publish.styled import Caption
from landloom.review.page import ReviewPage


def client(url):
    address = httpx.URL(url)
    return httpx.Client(
        base_url=address.copy_with(query=None), params=address.params, trust_env=False, timeout=60
    )


def give(own, row, label, origin="corrected"):
    return own.put(f"/labels/{row}", json={"label": label, "origin": origin})


def settled(own):
    for _ in range(2400):
        state = own.get("/state").json()
        if not (state["learning"] or state["writing"]):
            return state
        time.sleep(0.05)
    raise AssertionError(state)


def test_only_its_own_page_is_answered(review):
    own, port = client(review.url), httpx.URL(review.url).port
    assert review.url.startswith("http://127.0.0.1:")
    assert own.get("/", headers={"Origin": f"http://127.0.0.1:{port}"}).status_code == 200
    assert "frame-ancestors 'none'" in own.get("/").headers["Content-Security-Policy"]
    label = {"json": {"label": "homes", "origin": "corrected"}}
    for wrong in (
        {"params": {"token": ""}},
        {"params": {"token": "é"}},
        {"headers": {"Host": f"other.example:{port}"}},
        {"headers": {"Origin": "http://other.example"}},
        {"headers": {"Origin": "null"}},
    ):
        assert own.get("/", **wrong).status_code == own.put("/labels/1", **label, **wrong).status_code == 403
    for path in ("/town.toml", "/photos/0", "/photos/..%2Ftown.toml", "/ground?box=0,0,1,1&side=9"):
        assert own.get(httpx.URL(path).path, params=httpx.URL(path).params).status_code == 404
    assert [give(own, *bad).status_code for bad in ((100, "homes"), (1, "sheds"), (1, "homes", "known"))] == [
        404,
        400,
        400,
    ]
    assert not review.labels.exists()


def test_the_map_learns_and_the_button_writes_what_a_later_map_gives(review, project):
    own = client(review.url)
    for _ in range(4):
        for row in settled(own)["next"][:4]:
            give(own, row, "homes" if row % 10 < 5 else "=works", "suggested")
    state = settled(own)
    assert len(state["labels"]) == 16 and not state["fault"]
    own.put(f"/skipped/{state['next'][0]}")
    assert state["next"][0] not in settled(own)["next"]
    own.post("/outputs")
    assert settled(own)["written"].startswith("Wrote landuse.gpkg")

    written = read_vector(project.parent / "map" / "landuse.gpkg", layer="regions")
    assert (written.label == np.where(written.index % 10 < 5, "homes", "=works")).mean() > 0.9
    assert written.origin.value_counts().to_dict() == {"suggested": 16}
    assert (
        map_land_use(project, project.parent / "later", workers=1).table.label.tolist()
        == written.label.tolist()
    )


def test_a_killed_server_loses_no_saved_label(project):
    command = [sys.executable, "-m", "landloom", "review", project, "--workers", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            own = client(server.stdout.readline().strip())
            with pytest.raises(InputError, match="Another review"):
                review_map(project, browser=False)
            for row in range(12):
                assert give(own, row, "shops" if row % 2 else "homes").status_code == 200
        finally:
            server.kill()
    with review_map(project, browser=False, workers=1) as again:
        labels = client(again.url).get("/state").json()["labels"]
    assert labels == [[row, "shops" if row % 2 else "homes", "corrected"] for row in range(12)]


def test_the_users_own_edits_to_the_file_are_kept(review):
    own = client(review.url)
    give(own, 1, "homes")
    own.delete("/labels/1")
    assert not review.labels.exists()
    give(own, 1, "homes")
    give(own, 2, "homes")
    read_table(review.labels).assign(label=["Shops", "sheds"], note="seen").to_csv(review.labels, index=False)
    assert give(own, 3, "homes").json()["labels"] == [[1, "shops", "corrected"], [3, "homes", "corrected"]]
    table = read_table(review.labels).fillna("").sort_values("lot")
    assert table[["lot", "row", "label", "note"]].to_numpy().tolist() == [
        ["001", "2", "shops", "seen"],
        ["002", "3", "sheds", "seen"],
        ["003", "4", "homes", ""],
    ]


def test_what_is_no_project_is_refused(tmp_path, cli):
    outcome = cli("review", tmp_path)
    assert (outcome.status, "Run `landloom map` first" in outcome.err) == (2, True)


def test_photos_and_the_image_come_at_full_size(project, tmp_path, monkeypatch):
    monkeypatch.setattr(backdrop, "MAX_SIDE", 64)
    lots = read_vector(tmp_path / "lots.gpkg").assign(label="public")
    Image.new("RGB", (1500, 1000), "red").save(tmp_path / "indoors.jpg")
    details = pd.DataFrame({"region": [0], "file": [tmp_path / "indoors.jpg"], "lon": 15.0, "lat": 45.0})
    squares = 20 + 200 * (np.indices((600, 600)).sum(axis=0) % 2).astype("uint8")
    image = Raster.from_array(np.array([squares] * 3), Affine(0.5, 0, 500_000, 0, -0.5, 5_000_300), 32633)
    even = pd.DataFrame({"public": np.ones(100)})
    source = Evidence("photos", even, np.ones(100), even, details=details, trust=1, backdrop=image)
    content = rows_content(lots, Caption(legend=load_legend("urban")))
    page = ReviewPage(content, lots, lots, [source])

    assert Image.open(io.BytesIO(page.photo(0, large=True))).size == (1500, 1000)
    west, south = 10 * np.add(content.bounds[:2], 100)
    view = np.asarray(Image.open(io.BytesIO(page.ground([west, south, west + 200, south + 200], 1000))))
    assert view.std() > 20  # interpolated, the half-metre squares give about 33; at half the detail, 0

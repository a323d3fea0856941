from dataclasses import dataclass, replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image

from landloom.core.evidence import Evidence, label_columns, with_columns
from landloom.core.legend import Legend, load_legend
from landloom.core.summary import Summary
from landloom.publish.folder import publish_map
from landloom.publish.options import PublishOptions

MARKUP = "<img src=x onerror=window.broken=1></script>$x^$"
WEST, SOUTH = 500_000, 5_000_000


@dataclass
class Town:
    """Three rows of four 100 m squares, numbered from the south-west corner along each row."""

    table: gpd.GeoDataFrame
    legend: Legend
    summary: Summary
    evidence: list[Evidence]
    folder: Path
    markup = MARKUP

    def publish(self, folder, **options):
        options = PublishOptions(dpi=72, **options)
        shown = {"evidence": self.evidence, "id_column": "lot", "options": options}
        shown["inputs"] = {"regions": Path("/home/someone/lots.gpkg"), "zoning": self.table}
        publish_map(folder, self.table, self.legend, self.summary, **shown)
        return folder


def _photo_evidence(folder, probabilities):
    exif = Image.Exif()
    exif[0x010F] = "SecretCamera"
    exif.get_ifd(0x8825)[2] = (45.0, 9.0, 0.0)
    Image.new("RGB", (900, 600), "red").save(folder / "house.jpg", exif=exif, comment="SecretComment")
    Image.new("RGB", (90, 60), "blue").save(folder / "bedroom.jpg")
    details = pd.DataFrame(
        {
            "region": [1, 1, 1],
            "file": [folder / "house.jpg", folder / "<b>gone.jpg", folder / "bedroom.jpg"],
            "label": ["commercial", MARKUP, "residential"],
            "confidence": [0.8, 0.5, 0.9],
            "indoors": [0.9, 0.1, 0.9],
            "owner": ["Ada", MARKUP, None],
            "licence": ["CC BY 4.0", None, None],
            "link": ["https://me:Secret@example.org/1", "javascript:window.broken=1", None],
        }
    )
    summary = Summary("Photos were labelled.", credits=["Photos from the archive"])
    summary.skip("photos with no position", ["/home/someone/a.jpg", MARKUP])
    summary.note("Read C:\\Users\\someone\\b.csv and https://me:Secret@example.org/c.tif?key=Secret.")
    seen = np.where(np.arange(12) < 6, 0.75, 0)
    return Evidence("photos", probabilities.fillna(0.25), seen, pd.DataFrame(), summary, details, trust=1)


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    folder = tmp_path_factory.mktemp("town")
    urban = load_legend("urban").classes
    classes = {name: urban[name] for name in ("residential", "commercial", "public")}
    legend = Legend(classes={**classes, "=1+1": urban["water"].model_copy(update={"title": MARKUP})})
    x, y = WEST + 100 * (np.arange(12) % 4), SOUTH + 100 * (np.arange(12) // 4)
    lots = [f"{number:03}" for number in range(12)]
    lots[2] = '=cmd|"x", y'
    rows = gpd.GeoDataFrame(
        {"lot": lots, "owner": "Secret person"}, geometry=shapely.box(x, y, x + 100, y + 100), crs=32633
    )

    labels = [0, 1, 0, 0, 0, 2, 0, 0, 1, 3, 2, 0]
    confidence = np.array([0.9, 0.6, 0.4, 0.95, 0.85, 0.5, 0.8, 0.7, 0.75, 0.99, 1, np.nan])[:, None]
    values = np.where(np.eye(4)[labels] == 1, confidence, (1 - confidence) / 3)
    probabilities = pd.DataFrame(values, columns=legend.names)
    decided_by = pd.array([*["photos"] * 10, "known", None], dtype="str")
    table = with_columns(rows, label_columns(probabilities).assign(area_m2=1e4, decided_by=decided_by))
    table["origin"] = pd.Series({10: "suggested"}, dtype="str")
    table = table.assign(floor_area_m2=500.0, share_residential=0.8, share_commercial=0.2)
    zones = pd.DataFrame({"region": 1, "value": ["B-2", "R-1", "B-2"], "share": [0.3, 0.4, 0.3]})
    read = Summary(figures={"means": {"commercial": ["B-2"]}})
    zoning = Evidence(
        "zoning", probabilities.fillna(0.25), np.zeros(12), pd.DataFrame(), read, zones, trust=0.95
    )
    evidence = [_photo_evidence(folder, probabilities), zoning]
    town = Town(table, legend, Summary("Pooled.", credits=["Parcels © the city"]), evidence, folder / "map")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LANDLOOM_CACHE", str(folder / "cache"))
        town.publish(town.folder, title=f"Town {MARKUP}")
    return town


@pytest.fixture
def tied_town(town, tmp_path):
    """The town, whose last square is one of two classes."""
    table = town.table.assign(one_of=pd.Series({11: "commercial or public"}, dtype="str"))
    tied = replace(town, table=table, folder=tmp_path / "tied")
    tied.publish(tied.folder)
    return tied


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LANDLOOM_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def visit(browser):
    """Open a file offline. The test fails if the page throws, runs a user's text or asks for anything."""
    context = browser.new_context(offline=True)
    context.set_default_timeout(20_000)
    faults = []

    def open_page(path, width=1280, height=800, fragment=""):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": height})
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
        page.goto(path.as_uri() + fragment)
        if page.locator("canvas").count():
            page.wait_for_selector("body[data-drawn-ms]")
        return page

    yield open_page
    assert not any(page.evaluate("window.broken") for page in context.pages)
    context.close()
    assert not faults

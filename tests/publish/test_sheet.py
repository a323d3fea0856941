import io
import re
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image

from landloom import draw_map, load_legend
from landloom.api.results import LabelledRows
from landloom.core.summary import Summary

COLOURS = load_legend("urban").colours


def where(path, colour):
    """The rows and columns of a colour's largest patch, which leaves out its swatch in the key."""
    from scipy import ndimage

    pixels = np.asarray(Image.open(path).convert("RGB"))
    patches, _ = ndimage.label((pixels == list(bytes.fromhex(colour[1:]))).all(axis=2))
    return np.nonzero(patches == 1 + np.bincount(patches.ravel())[1:].argmax())


def texts(path):
    return [node.text for node in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


def layer(labels, shapes, crs=32633):
    return gpd.GeoDataFrame({"label": labels}, geometry=list(shapes), crs=crs)


def test_the_sheet_has_all_its_parts_as_text(town, tmp_path):
    draw_map(town.folder / "landuse.gpkg", tmp_path / "map.svg")
    found = texts(tmp_path / "map.svg")
    assert {f"Town {town.markup}", "Residential", "50%", "No label", "N"} <= set(found)
    assert re.search("accuracy .* unknown.*Parcels © the city; Photos from the archive", " ".join(found))
    assert b"/FontFile2" in (town.folder / "map.pdf").read_bytes()


@pytest.mark.parametrize(
    ("centre", "crs"), [((-71.1, 42.4), 2249), ((25, 65), 3857), ((-58, -35), 4326), ((180, -17), 3460)]
)
def test_the_scale_is_true_and_north_is_up_in_any_crs(centre, crs, tmp_path):
    local = "+proj=aeqd +lon_0={} +lat_0={} +datum=WGS84".format(*centre)
    squares = layer(
        ["water", "forest"], [shapely.box(-500, 100, 500, 1100), shapely.box(-500, -1000, 500, 0)], local
    )
    draw_map(squares.to_crs(crs), [tmp_path / "m.png", tmp_path / "m.svg"], dpi=100)
    found = texts(tmp_path / "m.svg")
    ratio = int(next(text for text in found if text.startswith("1:")).split()[0][2:].replace(",", ""))
    north, south = where(tmp_path / "m.png", COLOURS["water"]), where(tmp_path / "m.png", COLOURS["forest"])
    assert np.array([np.ptp(axis) + 2 for axis in north]) * 0.0254 / 100 * ratio == pytest.approx(
        1000, rel=0.01
    )
    assert north[0].mean() < south[0].mean()
    assert north[1].mean() == pytest.approx(south[1].mean(), abs=1)

    end = next(text for text in found if re.fullmatch(r"\d+ m", text))
    marks = ElementTree.parse(tmp_path / "m.svg").iter("{http://www.w3.org/2000/svg}text")
    x = {node.text: float(node.get("x", 0)) for node in marks}
    assert (x[end] - x["0"]) * 0.0254 / 72 * ratio == pytest.approx(int(end[:-2]), rel=1e-4)
    latitudes = [float(text[:-2]) * (-1) ** text.endswith("S") for text in found if re.search("°[NS]", text)]
    assert latitudes and latitudes == pytest.approx([centre[1]] * len(latitudes), abs=0.011)


def test_overlaps_holes_strays_and_odd_shapes_are_drawn_truly(tmp_path):
    hole = shapely.box(100, 100, 400, 400)
    shapes = [
        shapely.box(600, 600, 900, 900),
        shapely.Polygon(shapely.box(0, 0, 1000, 1000).exterior, [hole.exterior]),  # wound alike
        shapely.GeometryCollection(
            [shapely.MultiPolygon([shapely.box(1100, 0, 1400, 300)]), shapely.Point(0, 0)]
        ),
        *[shapely.force_3d(shapely.box(0, 1001, 1, 1002))] * 100,
        shapely.box(900_000, 0, 900_010, 10),
        shapely.Polygon(),
        None,
    ]
    labels = ["residential", "water", "forest", *[None] * 103]
    draw_map(layer(labels, shapes, 3857), [tmp_path / "m.png", tmp_path / "m.svg"], dpi=100)
    small, large, apart = (len(where(tmp_path / "m.png", COLOURS[name])[0]) for name in labels[:3])
    assert large / small == pytest.approx((100 - 9 - 9) / 9, rel=0.04)
    assert apart == pytest.approx(small, rel=0.03)
    assert any("1 far outside the frame" in text for text in texts(tmp_path / "m.svg"))


def test_streets_are_drawn_and_named_but_footways_are_not(tmp_path):
    lines = gpd.GeoDataFrame(
        {"highway": ["primary", "footway"], "name": ["High Street", "The Path"]},
        geometry=[shapely.LineString([(0, 250), (500, 250)]), shapely.LineString([(250, 0), (250, 500)])],
        crs=3857,
    )
    block = layer(["water"], [shapely.box(0, 0, 500, 500)], 3857)
    draw_map(block, [tmp_path / "m.png", tmp_path / "m.svg"], streets=lines.to_crs(4326), dpi=72)
    rows, columns = where(tmp_path / "m.png", COLOURS["water"])
    assert np.ptp(rows) / np.ptp(columns) == pytest.approx(0.49, abs=0.02)
    assert "Main road" in texts(tmp_path / "m.svg")
    assert "Street" not in texts(tmp_path / "m.svg")


@pytest.mark.parametrize("size", [(1000, 100), (100, 1000)])
def test_long_text_and_many_classes_stay_on_the_page(tmp_path, size):
    cells = np.arange(70)
    shapes = shapely.box(cells * size[0], 0, (cells + 1) * size[0], 70 * size[1])
    labels = [f"{number} {'very long words ' * 9}" for number in cells]
    draw_map(
        layer(labels, shapes, 3857), tmp_path / "m.png", title="WM" * 99, credit=["Somebody " * 9] * 2, dpi=50
    )
    pixels = np.asarray(Image.open(tmp_path / "m.png"))
    assert all((edge == 255).all() for edge in (pixels[:10], pixels[-10:], pixels[:, :10], pixels[:, -10:]))


def test_doubtful_labels_are_striped_and_the_key_says_so(tmp_path):
    squares = layer(["water", "forest"], [shapely.box(0, 0, 100, 100), shapely.box(100, 0, 400, 100)])
    draw_map(squares.assign(confidence=[0.5, 0.28]), [tmp_path / "m.png", tmp_path / "m.svg"], dpi=100)
    sure, doubtful = (len(where(tmp_path / "m.png", COLOURS[name])[0]) for name in ("water", "forest"))
    assert doubtful < sure / 20
    assert {"Doubtful: under 50% sure", "(75%)"} <= set(texts(tmp_path / "m.svg"))


def test_a_street_network_is_in_neither_the_frame_nor_the_shares():
    roads = [shapely.box(-3000, y, 3000, y + 10) for y in (-500, 100, 500)]
    network = shapely.union_all([*roads, shapely.box(-20, -500, -10, 500)])
    shapes = [shapely.box(0, 0, 100, 100), shapely.box(100, 0, 400, 100), network]
    content = draw_map(
        layer(["water", "forest", "water"], shapely.transform(shapes, lambda xy: xy + 5e5))
    ).content
    assert content.shares == pytest.approx([0.75, 0.25, 0])
    assert content.bounds[2] - content.bounds[0] == pytest.approx(400, rel=0.01)
    assert content.subtitle == "2 regions covering 4.0 ha, besides 1 street network"


def test_drawing_leaves_matplotlib_as_it_was(town):
    import matplotlib as mpl

    with mpl.rc_context({"font.size": 31, "pdf.fonttype": 3}), ThreadPoolExecutor(2) as pool:
        before = mpl.rcParams.copy()
        first, second = pool.map(lambda _: draw_map(town.table)._repr_png_(), range(2))
        assert dict.__eq__(mpl.rcParams, before)
    assert first == second


def test_letters_that_no_font_has_are_reported(tmp_path):
    drawing = draw_map(
        layer(["\U000e0100x\U0001b170"], [shapely.box(0, 0, 9, 9)], 3857), tmp_path / "m.png", dpi=50
    )
    assert "No installed font" in drawing.summary.notes[0]


def test_results_show_in_a_notebook_with_or_without_shapes(town):
    for table in (
        town.table,
        town.table.set_geometry(town.table.centroid),
        pd.DataFrame(town.table[["label"]]),
    ):
        image = Image.open(io.BytesIO(LabelledRows(table, town.legend, Summary())._repr_png_()))
        assert len(where(image.fp, COLOURS["residential"])[0]) > 10

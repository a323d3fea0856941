import base64
import io
import re

import geopandas as gpd
import numpy as np
import pytest
import shapely
from affine import Affine
from PIL import Image

from landloom import assess, draw_map, sample
from landloom.core.summary import Summary
from landloom.io.labels import read_known
from landloom.io.rasters import Raster
from landloom.io.tables import read_table
from landloom.publish.outlines import Outlines
from landloom.publish.page import build as page_module

FADED = "#e3e2de"


def spot(page, square):
    """Where the centre of one of the town's squares is on the canvas, with the whole map in view."""
    box = page.locator("#map").bounding_box()
    side = 0.94 * min(box["width"] / 4, box["height"] / 3)
    return {
        "x": box["width"] / 2 + side * (square % 4 - 1.5),
        "y": box["height"] / 2 - side * (square // 4 - 1),
    }


def click(page, square):
    page.click("#map", position=spot(page, square))


def colours(page, squares):
    page.evaluate("new Promise((done) => setTimeout(() => requestAnimationFrame(done), 150))")
    image = Image.open(io.BytesIO(page.locator("#map").screenshot())).convert("RGB")
    return ["#" + bytes(image.getpixel(tuple(map(int, spot(page, n).values())))).hex() for n in squares]


def download(page, button, path):
    with page.expect_download() as event:
        page.click(button)
    event.value.save_as(path)
    return path


@pytest.mark.parametrize("width", [1280, 375])
def test_a_click_shows_probabilities_evidence_and_photos(town, visit, width):
    page = visit(town.folder / "map.html", width)
    assert colours(page, range(11)) == town.table.label[:11].map(town.legend.colours).tolist()
    click(page, 1)
    assert page.inner_text("#details h2") == "lot 001"
    assert page.inner_text("#remark") == "60% confidence, decided by photos"
    assert page.inner_text("#probabilities").split()[:4] == ["Commercial", "60%", "Residential", "13%"]
    assert re.search(r"saw 75%.*Zoning\s+names no class\s+B-2, R-1", page.inner_text("#evidence"), re.DOTALL)
    assert page.locator(".photos img").evaluate_all("all => all.map(img => img.naturalWidth)") == [128]
    assert page.locator(".photos a").evaluate_all("all => all.map(a => a.href)") == ["https://example.org/1"]
    assert "<b>gone.jpg" in page.inner_text(".photos")
    assert town.markup in page.inner_text("h1")
    assert town.markup in page.inner_text("#key")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    click(page, 11)
    assert page.inner_text("#verdict") == "No evidence"
    assert "saw nothing" in page.inner_text("#evidence")


def test_filters_and_the_most_doubtful_regions(town, visit):
    page = visit(town.folder / "map.html")
    page.get_by_role("checkbox", name="Commercial").uncheck()
    page.locator("#least").fill("45")
    assert page.inner_text("#showing") == "Showing 8 of 12 regions."
    assert colours(page, [0, 1, 2]) == [town.legend.colours["residential"], FADED, FADED]
    visited = []
    for button in ("#next-doubt", "#next-doubt", "#next-doubt", "#previous-doubt"):
        page.click(button)
        visited.append(page.inner_text("#details h2"))
    assert visited == ["lot 005", "lot 007", "lot 006", "lot 007"]
    assert page.inner_text("#doubt-place") == "2 of 7"  # the known one is not in doubt


def test_dragging_and_zooming_move_the_map(town, visit):
    page = visit(town.folder / "map.html")
    box, start, end = page.locator("#map").bounding_box(), spot(page, 5), spot(page, 6)
    page.mouse.move(box["x"] + start["x"], start["y"])
    page.mouse.down()
    page.mouse.move(box["x"] + end["x"], end["y"], steps=3)
    page.mouse.up()
    assert page.locator("#verdict").count() == 0
    page.mouse.wheel(0, -600)
    click(page, 7)  # now within the square that was dragged
    assert page.inner_text("#details h2") == "lot 005"


def test_corrections_outlast_a_reload_and_go_back_in_as_known_labels(town, visit, tmp_path):
    page = visit(town.folder / "map.html")
    click(page, 2)
    page.select_option("#correct", index=4)
    click(page, 0)
    page.click("#confirm")
    click(page, 3)
    page.select_option("#correct", label="Public")
    page.click("#undo")
    page.reload()
    page.wait_for_selector("body[data-drawn-ms]")
    assert colours(page, [2]) == [town.legend.colours["=1+1"]]
    path = download(page, "#download-corrections", tmp_path / "corrections.csv")

    assert not re.search(r'(^|,)"?=', path.read_text(), re.MULTILINE)
    for id in ("lot", None):
        known = read_known(town.table, path, id=id, summary=Summary()).dropna()
        assert known.to_dict() == {0: "residential", 2: "=1+1", 10: "public"}
    table = read_table(path)
    points = gpd.GeoSeries.from_xy(table.lon.astype(float), table.lat.astype(float), crs=4326).to_crs(32633)
    assert points.within(town.table.geometry.iloc[[0, 2, 10]], align=False).all()
    assert assess(town.folder / "landuse.gpkg", path, column="label").overall_accuracy == 0.5


def test_a_random_sample_is_blind_and_can_be_assessed(town, visit, tmp_path):
    page = visit(town.folder / "map.html")
    page.click("#start-sample")
    assert page.inner_text("#sample-count") == "0 of 10 labelled."  # neither known nor empty rows
    for _ in range(10):
        assert not re.search(r"\d%|confidence", page.inner_text("body"))
        page.get_by_role("button", name="Residential").click()
    page.click("#home")
    assert set(colours(page, range(12))) == {"#fbfbf9"}
    result = assess(
        town.folder / "landuse.gpkg",
        download(page, "#download-sample", tmp_path / "s.csv"),
        column="reference",
    )
    assert result.overall_accuracy == pytest.approx(0.6)
    assert result.design == "random"


@pytest.mark.parametrize("way", ["own page", "opened in the map"])
def test_a_stratified_sample_keeps_its_design(town, visit, tmp_path, way):
    layer = town.folder / "landuse.gpkg"
    drawn = sample(layer, tmp_path / "sample.csv", size=8).table
    if way == "own page":
        draw_map(layer, tmp_path / "blind.html", sample=drawn)
        assert not re.search('"(label|probabilities|confidence)":', (tmp_path / "blind.html").read_text())
        page = visit(tmp_path / "blind.html")
    else:
        page = visit(town.folder / "map.html")
        page.set_input_files("#sample-file", tmp_path / "sample.csv")
    for _ in range(len(drawn)):
        page.get_by_role("button", name="Residential").click()
    path = download(page, "#download-sample", tmp_path / "labelled.csv")
    ours, direct = (
        assess(layer, table, column="reference") for table in (path, drawn.assign(reference="residential"))
    )
    assert ours.design == "stratified"
    assert ours.area_weighted_accuracy == pytest.approx(direct.area_weighted_accuracy)
    assert ours.area_weighted_accuracy_ci95 == pytest.approx(direct.area_weighted_accuracy_ci95)


def test_a_raster_can_be_clicked_and_sampled_over_a_backdrop(visit, tmp_path):
    grid = Affine(10, 0, 500_000, 0, -10, 5_000_300), 32633
    raster = Raster.from_array(
        np.kron(np.arange(12).reshape(3, 4)[::-1] % 3, np.ones((10, 10), "uint8")), *grid
    )
    draw_map(raster, tmp_path / "map.html")
    page = visit(tmp_path / "map.html")
    for square in (0, 5, 10):
        click(page, square)
        assert page.inner_text("#verdict") == str(square % 3)

    aerial = np.zeros((3, 30, 40), "uint8")
    aerial[0, :, :20] = aerial[2, :, 20:] = 250
    drawn = sample(raster, size=6).table
    draw_map(raster, tmp_path / "blind.html", sample=drawn, backdrop=Raster.from_array(aerial, *grid))
    page = visit(tmp_path / "blind.html")
    for _ in range(6):
        page.get_by_role("button", name="1", exact=True).click()
    page.click("#home")
    red, blue = (bytes.fromhex(colour[1:]) for colour in colours(page, [4, 7]))
    assert red[0] > 200 > 50 > red[2] and blue[2] > 200 > 50 > blue[0]
    result = assess(raster, download(page, "#download-sample", tmp_path / "s.csv"), column="reference")
    assert result.overall_accuracy == pytest.approx(1 / 3)


def test_a_hole_is_not_its_region_and_a_small_shape_stays_on_top(visit, tmp_path):
    ring = shapely.box(0, 0, 400, 300).difference(shapely.box(100, 100, 200, 200))
    shapes = [shapely.box(200, 100, 300, 200), None, ring, shapely.Point(5, 5)]
    draw_map(
        gpd.GeoDataFrame({"label": ["a", "a", "b", None]}, geometry=shapes, crs=3857), tmp_path / "m.html"
    )
    page = visit(tmp_path / "m.html")
    for square, name in ((6, ["Region 1"]), (4, ["Region 3"]), (5, [])):
        click(page, square)
        assert page.locator("#details h2").all_inner_texts() == name


def test_thumbnails_carry_no_metadata_and_can_be_left_out(town, tmp_path):
    def images(folder):
        found = re.findall(r"data:image/jpeg;base64,([\w+/=]+)", (folder / "map.html").read_text())
        return [base64.b64decode(text) for text in found]

    (jpeg,) = images(town.folder)
    assert b"Secret" not in jpeg
    assert not Image.open(io.BytesIO(jpeg)).getexif()
    assert not images(town.publish(tmp_path, thumbnails=False))


def test_detailed_outlines_are_simplified_but_none_is_lost():
    shapes = shapely.buffer(shapely.points(np.arange(20) * 500, 0), [200] * 19 + [0.5], quad_segs=100)
    outlines = page_module._within_budget(Outlines.of_polygons, shapes, 400)
    assert len(outlines.xy) <= 400
    assert outlines.rows.tolist() == list(range(20))


def test_the_report_fits_a_phone_and_keeps_markup_as_text(town, visit):
    page = visit(town.folder / "report.html", 375)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert town.markup in page.inner_text("#areas")
    assert page.locator("img").count() == 1

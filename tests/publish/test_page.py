import base64
import gzip
import io
import re
import shutil
from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from PIL import Image
from playwright.sync_api import expect
from rasterio.crs import CRS

from landloom import assess, draw_map, sample
from landloom.core.legend import Legend
from landloom.core.options import Run
from landloom.core.summary import Summary
from landloom.io.classes import RasterClass
from landloom.io.geotiff import write_classes
from landloom.io.grids import Grid
from landloom.io.labels import read_known
from landloom.io.rasters import Raster
from landloom.io.tables import read_table
from landloom.publish.outlines import Outlines
from landloom.publish.page import backdrop, blind
from landloom.publish.page import build as page_module
from landloom.publish.page.photos import PagePhotos
from landloom.publish.wording import raster_tags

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


def correct(page, title):
    page.select_option("#correct", label=title)
    page.click("#save")


def reload(page):
    page.reload()
    page.wait_for_selector("body[data-drawn-ms]")


def unpacked(path):
    """A page's text, and the data that is packed in it."""
    text = path.read_text()
    return text.encode() + gzip.decompress(base64.b64decode(re.search(r'id="parts">([^<]*)', text)[1]))


def download(page, button, path):
    with page.expect_download() as event:
        page.click(button)
    event.value.save_as(path)
    return path


@pytest.mark.parametrize("width", [1280, 375])
def test_a_click_shows_probabilities_evidence_and_photos(town, visit, width):
    page = visit(town.folder / "map.html", width)
    found, solid = colours(page, range(11)), town.table.label[:11].map(town.legend.colours)
    assert np.flatnonzero(found != solid).tolist() == [2]  # it is doubtful, so pale or striped
    click(page, 1)
    assert page.inner_text("#details h2") == "lot 001"
    assert page.inner_text("#remark") == "60% confidence, decided by photos"
    assert page.inner_text("#probabilities").split()[:4] == ["Commercial", "60%", "Residential", "13%"]
    reasons = " ".join(page.inner_text("#evidence").split())
    assert "Zoning Here: B-2 (read as Commercial), R-1" in reasons
    assert reasons.startswith("Photos 75% coverage Commercial 60%")
    assert page.inner_text("#floors").split() == ["Residential", "80%", "Commercial", "20%"]
    assert "Left out as private (indoors, with no licence): 1." in page.inner_text("#photos")
    page.click(".photos img")
    assert page.locator("#viewer img").bounding_box()["width"] > 0.85 * width
    assert page.locator("#viewer img").evaluate("img => img.decode().then(() => img.naturalWidth)") == 800
    page.keyboard.press("Escape")
    assert page.locator(".photos a").evaluate_all("all => all.map(a => a.href)") == ["https://example.org/1"]
    assert "<b>gone.jpg" in page.inner_text(".photos")
    assert town.markup in page.inner_text("h1")
    assert town.markup in page.inner_text("#key")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    click(page, 11)
    assert page.inner_text("#verdict") == "No label"
    assert "Nothing here" in page.inner_text("#evidence")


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
    correct(page, town.markup)
    click(page, 0)
    page.click("#confirm")
    click(page, 3)
    correct(page, "Public")
    page.click("#undo")
    reload(page)
    page.click("#home")
    assert colours(page, [2]) == [town.legend.colours["=1+1"]]
    path = download(page, "#download-corrections", tmp_path / "corrections.csv")

    assert not re.search(r'(^|,)"?=', path.read_text(), re.MULTILINE)
    for id in ("lot", None):
        known = read_known(town.table, path, id=id, summary=Summary()).dropna()
        assert known.to_dict() == {0: "residential", 2: "=1+1", 10: "public"}
    table = read_table(path)
    assert table.origin.tolist() == ["confirmed", "corrected", "suggested"]
    points = gpd.GeoSeries.from_xy(table.lon.astype(float), table.lat.astype(float), crs=4326).to_crs(32633)
    assert points.within(town.table.geometry.iloc[[0, 2, 10]], align=False).all()
    assert assess(town.folder / "landuse.gpkg", path, column="label").overall_accuracy == 0.5


def test_two_tabs_and_a_rerun_keep_every_correction(town, visit, tmp_path):
    path = Path(shutil.copy(town.folder / "map.html", tmp_path))
    first, second = visit(path), visit(path)
    for page, square in ((first, 0), (first, 3), (second, 4), (first, 6)):
        page.bring_to_front()
        click(page, square)
        correct(page, "Public")
    expect(second.locator("#correction-count")).to_have_text("4 made")

    other = replace(
        town, table=town.table.assign(label="commercial")[::-1].reset_index(drop=True), evidence=[]
    )
    other.publish(tmp_path)
    reload(first)
    assert first.locator("#corrections button").all_inner_texts() == [
        "lot 006",
        "lot 004",
        "lot 003",
        "lot 000",
    ]


def test_keys_choose_a_class_before_it_is_saved_and_a_double_click_acts_once(town, visit):
    page = visit(town.folder / "map.html", fragment="#id=000")
    page.focus("#correct")
    page.keyboard.press("ArrowDown")
    page.keyboard.type("Pub")
    assert page.inner_text("#correction-count") == "0 made"
    page.keyboard.press("Enter")
    assert (page.inner_text("#verdict"), page.evaluate("document.activeElement.id")) == ("Public", "correct")
    page.dblclick("#undo")
    assert page.inner_text("#correction-count") == "0 made"
    page.dblclick("#confirm")
    assert page.inner_text("#correction-count") == "1 made"

    page.click("#start-sample")
    page.get_by_role("button", name="Residential").dblclick()
    page.keyboard.press("2")
    assert page.inner_text("#sample-count") == "2 of 10 labelled."
    page.click("#previous-unit")
    assert page.locator("#choices [aria-pressed=true]").get_attribute("value") == "commercial"
    page.click("#clear-unit")
    assert page.inner_text("#sample-count") == "1 of 10 labelled."


def test_a_review_of_one_class_goes_on_after_a_correction_and_a_reload(town, visit):
    page = visit(town.folder / "map.html")
    page.locator("#key > div", has_text="Residential").get_by_role("button", name="only").click()
    page.click("#next-doubt")
    page.click("#next-doubt")
    correct(page, "Public")
    assert page.inner_text("#showing") == "Showing 5 of 12 regions."
    reload(page)
    assert page.inner_text("#showing") == "Showing 5 of 12 regions."
    assert page.inner_text("#corrections").split() == ["lot", "007", "Public"]
    page.click("#next-doubt")
    assert page.inner_text("#details h2") == "lot 006"


def test_a_region_is_found_by_id_row_position_or_link_and_a_street_by_name(town, visit, tmp_path):
    road = gpd.GeoDataFrame({"name": ["Große Allée"]}, geometry=town.table.boundary[:1], crs=town.table.crs)
    draw_map(town.folder / "landuse.gpkg", tmp_path / "m.html", streets=road)
    page = visit(tmp_path / "m.html")
    corner = town.table.centroid.translate(48, -48).to_crs(4326)
    queries = {
        "007": 7,
        "row 4": 3,
        f"{corner.y[5]:.6f}, {corner.x[5]:.6f}": 5,
        f"{corner.x[9]} {corner.y[9]}": 9,
    }
    for query, square in queries.items():
        page.fill("#query", query)
        page.keyboard.press("Enter")
        assert page.inner_text("#details h2") == f"lot {square:03}"
    assert (
        visit(tmp_path / "m.html", fragment="#" + page.url.partition("#")[2]).inner_text("#details h2")
        == "lot 009"
    )
    for query, remark in (("nowhere", "Nothing on this map matches."), ("allee", "")):
        page.fill("#query", query)
        page.keyboard.press("Enter")
        assert page.inner_text("#results") == remark
    page.press("#map", "Enter")
    assert page.inner_text("#details h2") == "lot 000"


def test_a_sample_stays_blind_and_whole_over_a_reload_and_in_two_tabs(town, visit):
    first = visit(town.folder / "map.html")
    first.click("#start-sample")
    first.keyboard.press("1")
    second = visit(town.folder / "map.html")
    second.click("#next-unit")
    second.keyboard.press("1")
    first.bring_to_front()
    first.keyboard.press("1")
    expect(first.locator("#sample-count")).to_have_text("3 of 10 labelled.")
    reload(first)
    assert first.inner_text("#sample-count") == "3 of 10 labelled."
    assert not re.search(r"\d%|confidence", first.inner_text("body"))
    first.click("#leave-sample")
    reload(first)
    assert first.locator("#key").is_visible()


def test_units_that_were_skipped_are_listed_by_assess(town, visit, tmp_path):
    page = visit(town.folder / "map.html")
    page.click("#start-sample")
    for unit in range(10):
        page.click("#next-unit" if unit < 3 else "#choices [value=public]")
    path = download(page, "#download-sample", tmp_path / "s.csv")
    assess(town.folder / "landuse.gpkg", path, tmp_path / "a.html")
    assert re.search(r"no reference label: 3\b", (tmp_path / "a.html").read_text())


def test_another_maps_sample_is_refused_by_the_page(town, visit, tmp_path):
    page = visit(town.folder / "map.html")
    others = {"position": town.table[::-1], "another label": town.table.assign(label="public")}
    for fault, table in others.items():
        sample(table, tmp_path / f"{fault}.csv", size=6)
        page.set_input_files("#sample-file", tmp_path / f"{fault}.csv")
        expect(page.locator("#sample-fault")).to_contain_text(re.compile(f"another map.*{fault}"))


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
        assert b"Secret" not in unpacked(tmp_path / "blind.html")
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
    aerial[2, :, :20] = aerial[0, :, 20:] = 250
    drawn = sample(raster, size=6).table
    draw_map(
        raster,
        tmp_path / "blind.html",
        sample=drawn,
        backdrop=Raster.from_array(aerial, *grid, names=["Blue", "Green", "Red"]),
    )
    page = visit(tmp_path / "blind.html")
    assert "marked pixel" in page.inner_text("#side")
    for _ in range(6):
        page.get_by_role("button", name="1", exact=True).click()
    page.click("#home")
    red, blue = (bytes.fromhex(colour[1:]) for colour in colours(page, [4, 7]))
    assert red[0] > 200 > 50 > red[2] and blue[2] > 200 > 50 > blue[0]
    result = assess(raster, download(page, "#download-sample", tmp_path / "s.csv"), column="reference")
    assert result.overall_accuracy == pytest.approx(1 / 3)


def test_a_rasters_sample_shows_its_own_image_in_full_and_its_classes_titles(tmp_path, monkeypatch):
    monkeypatch.setattr(backdrop, "MAX_SIDE", 100)
    monkeypatch.setattr(blind, "MAX_SIDE", 100)
    grid = Grid(CRS.from_epsg(32633), Affine(30, 0, 500_000, 0, -30, 5_000_000), 60, 60)
    profile = {
        "width": 60,
        "height": 60,
        "count": 3,
        "dtype": "uint8",
        "crs": grid.crs,
        "transform": grid.transform,
    }
    with rasterio.open(tmp_path / "image.tif", "w", **profile) as file:
        file.write(np.random.default_rng(0).integers(1, 250, (3, 60, 60), "uint8"))
    legend, path = Legend(classes={"fg": {"title": "Forest and grass"}}), tmp_path / "out" / "classes.tif"
    tags = raster_tags("Cover", Summary(), legend=legend, image=tmp_path / "image.tif", output=path)
    write_classes(
        path, grid, [(grid.window, np.ones((60, 60), "uint8"))], {1: RasterClass("fg", "#00ff00")}, tags=tags
    )

    assert not draw_map(path, tmp_path / "blind.html", sample=sample(path, size=5).table).summary.notes
    text = (tmp_path / "blind.html").read_text()
    assert "Forest and grass" in text
    assert text.count("data:image/jpeg") == 1 + 5  # the overview, and a close view of each pixel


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
    assert not re.search(b"Secret|bedroom|someone", unpacked(town.folder / "map.html"))
    assert not images(town.publish(tmp_path, thumbnails=False))
    assert len(images(town.publish(tmp_path, private_photos=True))) == 2


def test_a_damaged_thumbnail_is_made_again(town, tmp_path):
    photos = PagePhotos(town.evidence)
    good = photos.thumbnails(np.ones(12), 10**6, Run(workers=1))
    (cached,) = (tmp_path / "cache" / "thumbnails").iterdir()
    cached.write_bytes(cached.read_bytes()[:-100])
    assert photos.thumbnails(np.ones(12), 10**6, Run(workers=1)) == good


def test_detailed_outlines_are_simplified_but_none_is_lost():
    shapes = shapely.buffer(shapely.points(np.arange(20) * 500, 0), [200] * 19 + [0.5], quad_segs=100)
    outlines = page_module.within_budget(Outlines.of_polygons, shapes, 400)
    assert len(outlines.xy) <= 400
    assert outlines.rows.tolist() == list(range(20))


@pytest.mark.parametrize("classes", [4, 14, 20])
def test_no_table_is_cut_off_on_a_phone_or_on_paper(visit, tmp_path, classes):
    names = np.array([f"A rather long name for class {number}" for number in range(classes)])
    cells = np.arange(40 * classes)
    lots = gpd.GeoDataFrame(
        {"label": names[cells % classes], "truth": names[(cells + cells // 7) % classes]},
        geometry=shapely.box(cells * 1e3, 0, cells * 1e3 + 999, 999),
        crs=3857,
    )
    assess(lots, sample(lots, size=10 * classes), tmp_path / "a.html", column="truth")
    page = visit(tmp_path / "a.html", 390)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 657, "height": 900})  # A4 within the margins
    assert page.evaluate("document.documentElement.scrollWidth") <= 657


def test_the_report_fits_a_phone_and_keeps_markup_as_text(town, visit):
    page = visit(town.folder / "report.html", 375)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert town.markup in page.inner_text("#areas")
    assert page.locator("img").count() == 1


def test_a_tie_shows_both_classes_until_it_is_labelled(tied_town, visit):
    page, legend = visit(tied_town.folder / "map.html"), tied_town.legend
    first, second = (legend.classes[name] for name in ("commercial", "public"))
    expect(page.locator("#ties")).to_have_text(f"{first.title} or {second.title}(8%)")
    colours(page, [])
    x, y = map(int, spot(page, 11).values())
    row = Image.open(io.BytesIO(page.locator("#map").screenshot())).convert("RGB").crop((x, y, x + 8, y + 1))
    assert {"#" + bytes(colour).hex() for _, colour in row.getcolors()} == {first.colour, second.colour}
    click(page, 11)
    expect(page.locator("#remark")).to_have_text(
        f"The evidence fits {first.title} and {second.title} equally"
    )
    correct(page, second.title)
    expect(page.locator("#ties")).to_be_empty()
    assert colours(page, [11]) == [second.colour]

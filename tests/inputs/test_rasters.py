"""Rasters in any CRS and place, with any kind of nodata and scale."""

import numpy as np
import pytest
import rasterio
import shapely

import landloom
from landloom import InputError

from .layers import about, each, painted
from .rasters import NAMES, RASTERS, RULES, bands, stored, typed
from .town import CLASSES, CODES, read_raster

ALONE = ("sampled_raster", "drawn_raster", "aerial_image")  # these meet no other layer
OF_CLASSES = [name for name, entry in RASTERS.items() if entry.clean.__name__ == "classes"]


def in_crs(town, clean, crs):
    """The same pixels on the same ground. Over so small a town, any change of CRS is affine."""
    old = (town.place() | clean)["transform"]
    corners = town.layer(shapely.points([old @ corner for corner in [(0, 0), (10, 0), (0, 10)]]))
    origin, right, down = corners.to_crs(crs).get_coordinates().to_numpy()
    (a, d), (b, e) = (right - origin) / 10, (down - origin) / 10
    return {"crs": crs, "transform": rasterio.Affine(a, b, origin[0], d, e, origin[1])}


@each(RASTERS)
@pytest.mark.parametrize(
    "crs",
    ["EPSG:3857", "+proj=tmerc +lon_0=14 +datum=WGS84 +units=us-ft"],
    ids=lambda crs: crs[-4:],
)
def test_any_crs_gives_the_same_result(town, entry, crs):
    clean = entry.clean(town)
    assert entry.read(town, stored(town, clean, **in_crs(town, clean, crs))) == entry.truth


@each(RASTERS, but=["reference_raster_of_a_raster"])
def test_a_missing_crs_is_asked_for_by_file_and_can_be_given(town, entry):
    path = stored(town, entry.clean(town), "nowhere.tif", crs=None)
    with pytest.raises(InputError, match=r"nowhere\.tif.*`crs"):
        entry.read(town, path)
    assert entry.read(town, path, crs="EPSG:32633") == entry.truth


def test_a_reference_that_has_a_place_of_its_own_but_no_crs_is_not_laid_over_the_map(town):
    moved = town.place()["transform"] @ rasterio.Affine.translation(12, 0)
    path = stored(town, {"values": CODES, "tags": NAMES}, "nowhere.tif", crs=None, transform=moved)
    with pytest.raises(InputError, match=r"nowhere\.tif.*`crs"):
        landloom.assess(town.classes, path)


@each(RASTERS, but=ALONE)
def test_a_raster_of_another_place_gives_both_extents(town, entry):
    with pytest.raises(InputError, match="overlap") as refusal:
        entry.read(town, stored(town, entry.clean(town), crs=32634))
    assert "longitude 15.0" in str(refusal.value) and "longitude 21.0" in str(refusal.value)


@each(RASTERS)
def test_a_grid_in_degrees_that_runs_past_180_is_like_any_other(fiji, entry):
    clean = entry.clean(fiji)
    place = in_crs(fiji, clean, "EPSG:4326")
    assert entry.read(fiji, stored(fiji, clean, **place)) == entry.truth


@each(RASTERS)
def test_an_erdas_image_named_in_capitals_is_a_raster_too(town, entry):
    assert entry.read(town, stored(town, entry.clean(town), "RASTER.IMG", driver="HFA")) == entry.truth


@each(RASTERS, *OF_CLASSES)
def test_an_ascii_grid_is_a_raster_too(town, entry):
    assert entry.read(town, stored(town, entry.clean(town), "classes.asc", driver="AAIGrid")) == entry.truth


@each(RASTERS, *OF_CLASSES)
def test_long_codes_named_by_an_attribute_table_in_a_file_with_no_suffix(town, entry):
    first = 2_000_000_001
    path = stored(town, {"values": CODES.astype("int32") + first}, "!classes", driver="ENVI")
    fields = "".join(
        f"<FieldDefn><Name>{name}</Name><Type>{kind}</Type><Usage>{usage}</Usage></FieldDefn>"
        for name, kind, usage in [("Value", 0, 5), ("Class", 2, 2)]
    )
    rows = "".join(
        f'<Row index="{n}"><F>{first + n}</F><F>{name}</F></Row>' for n, name in enumerate(CLASSES)
    )
    table = f"<GDALRasterAttributeTable>{fields}{rows}</GDALRasterAttributeTable>"
    path.with_name(f"{path.name}.aux.xml").write_text(
        f'<PAMDataset><PAMRasterBand band="1">{table}</PAMRasterBand></PAMDataset>'
    )
    assert entry.read(town, path) == entry.truth


@each(RASTERS)
def test_a_download_cut_short_is_named(town, entry):
    path = stored(town, entry.clean(town), "short.tif", driver="COG", compress="none", blocksize=128)
    path.write_bytes(path.read_bytes()[:4000])
    with pytest.raises(InputError, match=r"short\.tif"):
        entry.read(town, path)


@pytest.mark.parametrize(("crs", "message"), [(None, r"other\.tif.*`crs"), (32634, r"longitude 21\.0")])
def test_an_image_is_registered_only_to_a_reference_that_meets_it(town, crs, message):
    with pytest.raises(InputError, match=message):
        landloom.register_image(town.image, reference=stored(town, bands(town), "other.tif", crs=crs))


def with_border(town, clean, marked_by):
    """The raster inside a border of nodata, which is as wide as the town."""
    values = clean["values"].reshape(-1, *clean["values"].shape[-2:])
    width = values.shape[2]
    border = ((0, 0), (width, width), (width, width))
    moved = (town.place() | clean)["transform"] @ rasterio.Affine.translation(-width, -width)
    if marked_by == "a mask":
        mask = np.pad(np.ones(values.shape, bool), border)[0]
        return clean | {"values": np.pad(values, border), "mask": mask, "transform": moved}
    fill = {"undeclared NaN": np.nan, "the lowest float": float(np.finfo("float32").min)}[marked_by]
    values = np.pad(values.astype("float32"), border, constant_values=fill)
    return clean | {"values": values, "nodata": None if np.isnan(fill) else fill, "transform": moved}


@each(RASTERS, but=("classified_image", "cloud_mask"))
@pytest.mark.parametrize("marked_by", ["a mask", "undeclared NaN", "the lowest float"])
def test_nodata_is_no_class_and_no_statistic_but_class_0_is(town, entry, marked_by):
    assert entry.read(town, stored(town, with_border(town, entry.clean(town), marked_by))) == entry.truth


def test_nodata_0_is_no_class_even_if_it_has_a_name(town):
    path = stored(town, {"values": CODES, "tags": NAMES}, nodata=0)
    found = [
        landloom.map_land_use(town.lots, context=path).table.label.dropna(),
        landloom.sample(path, size=9).table.stratum,
        landloom.classify_image(town.image, examples=path, method="maxlik").legend.names,
    ]
    assert [set(names) for names in found] == [set(CLASSES[1:])] * 3
    assert landloom.assess(path, town.points)["n"] == landloom.assess(town.map, path)["n"] == 8


def test_nodata_that_differs_by_band_is_honoured_in_each(town):
    red, nir = town.bands.astype("int16")
    red[0], nir[1] = -9999, 0
    files = [
        stored(town, {"values": red}, "red.tif", nodata=-9999, names=["red"]),
        stored(town, {"values": nir}, "nir.tif", nodata=0, names=["nir"]),
    ]
    for result in (
        landloom.image_indices(files, indices="ndvi"),
        landloom.classify_image(files, examples=town.zones, method="maxlik"),
    ):
        assert read_raster(result.path)[0].count(axis=1).tolist() == [0, 0] + [36] * 10


@pytest.mark.parametrize(("scale", "offset"), [(2.75e-5, -0.2), (1e-4, -0.1)], ids=["landsat", "sentinel"])
@pytest.mark.parametrize("applied", [False, True], ids=["stored", "applied already"])
def test_reflectance_is_applied_once_in_every_job(town, scale, offset, applied):
    reflectance = bands(town)["values"]
    values = reflectance if applied else ((reflectance - offset) / scale).round().astype("uint16")
    path = stored(town, {"values": values, "names": ["red", "nir"]})
    with rasterio.open(path, "r+") as dataset:
        dataset.scales, dataset.offsets = [scale] * 2, [offset] * 2
    assert read_raster(landloom.image_indices(path, indices="red, nir").path).data == about(reflectance)
    assert painted(landloom.classify_image(path, rules=typed(town, RULES, "a.rules"), legend="urban")) == 1
    assert RASTERS["image_of_a_map"].read(town, path) == RASTERS["image_of_a_map"].truth


def test_a_polygon_smaller_than_a_pixel_is_weighted_by_coverage(town):
    """A quarter of it is residential, and it holds no pixel's centre."""
    sliver = town.layer([shapely.box(119, 1, 123, 4)], label=["commercial"])
    sliver.geometry = sliver.translate(town.west, town.south)
    assert landloom.assess(sliver, town.classes).area_weighted_accuracy == about(0.75)
    by_pixels, by_shapes = (
        landloom.map_land_use(sliver, context=context).table.p_commercial[0]
        for context in (town.classes, town.zones)
    )
    assert by_pixels == about(by_shapes)

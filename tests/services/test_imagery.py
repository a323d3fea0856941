import tomllib

import numpy as np
import pytest
import rasterio
from affine import Affine
from rasterio.warp import transform_bounds

from landloom import LandloomError

from .map_servers import Stac

AREA = (7.71, 48.51, 7.72, 48.515)
CORNER = 400_000, 5_380_000  # the area is some 470 pixels in from here
BANDS = ("blue", "green", "red", "nir", "swir16", "swir22")
S2 = {"raster:bands": [{"scale": 1e-4, "offset": -0.1}]}


@pytest.fixture
def stac(services, tmp_path):
    return services.start(Stac(tmp_path), "sentinel-2")


def save(folder, name, values, transform=None, crs=32632, nodata=0):
    transform = transform or Affine(10, 0, CORNER[0], 0, -10, CORNER[1])
    tiles = {"tiled": True, "blockxsize": 128, "blockysize": 128}
    with rasterio.open(
        folder / name,
        "w",
        "GTiff",
        *values.shape[::-1],
        1,
        f"EPSG:{crs}",
        transform,
        values.dtype,
        nodata,
        **tiles,
    ) as file:
        file.write(values, 1)
        return list(transform_bounds(file.crs, "EPSG:4326", *file.bounds))


def add_scene(stac, id, values, quality, day, cloud, transform=None, collection="sentinel-2-c1-l2a", **facts):
    bounds = save(stac.folder, f"{id}.tif", values, transform)
    save(stac.folder, f"{id}_scl.tif", np.broadcast_to(np.uint8(quality), values.shape), transform)
    assets = {band: {"file": f"{id}.tif", **S2} for band in BANDS} | {"scl": {"file": f"{id}_scl.tif"}}
    stac.add(
        id, collection, bounds, assets, datetime=f"{day}T10:00:00Z", **{"eo:cloud_cover": cloud}, **facts
    )


def reflectance(path):
    with rasterio.open(path) as file:
        return file.read(masked=True) * file.scales[0] + file.offsets[0], file.bounds


@pytest.mark.parametrize("failing", [0, 0.2])
def test_the_scene_that_is_clear_over_the_area_is_read_by_window(services, stac, failing):
    values = np.random.default_rng(0).integers(1100, 5000, (2000, 2000), np.uint16)
    add_scene(stac, "overcast", values[:900, :900], 4, "2024-05-01", 80)
    add_scene(stac, "cloud_right_here", values[:900, :900], 9, "2024-06-01", 1)
    add_scene(stac, "clear_here", values, 4, "2024-07-01", 15)
    stac.failing = failing
    result = services.fetch(AREA)
    assert result.summary.figures["sentinel-2"] == {"scene": "clear_here", "date": "2024-07-01", "clear": 1}
    project = tomllib.loads(result.project.read_text())
    bands, bounds = reflectance(services.folder / project["image"]["path"])
    top, left = round((CORNER[1] - bounds.top) / 10), round((bounds.left - CORNER[0]) / 10)
    expected = values[top : top + bands.shape[1], left : left + bands.shape[2]] / 1e4 - 0.1
    assert np.abs(bands.filled(9) - expected).max() < 1e-6
    assert stac.bytes_sent < values.nbytes / 8
    assert project["publish"]["credit"] == ["Contains modified Copernicus Sentinel data 2024"]


def test_two_tiles_of_one_day_are_joined(services, stac):
    add_scene(stac, "west", np.full((900, 510), 2000, np.uint16), 4, "2024-07-01", 1)
    east = Affine(10, 0, CORNER[0] + 5100, 0, -10, CORNER[1])
    add_scene(stac, "east", np.full((900, 300), 3000, np.uint16), 4, "2024-07-01", 2, east)
    services.fetch(AREA)
    bands, _ = reflectance(services.folder / "sentinel-2.tif")
    assert np.unique(bands.filled(9)) == pytest.approx([0.1, 0.2])


@pytest.mark.parametrize("facts", [{}, {"s2:snow_ice_percentage": 90}])
def test_a_summer_with_some_cloud_is_preferred_to_a_clear_winter_under_snow(services, stac, facts):
    values = np.full((900, 900), 2000, np.uint16)
    for day in range(1, 7):
        add_scene(stac, f"snow{day}", values, 11, f"2024-02-0{day}", 0, **facts)
    add_scene(stac, "july", values, 4, "2024-07-01", 9)
    assert services.fetch(AREA).summary.figures["sentinel-2"]["scene"] == "july"
    assert any("snow" in path for _, path, _ in stac.seen) != bool(facts)


@pytest.mark.parametrize("stored", [400, 1400])
def test_an_offset_is_applied_once_whatever_the_older_collection_states(services, stac, stored):
    values, facts = np.full((900, 900), stored, np.uint16), {"earthsearch:boa_offset_applied": False}
    add_scene(stac, "old", values, 4, "2024-07-01", 1, collection="sentinel-2-l2a", **facts)
    services.fetch(AREA)
    assert np.unique(reflectance(services.folder / "sentinel-2.tif")[0].filled(9)) == pytest.approx([0.04])


def test_landsat_is_signed_scaled_and_masked_and_a_dem_comes_with_it(services, tmp_path):
    stac = services.start(Stac(tmp_path, token="0123456789abcdef"), "landsat", "dem")
    services.urls |= dict.fromkeys(["landsat", "dem"], f"{stac.url}/api/stac/v1")
    grid, quality = Affine(30, 0, CORNER[0], 0, -30, CORNER[1]), np.full((300, 300), 21824, np.uint16)
    quality[:, :160] |= 8
    quality[:, 160:165] |= 32  # snow
    bounds = save(tmp_path, "band.tif", np.full((300, 300), 16000, np.uint16), grid)
    save(tmp_path, "qa.tif", quality, grid, nodata=1)
    assets = {name: {"file": "band.tif"} for name in ("blue", "green", "red", "nir08", "swir16", "swir22")}
    stac.add(
        "L9",
        "landsat-c2-l2",
        bounds,
        assets | {"qa_pixel": {"file": "qa.tif"}},
        datetime="2023-08-01T10:00:00Z",
    )
    slope = np.tile(np.arange(200, dtype=np.float32), (200, 1))
    bounds = save(tmp_path, "dem.tif", slope, Affine(0.0005, 0, 7.66, 0, -0.0005, 48.56), 4326, None)
    stac.add("N48", "cop-dem-glo-30", bounds, {"data": {"file": "dem.tif"}}, datetime="2021-04-22T00:00:00Z")

    project = tomllib.loads(services.fetch(AREA).project.read_text())
    assert project["image"] == {"path": "landsat.tif", "dem": "dem.tif"}
    bands, _ = reflectance(services.folder / "landsat.tif")
    assert np.unique(bands.compressed()) == pytest.approx([16000 * 2.75e-5 - 0.2])
    assert bands.mask[:, :, :15].all() and not bands.mask[:, :, -1].any()
    assert reflectance(services.folder / "dem.tif")[0].mean() == pytest.approx((7.715 - 7.66) / 0.0005, abs=1)


def test_the_latest_orthophotos_are_joined_and_the_project_uses_them(services, tmp_path):
    stac = services.start(Stac(tmp_path, token="0123456789abcdef"), "naip")
    services.urls["naip"] = f"{stac.url}/api/stac/v1"

    def add(id, day, west, metres, colour):
        size, grid = round(300 / metres), Affine(metres, 0, west, 0, -metres, 4_000_200)
        # GDAL marks the fourth band as alpha, and near infrared is 0 over water.
        with rasterio.open(tmp_path / id, "w", "GTiff", size, size, 4, "EPSG:26911", grid, "uint8") as file:
            file.write(np.tile(np.uint8(colour)[:, None, None], (size, size)))
            bounds = list(transform_bounds(file.crs, "EPSG:4326", *file.bounds))
        stac.add(id, "naip", bounds, {"image": {"file": id}}, datetime=f"{day}T00:00:00Z")

    add("old_west", "2018-06-01", 499_800, 1, (9, 9, 9, 9))
    add("old_east", "2020-06-01", 500_050, 1, (50, 60, 70, 80))
    add("new_west", "2022-06-01", 499_800, 0.3, (10, 20, 30, 0))
    result = services.fetch(
        transform_bounds("EPSG:26911", "EPSG:4326", 500_000, 4_000_000, 500_200, 4_000_100)
    )
    assert not any("old_west" in path for _, path, _ in stac.seen)
    with rasterio.open(services.folder / tomllib.loads(result.project.read_text())["aerial"]["path"]) as file:
        assert (file.res, file.descriptions) == ((0.6, 0.6), ("red", "green", "blue", "nir"))
        west, east = file.sample([(500_098, 4_000_050), (500_102, 4_000_050)])
        assert (west.tolist(), east.tolist()) == ([10, 20, 30, 1], [50, 60, 70, 80])
        assert file.read().all()
    with pytest.raises(LandloomError, match="only the United States"):
        services.fetch(AREA, overwrite=True)


def test_no_clear_scene_and_an_asset_that_is_no_geotiff_each_say_so(services, stac):
    add_scene(stac, "grey", np.ones((900, 900), np.uint16), 4, "2024-05-01", 80)
    with pytest.raises(LandloomError, match="max_cloud"):
        services.fetch(AREA)
    source = f"<SimpleSource><SourceFilename>{stac.folder / 'grey_scl.tif'}</SourceFilename></SimpleSource>"
    (stac.folder / "grey.tif").write_text(
        f'<VRTDataset rasterXSize="9" rasterYSize="9"><VRTRasterBand>{source}</VRTRasterBand></VRTDataset>'
    )
    with pytest.raises(LandloomError, match="not a readable GeoTIFF"):
        services.fetch(AREA, max_cloud=90)

import shutil
import tarfile

import numpy as np
import pytest
import rasterio
from affine import Affine

from landloom import InputError, classify_image
from landloom.api.image_tools import image_indices

STEM = "LC08_L2SP_001002_20200101_20200102_02_T1"


def everything(scene, *names):
    return scene.read(scene.grid.window, names or list(scene.bands))


@pytest.fixture
def landsat(tmp_path, tools):
    """Level 2, with red and near infrared only. Its pixels are clear, cloud, shadow and fill."""
    folder = tmp_path / STEM
    folder.mkdir()
    lines = ['SPACECRAFT_ID = "LANDSAT_8"', 'SENSOR_ID = "OLI_TIRS"', 'PROCESSING_LEVEL = "L2SP"']
    lines += [f'FILE_NAME_QUALITY_L1_PIXEL = "{STEM}_QA_PIXEL.TIF"', "SUN_ELEVATION = 30"]
    for level, scale, offset in (("SR_B", 2.75e-5, -0.2), ("L1_B", 2e-5, -0.1)):
        for n in range(1, 8):
            lines += [f'FILE_NAME_BAND_{n} = "{STEM}_{level}{n}.TIF"']
            lines += [f"REFLECTANCE_MULT_BAND_{n} = {scale}", f"REFLECTANCE_ADD_BAND_{n} = {offset}"]
    (folder / f"{STEM}_MTL.txt").write_text("\r\n".join(lines))
    for name, values in {"SR_B4": [10_000] * 3 + [0], "SR_B5": [20_000] * 3 + [0]}.items():
        tools.write(folder / f"{STEM}_{name}.TIF", np.array([values], "uint16"))
    tools.write(folder / f"{STEM}_QA_PIXEL.TIF", np.array([[21824, 22280, 23888, 1]], "uint16"))
    return folder


@pytest.mark.parametrize("form", ["folder", "mtl", "tar", "gztar", "zip"])
def test_landsat_gives_surface_reflectance_without_cloud(landsat, tools, form):
    sources = {"folder": landsat, "mtl": landsat / f"{STEM}_MTL.txt"}
    source = sources.get(form) or shutil.make_archive(landsat.parent / "scene", form, landsat.parent, STEM)
    scene = tools.scene(source)
    assert (list(scene.bands), scene.reflectance) == (["red", "nir"], True)
    gaps = [np.nan] * 3
    np.testing.assert_allclose(everything(scene)[:, 0], [[0.075, *gaps], [0.35, *gaps]], rtol=1e-6)
    assert np.isnan(everything(tools.scene(source, keep_clouds=True), "red")).sum() == 1


def test_an_archive_cannot_write_outside_and_damage_is_named(landsat, tools, tmp_path):
    with tarfile.open(tmp_path / "scene.tar.gz", "w:gz") as archive:
        for file in landsat.iterdir():
            archive.add(file, f"{'../' * 9}{tmp_path}/outside/{file.name}")
    assert "nir" in tools.scene(tmp_path / "scene.tar.gz").bands
    assert not (tmp_path / "outside").exists()
    (tmp_path / "cut.tar.gz").write_bytes((tmp_path / "scene.tar.gz").read_bytes()[:400])
    with pytest.raises(InputError, match="cut short"):
        tools.scene(tmp_path / "cut.tar.gz")
    for file in landsat.glob("*.TIF"):
        file.unlink()
    with pytest.raises(InputError, match="none of its band files"):
        tools.scene(landsat)


@pytest.mark.parametrize(("offset", "red"), [("", 0.15), ("-1000", 0.05)])
def test_sentinel_offset_and_coarser_bands(tmp_path, tools, offset, red):
    offsets = "".join(f'<BOA_ADD_OFFSET band_id="{n}">{offset}</BOA_ADD_OFFSET>' for n in range(13) if offset)
    folder = tmp_path / "S2.SAFE" / "GRANULE"
    folder.mkdir(parents=True)
    (folder.parent / "MTD_MSIL2A.xml").write_text(
        "<a><PRODUCT_START_TIME>2023-01-01</PRODUCT_START_TIME>"
        f"<BOA_QUANTIFICATION_VALUE>10000</BOA_QUANTIFICATION_VALUE>{offsets}</a>"
    )
    tools.write(folder / "T_B04_10m.jp2", np.full((2, 4), 1500, "uint16"))
    for name, values in {"B04": [9, 9], "B11": [2500, 2500], "SCL": [4, 9]}.items():
        coarse = tools.transform @ Affine.scale(2)
        tools.write(folder / f"T_{name}_20m.jp2", np.array([values], "uint16"), transform=coarse)
    values = everything(tools.scene(folder.parent), "red", "swir1")
    np.testing.assert_allclose(
        values[:, :, :2], np.broadcast_to([[[red]], [[red + 0.1]]], (2, 2, 2)), rtol=1e-5
    )
    assert np.isnan(values[:, :, 2:]).all()


@pytest.mark.parametrize(
    ("stored", "scale", "offset"),
    [
        (np.array([[1300, 2000]], "uint16"), 1e-4, -0.1),
        (np.array([[300, 1000]], "uint16"), 1e-4, -0.1),
        (np.array([[0.03, 0.1]], "float32"), 2.75e-5, -0.2),
    ],
)
def test_scale_and_offset_are_applied_once(tmp_path, tools, stored, scale, offset):
    scene = tools.scene(tools.write(tmp_path / "a.tif", stored, ["red"], [scale], [offset]))
    assert scene.reflectance
    np.testing.assert_allclose(everything(scene), [[[0.03, 0.1]]], rtol=1e-5)


def test_band_names_as_tools_write_them(tools):
    def names(*texts, **options):
        return list(tools.scene(tools.raster(np.ones((len(texts), 1, 1)), texts), **options).bands)

    assert names("Red", "Near Infrared", "SWIR 1", "", "QA_PIXEL") == ["red", "nir", "swir1", "band4"]
    assert names("B04", "B08", "B8A") == ["red", "nir", "nir08"]
    assert names("B3", "B4") == ["b3", "b4"]
    assert names("B3", "B4", sensor="landsat5") == ["red", "nir"]
    assert names("", "", "", bands=["nir", "-", "red"]) == ["nir", "red"]
    with pytest.raises(InputError, match="has 2 bands"):
        names("", "", bands="red")


def test_band_files_and_a_mask_make_one_scene(tmp_path, tools):
    files = [tools.write(tmp_path / f"{name}.tif", np.ones((1, 3), "uint8")) for name in ("red", "nir")]
    mask = tools.write(tmp_path / "fmask.tif", np.array([[1, 2, 4]], "uint8"))
    np.testing.assert_array_equal(everything(tools.scene(files, mask=mask), "nir"), [[[1, np.nan, np.nan]]])
    far = tools.write(tmp_path / "dem.tif", np.ones((1, 3)), crs=32650)
    with pytest.raises(InputError, match=r"does not overlap .*dem\.tif"):
        tools.scene(files, dem=far)


def test_real_products_give_plausible_reflectance(data, tools):
    products = [path for path in (data / "image/products").iterdir() if path.name != "metadata_only"]
    for path in [*products, data / "image/para_landsat5/product"]:
        values = everything(tools.scene(path, keep_clouds=True), "red", "nir", "swir1")
        assert (np.abs(np.nanmedian(values, axis=(1, 2)) - 0.3) < 0.31).all(), path
    forms = [tools.scene(path) for path in (data / "image/products").glob("LT05*/*_MTL.*")]
    assert len(forms) == 3
    assert all(np.array_equal(everything(form), everything(forms[0]), equal_nan=True) for form in forms)


def test_undeclared_fill_is_not_ground(tools):
    values = np.tile([[[0, 7, 9]]], (3, 1, 1))
    assert np.isnan(everything(tools.scene(tools.raster(values)))[0, 0]).tolist() == [True, False, False]
    assert np.isnan(everything(tools.scene(tools.raster(values), nodata=9))[0, 0]).tolist() == [
        False,
        False,
        True,
    ]


def test_threads_share_a_striped_file(tmp_path, tools):
    values = np.random.default_rng(0).integers(1, 255, (20, 2100), "uint8")
    path = tools.write(tmp_path / "strips.tif", values, compress="deflate")
    assert np.array_equal(tools.read(image_indices(path, indices="band1", workers=4)), values)


def test_band_files_beside_their_metadata_read_as_the_product_does(landsat, tools):
    scene = tools.scene(sorted(landsat.glob("*_B?.TIF")))
    np.testing.assert_array_equal(everything(scene), everything(tools.scene(landsat)))
    assert (list(scene.bands), scene.reflectance) == (["red", "nir"], True)


@pytest.mark.parametrize("form", ["Band {}", "b{}", "stack_band_{}"])
def test_positions_are_not_a_sensor_s_band_numbers(tools, form):
    image = tools.raster(np.ones((6, 1, 1)), [form.format(n) for n in range(1, 7)])
    with pytest.raises(InputError, match=r"by position.*--bands"):
        tools.scene(image, sensor="landsat8")
    whole = tools.raster(np.ones((7, 1, 1)), [f"B{n}" for n in range(1, 8)])
    assert list(tools.scene(whole, sensor="landsat8").bands)[3:5] == ["red", "nir"]


def test_colours_and_wavelengths_name_bands_and_numbers_still_do(tmp_path, tools):
    path = tools.write(tmp_path / "a.tif", np.arange(10, 50, 10, "uint8").reshape(4, 1, 1))
    assert list(tools.scene(path).bands) == ["red", "green", "blue", "band4"]
    with rasterio.open(path, "r+") as dataset:
        for band, nanometres in enumerate((482, 561, 655, 865), 1):
            dataset.update_tags(band, wavelength=nanometres)
    assert tools.read(image_indices(path, indices="ndvi, band1")).tolist() == pytest.approx([1 / 7, 10])


@pytest.mark.parametrize(
    ("name", "clear", "hidden"),
    [
        ("HLS.S30.T33UVT.Fmask", [0, 32], [2, 8]),
        ("fmask", [64, 96], [66, 72]),
        ("fmask", [1, 3], [2, 255]),
        ("LC08_pixel_qa", [322, 324], [480, 328]),
        ("scene_udm2", [1, 1], [0, 0]),
        ("clouds", [0, 255], [1, 9]),
    ],
)
def test_each_kind_of_mask_is_decoded(tmp_path, tools, name, clear, hidden):
    mask = tools.write(tmp_path / f"{name}.tif", np.array([clear + hidden], "uint16"), nodata=255)
    values = everything(tools.scene(tools.raster(np.ones((1, 4))), mask=mask))
    assert np.isnan(values).ravel().tolist() == [False, False, True, True]


def test_a_result_with_no_pixel_is_refused_with_its_cause(planted, tmp_path, tools):
    mask = tools.write(tmp_path / "quality.tif", np.full((70, 90), 21824, "uint16"))
    jobs = [(image_indices, {}), (classify_image, {}), (classify_image, {"examples": planted.examples})]
    for job, options in jobs:
        with pytest.raises(InputError, match=r"quality\.tif marks them all as cloud"):
            job(planted.image, tmp_path / "out.tif", mask=mask, **options)
    with pytest.raises(InputError, match="only nodata in nir"):
        image_indices(tools.raster([[[1]], [[np.nan]]], ["red", "nir"]), tmp_path / "out.tif")
    assert not (tmp_path / "out.tif").exists()


@pytest.mark.parametrize(
    ("crs", "unit", "option", "metres"),
    [
        ("EPSG:32633+6360", "", None, 304.8006),
        (32633, "ft", None, 304.8),
        (32633, "cm", None, 10),
        (32633, "", "ft", 304.8),
        (32633, "", None, 1000),
    ],
)
def test_heights_are_in_metres_whatever_the_dem_s_unit(tmp_path, tools, crs, unit, option, metres):
    dem = tools.write(tmp_path / "dem.tif", np.full((2, 2), 1000, "int32"), crs=crs)
    with rasterio.open(dem, "r+") as dataset:
        dataset.units = [unit or dataset.units[0] or ""]
    result = image_indices(tools.raster(np.ones((2, 2))), indices="elevation", dem=dem, dem_unit=option)
    np.testing.assert_allclose(tools.read(result), metres, rtol=3e-7)


def test_gaps_white_collars_and_one_band_s_undeclared_fill_are_not_ground(tmp_path, tools):
    def gaps(source):
        return np.isnan(everything(tools.scene(source))).any(axis=0).ravel().tolist()

    assert gaps(tools.raster([[[5, 0, 0, 5]], [[5, 0, 7, 5]], [[5, 0, 7, 5]]])) == [False, True, False, False]
    assert gaps(tools.raster(np.array([[[255, 255, 5]], [[255, 9, 5]]], "uint8"))) == [True, False, False]
    red = tools.write(tmp_path / "red.tif", np.array([[-1, 4, 4]], "int16"), nodata=-1)
    nir = tools.write(tmp_path / "nir.tif", np.array([[0, 0, 4]], "int16"))
    assert gaps([red, nir]) == [True, True, False]

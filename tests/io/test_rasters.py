import gzip
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from affine import Affine
from rasterio.env import get_gdal_config, set_gdal_config
from rasterio.windows import Window

from landloom import InputError
from landloom.compute.tiles import plan_tiles
from landloom.io.classes import RasterClass, read_classes
from landloom.io.geotiff import write_classes, write_raster
from landloom.io.rasters import Raster, open_raster

TRANSFORM = Affine(10, 0, 500_000, 0, -10, 4_000_000)
VALUES = np.arange(24, dtype="uint8").reshape(2, 3, 4)
pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def save(path, values=VALUES, **profile):
    count, height, width = values.shape
    profile = {"crs": 32633, "transform": TRANSFORM, "dtype": values.dtype, **profile}
    with rasterio.open(path, "w", "GTiff", width, height, count, **profile) as dataset:
        dataset.write(values)
    return path


def test_files_datasets_and_arrays_read_alike_with_nan_beyond_the_edges(tmp_path):
    path = save(tmp_path / "a.tif", nodata=5)
    expected = np.pad(np.where(VALUES == 5, np.nan, VALUES), [(0, 0), (1, 1), (2, 1)], constant_values=np.nan)
    with rasterio.open(path) as dataset, rasterio.MemoryFile(path.read_bytes()) as memory:
        for source in (path, dataset, memory, Raster.from_array(VALUES, TRANSFORM, 32633, nodata=5)):
            raster = pickle.loads(pickle.dumps(open_raster(source)))
            np.testing.assert_array_equal(raster.read(Window(-2, -1, 7, 5)), expected)
            assert np.isnan(raster.read(Window(9, -9, 2, 2))).all()
            assert raster.read(bands=[1], step=2).shape == (1, 2, 2)


def test_masks_and_infinities_are_nodata(tmp_path):
    path = save(tmp_path / "a.tif", np.array([[[1, np.inf, 3]]], "float32"))
    with rasterio.open(path, "r+") as dataset:
        dataset.write_mask(np.array([[True, True, False]]))
    np.testing.assert_array_equal(open_raster(path).read(), [[[1, np.nan, np.nan]]])


@pytest.mark.parametrize("count", [4, 6])
def test_a_band_flagged_alpha_is_transparency_only_if_it_is_opaque_or_clear(tmp_path, count):
    def first_band(last):
        path = save(tmp_path / "a.tif", np.array([[[9] * 4]] * (count - 1) + [[last]], "uint8"))
        with rasterio.open(path, "r+") as dataset:
            dataset.colorinterp = [*dataset.colorinterp[:-1], rasterio.enums.ColorInterp.alpha]
        return open_raster(path).read()[0, 0]

    np.testing.assert_array_equal(first_band([0, 130, 255, 255]), [np.nan, 9, 9, 9])
    np.testing.assert_array_equal(first_band([0, 130, 200, 255]), [9, 9, 9, 9])


@pytest.mark.parametrize(
    ("dtype", "fill"), [("int16", -32768), ("int16", -9999), ("float32", -3.4e38), ("float64", 9.97e36)]
)
def test_the_usual_fill_values_need_no_declaration(tmp_path, dtype, fill):
    path = save(tmp_path / "a.tif", np.array([[[-400, fill, 0]]], dtype))
    np.testing.assert_array_equal(open_raster(path).read(), [[[-400, np.nan, 0]]])


def test_bands_may_differ_in_type_and_fill_and_keep_their_scale_in_tags(tmp_path):
    sources = {"Byte": (np.array([[[7, 1, 2]]], "uint8"), 7), "Float32": (np.array([[[7, 0.5, 2]]], "f4"), 2)}
    bands = "".join(
        f'<VRTRasterBand dataType="{kind}"><Metadata><MDI key="_FillValue">{fill}</MDI>'
        f'<MDI key="scale_factor">0.5</MDI></Metadata><SimpleSource><SourceFilename>'
        f"{save(tmp_path / f'{kind}.tif', values)}</SourceFilename></SimpleSource></VRTRasterBand>"
        for kind, (values, fill) in sources.items()
    )
    (tmp_path / "a.vrt").write_text(f'<VRTDataset rasterXSize="3" rasterYSize="1">{bands}</VRTDataset>')
    raster = open_raster(tmp_path / "a.vrt", located=False)
    np.testing.assert_array_equal(raster.read()[:, 0], [[np.nan, 1, 2], [7, 0.5, np.nan]])
    assert raster.scales == (0.5, 0.5)


@pytest.mark.parametrize("dtype", ["int32", "float64", "uint64"])
def test_long_codes_keep_every_digit(tmp_path, dtype):
    codes = [[[2_000_000_001, 2_000_000_002]]]
    assert open_raster(save(tmp_path / "a.tif", np.array(codes, dtype))).read().tolist() == codes


@pytest.mark.parametrize("form", ["gzip", "zip", "ENVI", "GPKG", "!a#b;c"])
def test_a_raster_is_read_whatever_its_name(tmp_path, form):
    plain, path = save(tmp_path / "a.tif", VALUES[:1]), tmp_path / form
    if form == "gzip":
        path.write_bytes(gzip.compress(plain.read_bytes()))
    elif form == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.write(plain, "folder/a.tif")
            archive.write(plain, "folder/a.tif.ovr")
            archive.writestr("README", "A raster.")
    else:
        path = path.with_suffix(".gpkg") if form == "GPKG" else path
        rasterio.shutil.copy(plain, path, driver=form if form.isupper() else "GTiff")
    assert np.array_equal(open_raster(path).read(), VALUES[:1])


@pytest.mark.parametrize("driver", ["ENVI", "PNG", "netCDF", "EHdr"])
def test_a_file_cut_short_is_refused_where_gdal_would_read_zeros(tmp_path, driver):
    values = np.random.default_rng(0).integers(1, 99, (1, 300, 300), "uint8")
    rasterio.shutil.copy(save(tmp_path / "a.tif", values), path := tmp_path / "cut.dat", driver=driver)
    assert np.array_equal(open_raster(path).read(), values)
    path.write_bytes(path.read_bytes()[:60_000])
    with pytest.raises(InputError, match=r"cut\.dat.* cut short"):
        open_raster(path).read()


def test_gdal_s_cache_is_bounded_during_a_read_and_left_as_found(tmp_path, monkeypatch):
    monkeypatch.delenv("GDAL_CACHEMAX", raising=False)
    found = get_gdal_config("GDAL_CACHEMAX")
    set_gdal_config("GDAL_CACHEMAX", 2**32)
    try:
        raster = open_raster(save(tmp_path / "a.tif"))
        with raster.reading():
            assert get_gdal_config("GDAL_CACHEMAX") < 2**29
        write_raster(tmp_path / "b.tif", raster.grid, [(raster.grid.window, raster.read())], ["a", "b"])
        assert get_gdal_config("GDAL_CACHEMAX") == 2**32
    finally:
        set_gdal_config("GDAL_CACHEMAX", found)


def test_a_replaced_raster_loses_the_old_side_files_and_keeps_a_crs_that_needs_one(tmp_path):
    path = save(tmp_path / "a.tif")
    for ending in (".ovr", ".msk", ".vat.dbf", ".aux.xml"):
        (tmp_path / f"a.tif{ending}").write_text("old")
    grid = Raster.from_array(VALUES, TRANSFORM, "+proj=eqearth +lon_0=15 +datum=WGS84").grid
    write_classes(path, grid, [(grid.window, VALUES[0])], {1: RasterClass("wood", None)})
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.tif", "a.tif.aux.xml"]
    assert open_raster(path).grid.crs.to_dict()["proj"] == "eqearth"


def test_a_named_fourth_band_is_not_alpha(tmp_path):
    path = save(tmp_path / "a.tif", np.zeros((4, 2, 2), "uint8"))
    assert np.isnan(open_raster(path).read()[:3]).all()
    with rasterio.open(path, "r+") as dataset:
        dataset.descriptions = ("red", "green", "blue", "nir")
    assert (open_raster(path).read() == 0).all()


def test_faults_name_the_file_and_the_way_out(tmp_path):
    path = save(tmp_path / "bare.tif", crs=None)
    with pytest.raises(InputError, match=r"bare\.tif has no CRS.*--crs"):
        open_raster(path)
    assert open_raster(path, "EPSG:32633").grid.crs.to_epsg() == 32633
    with pytest.raises(InputError, match="where its pixels are"):
        open_raster(save(tmp_path / "photo.tif", crs=None, transform=None), "EPSG:32633")
    with pytest.raises(InputError, match="does not exist"):
        open_raster(tmp_path / "absent.tif")
    whole = save(tmp_path / "cut.tif", np.ones((1, 300, 300), "uint8"))
    whole.write_bytes(whole.read_bytes()[:40_000])
    with pytest.raises(InputError, match="cut short"):
        open_raster(whole).read()


def test_a_raster_past_the_limit_is_refused(tmp_path):
    path = tmp_path / "vast.vrt"
    band = '<VRTRasterBand dataType="Byte" band="1"/>'
    path.write_text(f'<VRTDataset rasterXSize="900000" rasterYSize="900000">{band}</VRTDataset>')
    with pytest.raises(InputError, match="limit is 20,000,000,000 pixels"):
        open_raster(path)


@pytest.mark.parametrize(
    ("crs", "transform", "metres"),
    [
        (2263, Affine(10, 0, 1e6, 0, -10, 2e5), (3.048, 3.048)),
        (3857, Affine(10, 0, 0, 0, -10, 8_399_738), (5.013, 5.004)),
        (4326, Affine(1e-4, 0, 179.9998, 0, -1e-4, 60), (5.580, 11.141)),
    ],
)
def test_pixel_size_is_measured_on_the_ground(crs, transform, metres):
    assert Raster.from_array(VALUES, transform, crs).grid.pixel_metres == pytest.approx(metres, abs=2e-3)


def test_class_raster_is_cloud_optimised_and_names_its_classes(tmp_path):
    codes = np.random.default_rng(0).integers(0, 2, (600, 700)).astype("uint8") * 2
    grid = Raster.from_array(codes, TRANSFORM, 32633).grid
    classes = {0: RasterClass("<b>forêt</b>", "#102030"), 2: RasterClass("0101", "#ffeedd")}
    tiles = [(tile.window, codes[tile.window.toslices()]) for tile in plan_tiles(grid.shape)]
    write_classes(tmp_path / "c.tif", grid, tiles[:-1], classes)
    codes[tiles[-1][0].toslices()] = 255
    with rasterio.open(tmp_path / "c.tif") as dataset:
        assert dataset.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert (dataset.nodata, dataset.overviews(1), dataset.transform) == (255, [2], TRANSFORM)
        assert np.array_equal(dataset.read(1), codes)
    assert read_classes(open_raster(tmp_path / "c.tif")) == classes
    assert "<Category>0101</Category>" in (tmp_path / "c.tif.aux.xml").read_text("utf-8")
    assert len(list(tmp_path.iterdir())) == 2


def test_an_interrupted_write_leaves_the_earlier_file(tmp_path):
    path = save(tmp_path / "a.tif")
    raster, before = open_raster(path), path.read_bytes()

    def tiles():
        yield raster.grid.window, raster.read()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_raster(path, raster.grid, tiles(), ["a", "b"])
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


FULL_DISK = """
import resource, signal, sys
from landloom.io.geotiff import write_raster
from landloom.io.rasters import open_raster
raster = open_raster(sys.argv[1])
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))
write_raster(sys.argv[2], raster.grid, [(raster.grid.window, raster.read())], ["a"], cloud_optimised=False)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_leaves_no_output(tmp_path):
    path = save(tmp_path / "a.tif", np.ones((1, 300, 300), "float32"))
    run = subprocess.run([sys.executable, "-c", FULL_DISK, path, tmp_path / "b.tif"], capture_output=True)
    assert b"Cannot write" in run.stderr
    assert list(tmp_path.iterdir()) == [path]


SERVER = """
import http.server, sys
data = open(sys.argv[1], "rb").read()
class Ranges(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response_only(200 if self.path.startswith("/a.tif?") else 404)
        self.send_header("Content-Length", len(data))
        self.end_headers()
    def do_GET(self):
        first, last = map(int, self.headers["Range"][6:].split("-"))
        if first > len(data) * 0.8:
            return self.send_error(403)
        part = data[first : last + 1]
        print(len(part), flush=True)
        self.send_response_only(206)
        self.send_header("Content-Range", f"bytes {first}-{first + len(part) - 1}/{len(data)}")
        self.send_header("Content-Length", len(part))
        self.end_headers()
        self.wfile.write(part)
server = http.server.HTTPServer(("127.0.0.1", 0), Ranges)
print(server.server_port, flush=True)
server.serve_forever()
"""


def test_a_url_is_read_by_window_and_its_key_stays_out_of_messages(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    path = save(tmp_path / "a.tif", np.full((1, 2048, 2048), 7, "uint8"), tiled=True)
    with subprocess.Popen([sys.executable, "-c", SERVER, path], stdout=subprocess.PIPE, text=True) as server:
        try:
            address = f"http://me:secret@127.0.0.1:{int(server.stdout.readline())}"
            assert (open_raster(f"{address}/a.tif?key=secret").read(Window(900, 900, 9, 9)) == 7).all()
            with pytest.raises(InputError, match=r"b\.tif") as fault:
                open_raster(f"{address}/b.tif?key=secret")
            with pytest.raises(InputError, match=r"Part of .*a\.tif") as later:
                open_raster(f"{address}/a.tif?key=secret").read(Window(2000, 2000, 9, 9))
        finally:
            server.terminate()
        assert sum(map(int, server.stdout)) < path.stat().st_size / 10
    assert "secret" not in f"{fault.value} {later.value}"

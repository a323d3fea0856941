import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from affine import Affine
from scipy.ndimage import gaussian_filter, map_coordinates

from landloom import InputError
from landloom.api.image_tools import register_image
from landloom.io.grids import Grid
from landloom.io.rasters import Raster
from landloom.io.warp import read_onto

SIZE = 200
ROWS, COLUMNS = np.indices((SIZE, SIZE)) + 0.5


def ground(seed=0):
    noise = np.random.default_rng(seed).normal(size=(SIZE, SIZE))
    return gaussian_filter(noise, 1) + gaussian_filter(noise, 4)


def true_place(columns, rows):
    u, v = columns / SIZE - 0.5, rows / SIZE - 0.5
    return columns + 5.3 + 3 * v + 4 * u * u, rows - 3.6 - 2 * u + 4 * u * v


def warped():
    """The ground as a misplaced image shows it, then bands that say where each pixel truly is."""
    columns, rows = true_place(COLUMNS, ROWS)
    return np.stack([map_coordinates(ground(), [rows - 0.5, columns - 0.5], cval=np.nan), columns, rows])


def error(values):
    return np.sqrt(np.nanmean((values[1] - COLUMNS) ** 2 + (values[2] - ROWS) ** 2))


def test_a_known_warp_is_undone_despite_cloud_and_change(tools):
    values = warped()
    values[0, 20:60, 30:80] = np.nan
    values[0, 120:190, 110:180] = np.roll(values[0], 6, axis=1)[120:190, 110:180]
    image = tools.raster(values * [[[-40]], [[1]], [[1]]], ["red", "x", "y"])
    result = register_image(image, reference=tools.raster(ground(), ["red"]))
    assert error(tools.read(result)) < 0.1
    assert result.summary.figures["tie_points_rejected"] > 5
    assert result.summary.figures["rmse_pixels"] < 0.15


def test_a_finer_reference_in_another_crs(tools):
    fine = Grid(rasterio.CRS.from_epsg(4326), Affine(1.2e-4, 0, 15, 0, -1e-4, 36.145), 560, 550)
    reference = Raster.from_array(
        read_onto(tools.raster(ground()), fine, resampling="cubic"), fine.transform, 4326
    )
    result = register_image(tools.raster(warped(), ["red", "x", "y"]), reference=reference, band="red")
    assert error(tools.read(result)) < 0.1


def test_unrelated_images_are_refused(tools):
    with pytest.raises(InputError, match="same ground"):
        register_image(tools.raster(ground(1)), reference=tools.raster(ground(2)))


def tie_points(tools):
    shown = np.random.default_rng(0).uniform(0, SIZE, (2, 14))
    x, y = tools.transform @ true_place(*shown)
    x[3] += 600
    return pd.DataFrame({"column": shown[0], "row": shown[1], "x": x, "y": y})


def test_the_users_points_with_a_blunder(cli, tools, tmp_path):
    tie_points(tools).to_csv(tmp_path / "points.csv", sep=";", decimal=",", index=False)
    image = tools.write(tmp_path / "a.tif", warped().astype("float32"))
    summary = cli(
        "image", "register", image, "-o", tmp_path / "b.tif", "--points", tmp_path / "points.csv", "--json"
    ).json
    assert summary["skipped"] == {"tie points that disagree with the rest": ["row 4"]}
    assert error(tools.read(tmp_path / "b.tif")) < 0.02
    assert pd.read_csv(tmp_path / "b-points.csv").used.sum() == 13
    with pytest.raises(InputError, match="needs 6 good tie points"):
        register_image(image, points=tie_points(tools)[:5])


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_a_scan_is_placed_by_qgis_points_and_clipped(tools, tmp_path):
    stored = np.round(warped()[1:] * 10 + 100).astype("uint16")
    image = tools.write(tmp_path / "scan.tif", stored, scales=[1e-4] * 2, crs=None, transform=None, nodata=0)
    lines = [f"{x},{y},{column},{-row},1" for column, row, x, y in tie_points(tools).to_numpy()]
    heading = [f"#CRS: {rasterio.CRS.from_epsg(32633).to_wkt()}", "mapX,mapY,sourceX,sourceY,enable"]
    (tmp_path / "scan.points").write_text("\n".join(heading + lines))
    result = register_image(
        image, points=tmp_path / "scan.points", clip=tools.layer([shapely.box(50, 50, 90, 80)])
    )
    with rasterio.open(result.path) as placed:
        assert (placed.dtypes[0], placed.nodata, placed.scales[0]) == ("uint16", 0, 1e-4)
        assert placed.width <= 42
        assert next(placed.sample([tools.transform @ (70, 60)])).tolist() == pytest.approx([800, 700], abs=6)

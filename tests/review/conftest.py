import geopandas as gpd
import numpy as np
import pytest
import shapely

from landloom import review_map

PROJECT = """
id = "lot"
legend = {classes = {homes = {}, shops = {}, "=works" = {}}}
[regions]
path = "lots.gpkg"
[context.zones]
path = "zones.gpkg"
[publish]
dpi = 50
"""


@pytest.fixture
def project(tmp_path, cache):
    """Ten rows of ten lots. The west half is in the zone Q1 and the east in Z9, which mean nothing."""
    cells = np.arange(100)
    x, y = 500_000 + 30 * (cells % 10), 5_000_000 + 30 * (cells // 10)
    lots = gpd.GeoDataFrame({"lot": [f"{n:03}" for n in cells]}, geometry=shapely.box(x, y, x + 30, y + 30))
    lots.assign(address=[f"{n} Elm Street" for n in cells + 200]).set_crs(32633).to_file(
        tmp_path / "lots.gpkg"
    )
    halves = shapely.box([500_000, 500_150], 5_000_000, [500_150, 500_300], 5_000_300)
    gpd.GeoDataFrame({"zone": ["Q1", "Z9"]}, geometry=halves, crs=32633).to_file(tmp_path / "zones.gpkg")
    (tmp_path / "town.toml").write_text(PROJECT)
    return tmp_path / "town.toml"


@pytest.fixture
def review(project):
    with review_map(project, browser=False, workers=1) as running:
        yield running

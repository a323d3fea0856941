import geopandas as gpd
import numpy as np
import pytest
import shapely


@pytest.fixture
def town(tmp_path, monkeypatch):
    """The working folder, with 60 lots in three zones. Two lots in three have their use in `use`."""
    y, x = np.divmod(np.arange(60), 12)
    west, south = 500_000 + 30 * x, 5_000_000 + 30 * y
    truth = np.array(["residential", "commercial", "forest"])[x // 4]
    columns = {
        "lot": [f"{n:03}" for n in range(60)],
        "truth": truth,
        "use": np.where(np.arange(60) % 3, truth, None),
        "part": y % 3,
    }
    lots = gpd.GeoDataFrame(columns, geometry=shapely.box(west, south, west + 30, south + 30), crs=32633)
    lots.to_crs(4326).to_file(tmp_path / "lots.gpkg")
    zones = lots.dissolve("truth").geometry
    gpd.GeoDataFrame({"zone": zones.index}, geometry=zones.to_numpy(), crs=32633).to_file(
        tmp_path / "zoning.gpkg"
    )
    gpd.GeoDataFrame({"code": ["B", "W", "R1"]}, geometry=zones.to_numpy(), crs=32633).to_file(
        tmp_path / "codes.gpkg"
    )
    monkeypatch.chdir(tmp_path)
    return lots


@pytest.fixture
def extract(tmp_path):
    """An OpenStreetMap file of 6 x 6 blocks with a tagged building in each. Two rows have no land use."""
    nodes, ways = {}, []

    def way(corners, **tags):
        refs = "".join(f'<nd ref="{nodes.setdefault(corner, len(nodes) + 1)}"/>' for corner in corners)
        text = "".join(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items())
        ways.append(f'<way id="{len(ways) + 1}">{refs}{text}</way>')

    def square(x, y, margin):
        low, high = margin, 1 - margin
        return [
            (x + dx, y + dy) for dx, dy in [(low, low), (high, low), (high, high), (low, high), (low, low)]
        ]

    for line in range(7):
        way([(line, along) for along in range(7)], highway="residential")
        way([(along, line) for along in range(7)], highway="residential")
    uses = np.random.default_rng(0).choice(["residential", "industrial"], (6, 6))
    for (x, y), use in np.ndenumerate(uses):
        way(square(x, y, 0.3), building=use)
        if y < 4:
            way(square(x, y, 0.02), landuse=use)
    points = [
        f'<node id="{id}" lon="{10 + x / 1000:.7f}" lat="{y / 1000:.7f}"/>' for (x, y), id in nodes.items()
    ]
    bounds = '<bounds minlon="10" minlat="0" maxlon="10.006" maxlat="0.006"/>'
    path = tmp_path / "town.osm"
    path.write_text(
        "\n".join(['<?xml version="1.0"?>', '<osm version="0.6">', bounds, *points, *ways, "</osm>"])
    )
    centres = [(10 + (x + 0.5) / 1000, (y + 0.5) / 1000) for x, y in np.ndindex(6, 6)]
    return path, gpd.GeoDataFrame({"truth": uses.ravel()}, geometry=shapely.points(centres), crs=4326)

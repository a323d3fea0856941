from xml.sax.saxutils import quoteattr

import geopandas as gpd
import numpy as np
import pytest
import shapely
from shapely import affinity, box

CRS, ORIGIN = 32632, (500_000, 5_800_000)


@pytest.fixture(scope="session")
def layer():
    """Put shapes, drawn in metres from (0, 0), on the Earth."""

    def make(shapes, **columns):
        placed = [None if shape is None else affinity.translate(shape, *ORIGIN) for shape in shapes]
        return gpd.GeoDataFrame(columns, geometry=placed, crs=CRS)

    return make


@pytest.fixture(scope="session")
def town(layer):
    """A suburb of 240 houses, and an estate of 24 halls."""
    rng = np.random.default_rng(0)
    houses = [
        box(x, y, x + rng.uniform(9, 10), y + rng.uniform(11, 12))
        for x in range(0, 360, 18)
        for y in range(0, 420, 35)
    ]
    halls = [
        box(x, y, x + rng.uniform(50, 80), y + rng.uniform(30, 50))
        for x in range(600, 960, 90)
        for y in range(0, 390, 65)
    ]
    return layer(houses + halls, kind=["house"] * len(houses) + ["hall"] * len(halls))


@pytest.fixture
def extract(tmp_path, layer):
    """Write (shape, tags) pairs as OpenStreetMap XML. `step=-1` numbers them as an editor does."""

    def write(features, step=1):
        nodes, ways = [], []
        for shape, (_, tags) in zip(
            layer([f[0] for f in features]).to_crs(4326).geometry, features, strict=True
        ):
            text = "".join(f"<tag k={quoteattr(k)} v={quoteattr(v)}/>" for k, v in tags.items())
            ids = {}
            for x, y in shapely.get_coordinates(shape):
                if (x, y) not in ids:
                    ids[x, y] = step * (len(nodes) + 1)
                    own = text if shape.geom_type == "Point" else ""
                    nodes.append(f'<node id="{ids[x, y]}" lon="{x:.7f}" lat="{y:.7f}">{own}</node>')
            if shape.geom_type != "Point":
                refs = "".join(f'<nd ref="{ids[x, y]}"/>' for x, y in shapely.get_coordinates(shape))
                ways.append(f'<way id="{step * (len(ways) + 1)}">{refs}{text}</way>')
        path = tmp_path / "town.osm"
        path.write_text(
            "\n".join(['<?xml version="1.0"?>', '<osm version="0.6">', *nodes, *ways, "</osm>"]), "utf-8"
        )
        return path

    return write

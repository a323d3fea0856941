"""`fetch --from overture`, against a catalogue and GeoParquet files in the layout that Overture publishes."""

import io
import tomllib

import geopandas as gpd
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from landloom import LandloomError, map_land_use
from landloom.services.overture import FILES, with_overture

from .loopback import Server

RELEASE = "2026-08-19.0"
SIDES = ["xmin", "ymin", "xmax", "ymax"]
PLACE = (10.0, 50.0, 10.004, 50.002)
TOWNS = 20


def parquet(table, **how):
    pq.write_table(table, file := io.BytesIO(), compression="zstd", **how)
    return file.getvalue()


def features(shapes, **properties):
    """The same features in towns a tenth of a degree apart, a row group for each. The third is `PLACE`."""
    moved = np.concatenate(
        [shapely.transform(shapes, lambda xy, n=n: xy + np.array([(n - 2) / 10, 0])) for n in range(TOWNS)]
    )
    boxes = [dict(zip(SIDES, box, strict=True)) for box in shapely.bounds(moved)]
    columns = {
        "id": [f"{number:08x}" for number in range(len(moved))],
        "geometry": shapely.to_wkb(moved).tolist(),
        "bbox": pa.array(boxes, pa.struct(dict.fromkeys(SIDES, pa.float32()))),
        "version": [1] * len(moved),
        "sources": [[{"dataset": "OpenStreetMap"}]] * len(moved),
        **{name: [value] * len(moved) for name, value in properties.items()},
    }
    return parquet(pa.table(columns), row_group_size=len(shapes))


class Overture(Server):
    name = "overture"

    def __init__(self, extent=(9, 49, 13, 51)):
        super().__init__()
        x, y = (np.mgrid[:6, :6].reshape(2, -1) * 0.0003 + [[10.0001], [50.0001]]).tolist()
        houses = shapely.buffer(shapely.points(x, y), 0.00007, cap_style="square")
        street = shapely.LineString([(10, 50.001), (10.004, 50.001)])
        self.files = {
            "building": features(
                houses, subtype="residential", num_floors=3, height=9.0, **{"class": "house"}
            ),
            "place": features(
                shapely.points([(10.0037, 50.0017)]),
                taxonomy={"primary": "bakery", "hierarchy": ["food_and_drink"]},
            ),
            "land_use": features(
                [shapely.box(10.002, 49.999, 10.006, 50.0012)], subtype="park", **{"class": "park"}
            ),
            "segment": features(
                [street],
                subtype="road",
                names={"primary": "Lindenweg"},
                connectors=[{"at": 0.0}],
                **{"class": "primary"},
            ),
        }
        extents = [(kind, kind, extent) for kind in self.files]
        extents += [("building", "elsewhere", (-80, 0, -70, 10)), ("address", "addresses", (9, 49, 13, 51))]
        items = [
            {
                "collection": kind,
                "bbox": dict(zip(SIDES, box, strict=True)),
                "assets": {"aws": {"href": f"{self.url}/data/{file}"}},
            }
            for kind, file, box in extents
        ]
        self.index = parquet(pa.Table.from_pylist(items))

    def api(self, path, query, headers):
        if path == "/catalog.json":
            return {"type": "Catalog", "latest": RELEASE}
        if path == f"/{RELEASE}/collections.parquet":
            return self.index
        first, last = headers["Range"].removeprefix("bytes=").split("-")
        content = self.files[path.removeprefix("/data/")]
        return 206, content[int(first) : int(last) + 1] if first else content[-int(last) :]


def test_only_the_areas_row_groups_are_read_and_the_project_maps_them(services):
    server = services.start(Overture())
    fetched = services.fetch(PLACE)
    counts = {"release": RELEASE, "buildings": 36, "places": 1, "land_uses": 1, "segments": 1}
    assert fetched.summary.figures["overture"] == counts
    assert len(server.seen) == 2 + 4 * 3  # of each file: the footer's length, the footer and one row group
    published = pq.read_table(io.BytesIO(server.files["building"]))[72:108]
    assert pq.read_table(services.folder / "overture-building.parquet").equals(published)

    assert tomllib.loads(fetched.project.read_text())["regions"]["grid"] == 100
    result = map_land_use(fetched.project, dpi=50)
    cells = result.table.to_crs(4326)
    labels = [cells.label[cells.contains(shapely.Point(x, 50.0005))].item() for x in (10.0005, 10.0038)]
    assert labels == ["residential", "recreation"]
    houses = gpd.read_parquet(services.folder / "overture-building.parquet").to_crs(result.table.crs)
    assert cells.floor_area_m2.sum() == pytest.approx(3 * houses.area.sum(), rel=0.02)
    streets = gpd.read_file(services.folder / "map/landuse.gpkg", sql="select * from landloom_streets")
    assert streets[["name", "highway"]].to_numpy().tolist() == [["Lindenweg", "primary"]]


def test_beside_an_extract_it_gives_the_buildings_and_places():
    blocks = {"regions": {"path": "osm.osm", "clip": "area.gpkg"}}
    assert with_overture(blocks, FILES.values()) == blocks | {
        "buildings": {"path": "overture-building.parquet"},
        "context": {"places": {"path": "overture-place.parquet"}},
    }


def test_a_failing_server_is_asked_again(services):
    services.start(Overture()).failing = 0.3
    assert services.fetch(PLACE).summary.figures["overture"]["buildings"] == 36


def test_an_area_with_nothing_says_so(services):
    services.start(Overture())
    assert "Overture has nothing in the area." in services.fetch((10.05, 50, 10.051, 50.001)).summary.notes


def test_a_file_that_is_not_parquet_leaves_no_part_of_the_others(services):
    services.start(Overture()).files["segment"] = b"<Error>NoSuchKey</Error>"
    with pytest.raises(LandloomError, match="Overture sent something other than was asked for"):
        services.fetch(PLACE)
    assert not list(services.folder.rglob("*.parquet"))


def test_a_databases_address_is_never_sent_out_as_a_places_name(services, closed):
    services.start(Overture())
    with pytest.raises(LandloomError, match=r"Cannot read the database|`postgis` extra"):
        services.fetch(closed.replace("http://", "postgresql://ann:s3cret@") + "/town", layer="wards")

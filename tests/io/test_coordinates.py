import json

import pandas as pd
import pytest
import shapely

from landloom.core.errors import InputError
from landloom.io.vectors import attribute_columns, read_vector

SPOT = shapely.Point(-8.5, 41.25)
FORMS = {
    "Collect Earth": {"location_x": "-8.5", "location_y": "41.25", "GEOMETRY": "points"},
    "coordinates": {"YCoordinate": "41.25", "XCoordinate": "-8.5"},
    "a prefix": {"site_lat": "41.25", "site_lon": "-8.5"},
    "ExifTool": {"GPSLatitude": "41 deg 15' 0.00\" N", "GPSLongitude": "8 deg 30' 0.00\" W"},
    "a hemisphere apart": {"GPSLatitude": "41.25", "GPSLongitude": "8.5", "GPSLongitudeRef": "West"},
    "Earth Engine": {".geo": json.dumps(SPOT.__geo_interface__)},
    "EWKT": {"geom": f"SRID=4326;{SPOT.wkt}"},
    "EWKB": {"the_geom": shapely.to_wkb(shapely.set_srid(SPOT, 4326), hex=True, include_srid=True)},
    "an unusual name": {"where": f"SRID=4326;{SPOT.wkt}"},
    "a stated CRS": {"Easting": "541.892,1", "Northing": "4.566.630,4", "srs": "EPSG:32629"},
}


@pytest.mark.parametrize("form", FORMS)
def test_a_position_wherever_programs_put_it(tmp_path, form):
    pd.DataFrame([{"use": "park", **FORMS[form]}]).to_csv(tmp_path / "a.csv", index=False)
    rows = read_vector(tmp_path / "a.csv")
    assert rows.to_crs(4326).geometry[0].distance(SPOT) < 1e-4
    assert attribute_columns(rows)[0] == "use"


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": [37.78], "y": [-122.4]}, "Swapping"),
        ({"Easting": [120], "Northing": [45]}, "--crs"),
        ({"size_x": [1], "size_y": [2]}, "no shapes"),
        ({"wkt": ["GEOMETRYCOLLECTION(" * 100_000 + "POINT(1 2)" + ")" * 100_000]}, "nested collections"),
        ({"geom": ["010700000001000000" * 100_000 + SPOT.wkb_hex]}, "nested collections"),
        ({"geom": ["SRID=4326;POINT(1 2)", "SRID=3857;POINT(1 2)"]}, "several CRSs"),
    ],
)
def test_positions_that_cannot_be_used_name_the_cause(columns, message):
    with pytest.raises(InputError, match=message):
        read_vector(pd.DataFrame(columns))


def test_one_impossible_position_or_shape_is_none():
    points = read_vector(pd.DataFrame({"lon": [15, 15, 30], "lat": [50, 50, 100]}))
    shapes = read_vector(pd.DataFrame({"wkt": [SPOT.wkt, SPOT.wkt, "POINT (1"]}), crs="EPSG:4326")
    assert points.geometry.isna().tolist() == shapes.geometry.isna().tolist() == [False, False, True]

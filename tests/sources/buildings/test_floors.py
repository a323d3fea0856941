import numpy as np
import pytest
from shapely import box

from landloom.core.summary import Summary
from landloom.sources.buildings.floors import read_floors
from landloom.sources.buildings.options import BuildingOptions

FEET, FEET_UP = "EPSG:2249", "EPSG:2249+6360"


@pytest.mark.parametrize(
    ("columns", "crs", "options", "expected"),
    [
        ({"Levels": [3, 0, -9999]}, None, {}, [3, np.nan, np.nan]),
        ({"building:levels": ["2", "2,5", None], "height": ["30", "9", "16 m"]}, None, {}, [2, 2.5, 5]),
        ({"height": ["32", "32 ft", "32'6\""]}, None, {}, [10, 3, 3]),
        ({"height": [-1.0, 1.0, 9.6]}, None, {}, [np.nan, 1, 3]),
        ({"Height (ft)": [32, 105, None]}, None, {}, [3, 10, np.nan]),
        ({"height": [32, 105, 10]}, FEET_UP, {}, [3, 10, 1]),
        ({"height_m": [32, 16, 3]}, FEET, {}, [10, 5, 1]),
        ({"roof": [32, 105, 10]}, None, {"height": "roof", "height_unit": "ft"}, [3, 10, 1]),
        ({"etages": [1, 2, 3], "levels": [9, 9, 9]}, None, {"floors": "etages"}, [1, 2, 3]),
    ],
)
def test_floors_are_read_in_the_unit_that_the_file_states(layer, columns, crs, options, expected):
    rows = layer([box(0, 0, 9, 9)] * 3, **columns)
    rows = rows.set_crs(crs, allow_override=True) if crs else rows
    np.testing.assert_equal(read_floors(rows, BuildingOptions(**options), Summary()), expected)


def test_heights_that_may_be_feet_or_metres_are_not_guessed(layer):
    rows, summary = layer([box(0, 0, 9, 9)], height=[32]).set_crs(FEET, allow_override=True), Summary()
    assert np.isnan(read_floors(rows, BuildingOptions(), summary)).all()
    assert "metres or in feet" in summary.notes[0]

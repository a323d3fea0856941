import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from landloom import InputError
from landloom.core.summary import Summary
from landloom.io.labels import read_label_sets


def lots(side=30, count=6, x=500_000):
    west = x + side * np.arange(count)
    boxes = shapely.box(west, 5e6, west + side, 5e6 + side)
    return gpd.GeoDataFrame({"pid": [f"P{i}" for i in range(count)]}, geometry=boxes, crs=32633)


def corrections(rows):
    """A label for every row, as a map's page writes them."""
    points = rows.centroid.to_crs(4326)
    place = {"pid": rows.pid, "row": rows.index + 1, "lon": points.x, "lat": points.y}
    return pd.DataFrame(place | {"label": rows.pid.str.lower(), "origin": "corrected"})


def read(rows, known, id=None):
    found = read_label_sets(rows, known, id=id, summary=Summary())
    return found.labels.fillna("").tolist(), found.origin.fillna("").tolist()


def test_a_review_lies_over_a_register_and_a_repeated_label_keeps_its_origin():
    rows = lots().assign(use=["home", "home", "shop", None, None, None])
    review = pd.DataFrame(
        [(1, "Home", "confirmed"), (2, "shop", "Corrected "), (4, "shop", "suggested"), (4, "shop", None),
         (5, "park", "suggested"), (6, None, "suggested")],
        columns=["row", "label", "origin"],
    )  # fmt: skip
    assert read(rows, ["use", review]) == (
        ["home", "shop", "shop", "shop", "park", ""],
        ["known", "corrected", "known", "known", "suggested", ""],
    )


def test_an_origin_column_about_something_else_is_ignored_and_a_misspelt_origin_is_refused():
    table = pd.DataFrame({"row": [1, 2], "label": ["a", "b"], "origin": ["survey 2020", "tax roll"]})
    assert read(lots(count=2), table)[1] == ["known", "known"]
    with pytest.raises(InputError, match="origin corected"):
        read(lots(), table.assign(origin=["confirmed", "corected"]))


def test_repeated_corrections_follow_their_regions_into_a_sorted_part_of_the_map():
    twice = pd.concat([corrections(lots())] * 2)
    assert read(lots().iloc[[5, 0]], twice)[0] == ["p5", "p0"]


@pytest.mark.parametrize(
    ("rows", "id", "columns", "reason"),
    [
        (lots(x=510_000), None, [], "none of its positions"),
        (lots(x=510_000), "pid", ["row"], "none of its positions"),
        (lots(side=90, count=2), None, [], "other shapes"),
        (lots(count=4), None, ["lon", "lat"], "row 6, and there are 4"),
    ],
)
def test_corrections_made_for_another_map_are_refused(rows, id, columns, reason):
    with pytest.raises(InputError, match=f"another map.*{reason}"):
        read(rows, corrections(lots()).drop(columns=columns), id)

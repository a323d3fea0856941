import json

import numpy as np
import pandas as pd
import pytest

from landloom import InputError, assess, sample
from landloom.accuracy.provenance import require_same_map

OTHER_MAPS = {
    "labels moved": lambda town: town.assign(label=np.roll(town.label, 1)),
    "a class merged": lambda town: town.replace({"label": {"park": "home"}}),
    "elsewhere": lambda town: town.set_geometry(town.translate(9000)),
    "part of it": lambda town: town[:590],
}


def labelled(town):
    table = sample(town, size=100).table
    return table.assign(reference=table.truth)


def figures(*given, **options):
    return json.loads(json.dumps(assess(*given, **options).summary.to_dict()))


@pytest.mark.parametrize("id", [None, "code"])
@pytest.mark.parametrize("other", OTHER_MAPS)
def test_a_sample_of_another_map_is_refused(town, other, id):
    table, other = labelled(town), OTHER_MAPS[other](town)
    with pytest.raises(InputError, match=r"another map|must name one row"):
        assess(other, table, id=id)
    with pytest.raises(InputError, match=r"another map|must name one row"):
        require_same_map(other, table, "sample.csv", id=id)


def test_a_change_outside_the_sample_is_noticed_by_the_size_of_the_strata(town):
    table = labelled(town)
    town.loc[town.index.difference(table.row - 1)[:5], "label"] = "farm"
    with pytest.raises(InputError, match="sizes of its strata"):
        assess(town, table)
    assert assess(town, table.drop(columns="sample_format")).n == 100


@pytest.mark.parametrize("recorded", [True, False], ids=["now", "before maps were recorded"])
def test_an_assessment_fits_only_its_map_however_that_is_saved(town, recorded):
    made = figures(town, labelled(town))
    if not recorded:
        del made["map"]
    require_same_map(town[::-1].to_crs(4326), made, "accuracy.json")
    for name, other in OTHER_MAPS.items():
        if recorded or name != "elsewhere":
            with pytest.raises(InputError, match=r"accuracy\.json is the assessment of another map"):
                require_same_map(other(town), made, "accuracy.json")


def test_a_raster_is_told_from_another_with_the_same_class_areas(raster, town):
    codes = np.random.default_rng(0).integers(0, 2, (40, 40), np.uint8)
    ours, other = raster("a.tif", codes, ["a", "b"]), raster("b.tif", codes[::-1], ["a", "b"])
    points = sample(ours, size=30).table
    points["reference"] = points.stratum
    for made in (points, figures(ours, points)):
        require_same_map(raster("copy.tif", codes.astype(np.int16), ["a", "b"]), made, "it")
        for wrong in (other, town):
            with pytest.raises(InputError, match=r"another map|raster's pixels"):
                require_same_map(wrong, made, "it")
    with pytest.raises(InputError, match="another map"):
        assess(other, points)


def test_the_order_of_a_maps_rows_does_not_change_its_sample(town):
    assert sample(town[::-1], size=50).table.code.tolist() == sample(town, size=50).table.code.tolist()


def test_a_sample_with_repeated_rows_and_a_row_of_totals_reads_as_the_clean_one(town, tmp_path):
    sample(town, path := tmp_path / "sample.csv", size=100)
    table = pd.read_csv(path).assign(reference=lambda table: table.truth)
    untidy = pd.concat([table, table[:30], table.sum(numeric_only=True).to_frame().T])
    untidy.to_csv(path, index=False)
    result = assess(town, path)
    assert (result.n, result.kappa) == (100, pytest.approx(assess(town, table).kappa))
    assert result.overall_accuracy_ci95 == pytest.approx(assess(town, table).overall_accuracy_ci95)
    assert len(result.summary.skipped["reference rows that repeat another"]) == 30


@pytest.mark.parametrize("kind", ["regions", "raster"])
def test_repeated_points_count_once_and_disputed_ones_not_at_all(town, raster, kind):
    points = town[["truth"]].set_geometry(town.centroid)[:100]
    codes = np.random.default_rng(0).integers(0, 3, (200, 200), np.uint8)
    map = (
        town if kind == "regions" else raster("a.tif", codes, ["home", "park", "shop"], corner=(5e5, 5.005e6))
    )
    untidy = pd.concat([points] * 3 + [points[:1].assign(truth="farm")]).sample(frac=1, random_state=0)
    clean, result = (assess(map, one, column="truth", design="random") for one in (points[1:], untidy))
    for key in ("n", "overall_accuracy", "overall_accuracy_ci95"):
        assert result[key] == pytest.approx(clean[key])


def test_stacked_parcels_pair_off_by_a_shared_column_in_any_order(town):
    stack = town[:4].set_geometry([town.geometry[0]] * 4, crs=town.crs).assign(label=["a", "b", "a", "b"])
    truth = stack.drop(columns="label").assign(truth=["b", "a", "a", "b"])
    for order in ([0, 1, 2, 3], [1, 0, 2, 3], [3, 2, 1, 0]):
        result = assess(stack.drop(columns="truth"), truth.iloc[order], column="truth")
        assert (result.n, result.overall_accuracy) == (4, 0.5)


def test_overlapping_reference_polygons_on_a_raster_give_one_result_in_any_order(town, raster):
    map = raster("a.tif", np.zeros((50, 50), np.uint8), ["home"], pixel=2, corner=(5e5 - 40, 5e6 + 60))
    nested = (
        town[:2]
        .set_geometry(town.centroid[[0, 0]].buffer([30, 10]).to_numpy())
        .assign(truth=["home", "park"])
    )
    for reference in (nested, nested[::-1]):
        assert assess(map, reference, column="truth").overall_accuracy == pytest.approx(8 / 9, abs=0.01)

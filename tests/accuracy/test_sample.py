import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from landloom import InputError, assess, sample
from landloom.accuracy.estimates import expand
from landloom.accuracy.sampling import plan_regions


def labelled(town, **options):
    table = sample(town, **options).table
    return table.assign(reference=table.truth)


@given(
    st.lists(st.tuples(st.integers(0, 3), st.floats(0.1, 1e6)), min_size=1, max_size=60), st.integers(2, 70)
)
def test_any_plan_draws_its_size_once_each_and_two_from_every_open_stratum(rows, size):
    classes, area = (
        np.unique([row[0] for row in rows], return_inverse=True)[1],
        np.array([row[1] for row in rows]),
    )
    plan = plan_regions(classes, area, size, 30)
    drawn = plan.draw(np.random.default_rng(0))
    least = np.minimum(np.bincount(classes), 2).sum()
    assert len(set(drawn)) == len(drawn) == min(max(size, least), len(rows))
    assert set(np.flatnonzero(plan.chance == 1)) <= set(drawn)
    assert ((plan.chance > 0) & (plan.chance <= 1)).all()


def test_weights_are_the_inverse_of_how_often_a_region_is_drawn(town):
    plan = plan_regions(pd.factorize(town.label)[0], town.area.to_numpy(), 100, 30)
    rng = np.random.default_rng(0)
    drawn = np.bincount(np.concatenate([plan.draw(rng) for _ in range(3000)]), minlength=600) / 3000
    assert np.abs(drawn - plan.chance).max() < 0.035


def test_intervals_cover_the_truth_where_a_few_regions_hold_much_of_the_area(town):
    area, right = town.area.to_numpy(), (town.label == town.truth).to_numpy()
    plan, rng = plan_regions(pd.factorize(town.label)[0], area, 150, 30), np.random.default_rng(0)
    covered = []
    for _ in range(1000):
        drawn = plan.draw(rng)
        amount, chance = area[drawn] / plan.chance[drawn], plan.chance[drawn]
        share, margin = expand(plan.stratum[drawn], amount, np.bincount(plan.stratum, area), chance).share(
            right[drawn]
        )
        covered.append(abs(share - np.average(right, weights=area)) <= margin)
    assert 0.93 <= np.mean(covered) <= 0.97


def test_equal_chances_give_the_textbook_variance():
    right = np.arange(400) < 300
    design = expand(np.zeros(400, int), np.ones(400), np.array([1000.0]), np.full(400, 0.4))
    assert design.share(right) == pytest.approx((0.75, 1.96 * np.sqrt(0.6 * 0.75 * 0.25 / 399)), rel=0.005)


def test_a_sample_is_blind_seeded_and_sized_for_its_margin(town):
    town["decided_by"] = np.where(town.index < 50, "known", "photos")
    town = town.assign(p_home=0.5, share_home=0.5, p_id=town.code)
    result = sample(town, margin=0.05)
    assert {"label", "confidence", "decided_by", "p_home", "share_home", "p_id"} & set(result.table) == {
        "p_id"
    }
    assert result.table.row.min() > 50
    assert 0.049 < result.summary.figures["expected_margin"] <= 0.05
    assert result.table.equals(sample(town, margin=0.05).table)
    assert not result.table.equals(sample(town, margin=0.05, seed=1).table)


@pytest.mark.parametrize("name", ["sample.gpkg", "sample.csv"])
def test_the_design_survives_a_file(town, tmp_path, cli, name):
    town.to_file(tmp_path / "map.gpkg")
    assert cli("sample", tmp_path / "map.gpkg", "-o", tmp_path / name, "--size", 150).status == 0
    assert "is empty" in cli("assess", tmp_path / "map.gpkg", tmp_path / name).err
    direct = assess(town, labelled(town, size=150))
    for join in ([], ["--id", "code"]):
        read = cli(
            "assess", tmp_path / "map.gpkg", tmp_path / name, "--column", "truth", "--json", *join
        ).json
        for key in ("area_weighted_accuracy", "area_weighted_accuracy_ci95", "kappa"):
            assert read[key] == pytest.approx(direct[key])
    assert direct.table.area_ha.sum() == pytest.approx(town.area.sum() / 1e4, rel=0.002)


def test_a_sample_of_everything_is_the_census(town):
    result, census = assess(town, labelled(town, size=600)), assess(town, column="truth")
    assert result.table[["area_ha", "recall"]].to_numpy() == pytest.approx(
        census.table[["area_ha", "recall"]].to_numpy()
    )
    assert result.area_weighted_accuracy_ci95 == 0


def test_blank_and_deleted_rows_alike_widen_the_interval(town):
    table = labelled(town, size=200)
    blank = assess(town, table.assign(reference=table.reference.where(table.index < 100)))
    deleted = assess(town, table[:100])
    assert blank.area_weighted_accuracy_ci95 == deleted.area_weighted_accuracy_ci95
    assert blank.area_weighted_accuracy_ci95 > 1.3 * assess(town, table).area_weighted_accuracy_ci95
    assert any("100 drawn units" in note for note in deleted.summary.notes)


def test_a_map_sorted_since_is_noticed_and_joins_by_id(town):
    table = labelled(town, size=100)
    with pytest.raises(InputError, match="`id`"):
        assess(town[::-1], table)
    assert assess(town[::-1], table, id="code").kappa == pytest.approx(assess(town, table).kappa)


def test_a_map_corrected_from_its_sample_cannot_be_scored_by_it(town):
    table = labelled(town, size=100)
    wrong = town.index.isin(table.row - 1) & (town.label != town.truth)
    corrected = town.assign(
        label=town.label.mask(wrong, town.truth), decided_by=np.where(wrong, "known", "photos")
    )
    with pytest.raises(InputError, match="draw a new sample"):
        assess(corrected, table)


def test_a_random_sample_that_misses_the_large_regions_says_so(town):
    small = town[town.area < town.area.quantile(0.95)].sample(100, random_state=0)
    page = pd.DataFrame({"row": small.index + 1, "design": "random", "reference": small.truth})
    result = assess(town, page)
    assert result.overall_accuracy == pytest.approx((small.label == small.truth).mean())
    assert result.area_weighted_accuracy_ci95 > 0.3
    assert any("larger than any in the sample" in note for note in result.summary.notes)


def test_points_thrown_on_regions_sample_their_area(town):
    thrown = town.sample(300, replace=True, weights=town.area, random_state=0)
    points = gpd.points_from_xy(
        thrown.centroid.x + np.linspace(-1, 1, 300) * thrown.length / 9, thrown.centroid.y
    )
    result = assess(
        town, gpd.GeoDataFrame({"reference": thrown.truth}, geometry=points, crs=town.crs), design="random"
    )
    share = (thrown.label == thrown.truth).mean()
    assert result.area_weighted_accuracy == pytest.approx(share)
    assert result.area_weighted_accuracy_ci95 == pytest.approx(1.96 * np.sqrt(share * (1 - share) / 299))


def test_photos_are_sampled_by_count():
    photos = pd.DataFrame(
        {"file": np.arange(200), "label": ["a", "b"] * 100, "truth": ["a", "b", "a", "a"] * 50}
    )
    result = assess(photos, labelled(photos, size=100))
    assert abs(result.overall_accuracy - 0.75) < 1.5 * result.overall_accuracy_ci95 < 0.1
    assert result.area_weighted_accuracy is None


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda table: table, {"design": "random"}, "Leave out `design`"),
        (lambda table: table.assign(sample_format=2), {}, "newer landloom"),
        (lambda table: table.assign(weight=None), {}, "no weight"),
        (lambda table: table.drop(columns="weight"), {}, "no column 'weight'"),
    ],
)
def test_a_damaged_design_is_refused(town, change, options, message):
    with pytest.raises(InputError, match=message):
        assess(town, change(labelled(town, size=50)), **options)


def test_recall_allows_for_misses_among_small_regions_that_were_not_drawn():
    sizes = np.r_[np.full(40, 100.0), np.full(1960, 10.0)]
    truth = np.where((np.arange(2000) < 40) | (np.arange(2000) % 100 == 99), "works", "homes")
    shapes = shapely.box(200.0 * np.arange(2000), 0, 200.0 * np.arange(2000) + sizes, sizes)
    rows = gpd.GeoDataFrame(
        {"label": np.where(sizes > 10, "works", "homes"), "truth": truth}, geometry=shapes, crs=3857
    )
    found = [
        assess(rows, sample(rows, size=80, seed=seed), column="truth")["classes"]["works"]
        for seed in range(8)
    ]
    assert any(entry["recall"] == 1 for entry in found)
    assert all(abs(entry["recall"] - 40 / 60) < entry["recall_ci95"] for entry in found)

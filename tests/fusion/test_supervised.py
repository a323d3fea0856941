import numpy as np
import pandas as pd
import pytest

from landloom import InputError
from landloom.learning.saving import load_model, save_model

NAMES = np.array(["a", "b", "c"])
LEGEND = {"classes": {name: {} for name in NAMES}}
USES = np.array(["residential", "commercial", "industrial"])


@pytest.fixture
def planted(said):
    """Classes, and a source that has no opinion but whose features show them with some noise."""

    def make(count=600, seed=0, noise=0.4):
        rng = np.random.default_rng(seed)
        codes = rng.choice(3, count, p=[0.6, 0.25, 0.15])
        features = pd.DataFrame(np.eye(3)[codes] + rng.normal(0, noise, (count, 3)), columns=list("xyz"))
        return NAMES[codes], said("survey", {"other": np.ones(count)}, features=features)

    return make


@pytest.fixture
def opinionated(said):
    """Classes of the urban legend, and footprints that are right about four in five of them."""
    rng = np.random.default_rng(1)
    codes = rng.choice(3, 600, p=[0.6, 0.25, 0.15])
    guess = np.where(rng.random(600) < 0.7, codes, rng.integers(3, size=600))
    likelihoods = pd.DataFrame(0.1 + 0.7 * np.eye(3)[guess], columns=USES)
    return USES[codes], said("buildings", likelihoods, features=rng.normal(size=(600, 10)))


def some(truth, rows):
    return pd.Series(truth).where(np.isin(np.arange(len(truth)), rows))


def test_learns_keeps_the_known_and_predicts_its_own_accuracy(planted, fused):
    truth, survey = planted(1200)
    known = some(truth, np.arange(0, 1200, 2))
    columns, summary = fused(survey, legend=LEGEND, known=known)
    assert columns.label[::2].tolist() == list(truth[::2])
    assert set(columns.decided_by[::2]) == {"known"}
    assert (columns.decided_by[1::2] == "survey").mean() > 0.9

    right = (columns.label == truth)[1::2]
    scores = summary.figures["cross_validation"]
    assert right.mean() > 0.9
    assert scores["overall_accuracy"] == pytest.approx(right.mean(), abs=0.04)
    assert columns.confidence[1::2].mean() == pytest.approx(right.mean(), abs=0.04)
    assert 0.015 < scores["overall_accuracy_ci95"] < 0.06
    assert scores["baseline"]["overall_accuracy"] == pytest.approx((truth[::2] == "a").mean())
    assert scores["without"]["survey"]["overall_accuracy"] < 0.65


def test_labels_that_nothing_explains_score_no_better_than_the_baseline(planted, fused):
    scores = fused(planted(400)[1], legend=LEGEND, known=planted(400, seed=5)[0])[1].figures[
        "cross_validation"
    ]
    assert scores["overall_accuracy"] < scores["baseline"]["overall_accuracy"] + 0.02


def test_a_source_of_pure_noise_changes_next_to_nothing(planted, said, fused):
    truth, survey = planted()
    rng = np.random.default_rng(2)
    noise = said(
        "noise", pd.DataFrame(rng.dirichlet([1] * 3, 600), columns=NAMES), features=rng.random((600, 30))
    )
    alone, both = (fused(*sources, legend=LEGEND, known=truth)[1] for sources in ([survey], [survey, noise]))
    assert both.figures["cross_validation"]["macro_f1"] > alone.figures["cross_validation"]["macro_f1"] - 0.01
    assert any("noise" in note for note in both.notes)


def test_a_handful_of_labels_teaches_classes_of_the_users_own(planted, fused):
    truth, survey = planted(noise=0.1)
    rows = np.concatenate([np.flatnonzero(truth == name)[::20][:4] for name in NAMES])
    columns, _ = fused(survey, legend=LEGEND, known=some(truth, rows), fill=True)
    assert (columns.label == truth).mean() > 0.85


@pytest.mark.parametrize("count", [2, 6, 20, 100])
def test_few_labels_are_no_worse_than_pooling(opinionated, fused, count):
    truth, buildings = opinionated
    rows = np.random.default_rng(count).permutation(600)[:count]
    pooled, learned = (fused(buildings, known=known)[0] for known in (None, some(truth, rows)))
    assert (learned.label == truth).drop(rows).mean() > (pooled.label == truth).drop(rows).mean() - 0.02


def test_as_many_labels_of_each_class_do_not_make_the_classes_equally_common(planted, fused):
    truth, survey = planted(900, noise=0.7)
    rows = pd.Series(truth).groupby(truth).sample(40, random_state=0).index
    columns, _ = fused(survey, legend=LEGEND, known=some(truth, rows), fill=True)
    assert (columns.label.drop(rows) == "a").mean() > 0.55


def test_correcting_mistakes_does_not_spoil_the_rest(opinionated, fused):
    truth, buildings = opinionated
    pooled = fused(buildings)[0]
    rows = np.flatnonzero(pooled.label != truth)[::4]
    learned = fused(buildings, known=some(truth, rows), origin="corrected")[0]
    assert (learned.label == truth).drop(rows).mean() > (pooled.label == truth).drop(rows).mean() - 0.02


def test_corrections_of_one_kind_of_mistake_mend_the_others_of_that_kind(said, fused):
    rng = np.random.default_rng(0)
    codes = rng.choice(3, 900, p=[0.6, 0.25, 0.15])
    depot = (codes == 0) & (rng.random(900) < 0.08)
    features = np.column_stack([depot, *np.eye(3)[codes].T]) + rng.normal(0, 0.05, (900, 4))
    buildings = said("buildings", pd.DataFrame(0.2 + 0.4 * np.eye(3)[codes], columns=USES), features=features)
    truth, rows = np.where(depot, "industrial", USES[codes]), np.flatnonzero(depot)[::3]
    columns, summary = fused(buildings, known=some(truth, rows), origin="corrected")
    assert (columns.label == truth)[depot].mean() > 0.8
    assert (columns.label == truth)[~depot].mean() > 0.99
    assert "cross_validation" not in summary.figures


def test_a_class_and_a_source_that_the_labels_never_met_still_count(opinionated, said, fused):
    truth, buildings = opinionated
    lake = np.arange(600) >= 590
    buildings.coverage[lake] = 0
    image = said("image", {"water": lake, "construction": ~lake}, coverage=lake)
    columns, _ = fused(buildings, image, known=some(truth, np.arange(200)))
    assert set(columns.label[lake]) == {"water"}
    assert "water" not in set(columns.label[~lake])


def test_a_region_that_no_source_saw_stays_unlabelled_unless_filled(planted, fused):
    truth, survey = planted(200)
    survey.coverage[190:], survey.features[190:] = 0, np.nan
    known = some(truth, [*range(0, 190, 2), 199])
    columns, summary = fused(survey, legend=LEGEND, known=known)
    assert columns.label.isna().tolist() == [False] * 190 + [True] * 9 + [False]
    assert summary.figures["cross_validation"]["n"] == 95
    assert fused(survey, legend=LEGEND, known=known, fill=True)[0].label.notna().all()


def test_known_neighbours_tell_what_the_sources_cannot(said, fused):
    rng = np.random.default_rng(0)
    y, x = np.divmod(np.arange(900), 30)
    truth = NAMES[rng.integers(3, size=(6, 6))[y // 5, x // 5]]
    rows = np.flatnonzero(rng.random(900) < 0.6)
    blind = said("survey", {"other": np.ones(900)})
    columns, summary = fused(blind, legend=LEGEND, known=some(truth, rows), fill=True)
    assert (columns.label == truth).drop(rows).mean() > 0.75
    assert columns.decided_by.drop(rows).mode()[0] == "neighbours"
    # Whole blocks are held out, which hides most neighbours' labels.
    assert summary.figures["cross_validation"]["overall_accuracy"] < 0.75


def test_a_saved_model_maps_another_place(planted, said, fused, tmp_path):
    truth, survey = planted(250)
    fused(survey, legend=LEGEND, known=truth, save_model=tmp_path / "town.model")
    truth, survey = planted(300, seed=7)
    columns, summary = fused(survey, legend=LEGEND, model=tmp_path / "town.model")
    assert (columns.label == truth).mean() > 0.85
    assert "cross_validation" not in summary.figures
    with pytest.raises(InputError, match="learned from survey"):
        fused(said("other", {"a": [1.0]}), legend=LEGEND, model=tmp_path / "town.model")
    with pytest.raises(InputError, match="lacks the model"):
        fused(survey, model=tmp_path / "town.model")


def test_the_number_of_workers_does_not_change_the_map(planted, fused):
    truth, survey = planted(150)
    one, two = (fused(survey, legend=LEGEND, known=some(truth, range(100)), workers=n)[0] for n in (1, 2))
    pd.testing.assert_frame_equal(one, two)


def test_a_random_sample_overrules_a_layer_that_is_wrong(said, fused):
    west = np.arange(900) % 30 < 15
    likelihoods = {"residential": west, "commercial": ~west}
    zoning = said("zoning", likelihoods, features=likelihoods)
    truth = np.where(west, "commercial", "residential")
    columns, _ = fused(zoning, known=some(truth, np.random.default_rng(0).choice(900, 40)))
    assert (columns.label == truth).mean() > 0.95


def test_confirming_a_maps_labels_changes_neither_the_rest_nor_its_confidence(opinionated, fused):
    first = fused(opinionated[1])[0]
    rows = np.flatnonzero(first.label == "industrial")[:30]
    again, summary = fused(opinionated[1], known=some(first.label, rows), origin="confirmed")
    assert (again.label == first.label).all() and "cross_validation" not in summary.figures
    assert again.confidence.drop(rows).mean() == pytest.approx(first.confidence.drop(rows).mean(), abs=0.1)
    assert again.origin.dropna().to_dict() == dict.fromkeys(rows, "confirmed")


def test_only_representative_labels_score_the_map_and_probabilities_add_up(planted, fused):
    truth, survey = planted(900, noise=0.7)
    known, origin = some(truth, range(0, 900, 2)), np.where(np.arange(900) % 20, "known", "suggested")
    columns, summary = fused(survey, legend=LEGEND, known=known, origin=origin)
    assert summary.figures["cross_validation"]["n"] == 405
    sums = columns[["p_a", "p_b", "p_c"]][1::2].sum()
    assert sums.tolist() == pytest.approx([(truth[1::2] == name).sum() for name in NAMES], abs=20)


def test_labels_from_one_corner_give_the_map_no_accuracy(planted, fused):
    truth, survey = planted()
    summary = fused(survey, legend=LEGEND, known=some(truth, range(90)))[1]
    assert "cross_validation" not in summary.figures
    assert summary.figures["cross_validation_near_labels"]["n"] == 90
    assert any("far from every known label" in note for note in summary.notes)


def test_neither_the_order_of_rows_nor_stacked_copies_change_the_map(planted, said, fused):
    truth, survey = planted(150)
    known = some(truth, range(0, 150, 2))
    first, summary = fused(survey, legend=LEGEND, known=known)
    rows = np.random.default_rng(0).permutation([*range(150), *[4] * 40, *[5] * 40])
    features = survey.features.iloc[rows].reset_index(drop=True)
    shuffled = said("survey", {"other": np.ones(len(rows))}, features=features)
    again, other = fused(shuffled, legend=LEGEND, known=known.to_numpy()[rows], places=rows)
    pd.testing.assert_frame_equal(again, first.iloc[rows].reset_index(drop=True))
    assert other.figures["cross_validation"] == summary.figures["cross_validation"]


def test_local_labels_correct_a_saved_model(planted, fused, tmp_path):
    truth, survey = planted(250)
    fused(survey, legend=LEGEND, known=truth, save_model=tmp_path / "town.model")
    truth, survey = planted(600, seed=7, noise=0.3)
    truth = np.where(truth == "c", "b", truth)  # here, what looks like the other town's c is b
    known = some(truth, range(0, 600, 10))
    columns, summary = fused(survey, legend=LEGEND, known=known, model=tmp_path / "town.model")
    assert (columns.label == truth).mean() > 0.93 and "cross_validation" not in summary.figures


def test_a_saved_model_is_less_sure_of_regions_unlike_its_own(planted, fused, tmp_path):
    truth, survey = planted(250)
    fused(survey, legend=LEGEND, known=truth, save_model=tmp_path / "town.model")
    home, summary = fused(survey, legend=LEGEND, model=tmp_path / "town.model")
    assert summary.figures.get("unlike_the_models_place", 0) < 12
    survey.features[:] = 8 * survey.features
    away, summary = fused(survey, legend=LEGEND, model=tmp_path / "town.model")
    assert summary.figures["unlike_the_models_place"] > 200
    assert away.confidence.mean() < home.confidence.mean() - 0.03


def test_a_model_whose_parts_disagree_is_refused(planted, fused, tmp_path):
    truth, survey = planted(40)
    fused(survey, legend=LEGEND, known=truth, save_model=(path := tmp_path / "town.model"))
    meta, arrays = load_model(path, "map")
    for part in ("weights", "output", "centre", "open_trust", "place_axes"):
        save_model(tmp_path / part, "map", meta, arrays | {part: arrays[part][:-1]})
        with pytest.raises(InputError, match="damaged"):
            fused(survey, legend=LEGEND, model=tmp_path / part)


def test_one_correction_does_not_label_a_map_that_had_no_labels(said, fused):
    blind = said("survey", {"other": np.ones(20)}, features={"x": np.arange(20)})
    columns, _ = fused(blind, legend=LEGEND, known=some(np.full(20, "a"), [3]), origin="corrected")
    assert columns.label.count() == 1

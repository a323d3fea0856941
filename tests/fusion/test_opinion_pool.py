from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from landloom import InputError, load_legend

URBAN = load_legend("urban").names
SHOP = {"residential": [0.02], "commercial": [0.94], "industrial": [0.02], "public": [0.02]}
COVERS = ["water", "construction", "farmland", "forest_grass", "unused"]


def photos_of(name, p):
    return {other: [p if other == name else (1 - p) / 8] for other in URBAN}


def test_photos_alone_come_through_as_they_are(said, fused):
    given = pd.DataFrame(np.random.default_rng(0).dirichlet(np.ones(9), 4), columns=URBAN)
    columns, _ = fused(said("photos", given, coverage=[1, 0.4, 0.01, 0]))
    got = columns[[f"p_{name}" for name in URBAN]].to_numpy()
    np.testing.assert_allclose(got[:3], given[:3], rtol=1e-12)
    assert np.isnan(got[3]).all()
    assert columns.decided_by.fillna("").tolist() == ["photos"] * 3 + [""]


def test_a_kiosk_does_not_make_a_park_commercial(said, fused):
    kiosk = said("buildings", SHOP, coverage=0.05)
    assert fused(kiosk)[0].label.isna().all()
    columns, _ = fused(kiosk, said("photos", photos_of("recreation", 0.4)))
    assert (columns.label[0], columns.decided_by[0]) == ("recreation", "photos")


def test_a_shop_on_its_lot_outweighs_a_doubtful_photo(said, fused):
    columns, _ = fused(said("buildings", SHOP), said("photos", photos_of("recreation", 0.4)))
    assert (columns.label[0], columns.runner_up[0], columns.decided_by[0]) == (
        "commercial",
        "recreation",
        "buildings",
    )


def test_two_opinions_multiply(said, fused):
    legend = {"classes": {"a": {}, "b": {}}}
    one, other = said("one", {"a": [1], "b": [0]}, coverage=0.5), said("other", {"a": [0.25], "b": [0.75]})
    columns, _ = fused(one, other, legend=legend, trust={"one": 0.8, "other": 0.4})
    # One says 0.4 * 1 + 0.6 / 2 = 0.7 for a, and the other 0.4 * 0.25 + 0.6 / 2 = 0.4.
    assert columns.p_a[0] == pytest.approx(0.7 * 0.4 / (0.7 * 0.4 + 0.3 * 0.6))


def test_a_source_is_neutral_between_classes_that_it_cannot_tell_apart(said, fused):
    photos = said("photos", photos_of("industrial", 0.3))
    columns, _ = fused(photos, said("aerial", {"open": [0], "built_up": [1]}))
    assert columns.p_industrial[0] / columns.p_residential[0] == pytest.approx(0.3 / (0.7 / 8))
    assert columns.p_forest[0] < columns.p_residential[0] / 3


def test_a_tie_gives_no_label(said, fused):
    covers = pd.DataFrame([[0, 1, 0, 0, 0], [0.2, 0.8, 0, 0, 0], [0.8, 0.2, 0, 0, 0]], columns=COVERS)
    columns, summary = fused(said("image", covers))
    assert columns.label.fillna("").tolist() == ["", "", "water"]
    assert columns.p_water[:2].isna().all() and "no label: 2" in summary.method


def test_base_rates_count_once(said, fused):
    legend, rates = {"classes": {"a": {}, "b": {}}}, pd.DataFrame({"a": [0.9] * 2, "b": [0.1] * 2})
    prior = replace(said("one", {"a": [0.7, 0.5], "b": [0.3, 0.5]}, coverage=[1, 0]), is_prior=True, trust=1)
    # Odds of 3 where 9 are usual: a likelihood ratio of a third.
    other = replace(said("other", {"a": [0.75] * 2, "b": [0.25] * 2}), base_rates=rates, trust=1)
    columns, _ = fused(other, prior, legend=legend)
    assert columns.p_a.tolist() == pytest.approx([7 / (7 + 9), 0.75], abs=1e-4)


def test_a_prior_is_shared_among_finer_classes_by_its_subclasses_and_refinements(said, fused):
    means = {"villas": "house", "other_homes": "residential", "schools": "public", "clinics": "public"}
    legend = {"classes": {name: {"means": {"buildings": [own]}} for name, own in means.items()}}
    homes = {"residential": pd.DataFrame({"house": [0.25] * 2, "apartments": [0.75] * 2})}
    prior = said("buildings", {"residential": [0.8, 0.2], "public": [0.2, 0.8]})
    prior = replace(prior, is_prior=True, subclasses=homes, trust=1)
    tags = replace(said("tags", {"clinics": [1, 1]}, 0), refinement=pd.DataFrame({"clinics": [0, 1.0]}))
    got = fused(prior, tags, legend=legend)[0].filter(regex="^p_").to_numpy()
    assert fused(prior, legend=legend)[0].label.fillna("").tolist() == ["other_homes", ""]
    np.testing.assert_allclose(got, [[0.2, 0.6, 0.1, 0.1], [0.05, 0.15, 0, 0.8]], atol=0.001)


def test_a_class_that_the_legend_says_nothing_of_is_neither_helped_nor_harmed(said, fused):
    legend = {"classes": {"residential": {}, "commercial": {}, "zone_q": {}}}
    assert fused(said("buildings", SHOP), legend=legend)[0].p_zone_q[0] == pytest.approx(1 / 3)


def test_what_the_legend_has_no_class_for_counts_as_unseen(said, fused):
    legend = {"classes": {"residential": {}, "park": {}}}
    assert fused(said("buildings", SHOP), legend=legend)[0].label.isna().all()


def test_an_image_alone_labels_the_covers_that_have_one_likeliest_use(said, fused):
    columns, _ = fused(said("image", pd.DataFrame(np.eye(5)[:4], columns=COVERS)))
    assert columns.label.fillna("").tolist() == ["water", "", "farmland", "forest"]


def test_the_papers_decision_comes_through_and_nothing_is_learned(said, fused):
    own = pd.DataFrame(np.random.default_rng(0).dirichlet(np.ones(4), 60), columns=list(SHOP))
    known = ["water", "forest"] * 10 + [None] * 40
    columns, summary = fused(said("buildings", own, coverage=0.02), known=known, paper=True)
    assert columns.label.tolist() == known[:20] + own.idxmax(axis=1).tolist()[20:]
    np.testing.assert_allclose(columns.confidence[20:], own.max(axis=1)[20:])
    assert summary.figures["cross_validation_near_labels"]["overall_accuracy"] == 0


def test_without_known_labels_the_accuracy_is_said_to_be_unknown(said, fused):
    _, summary = fused(said("buildings", SHOP))
    assert "cross_validation" not in summary.figures
    assert any("unknown" in note and "landloom sample" in note for note in summary.notes)


def test_trust_in_a_source_that_is_not_there_is_refused(said, fused):
    with pytest.raises(InputError, match=r"zonning.*buildings"):
        fused(said("buildings", SHOP), trust={"zonning": 0.5})

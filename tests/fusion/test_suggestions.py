import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from landloom import InputError, assess, map_land_use, suggest
from landloom.core.options import Run
from landloom.core.summary import Summary
from landloom.fusion.options import FusionOptions
from landloom.fusion.session import LabellingSession
from landloom.project.loading import load_project
from landloom.project.sources import gather_evidence

LEGEND = {"classes": {"k1": {}, "k2": {}, "k3": {}}}


@pytest.fixture
def town():
    """Lots in three zones, one of them small, whose codes mean nothing. The last lot is large."""
    y, x = np.divmod(np.arange(200), 20)
    boxes = shapely.box(30 * x, 30 * y, 30 * x + 30, 30 * y + 30)
    boxes[-1] = shapely.box(570, 270, 800, 500)
    truth = np.select([(x < 3) & (y < 4), x < 13], ["k3", "k1"], "k2")
    lots = gpd.GeoDataFrame({"lot": [f"L{i}" for i in range(200)]}, geometry=boxes, crs=3857)
    return (
        lots,
        lots.assign(zone=np.char.replace(truth, "k", "Q"))[["zone", "geometry"]].dissolve("zone"),
        truth,
    )


def test_suggested_labels_teach_classes_that_no_source_knows(town, tmp_path):
    lots, zones, truth = town
    how = {"context": zones.reset_index(), "legend": LEGEND, "id": "lot", "workers": 1}
    map_land_use(lots, tmp_path / "out", dpi=50, **how)
    suggest(tmp_path / "out", tmp_path / "next.csv", size=20)
    table = pd.read_csv(tmp_path / "next.csv")
    assert table.columns.tolist() == ["lot", "row", "lon", "lat", "origin", "label"]
    assert table.lot[0] == "L199" and table.row.nunique() == 20 and table.label.isna().all()

    table["label"] = truth[table.row - 1]
    result = map_land_use(lots, known=table[:-1], **how)
    assert (result.table.label == truth).mean() > 0.95 and "cross_validation" not in result.summary.figures
    assert set(result.table.origin.dropna()) == {"suggested"}
    assert len(suggest(result, size=500).table) == 181
    assert len(suggest(result, size=500, skip=table).table) == 180


def test_a_layer_that_is_no_map_is_refused(town):
    with pytest.raises(InputError, match="no regions with p_"):
        suggest(town[0])


def test_a_session_relearns_forgets_and_never_repeats_itself(town):
    lots, zones, truth = town
    project = load_project(lots, {"context": zones.reset_index(), "legend": LEGEND}, (), Summary())
    found = gather_evidence(project, Run(workers=1), Summary())
    session, labels = LabellingSession(found.study, found.evidence, FusionOptions()), {}
    first = session.columns
    for size in (15, 10, 1):  # the last is too few to fit the folds again
        labels |= {row: (truth[row], "suggested") for row in session.suggest(size, skip=[199])}
        session.update(labels)
    assert len(labels) == 26 and 199 not in labels
    assert (session.columns.label == truth).mean() > 0.95
    pd.testing.assert_frame_equal(session.update({}), first)
    with pytest.raises(InputError, match="k4"):
        session.update({0: ("k4", "suggested")})


def test_regions_that_tie_get_their_share_of_the_first_labels():
    """The other regions are large and doubtful, so each is worth more than a small one that ties."""
    boxes = [shapely.box(300 * n, 0, 300 * n + side, side) for n, side in enumerate([20, 200] * 100)]
    tied = np.arange(200) % 2 == 0
    chances = {"p_k1": np.where(tied, np.nan, 0.5), "p_k2": np.where(tied, np.nan, 0.5)}
    table = gpd.GeoDataFrame(chances, geometry=boxes, crs=3857)
    assert not tied[suggest(table, size=20).table.row - 1].any()
    chosen = tied[suggest(table.assign(one_of=np.where(tied, "k1 or k2", None)), size=90).table.row - 1]
    assert chosen[:20].sum() == 10 and chosen.sum() == 30


def test_a_label_may_be_typed_as_its_classs_title(town):
    lots, zones, truth = town
    legend = {"classes": {"k1": {"title": "Homes"}, "k2": {"title": "k3"}, "k3": {"title": "Parks"}}}
    typed = pd.Series(truth).replace({"k1": " homes"})
    result = map_land_use(lots, context=zones.reset_index(), legend=legend, known=typed[::2], workers=1)
    assert result.legend.names == ["k1", "k2", "k3"] and (result.table.label == truth).mean() > 0.95
    scores = assess(result, lots.assign(land_use=typed), id="lot")
    assert scores["overall_accuracy"] > 0.95 and set(scores["classes"]) == {"k1", "k2", "k3"}

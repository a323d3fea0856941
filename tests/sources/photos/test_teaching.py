import numpy as np
import pandas as pd
import pytest

from landloom.core.evidence import Evidence, Study
from landloom.core.legend import load_legend
from landloom.core.options import Run
from landloom.sources.photos.teaching import correction, teaching_labels


def test_only_known_labels_and_certain_undisputed_evidence_teach():
    known = pd.Series([None, None, None, None, "public"], dtype="str")
    study = Study(None, load_legend("urban"), known, np.full(5, -1), Run())

    def evidence(source, residential, coverage):
        table = pd.DataFrame({"residential": residential, "commercial": 1 - np.array(residential)})
        return Evidence(source, table, np.array(coverage), table, trust=1)

    footprints = evidence("buildings", [0.9, 0.6, 0.9, 0.9, 0.9], [1, 1, 0.5, 1, 1])
    tags = evidence("context", [0, 0, 0, 0, 0], [0, 0, 0, 1, 0])
    found = teaching_labels(study, [footprints, tags])
    assert np.argwhere(found).tolist() == [[0, 0], [4, 3]] and found.sum(axis=1).tolist() == [1, 0, 0, 0, 0.5]


@pytest.fixture
def town():
    """Two looks, of which the words know nothing."""
    random = np.random.default_rng(0)
    truth = np.arange(200) % 2
    vectors = np.eye(64)[truth] + random.normal(0, 0.2, (200, 64))
    return truth, vectors, np.full((200, 2), 0.5), random.uniform(0, 5000, (200, 2))


def test_labelled_regions_teach_their_look_and_a_few_teach_little(town):
    truth, vectors, even, xy = town
    many, few = (
        correction(vectors, even, np.eye(2)[truth] * (np.arange(200) < n)[:, None], xy, 0) for n in (100, 2)
    )
    assert (many[100:].argmax(axis=1) == truth[100:]).mean() > 0.95
    assert np.abs(few).mean() < np.abs(many).mean() / 10


def test_a_region_does_not_learn_its_own_label(town):
    _, vectors, even, xy = town
    labels = np.random.default_rng(1).integers(2, size=200)
    assert (correction(vectors, even, np.eye(2)[labels], xy, 0).argmax(axis=1) == labels).mean() < 0.58

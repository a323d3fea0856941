import numpy as np
import pandas as pd
import pytest

from landloom.core.evidence import Evidence
from landloom.core.legend import Legend
from landloom.core.matches import describe_matches, missing_classes
from landloom.core.summary import Summary

LEGEND = Legend.from_names(["Einfamilienhaus", "industrial", "water", "Z9"])


def test_classes_that_nothing_can_give_are_named():
    offered = {"buildings": ["house", "industrial", "public"]}
    assert "can give water, Z9," in missing_classes(LEGEND, offered, [])
    assert "Say what Z9 stands for" in missing_classes(LEGEND, offered, [])
    assert missing_classes(LEGEND, offered | {"zoning": ["water"]}, ["Z9"]) == ""


def test_matches_and_unused_evidence_are_recorded():
    likelihoods = pd.DataFrame(
        {"residential": [0.8, 0, 1], "industrial": [0.2, 0.5, 0], "public": [0, 0.5, 0]}
    )
    homes = pd.DataFrame({"house": [0.75] * 3, "apartments": 0.25})
    seen = np.array([1, 1, 0])
    evidence = Evidence(
        "buildings", likelihoods, seen, likelihoods, trust=1, subclasses={"residential": homes}
    )
    describe_matches(LEGEND, [evidence], summary := Summary())
    assert summary.figures["classes_read_as"] == "Einfamilienhaus = house"
    assert summary.figures["matched_in_buildings"] == "Einfamilienhaus = house; industrial = industrial"
    assert summary.figures["share_of_evidence_unused"]["buildings"] == pytest.approx((0.8 * 0.25 + 0.5) / 2)

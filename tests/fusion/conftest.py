import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from landloom.core.evidence import Evidence, Study
from landloom.core.legend import load_legend
from landloom.core.options import Run
from landloom.core.summary import Summary
from landloom.fusion.fuse import Fusion, check_fusion
from landloom.fusion.options import FusionOptions
from landloom.project.study import folds_for

TRUST = {"photos": 1.0, "buildings": 0.9, "image": 0.75, "aerial": 0.8}


@pytest.fixture
def said():
    """Evidence from a dict of likelihoods by the source's own class."""

    def make(source, likelihoods, coverage=1.0, features=None):
        table = pd.DataFrame(likelihoods, dtype=float)
        measures = pd.DataFrame(features, index=table.index, dtype=float)
        return Evidence(
            source,
            table,
            np.broadcast_to(coverage, len(table)).astype(float),
            measures,
            trust=TRUST.get(source, 0.95),
        )

    return make


@pytest.fixture
def fused():
    """Fuse evidence about a grid of equal lots, 30 to a row. Gives the columns and the figures."""

    def run(
        *evidence,
        legend="urban",
        known=None,
        origin="known",
        paper=False,
        workers=1,
        side=100,
        places=None,
        **options,
    ):
        count = len(evidence[0].coverage)
        y, x = np.divmod(np.arange(count) if places is None else places, 30)
        lots = gpd.GeoSeries(shapely.box(*(side * np.array([x, y, x + 1, y + 1]))), crs=32633)
        labels = pd.Series(known, index=range(count), dtype="str")
        folds = folds_for(lots, lots, labels, None, 0)
        origins = pd.Series(origin, index=range(count), dtype="str")
        study = Study(lots, load_legend(legend), labels, folds, Run(workers=workers), origins)
        summary = Summary()
        chosen = FusionOptions(**options)
        check_fusion(study, [item.source for item in evidence], chosen, paper=paper)
        return Fusion(study, evidence, chosen, paper=paper).run(summary), summary

    return run

"""From every source's evidence to the columns of the map."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from landloom.evidence import Evidence, Study, label_columns
from landloom.fusion.options import FusionOptions
from landloom.fusion.pool import has_evidence, opinions_of, pool, strongest
from landloom.summary import Summary


def fuse(
    study: Study,
    evidence: Sequence[Evidence],
    options: FusionOptions,
    summary: Summary,
    *,
    paper: bool = False,
) -> pd.DataFrame:
    """Give each region `label`, `confidence`, `runner_up`, `p_<class>`, `area_m2` and `decided_by`."""
    names, count = study.legend.names, len(study.regions)
    opinions = opinions_of(evidence, study.legend, options.trust, verbatim=paper)
    probabilities = pool(opinions, (count, len(names)))
    decided_by = strongest(opinions, probabilities.argmax(axis=1))
    labelled = has_evidence(opinions, count)
    codes = pd.Index(names).get_indexer(study.known)
    given = codes >= 0
    probabilities[~labelled], decided_by[~labelled] = np.nan, None
    probabilities[given], decided_by[given] = np.eye(len(names))[codes[given]], "known"
    columns = label_columns(pd.DataFrame(probabilities, columns=names))
    return columns.assign(area_m2=study.regions.area, decided_by=pd.array(decided_by, dtype="str"))

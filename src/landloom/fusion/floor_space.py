"""Mixed use as numbers: each region's floor area, and the share of it that each class has."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from landloom.core.evidence import Evidence
from landloom.core.legend import Legend
from landloom.fusion.opinion_pool import normalised, refinement_of, translate

SHOP_FRONT = "shop_front"  # a feature of any source: the chance that a region's ground floor is commercial


def floor_columns(evidence: Sequence[Evidence], legend: Legend, fused: pd.DataFrame) -> pd.DataFrame:
    """`floor_area_m2` and `share_<class>`, if a source knows the floor space. `fused` has `p_<class>`.

    The shares are expected values, so they can be summed over a district. Floor whose use the legend
    lacks is in no share.
    """
    item = next((item for item in evidence if item.floor_space is not None), None)
    if item is None or (space := item.floor_space) is None:
        return pd.DataFrame(index=fused.index)
    total, refinement = (
        space.by_class.sum(axis=1).to_numpy() + space.undecided,
        refinement_of(evidence, legend),
    )

    # A shop front moves the ground floor from homes to commerce, unless commerce has that much already.
    fronts = [other.features[SHOP_FRONT].fillna(0) for other in evidence if SHOP_FRONT in other.features]
    by_class, undecided = space.by_class, space.undecided
    if fronts and {"residential", "commercial"} <= set(by_class.columns):
        shops = (np.max(fronts, axis=0) * space.ground - by_class["commercial"]).clip(lower=0)
        from_undecided = np.minimum(shops, undecided)
        from_homes = np.minimum(shops - from_undecided, by_class["residential"])
        undecided = undecided - from_undecided.to_numpy()
        by_class = by_class.assign(
            residential=by_class["residential"] - from_homes,
            commercial=by_class["commercial"] + from_undecided + from_homes,
        )

    shared = replace(item, is_prior=True)
    floor, _, built = translate(shared, by_class, legend, refinement)
    if not built.any():
        return pd.DataFrame({"floor_area_m2": total})
    region = fused[[f"p_{name}" for name in legend.names]].to_numpy()[:, built]
    fallback = translate(shared, item.likelihoods, legend, refinement)[0][:, built]
    use = np.where(np.nansum(region, axis=1, keepdims=True) > 0, normalised(np.nan_to_num(region)), fallback)
    shares = (floor[:, built] + undecided[:, None] * use) / np.where(total > 0, total, np.nan)[:, None]
    names = [f"share_{name}" for name in np.array(legend.names)[built]]
    return pd.concat([pd.Series(total, name="floor_area_m2"), pd.DataFrame(shares, columns=names)], axis=1)

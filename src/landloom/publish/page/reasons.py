"""Why a region has its label: what each source found there, and what that means in the map's classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from landloom.core.evidence import Evidence
from landloom.core.legend import Legend
from landloom.fusion.opinion_pool import Opinion, level_homes, opinion_of
from landloom.publish.page.packing import Pack

MOST = 3  # the classes and the findings that the page shows for each source


def pack_sources(pack: Pack, evidence: Sequence[Evidence], legend: Legend) -> list[dict[str, Any]]:
    """Pack each source's arrays, and give the facts that go with them. assets/details.js shows them."""
    opinions = level_homes([opinion_of(source, legend, 1) for source in evidence], evidence, legend)
    return [_pack_source(pack, n, source, opinions[n], legend) for n, source in enumerate(evidence)]


def _pack_source(
    pack: Pack, number: int, source: Evidence, opinion: Opinion, legend: Legend
) -> dict[str, Any]:
    values = np.nan_to_num(opinion.probabilities) * (opinion.coverage > 0)[:, None]
    likeliest = np.argsort(-values, axis=1, kind="stable")[:, :MOST]
    pack.add_bytes(f"likeliest.{number}", likeliest.T)
    pack.add_percents(f"likelihood.{number}", np.take_along_axis(values, likeliest, 1).T)
    # Rounded up, so that a little is not shown as nothing.
    pack.add_bytes(f"coverage.{number}", np.ceil(np.round(100 * np.nan_to_num(source.coverage), 6)))

    is_layer = source.details is not None and "value" in source.details
    found = _layer_values(source.details) if is_layer else _own_classes(source, legend)
    codes, words = pd.factorize(found["value"].astype("str"))
    table = np.full((MOST, len(values)), -1)
    table[found.groupby("region").cumcount(), found["region"].to_numpy(int)] = codes
    pack.add_integers(f"found.{number}", table)
    pack.add_json(f"words.{number}", words.tolist())
    matches = matched_values(source)
    meanings = {word: matches[word] for word in words if word in matches}
    return {"name": source.source, "isLayer": is_layer, "meanings": meanings}


def matched_values(source: Evidence) -> dict[str, list[str]]:
    """For each of a layer's values that means something, the names of the map's classes that it matched."""
    matches: dict[str, list[str]] = {}
    for name, values in source.summary.figures.get("means", {}).items():
        for value in values:
            matches.setdefault(str(value), []).append(name)
    return matches


def _layer_values(details: Any) -> pd.DataFrame:
    """A layer's own words for each region, such as its zone or tags: those that cover most come first."""
    found = details.groupby(["region", "value"], as_index=False)["share"].sum()
    return found.sort_values("share", ascending=False, kind="stable").groupby("region").head(MOST)


def _own_classes(source: Evidence, legend: Legend) -> pd.DataFrame:
    """Each region's likeliest class, where the source's classes are not the map's."""
    own = source.likelihoods
    rows = np.flatnonzero((source.coverage > 0) & (not set(own.columns) <= set(legend.names)))
    likeliest = np.nan_to_num(own.to_numpy(float)[rows]).argmax(axis=1) if len(rows) else rows
    return pd.DataFrame({"region": rows, "value": own.columns[likeliest].astype("str").str.replace("_", " ")})

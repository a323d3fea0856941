"""Sample designs: drawing one into plain columns, and reading back what each unit stands for.

The design travels in every row, so it survives a spreadsheet, a GIS and the map's page.
"""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from landloom.accuracy import sampling
from landloom.accuracy.estimates import M2_PER_HA, Z95, Expansion, expand
from landloom.accuracy.options import SampleOptions
from landloom.accuracy.pixels import PixelMap
from landloom.accuracy.provenance import check_sample
from landloom.accuracy.reference import SURE, Pairing, Reference
from landloom.accuracy.rows import RowMap
from landloom.core.errors import InputError, listed
from landloom.core.evidence import with_columns
from landloom.core.options import from_pairs
from landloom.core.summary import Summary
from landloom.io.labels import clean_labels
from landloom.io.tables import require_column, to_numbers

FORMAT = 1
# A stored column for each fact about a stratum.
STORED = {"count": "stratum_size", "area": "stratum_area_m2", "drawn": "stratum_drawn"}
DESIGN_COLUMNS = ("row", "reference", "design", "stratum", "weight", *STORED.values(), "sample_format")


def sample_rows(source: RowMap, options: SampleOptions, rng: np.random.Generator, summary: Summary) -> Any:
    """Draw rows within each mapped class, large ones more often, without the map's own answers."""
    eligible = source.order[source.scorable[source.order]]
    codes, classes = pd.factorize(source.labels[eligible], sort=True)
    area = source.area[eligible] if source.has_area else np.ones(len(eligible))
    accuracy = _expected_accuracy(list(classes), options)[codes]
    size = options.size or sampling.region_sample_size(
        codes, area, accuracy, options.margin, options.per_class
    )
    plan = sampling.plan_regions(codes, area, size, options.per_class)
    drawn = plan.draw(rng)
    names = np.array([*classes, SURE])[plan.stratum]
    strata = pd.DataFrame({"count": 1, "area": source.area[eligible]}).groupby(names).sum(min_count=1)
    design = _design_columns(pd.Series(names[drawn]), 1 / plan.chance[drawn], strata, summary)
    design.insert(0, "row", eligible[drawn] + 1)

    summary.method = "stratified by mapped class" + (", with chances that follow area" * source.has_area)
    summary.figures["expected_margin"] = sampling.region_margin(plan, area, accuracy)
    summary.figures["known_left_out"] = int(source.known.sum())
    summary.figures["unlabelled_left_out"] = int(source.labels.isna().sum())
    id = require_column(source.table, options.id, source.name) if options.id else None
    blind = [name for name in source.table if name == id or not _is_answer(source, name)]
    rows = source.table[blind].iloc[eligible[drawn]].reset_index(drop=True)
    if isinstance(rows, gpd.GeoDataFrame) and source.original is not None:
        rows = rows.set_crs(source.original.crs, allow_override=True)
    return with_columns(rows, design)


def _is_answer(source: RowMap, name: Any) -> bool:
    """Whether a column would show a labeller what the map says. A user's own `p_id` does not."""
    if str(name).startswith(("p_", "share_")):
        values = source.table[name].dropna()
        return bool(pd.to_numeric(values, errors="coerce").between(0, 1.001).all())
    return name in (source.column, "confidence", "runner_up", "decided_by", "hilucs", "lbcs")


def sample_pixels(
    source: PixelMap, options: SampleOptions, rng: np.random.Generator, summary: Summary
) -> Any:
    """Draw pixels at random within each mapped class."""
    source.require_located()
    strata = source.strata()
    area, accuracy = strata["area"].to_numpy(), _expected_accuracy(list(strata.index), options)
    size = options.size or sampling.pixel_sample_size(area, accuracy, options.margin)
    counts = pd.Series(
        sampling.allocate(area, strata["count"].to_numpy(), size, options.per_class), strata.index
    )
    points = source.draw(counts, rng)
    design = _design_columns(points.stratum, points.stratum.map(strata["count"] / counts), strata, summary)
    summary.method = "stratified by mapped class"
    variance = (area / area.sum()) ** 2 * accuracy * (1 - accuracy) / counts
    summary.figures["expected_margin"] = Z95 * np.sqrt(variance.sum())
    return with_columns(points[["geometry"]], design)


def _expected_accuracy(classes: list[str], options: SampleOptions) -> Any:
    given = from_pairs(options.class_accuracy)
    values = to_numbers(pd.Series(given.values(), dtype="str", name="the value"), "--class-accuracy")
    values.index = clean_labels(pd.Series(given.keys(), dtype="str"), classes)
    if not (values.index.isin(classes).all() and values.between(0, 1, inclusive="neither").all()):
        raise InputError(f"--class-accuracy takes one of {listed(classes)}, and a number between 0 and 1.")
    return values.reindex(classes, fill_value=options.expected_accuracy).to_numpy()


def _design_columns(stratum: pd.Series, weight: Any, strata: pd.DataFrame, summary: Summary) -> pd.DataFrame:
    strata = strata.assign(drawn=stratum.value_counts())
    summary.figures |= {"size": len(stratum), "drawn": strata.drawn.to_dict()}
    return pd.DataFrame(
        {
            "reference": pd.Series(None, index=stratum.index, dtype="str"),
            "design": "stratified",
            "stratum": stratum,
            "weight": weight,
            **{column: stratum.map(strata[key]) for key, column in STORED.items()},
            "sample_format": FORMAT,
        }
    )


def expansions(
    source: RowMap | PixelMap,
    reference: Reference | PixelMap,
    pairing: Pairing,
    design: str,
    summary: Summary,
) -> tuple[pd.DataFrame, Expansion, Expansion | None]:
    """The sampled units, and what each stands for by count and by area."""
    units = pairing.pairs[pairing.pairs["count"] > 0]
    if pairing.unit == "pixels":
        raise InputError(
            f"--design {design} needs a sample of points, since the pixels of one polygon or raster are not "
            "drawn independently. Leave it out, or draw a sample with `landloom sample`."
        )
    finite = pairing.unit == "rows"
    if isinstance(source, RowMap):
        # A point thrown on polygons stands for the same area wherever it falls.
        units = units.assign(area=source.area[units.row] if finite else 1.0)
    if finite and units.row.duplicated().any():
        twice = units.row[units.row.duplicated()] + 1
        raise InputError(
            f"{reference.name} has rows of the map more than once: {listed(twice)}. Keep one each."
        )

    columns = set(reference.table) if isinstance(reference, Reference) else set()
    if "sample_format" in columns and (known := summary.figures.get("known_left_out")):
        raise InputError(
            f"{known:,} rows of {reference.name} have since been given to the map as known. If those were "
            "its errors, the rest would flatter it. Score the map as it was, or draw a new sample."
        )
    if isinstance(reference, Reference):
        summary.skip_rows("sample units with no reference label", reference.labels.isna().to_numpy())
        if "sample_format" in columns:
            _require_readable(reference)
            check_sample(source, reference)
    stored = design == "stratified" and {"stratum", "weight"} <= columns
    if stored and isinstance(reference, Reference):
        units, strata = _stored_design(units, reference)
    else:
        units, strata = _plain_design(units, source.strata(), design)
    answered = units.groupby("stratum").size()
    _report_gaps(source, strata, answered, summary)

    strata = strata.loc[answered.index]
    stratum = strata.index.get_indexer(units.stratum)
    weight, area = units.weight.to_numpy(float), units.area.to_numpy(float)
    chance = np.minimum((answered / strata.drawn).to_numpy()[stratum] / weight, 1) * finite
    # Points on polygons sample the area, not the regions.
    counted = "area" if isinstance(source, RowMap) and not finite else "count"
    by_count = expand(stratum, weight, strata[counted].to_numpy(float), chance)
    if np.isnan(area).all():
        return units, by_count, None
    beyond = _beyond(source, area, summary) if isinstance(source, RowMap) and finite and not stored else 0.0
    return units, by_count, expand(stratum, weight * area, strata["area"].to_numpy(float), chance, beyond)


def _plain_design(
    units: pd.DataFrame, strata: pd.DataFrame, design: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Equal chances over the whole map, or within each mapped class."""
    if design == "random":
        strata = strata.groupby(lambda _: "the map").sum(min_count=1)
    stratum = units.mapped if design == "stratified" else pd.Series("the map", index=units.index)
    strata = strata.assign(drawn=stratum.groupby(stratum).size())
    return units.assign(stratum=stratum, weight=stratum.map(strata["count"] / strata.drawn)), strata


def _require_readable(sample: Reference) -> None:
    if (to_numbers(sample.table.sample_format, sample.name) > FORMAT).any():
        raise InputError(f"{sample.name} was drawn by a newer landloom. Upgrade to read its design.")
    for column in ("stratum", "weight"):
        require_column(sample.table, column, sample.name)


def _stored_design(units: pd.DataFrame, sample: Reference) -> tuple[pd.DataFrame, pd.DataFrame]:
    table = sample.table
    stratum, weight = clean_labels(table.stratum), to_numbers(table.weight, sample.name)
    units = units.assign(stratum=stratum.to_numpy()[units.line], weight=weight.to_numpy()[units.line])
    if (stray := units.stratum.isna() | ~(units.weight >= 1)).any():
        raise InputError(
            f"Rows {listed(units.line[stray] + 1)} of {sample.name} have no stratum, or no weight of "
            "1 or more. Remove rows that were added after the sample was drawn."
        )
    if set(STORED.values()) <= set(table):
        facts = pd.DataFrame(
            {
                key: to_numbers(table[column], sample.name, whole=key != "area")
                for key, column in STORED.items()
            }
        )
        return units, facts.groupby(stratum).first()
    # With weights alone, as other programs write them, the strata's sizes are estimated too.
    facts = pd.DataFrame({"count": units.weight, "area": units.weight * units.area, "drawn": 1})
    return units, facts.groupby(units.stratum).sum(min_count=1)


def _report_gaps(
    source: RowMap | PixelMap, strata: pd.DataFrame, answered: pd.Series, summary: Summary
) -> None:
    if missing := int(strata.drawn.sum() - answered.sum()):
        summary.note(
            f"{missing:,} drawn units have no reference label or could not be scored. "
            "The estimates take them to be like the rest of their stratum."
        )
    if alone := [name for name in answered.index[answered == 1] if strata["count"][name] > 1]:
        summary.note(f"Strata with one unit, which got the widest possible variance: {listed(alone)}.")
    reached = strata.loc[answered.index].sum(min_count=1)
    if pd.notna(reached["area"]):
        summary.figures["assessed_ha"] = reached["area"] / M2_PER_HA
    summary.figures["unsampled_strata"] = list(strata.index.difference(answered.index))
    whole = source.strata().sum(min_count=1)
    share = (reached / whole)["area" if pd.notna(reached["area"]) else "count"]
    if abs(share - 1) > 1e-3 or summary.figures["unsampled_strata"]:
        empty = listed(summary.figures["unsampled_strata"])
        cause = f"no unit is labelled in {empty}" if empty else "its strata do not add up to this map"
        summary.note(f"The sample stands for {share:.1%} of the map, and so do the estimates: {cause}.")


def _beyond(source: RowMap, drawn: Any, summary: Summary) -> float:
    area = source.area[source.scorable]
    share = float(area[area > drawn.max()].sum() / area.sum())
    if share > 0.01:
        summary.note(
            f"Regions larger than any in the sample hold {share:.0%} of the area, and the intervals by area "
            "are widened to match. `landloom sample` draws large regions more often, for much narrower ones."
        )
    return share

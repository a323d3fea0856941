"""Open a map and its reference, pair them, and score the pairs as their design allows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from landloom.accuracy.districts import DistrictAreas
from landloom.accuracy.estimates import M2_PER_HA, estimate
from landloom.accuracy.options import AssessOptions
from landloom.accuracy.provenance import map_record
from landloom.accuracy.reference import Pairing, Reference, in_map_terms
from landloom.accuracy.rows import RowMap, open_map
from landloom.accuracy.scores import calibration_error, confusion_matrix
from landloom.core.errors import InputError, listed
from landloom.core.options import Run, name_of
from landloom.core.summary import Summary, plain
from landloom.io.kinds import is_raster
from landloom.io.labels import THIN
from landloom.io.vectors import read_rows

if TYPE_CHECKING:
    from landloom.accuracy.pixels import PixelMap


def assess_map(
    map_source: Any, reference_source: Any, options: AssessOptions, run: Run, titles: Mapping[str, str]
) -> Summary:
    """Score a map. With no reference, the true labels are a column of the map itself.

    A true label may be one of the `titles` of the map's classes.
    """
    summary = Summary()
    source = open_map(map_source, options, summary, run)
    districts = None if options.by is None else DistrictAreas(source, options, summary)
    reference = _open_reference(source, reference_source, options, summary, run)
    design = _choose_design(reference, options)
    pairing = _pair(source, reference, options, titles, summary)
    if design in ("random", "stratified"):
        figures = _from_sample(source, reference, pairing, design, districts, summary)
    else:
        figures = _as_counted(source, pairing, design, summary)
        if districts:
            figures["districts"] = districts.count(pairing, design)
    if pairing.blocks is not None:
        blocks = confusion_matrix(
            pairing.blocks.mapped, pairing.blocks.reference, weights=pairing.blocks["count"]
        )
        figures |= {
            "block_accuracy": plain(blocks.overall_accuracy),
            "block_mean_iou": plain(blocks.mean_iou),
        }
    _fill_classes(figures, source, summary)
    scored = round(pairing.pairs["count"].sum())
    summary.figures = {"n": scored, "unit": pairing.unit, "design": design, **figures, **summary.figures}
    _report_left_out(source, summary)
    summary.figures["map"] = map_record(source)
    return summary


def _open_reference(
    source: "RowMap | PixelMap", given: Any, options: AssessOptions, summary: Summary, run: Run
) -> "Reference | PixelMap":
    if given is None:
        if not isinstance(source, RowMap):
            raise InputError(
                f"Give a reference to score {source.name} against: points, polygons or a raster."
            )
        return Reference.open(source.table, source.name, options)
    if is_raster(given, options.reference_layer):
        from landloom.accuracy.pixels import PixelMap

        return PixelMap(given, options, summary, run)
    table = read_rows(
        given, layer=options.reference_layer, encoding=options.encoding, option="--reference-layer"
    )
    return Reference.open(table, name_of(given, "the reference"), options)


def _choose_design(reference: "Reference | PixelMap", options: AssessOptions) -> str | None:
    stored = reference.design if isinstance(reference, Reference) else None
    if stored and options.design not in (None, stored):
        raise InputError(f"{reference.name} says that its design is {stored}. Leave out --design.")
    return stored or options.design


def _pair(
    source: "RowMap | PixelMap",
    reference: "Reference | PixelMap",
    options: AssessOptions,
    titles: Mapping[str, str],
    summary: Summary,
) -> Pairing:
    pairing = source.pair(reference) if isinstance(source, RowMap) else source.pair(reference, options.block)
    pairs = pairing.pairs.reset_index(drop=True)
    if not pairs["count"].sum():
        known = summary.figures.get("known_left_out")
        cause = f" {known:,} rows were known to the map, and cannot test it." if known else ""
        raise InputError(f"No label of {reference.name} meets a label of {source.name}.{cause}")
    classes = source.classes or list(pairs.mapped.unique())

    def renamed(table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(reference=in_map_terms(table.reference, classes, source.codes, titles, options))

    pairs = renamed(pairs)
    if not pairs.reference.isin(classes).any():
        raise InputError(
            f"The classes of {reference.name} ({listed(pairs.reference.unique())}) are none of the map's "
            f"({listed(classes)}). Check --column, or match them up with --recode FROM=TO."
        )
    return replace(pairing, pairs=pairs, blocks=None if pairing.blocks is None else renamed(pairing.blocks))


def _from_sample(
    source: "RowMap | PixelMap",
    reference: "Reference | PixelMap",
    pairing: Pairing,
    design: str,
    districts: DistrictAreas | None,
    summary: Summary,
) -> dict[str, Any]:
    from landloom.accuracy.designs import expansions

    units, by_count, by_area = expansions(source, reference, pairing, design, summary)
    summary.method = f"estimated from a {design} sample of {pairing.unit}"
    figures = estimate(units.mapped, units.reference, by_count, by_area)
    if by_area is not None:
        mapped = dict.fromkeys(figures["classes"], 0.0) | source.strata()["area"].to_dict()
        for name, area in mapped.items():
            figures["classes"].setdefault(name, {"support": 0})["mapped_ha"] = area / M2_PER_HA
        if districts:
            figures["districts"] = districts.estimate(units, by_area, pairing.unit, reference)
    for name in summary.figures["unsampled_strata"]:
        figures["classes"].get(name, {}).update(area_ha=None, area_ha_ci95=None)
    return figures


def _as_counted(
    source: "RowMap | PixelMap", pairing: Pairing, design: str | None, summary: Summary
) -> dict[str, Any]:
    """Score exactly what the reference covers, with no claim about the rest of the map."""
    pairs = pairing.pairs
    figures = confusion_matrix(pairs.mapped, pairs.reference, weights=pairs["count"]).figures()
    margin = 0.0 if design == "census" else None
    figures["overall_accuracy_ci95"] = margin
    summary.method = f"counted over the {pairing.unit} that have a reference label"
    # The pixels under some points say nothing about areas until it is known how they were chosen.
    if pairs.area.notna().any() and (design or pairing.unit == "pixels" or isinstance(source, RowMap)):
        by_area = confusion_matrix(pairs.mapped, pairs.reference, weights=pairs.area.fillna(0) / M2_PER_HA)
        figures["area_weighted_accuracy"] = plain(by_area.overall_accuracy)
        figures |= {"area_weighted_accuracy_ci95": margin, "assessed_ha": by_area.total}
        for i, name in enumerate(by_area.classes):
            figures["classes"][name] |= {
                "area_ha": float(by_area.support[i]),
                "area_ha_ci95": margin,
                "mapped_ha": float(by_area.mapped[i]),
                "area_precision": plain(by_area.precision[i]),
                "area_recall": plain(by_area.recall[i]),
            }
    elif pairing.unit == "pixels":
        figures["area_weighted_accuracy"] = figures["overall_accuracy"]
    if isinstance(source, RowMap):
        whole = pairs[pairs["count"] > 0]
        if "confidence" in source.table and source.column == "label":
            confidence = pd.to_numeric(source.table.confidence, errors="coerce").to_numpy(float)[whole.row]
            figures["calibration_error"] = plain(
                calibration_error(confidence, whole.mapped == whole.reference)
            )
        if unlabelled := summary.figures["unlabelled_left_out"]:
            right = figures["overall_accuracy"] * len(whole)
            figures["accuracy_with_unlabelled_as_wrong"] = right / (len(whole) + unlabelled)
        if design and (uncovered := source.scorable.sum() - pairs.row.nunique()):
            summary.note(
                f"The census lacks {uncovered:,} of the map's rows. Its figures hold for the others."
            )
    if design is None:
        summary.note(
            "The figures hold only where the reference has labels. For intervals and the whole map's class "
            "areas, say how it was chosen with --design, or draw a sample with `landloom sample`."
        )
    return figures


def _fill_classes(figures: dict[str, Any], source: "RowMap | PixelMap", summary: Summary) -> None:
    """Give every class every promised key, and say why any has no value."""
    for key in ("area_weighted_accuracy", "area_weighted_accuracy_ci95"):
        figures.setdefault(key, None)
    classes = figures["classes"]
    for name in source.classes:
        classes.setdefault(name, {"support": 0})
    for entry in classes.values():
        for key in ("precision", "recall", "f1", "iou", "area_ha", "area_ha_ci95"):
            entry.setdefault(key, None)
    if absent := [name for name, entry in classes.items() if not entry["support"]]:
        summary.note(f"Not in the reference, so recall cannot be estimated: {listed(absent)}.")
    if unmapped := [name for name, entry in classes.items() if entry["precision"] is None]:
        summary.note(
            f"Not mapped where there is a reference, so precision cannot be estimated: {listed(unmapped)}."
        )
    if thin := [name for name, entry in classes.items() if 0 < entry["support"] < THIN]:
        summary.note(f"Thin classes, with under {THIN} units in the reference: {listed(thin)}.")


def _report_left_out(source: "RowMap | PixelMap", summary: Summary) -> None:
    if not isinstance(source, RowMap):
        return
    if known := summary.figures["known_left_out"]:
        summary.note(f"Left out {known:,} rows whose labels were known to the map.")
    if unlabelled := summary.figures["unlabelled_left_out"]:
        summary.note(f"Left out {unlabelled:,} rows to which the map gives no label.")
    if source.has_area and not source.scorable.all():
        hectares = pd.Series(source.area / M2_PER_HA)
        summary.figures["known_ha"] = hectares[source.known].groupby(source.labels).sum().to_dict()
        summary.figures["unlabelled_ha"] = float(hectares[source.unlabelled].sum())
        for name, entry in summary.figures["classes"].items():
            entry["known_ha"] = summary.figures["known_ha"].get(name, 0.0) if source.known.any() else None
        summary.note(
            f"Class areas leave out the known rows ({hectares[source.known].sum():,.1f} ha, listed beside "
            f"them) and the unlabelled ones ({summary.figures['unlabelled_ha']:,.1f} ha)."
        )

"""Label photos, or embed them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal

import pandas as pd

from landloom.api.inputs import Device, File, LayerInput, LegendInput
from landloom.api.public import public
from landloom.api.results import LabelledRows
from landloom.core.arrays import Singles
from landloom.core.errors import InputError
from landloom.core.evidence import with_columns
from landloom.core.legend import choose_legend
from landloom.core.options import Run, split_settings
from landloom.core.summary import Summary
from landloom.encoders.encoder import open_encoder
from landloom.io.output import claim_outputs
from landloom.io.photo_table import between, read_photo_table, with_positions
from landloom.io.vectors import check_vector_output
from landloom.publish.styled import write_labelled
from landloom.sources.photos.classifier import PhotoClassifier
from landloom.sources.photos.embedding import Embedder
from landloom.sources.photos.labelling import label_all
from landloom.sources.photos.options import PhotoOptions
from landloom.sources.photos.source import PhotoSource
from landloom.sources.photos.training import Trainer


@public(PhotoOptions, Run)
def label_photos(
    photos: LayerInput | Sequence[File],
    output: File | None = None,
    *,
    legend: LegendInput | None = None,
    examples: LayerInput | None = None,
    column: str = "land_use",
    pool: LayerInput | None = None,
    grow_to: int = 3000,
    method: Literal["auto", "paper"] = "auto",
    flat: bool = False,
    encoder: File | None = None,
    detail: Literal["auto", "low", "high"] = "auto",
    since: date | str | None = None,
    until: date | str | None = None,
    model: File | None = None,
    save_model: File | None = None,
    crs: str | None = None,
    encoding: str | None = None,
    layer: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: Device = "cpu",
    seed: int = 0,
    overwrite: bool = False,
) -> LabelledRows:
    """Give each photo a land use, and say whether it was taken indoors.

    Parameters
    ----------
    photos
        A folder, a list of files, or a table or point layer (or its path) with a `file` column.
    output
        A table or layer to write.
    legend
        `urban`, `campus`, a TOML file or a `Legend`. Without one, the classes are those of the
        examples, else `urban`.

    Returns
    -------
    Every input row, with `label`, `confidence`, `runner_up`, `p_<class>`, `setting` and `relevance`.
    Geotagged photos that were given no positions gain `lon` and `lat`.

    Examples
    --------
    >>> label_photos("holiday/", legend="campus").table[["file", "label"]]  # doctest: +SKIP
    """
    options, run = split_settings(PhotoOptions, locals(), path=photos)
    check_vector_output(output)
    outputs = claim_outputs(run, [output], options)
    summary = Summary(method=options.description)
    given = read_photo_table(options.path, layer=options.layer, encoding=options.encoding)
    wanted = between(given.photos, options.since, options.until, given.name, summary)
    embedder = Embedder(open_encoder(options.encoder, run.device), run, summary)
    if options.model is not None:
        classifier = PhotoClassifier.load(options.model, embedder.encoder.name)
        if legend is not None and choose_legend(legend).names != classifier.legend.names:
            raise InputError(f"{options.model} has its own classes, which are not those of --legend.")
    else:
        trainer = Trainer(options, choose_legend(legend, PhotoSource.example_labels(options)), embedder)
        classifier = trainer.train()
        trainer.report()

    columns = label_all(wanted, classifier, embedder).reindex(given.photos.index)
    if columns.label.isna().all():
        raise embedder.nothing_readable()
    summary.figures |= {"photos": len(columns), "labels": columns.label.value_counts().to_dict()}
    as_points = output is not None and Path(output).suffix.lower() not in (".csv", ".tsv")
    table = with_columns(with_positions(given, options.crs, summary, as_points=as_points), columns)
    if options.save_model is not None:
        classifier.save(options.save_model)
    if output is not None:
        write_labelled(table, output, classifier.legend, summary, layer="photos")
    return LabelledRows(table, classifier.legend, summary, outputs)


@dataclass(frozen=True, eq=False)
class PhotoEmbeddings:
    """Photos as vectors.

    Attributes
    ----------
    table
        Every input row, in order. For a folder, its photos in a `file` column.
    vectors
        Shape (rows, features). A row has length 1, or is NaN if its photo cannot be read.
    summary
        The photos that were skipped, and why.
    """

    table: pd.DataFrame
    vectors: Singles
    summary: Summary


@public(PhotoOptions, Run)
def embed_photos(
    photos: LayerInput | Sequence[File],
    *,
    encoder: File | None = None,
    detail: Literal["low", "high"] = "high",
    encoding: str | None = None,
    layer: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: Device = "cpu",
) -> PhotoEmbeddings:
    """Give each photo's embedding, for a model of your own. A panorama gets the mean of its views.

    Parameters
    ----------
    photos
        A folder, a list of files, or a table or point layer (or its path) with a `file` column.
    detail
        `low` encodes at half the size, four times faster.

    Returns
    -------
    The input's rows as `table`, and a row of `vectors` for each: 768 numbers with the default encoder.

    Examples
    --------
    >>> vectors = embed_photos("holiday/").vectors  # doctest: +SKIP
    >>> similarity = vectors @ vectors.T  # doctest: +SKIP
    """
    options, run = split_settings(PhotoOptions, locals(), path=photos)
    given = read_photo_table(options.path, layer=options.layer, encoding=options.encoding)
    embedder = Embedder(open_encoder(options.encoder, run.device), run, Summary())
    size = embedder.encoder.sizes[0 if options.detail == "low" else -1]
    vectors = embedder.embed_photos(given.photos.path, given.photos.field_of_view, size)
    return PhotoEmbeddings(given.rows, vectors, embedder.summary)

"""Make a classifier from a legend's words, examples, and a pool of weakly labelled photos."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from landloom.core.errors import InputError, listed
from landloom.core.legend import Legend
from landloom.encoders.encoder import Siglip
from landloom.io.labels import report_thin
from landloom.io.photo_table import content_keys, read_examples
from landloom.sources.photos.classifier import SURE, PhotoClassifier
from landloom.sources.photos.embedding import Embedder
from landloom.sources.photos.options import PhotoOptions
from landloom.sources.photos.paper import fit_svms
from landloom.sources.photos.probe import fit_probe
from landloom.sources.photos.scenes import Scenes

POOL_FIT = 0.4  # how likely a pool photo must be to show the class that it was found under
POOL_STEP = 256
COLUMNS = ["view", "label", "group", "setting"]


class Trainer:
    """Holds the user's examples and pool, and trains classifiers on them and on any further views.

    A table of examples has `view`, `label`, `setting`, and `group`: views of one group may be near copies.
    """

    def __init__(self, options: PhotoOptions, legend: Legend, embedder: Embedder) -> None:
        self.options, self.legend, self.embedder, self.summary = options, legend, embedder, embedder.summary
        self.paper = options.method == "paper"
        sizes = embedder.encoder.sizes
        self.sizes = (
            sizes[-1:] if self.paper or options.detail == "high" else sizes[: 2 - (options.detail == "low")]
        )
        self.examples, self.pool = self._read(options.examples), self._read(options.pool, keep_order=True)
        others = self.examples.label[~self.examples.label.isin(legend.names)].value_counts()
        if len(others) and others.sum() == len(self.examples):
            raise InputError(f"No example is of a class of the legend. They are of {listed(others.index)}.")
        if len(others):
            self.summary.note(
                f"Examples of classes not in the legend teach what to ignore: {listed(others.index)}."
            )

    def _read(self, source: Any, *, keep_order: bool = False) -> pd.DataFrame:
        if source is None:
            return pd.DataFrame(columns=COLUMNS)
        photos = read_examples(source, self.options.column, self.legend.names, encoding=self.options.encoding)
        self.summary.skip("examples with no label", photos.path[photos.label.isna()])
        photos = photos.assign(group=content_keys(photos.path)).dropna(subset="label")
        photos = photos.drop_duplicates(["group", "label"])
        # A pool is in the order of its search's hits. The order of examples must not matter.
        photos = photos if keep_order else photos.sort_values(["group", "label"])
        views, places = self.embedder.views(photos.path, photos.field_of_view)
        if not views:
            raise InputError(f"None of the labelled photos can be read, such as {photos.path.iloc[0]}.")
        return photos.iloc[places].assign(view=views)[COLUMNS]

    def zero_shot(self, labels: Any = ()) -> PhotoClassifier:
        """The classifier that has only words, for classes of which `labels` will have examples."""
        encoder, scenes, admitted = self.embedder.encoder, None, np.empty(0)
        if isinstance(encoder, Siglip):
            scenes = Scenes.for_legend(self.legend, encoder, self.embedder.run, frozenset(labels))
            admitted = scenes.members.sum(axis=1)
        return PhotoClassifier(
            self.legend,
            encoder.name,
            self.sizes,
            scenes,
            admitted,
            np.empty(0, np.intp),
            flat=self.options.flat,
        )

    def of_places(self, examples: pd.DataFrame) -> pd.DataFrame:
        """The examples without those that are selfies, meals, documents and the like."""
        vectors, readable = self.embedder.embed(examples.view, self.sizes[0])
        if readable.any() and (scenes := self.zero_shot(self.legend.names).scenes):
            readable[readable] = scenes.placeless(vectors) < 0.5
        return examples[readable]

    def train(self, further: pd.DataFrame | None = None) -> PhotoClassifier:
        """Learn from the examples and `further` ones, then again with thin classes grown from the pool."""
        examples = pd.concat([self.examples, further], ignore_index=True)
        if self.paper:
            examples = examples[examples.label.isin(self.legend.names)]
        examples = examples[self.embedder.embed(examples.view, self.sizes[0])[1]]
        if examples.label.nunique() < 2 and (self.paper or not isinstance(self.embedder.encoder, Siglip)):
            who = "--method paper" if self.paper else "An ONNX encoder knows no words, so it"
            raise InputError(f"{who} needs examples of two classes or more. Give --examples or --known.")
        base = self.zero_shot(examples.label)
        classifier = self._fit(base, examples)
        grown = self._grow(classifier, examples.label.value_counts())
        self.summary.figures["examples"] = len(examples)
        if len(self.pool):
            self.summary.figures["examples_from_the_pool"] = len(grown)
        return self._fit(base, pd.concat([examples, grown])) if len(grown) else classifier

    def report(self, further: pd.DataFrame | None = None) -> None:
        """Name the classes that have few examples, or none."""
        labels = pd.concat([self.examples, further]).label
        report_thin(labels[labels.isin(self.legend.names)], self.summary, "example photos")
        if len(labels) and (missing := [name for name in self.legend.names if name not in set(labels)]):
            self.summary.note(f"Classes with no example photos: {listed(missing)}.")

    def _grow(self, classifier: PhotoClassifier, counts: pd.Series) -> pd.DataFrame:
        """Pool photos that fit their class, until it has `grow_to` examples."""
        kept = [self.pool[:0]]
        for column, name in enumerate(self.legend.names):
            wanted, waiting = self.options.grow_to - counts.get(name, 0), self.pool[self.pool.label == name]
            while wanted > 0 and len(waiting):
                step = min(2 * wanted, POOL_STEP)
                batch, waiting = waiting[:step], waiting[step:]
                vectors, readable = self.embedder.embed(batch.view, self.sizes[0])
                if readable.any():
                    chances, relevance, *_ = classifier.predict(vectors, 0)
                    kept.append(batch[readable][chances[:, column] * relevance >= POOL_FIT][:wanted])
                    wanted -= len(kept[-1])
        return pd.concat(kept).assign(group=None)

    def _fit(self, base: PhotoClassifier, examples: pd.DataFrame) -> PhotoClassifier:
        places = {name: place for place, name in enumerate(self.legend.names)}
        taught, labels = np.unique(
            [places.get(name, len(places)) for name in examples.label], return_inverse=True
        )
        if len(taught) < 2 and (base.scenes is None or base.scenes.members.sum(axis=0).all()):
            return base
        if len(taught) < 2:
            return self.zero_shot()  # one class's examples separate nothing, so its name must do
        seed, groups = self.embedder.run.seed, pd.factorize(examples.group)[0]
        vectors = self.embedder.embed(examples.view, self.sizes[0])[0]
        model = replace(base, taught=taught, setting=self._fit_setting(vectors, examples.setting, groups))
        if base.scenes is not None:
            model = replace(model, admitted=base.scenes.admit(vectors, labels))
        if self.paper:
            svms = fit_svms(vectors, model.branch(model.indoor(vectors)), labels, len(taught), seed)
            return replace(model, heads=(svms,))
        for resolution in range(len(self.sizes)):
            words = model.words(model.by_words(vectors)[0])
            probe, left_out = fit_probe(
                vectors, model.branch(model.indoor(vectors)), words, labels, groups, seed
            )
            model = replace(model, heads=(*model.heads, probe))
            if resolution + 1 < len(self.sizes) and (doubtful := left_out.max(axis=1) < SURE).any():
                vectors[doubtful] = self.embedder.embed_full_size(examples.view[doubtful], self.sizes)
        return model

    def _fit_setting(self, vectors: Any, settings: pd.Series, groups: Any) -> Any:
        if isinstance(self.embedder.encoder, Siglip):
            return None
        said = settings.astype("str").str.lower().str[:3].map({"out": 0, "ind": 1})
        if said.nunique() < 2:
            self.summary.note(
                "This encoder cannot tell indoors from outdoors: give the examples a `setting` column."
            )
            return None
        given, none = said.notna().to_numpy(), np.zeros((said.count(), 2))
        return fit_probe(vectors[given], none[:, 0], none, said[given].to_numpy(int), groups[given], 0)[0]

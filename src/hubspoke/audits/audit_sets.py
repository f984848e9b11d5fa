"""An audit's foil sets, and which pairs of photo and text a model must score for them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hubspoke.analyses.controls import controlled_logits
from hubspoke.analyses.foil import Scored
from hubspoke.data.photo import Photo
from hubspoke.data.photos import PhotoFolders
from hubspoke.data.sets.catalogue import read_foil_sets, without_photos
from hubspoke.data.splits import cluster
from hubspoke.data.twins import mirrored_twins
from hubspoke.errors import InputError
from hubspoke.evaluation.survey import survey
from hubspoke.files import stream
from hubspoke.measures.foil_scores import Truth
from hubspoke.measures.interventions import Logits, one_of_each, spread_over_clusters
from hubspoke.measures.spaces import Floats, Integers
from hubspoke.models.audited import Audited, Items
from hubspoke.models.blind_rules import RULES, cross_fitted, folds_of
from hubspoke.runs.names import MEAN_OVER_PAIRS, MEAN_OVER_SETS
from hubspoke.runs.results import Row

CONTROL_ITEMS, COSTLY_REFERENCES = 200, 8
"""The default budget of a model that needs a whole pass for each pairing of photo and text."""
_REFERENCES = 64
_SPACE_ITEMS = 2000


@dataclass(frozen=True)
class AuditSets:
    frames: dict[str, pl.DataFrame]
    truths: dict[str, Truth]
    photos: dict[str, Integers]
    texts: dict[str, Integers]
    """Each row's places in `items`."""
    items: Items
    crops: Mapping[str, Photo]
    """Each photo, by its name."""
    left_out: list[Row]
    warnings: list[str]

    def predict(
        self, name: str, model: Audited, *, control_items: int
    ) -> tuple[dict[Scored, Floats], dict[str, NDArray[np.float32]]]:
        """The model's logits under each condition, and its spaces.

        The controls are run twice: first to learn which pairs they ask for, so that the model
        can score them all at once, photo by photo.
        """
        asked: list[Integers] = []
        budget = control_items if model.is_costly else None

        def record(photos: Integers, texts: Integers) -> Floats:
            asked.append(self._code(photos, texts))
            return np.zeros(len(photos))

        self._conditions(name, record, budget)
        codes = np.unique(np.concatenate(asked))
        shown = np.searchsorted(codes, self._originals())
        outputs = model.run(self.items, *np.divmod(codes, len(self.items.texts)), shown)

        def answer(photos: Integers, texts: Integers) -> Floats:
            return outputs.logits[np.searchsorted(codes, self._code(photos, texts))]

        return self._conditions(name, answer, budget), outputs.spaces

    def blind_predictions(self) -> dict[Scored, Floats]:
        predictions = {}
        for rule, fit in RULES.items():
            for dataset, frame in self.frames.items():
                rows = frame["caption"].to_list(), frame["foiled"].to_list()
                logits = cross_fitted(fit, *rows, folds_of(self.truths[dataset].clusters).tolist())
                predictions[Scored(rule, dataset)] = np.array([logits], np.float64)
        return predictions

    def counts(self, models: dict[str, Audited], seen: set[str] | None) -> Iterator[Row]:
        yield from self.left_out
        cut = {name: model.too_long(self.items.texts) for name, model in models.items()}
        for dataset, frame in self.frames.items():
            label, photos = Row("datasets", dataset=dataset), set(frame["photo"])
            yield label._replace(metric="photos", value=len(photos))
            yield label._replace(metric="items", value=len(frame))
            yield label._replace(metric="pairs", value=len(self.truths[dataset].pairs[0]))
            if seen is not None:
                shared = sum(PurePosixPath(photo).name in seen for photo in photos)
                yield label._replace(metric="seen_photos", value=shared, n=len(photos))
            for name, too_long in cut.items():
                if too_long is not None:
                    count = int(too_long[self.texts[dataset]].sum())
                    yield label._replace(
                        model=name, metric="cut_captions", value=count, n=len(frame)
                    )

    def _code(self, photos: Integers, texts: Integers) -> Integers:
        return photos * len(self.items.texts) + texts

    def _conditions(self, name: str, logits: Logits, budget: int | None) -> dict[Scored, Floats]:
        predictions = {}
        for dataset, truth in self.truths.items():
            photos, texts = self.photos[dataset], self.texts[dataset]
            predictions[Scored(name, dataset)] = logits(photos, texts)[None]
            rows = _sample(truth, budget) if budget else np.ones(len(truth.foiled), bool)
            own = _by_row(logits, photos[rows], texts[rows])
            references = COSTLY_REFERENCES if budget else _REFERENCES
            controls = controlled_logits(own, truth.subset(rows), references=references, seed=0)
            for condition, values in controls.items():
                predictions[Scored(name, dataset, condition)] = np.full((1, len(rows)), np.nan)
                predictions[Scored(name, dataset, condition)][0, rows] = values
        return predictions

    def _originals(self) -> Integers:
        """The codes of true captions that are each of a different photo."""
        photos, texts = (
            np.concatenate([side[name][~truth.foiled] for name, truth in self.truths.items()])
            for side in (self.photos, self.texts)
        )
        rows = one_of_each(photos, _SPACE_ITEMS, np.random.default_rng(stream("originals")))
        return self._code(photos[rows], texts[rows])


def read_audit_sets(
    foils: Sequence[Path], images: Sequence[Path], *, skip_missing: bool
) -> AuditSets:
    frames, warnings = read_foil_sets(foils, reserved=(MEAN_OVER_SETS, MEAN_OVER_PAIRS))
    named = {name: frame["photo"].to_list() for name, frame in frames.items()}
    found = survey(PhotoFolders(images, "--images"), named, skip_missing=skip_missing)
    frames, emptied = without_photos(frames, found.unusable)
    if not frames:
        raise InputError(f"{emptied[0]} Add the photos, or add their folder to --images.")
    digests = {photo: found.digests[photo] for own in frames.values() for photo in own["photo"]}
    crops = found.files()
    photos = {sha: crops[photo] for photo, sha in sorted(digests.items(), key=lambda own: own[1])}
    texts = sorted({caption for frame in frames.values() for caption in frame["caption"]})
    photo_rows, text_rows = ({key: row for row, key in enumerate(keys)} for keys in (photos, texts))
    twins, on_twins = mirrored_twins(frames.values(), digests)
    # A cluster is named by the digest of one of its photos, so all sets number it alike.
    clusters = {photo: photo_rows[sha] for photo, sha in cluster(digests, twins=twins).items()}
    return AuditSets(
        frames=frames,
        truths={name: _truth(frame, clusters) for name, frame in frames.items()},
        photos={
            name: np.array([photo_rows[digests[photo]] for photo in frame["photo"]])
            for name, frame in frames.items()
        },
        texts={
            name: np.array([text_rows[caption] for caption in frame["caption"]])
            for name, frame in frames.items()
        },
        items=Items(photos, texts),
        crops=crops,
        left_out=list(found.left_out(named)),
        warnings=found.warnings + emptied + warnings + on_twins,
    )


def _truth(frame: pl.DataFrame, clusters: Mapping[str, int]) -> Truth:
    own = np.array([clusters[photo] for photo in frame["photo"]])
    return Truth(frame["foiled"].to_numpy(), own, frame["pair"].fill_null(-1).to_numpy())


def _by_row(logits: Logits, photos: Integers, texts: Integers) -> Logits:
    return lambda of_photos, of_texts: logits(photos[of_photos], texts[of_texts])


def _sample(truth: Truth, items: int) -> NDArray[np.bool_]:
    """That many pairs, or as many originals and as many foils, on as many photos as can be."""
    rng = np.random.default_rng(stream("sample"))
    chosen = np.zeros(len(truth.foiled), bool)
    if truth.is_paired:
        originals, foils = truth.pairs
        pairs = spread_over_clusters(truth.clusters[foils], items, rng)
        chosen[originals[pairs]] = chosen[foils[pairs]] = True
    else:
        for rows in map(np.flatnonzero, (truth.foiled, ~truth.foiled)):
            chosen[rows[spread_over_clusters(truth.clusters[rows], items, rng)]] = True
    return chosen

"""What an audit looks at inside its models: layers, a twin, maps and hidden boxes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hubspoke.data.benchmark import Items
from hubspoke.data.coco import read_coco
from hubspoke.data.derived.box_test import box_test
from hubspoke.errors import InputError
from hubspoke.files import stream
from hubspoke.measures.interventions import one_of_each
from hubspoke.models.model import ModelInfo
from hubspoke.runs.cards import LayerSettings
from hubspoke.scoring.occlusion import Subject

# A map takes 44 passes over a photo, which is little beside this many photos.
_PHOTOS_FOR_A_MAP, _MOST_MAPS = 700, 3


@dataclass(frozen=True)
class LayerPlan:
    """How all the models of an audit are looked into."""

    items: Items
    controls: int
    twin: str | None
    is_costly_for_all: bool
    """Models that share a twin must share their items."""

    def settings(self, name: str, model: ModelInfo) -> LayerSettings:
        return LayerSettings(
            offers=model.offers,
            controls=self.controls,
            is_costly=model.is_costly or self.is_costly_for_all,
            twin=None if name == self.twin else self.twin,
        )

    def subjects(self, model: ModelInfo) -> Iterator[Subject]:
        """A few true captions at random, to be explained by maps."""
        if not (model.gets_maps and model.takes_new_inputs):
            return
        count = 1 if model.is_costly else len(self.items.photos) // _PHOTOS_FOR_A_MAP
        sets, rng = self.items.judged, np.random.default_rng(stream("maps"))
        for place in rng.permutation(len(sets) * _MOST_MAPS)[: min(max(count, 1), _MOST_MAPS)]:
            own = sets[place % len(sets)]
            foils = dict(np.stack(own.shape.pairs, axis=1).tolist())
            true = np.array(list(foils)) if foils else np.flatnonzero(~own.shape.foiled)
            row = int(true[one_of_each(own.shape.clusters[true], 1, rng)[0]])
            (photo, caption), (other, foil) = (
                own.rows.select("photo", "caption").row(int(n)) for n in (row, foils.get(row, row))
            )
            foil = foil if other == photo and foil != caption else None
            yield Subject(own.photos[photo], caption, foil, own.shape.asks == "question")


def with_twin(named: dict[str, object], twin: object) -> tuple[dict[str, object], str | None]:
    """The models with the twin among them, and its name. It is audited too."""
    if twin is None:
        return named, None
    if len(named) > 1:
        for name, model in named.items():
            if model is twin or (isinstance(twin, str | Path) and str(twin) in (name, str(model))):
                return named, name
    if "twin" in named:
        raise InputError('The name "twin" is taken by --twin. Give that model another.')
    return named | {"twin": twin}, "twin"


def check_twin(twin: str, opened: Mapping[str, ModelInfo]) -> None:
    if opened[twin].offers == "scores":
        raise InputError(
            f"--twin: {twin} shows only its scores, and a probe needs its joint vector. Give the "
            "object layer_vectors: see docs/inside.md."
        )


def with_box_tests(items: Items, boxes: Path, *, most: int) -> Items:
    coco = read_coco([boxes], [])
    tests = [test for own in items.judged if (test := box_test(own, coco, most=most))]
    if not tests:
        raise InputError(
            f"--boxes {boxes}: no foil of these sets replaces an object that has a usable box "
            "there. The file must name the same photos, and a true caption must name a category "
            "that its foil does not. The box must cover 1% of the photo, and leave room for "
            "another of its size."
        )
    return Items([*items.benchmarks.values(), *tests])

"""What an audit looks at inside its models: layers, a baseline, conflicts, maps and boxes."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hubspoke.data.benchmark import Items
from hubspoke.data.coco import read_coco
from hubspoke.data.derived.box_test import box_test
from hubspoke.data.derived.conflict_test import Placement
from hubspoke.errors import InputError
from hubspoke.files import stream
from hubspoke.measures.interventions import one_of_each
from hubspoke.models.model import ModelInfo
from hubspoke.runs.cards import LayerSettings
from hubspoke.scoring.occlusion import Subject

# One map is made for this many photos, so that its 44 passes add little to the audit.
_PHOTOS_FOR_A_MAP, _MOST_MAPS = 700, 3
# A skill that most models have, and one that many lack. Negation has the first one's photos.
_SETS_FOR_LAYERS = "drawn/object", "drawn/binding"
_SETS_FOR_UNTRAINED = (*_SETS_FOR_LAYERS, "drawn/negation")


@dataclass(frozen=True)
class LayerPlan:
    """The settings for looking inside an audit's models, which all of them share."""

    items: Items
    controls: int
    twin: str | None
    """The name of the baseline model, from `--twin`."""
    is_costly_for_all: bool
    """Whether every model gets a costly one's sample: those with one baseline must share items."""
    is_drawn: bool = False
    """Whether the sets are the drawn ones, for which no object can have stored its scores."""
    is_brief: bool = False
    """Whether this is the default audit, which looks inside on few sets, to be quick."""

    def settings(self, name: str, model: ModelInfo) -> LayerSettings:
        return LayerSettings(
            offers=model.offers,
            controls=self.controls,
            is_costly=model.is_costly or self.is_costly_for_all,
            twin=None if name == self.twin else self.twin,
            untrained_photos=self._untrained_photos if model.has_untrained_self else 0,
            conflict=self._placement(model),
            sets=self._sets(model),
        )

    def _sets(self, model: ModelInfo) -> tuple[str, ...] | None:
        if self.twin or not self.is_brief:
            return None
        if model.answers_questions:
            return _SETS_FOR_LAYERS
        return _SETS_FOR_UNTRAINED if model.has_untrained_self else None

    @property
    def _untrained_photos(self) -> int:
        """By default 150 in a brief audit. Else 100 for each set, and at least 250."""
        if self.is_brief:
            return self.controls * 3 // 4
        return max(self.controls * 5 // 4, self.controls // 2 * len(self.items.inspected))

    def _placement(self, model: ModelInfo) -> Placement | None:
        if not model.takes_new_inputs or (model.may_look_up and not self.is_drawn):
            return None
        return "described" if model.takes_descriptions else "written"

    def subjects(self, model: ModelInfo) -> Iterator[Subject]:
        """Yields a few true captions at random, to be explained by maps."""
        if not (model.gets_maps and model.takes_new_inputs and self.items.inspected):
            return
        count = 1 if model.is_costly else len(self.items.photos) // _PHOTOS_FOR_A_MAP
        sets, rng = self.items.inspected, np.random.default_rng(stream("maps"))
        for place in rng.permutation(len(sets) * _MOST_MAPS)[: min(max(count, 1), _MOST_MAPS)]:
            benchmark = sets[place % len(sets)]
            foils = dict(np.stack(benchmark.shape.pairs, axis=1).tolist())
            true = np.array(list(foils)) if foils else np.flatnonzero(~benchmark.shape.foiled)
            row = int(true[one_of_each(benchmark.shape.clusters[true], 1, rng)[0]])
            (photo, caption), (other, foil) = (
                benchmark.rows.select("photo", "caption").row(int(n))
                for n in (row, foils.get(row, row))
            )
            foil = foil if other == photo and foil != caption else None
            yield Subject(
                benchmark.photos[photo], caption, foil, benchmark.shape.asks == "question"
            )


def with_twin(named: dict[str, object], baseline: object) -> tuple[dict[str, object], str | None]:
    """Returns the models after their base, which is audited too, and its name."""
    if baseline is None:
        return named, None
    for name, model in named.items() if len(named) > 1 else ():
        if _is_same(model, baseline) or (isinstance(baseline, str) and baseline == name):
            return {name: model} | named, name
    if "twin" in named:
        raise InputError('The name "twin" is taken by --twin. Give that model another.')
    return {"twin": baseline} | named, "twin"


def _is_same(model: object, other: object) -> bool:
    if isinstance(model, str | Path) and isinstance(other, str | Path):
        return Path(model) == Path(other)
    if isinstance(model, tuple) and isinstance(other, tuple):
        return list(map(id, model)) == list(map(id, other))
    return model is other


def with_box_tests(items: Items, boxes: Path, *, most: int) -> Items:
    """Returns the items with a test for each set, in which an object's box is hidden."""
    coco = read_coco([boxes], [])
    tests = [test for benchmark in items.judged if (test := box_test(benchmark, coco, most=most))]
    if not tests:
        raise InputError(
            f"--boxes {boxes}: no foil of these sets replaces an object that has a usable box "
            "there. The file must name the same photos, and a true caption must name a category "
            "that its foil does not. The box must cover 1% of the photo, and leave room for "
            "another of its size."
        )
    return Items([*items.benchmarks.values(), *tests])

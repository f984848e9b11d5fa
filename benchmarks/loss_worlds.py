"""Planted models that lose one drawn skill at one known place, as arrays with no photo drawn.

A tower's vector adds up a random direction for each thing that it takes in, and noise. Each
distinct caption has its own fixed noise, which a read-out could learn by heart.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.timing import Line
from hubspoke.analyses.audit.loss_rule import Loss, locate
from hubspoke.analyses.audit.read_parts import Groups, read_parts
from hubspoke.analyses.core.decision_rule import CANNOT_TELL
from hubspoke.analyses.core.grades import SHORT, grade_of
from hubspoke.data.benchmark import Benchmark
from hubspoke.data.sets.drawn import FACTS, GROUPS, TESTS
from hubspoke.data.sets.load import load_sets
from hubspoke.queries.query import Answer
from hubspoke.runs.results import Row

DIMS, DRAWS = 96, 210
_FIRST_DRAW = 2000
"""The rule was set, and is tested, on draws below this."""


@functools.cache
def _drawn(skill: str) -> Benchmark:
    return _all_drawn()[f"drawn/{skill}"]


@functools.cache
def _all_drawn() -> dict[str, Benchmark]:
    return load_sets(None).items.benchmarks


@dataclass
class Draw:
    """Some groups of one skill, and the parts from which a model of them is put together."""

    groups: Groups
    rng: np.random.Generator

    @classmethod
    def of(cls, skill: str, draw: int, count: int) -> "Draw":
        rng, whole = np.random.default_rng(draw), _drawn(skill)
        kept = pl.col("item").is_in(rng.choice(GROUPS, count, replace=False).tolist())
        return cls(Groups.of(replace(whole, rows=whole.rows.filter(kept))), rng)

    def random(self, names: Sequence[str]) -> np.ndarray:
        """(rows, dims): a random direction of about unit length for each distinct name."""
        distinct, places = np.unique(names, return_inverse=True)
        return self.rng.normal(0, DIMS**-0.5, (len(distinct), DIMS))[places]

    def summed(self, lists: Sequence[Sequence[str]]) -> np.ndarray:
        """(rows, dims): the sum of a random direction for each name in a row's list."""
        vectors = self.random([name for names in lists for name in names])
        return np.add.reduceat(vectors, np.cumsum([0, *map(len, lists)])[:-1])

    def facts(self) -> tuple[np.ndarray, np.ndarray]:
        """Those of each row's photo, and of its caption, in one new random code."""
        claimed = self.summed([facts.split(", ") for facts in self.groups.rows[FACTS]])
        claimed /= np.linalg.norm(claimed, axis=1, keepdims=True).mean()
        return claimed[self.groups.shape.leaders()[0]], claimed

    def rest_of_photo(self, noise: float) -> np.ndarray:
        rows = self.groups.rows
        return self.random(rows["id"]) + noise * self.random(rows["photo"])

    def rest_of_text(self, noise: float) -> np.ndarray:
        """Its words in any order, but for those that alone would give the skill away."""
        rows = self.groups.rows
        telling = set(rows[FACTS]) if (rows["caption"].str.contains("no ")).sum() == 0 else set()
        words = [[w for w in text.split() if w not in telling] for text in rows["caption"]]
        return 0.5 * self.summed(words) + noise * self.random(rows["caption"])

    def errors(self, size: float = 1) -> np.ndarray:
        return self.rng.normal(0, size, len(self.groups.rows))

    @property
    def truth(self) -> np.ndarray:
        return np.where(self.groups.shape.foiled, -0.5, 0.5)


Planted = tuple[np.ndarray, Answer]
"""A model's score for each row, and what it shows of its parts."""


def towers(
    draw: Draw, *, sees: float = 1, reads: float = 1, joins: float = 1, noise: float = 0.7
) -> Planted:
    """`sees` and `reads` weigh the facts in each tower. `joins` is how alike their codes are."""
    (seen, read), (_, unaligned) = draw.facts(), draw.facts()
    vision = sees * seen + draw.rest_of_photo(noise)
    code = joins * read + (1 - joins**2) ** 0.5 * unaligned
    language = reads * code + draw.rest_of_text(noise)
    # Two random codes of a few facts agree or disagree by chance, so the score leaves them out.
    score = np.vecdot(vision, language) - sees * reads * np.vecdot(seen, code - joins * read)
    return score, {"vision": vision, "language": language}


def biased(draw: Draw) -> Planted:
    score, answer = towers(draw)
    return score + 30 * draw.random(draw.groups.rows["caption"])[:, 0], answer


def erring(draw: Draw, **settings: float) -> Planted:
    """Each pairing's score has an error of its own, which the match score does not cancel."""
    score, answer = towers(draw, **settings)
    return score + draw.errors(0.4), answer


def noisy(draw: Draw) -> Planted:
    """A scorer with no liking, whose errors are independent. Its match score is near 88%."""
    return draw.truth + draw.errors(0.85), {}


def with_artefact(draw: Draw) -> Planted:
    """Neither tower has the facts, but every second photo and second caption bears one mark."""
    score, answer = towers(draw, sees=0, reads=0)
    for name, is_second in (("vision", [0, 0, 1, 1]), ("language", [0, 1, 1, 0])):
        answer[name] += np.resize(is_second, len(score))[:, None] * draw.random(["mark"])
    return score, answer


def stages(draw: Draw, *, reached: int, liking: float = 0) -> Planted:
    """The facts get through this many of: photo tower, connector, language model, answer."""
    answer = {}
    for step, part in enumerate(("photo_tower", "connector")):
        halves = [(step < reached) * draw.facts()[0] + draw.rest_of_photo(1) for _ in range(2)]
        answer[part] = np.stack(halves, axis=1)
    rows = draw.groups.rows
    pairings = (rows["photo"] + rows["caption"]).to_list()
    layers = [
        draw.facts()[0] + draw.rest_of_text(1) + 0.7 * draw.random(pairings) for _ in range(4)
    ]
    layers[2] += (reached > 2) * 0.5 * draw.truth[:, None] * draw.random(["match"])
    answer["language_model"] = np.stack(layers, axis=1)
    score = (reached > 3) * draw.truth + draw.errors(0.2)
    return score + liking * draw.random(rows["caption"])[:, 0], answer


class World(NamedTuple):
    plant: Callable[[Draw], Planted]
    place: str
    is_clear: bool = True
    """Whether the place must be found. In any world, another place is wrong."""
    has_facts: bool = True
    groups: int = 100


def _with(plant: Callable[..., Planted], **settings: float) -> Callable[[Draw], Planted]:
    return functools.partial(plant, **settings)


def _generative(place: str, **settings: float) -> World:
    """It gets the 50 groups at which rounds stop for such a model."""
    return World(_with(stages, **settings), place, groups=50)


WORLDS = {
    "a photo tower without the facts": World(_with(towers, sees=0), "photo tower"),
    "a text tower without them": World(_with(towers, reads=0), "text tower"),
    "neither tower has them": World(_with(towers, sees=0, reads=0), "both towers"),
    "towers with unrelated codes": World(_with(towers, joins=0), "join"),
    "a liking for some captions": World(biased, "bias"),
    "generative: no facts in the tower": _generative("photo tower", reached=0),
    "generative: none after the connector": _generative("connector", reached=1),
    "generative: no match in any layer": _generative("language model", reached=2),
    "generative: a match that it does not say": _generative("answer", reached=3),
    "generative: a liking": _generative("answer", reached=4, liking=30),
    "unrelated codes, 50 groups": World(_with(towers, joins=0), "join", False, groups=50),
    "unrelated codes, noisy towers": World(_with(towers, joins=0, noise=2), "join", False),
    "partly related codes, in noise": World(_with(erring, joins=0.2), "join", False),
    "a photo tower with a trace of them": World(_with(erring, sees=0.04), "photo tower", False),
    "independent errors, and no liking": World(noisy, CANNOT_TELL, False),
    "no facts: unrelated codes": World(_with(towers, joins=0), "join", False, False),
    "no facts: a photo tower without them": World(_with(towers, sees=0), CANNOT_TELL, False, False),
    "no facts: an artefact in both towers": World(with_artefact, CANNOT_TELL, False, False),
}


def run_world(world: World, skill: str, number: int) -> Loss | None:
    """The verdict on one draw. None if the planted model's grade is not short there."""
    draw = Draw.of(skill, number, world.groups)
    (score, answer), groups = world.plant(draw), draw.groups
    if grade_of(groups.shape.main_score(-score[None])) not in SHORT:
        return None
    if not world.has_facts:
        groups = replace(groups, rows=groups.rows.drop(FACTS))
    rows = read_parts(Row("", "m"), groups, -score[None], answer)
    return locate(rows, is_generative="connector" in answer)


def error_rates(repeats: int) -> Iterator[Line]:
    """Counts wrong and right places over draws of scenes and models. The skills take turns."""
    skills = list(TESTS)
    for name, world in WORLDS.items():
        draws = range(_FIRST_DRAW, _FIRST_DRAW + DRAWS)
        losses = (run_world(world, skills[draw % len(skills)], draw) for draw in draws)
        places = [loss.place for loss in losses if loss]
        right = places.count(world.place) / len(places)
        wrong = sum(place not in (world.place, CANNOT_TELL) for place in places) / len(places)
        yield Line(
            f'{name}: lost_in should be "{world.place}"',
            f"{wrong:.1%} wrong, {right:.1%} right, of {len(places)} with a short grade",
            "at most 5% wrong" + (", at least 80% right" if world.is_clear else ""),
            wrong <= 0.05 and (right >= 0.8 or not world.is_clear),
        )

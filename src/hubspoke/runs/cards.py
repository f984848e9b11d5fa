"""What each model and each benchmark of a run is. The manifest stores these."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel

from hubspoke.data.account import count_items
from hubspoke.data.benchmark import DRAWN, Benchmark, SetRole, Stop
from hubspoke.data.derived.conflict_test import Placement
from hubspoke.measures.shapes.foils import Labelled, Pairs
from hubspoke.measures.shapes.shape import WITH_FOILS, Asks, Shape
from hubspoke.runs.names import MEAN_OVER_GROUPS, MEAN_OVER_PAIRS, MEAN_OVER_SETS, TASKS, model_name

Role = Literal[
    "untrained", "random", "pretrained", "fully_trained", "ready_made", "blind_model", "blind_rule"
]
"""An untrained model has the random hub, and a FOIL layer that is random too."""
SETTINGS: dict[Role, str] = {
    "untrained": "random2",
    "random": "random",
    "fully_trained": "fully_foil",
}
"""The paper's names for a hub's models. A pre-trained one is named for its task."""


Offers = Literal["layers", "towers", "scores"]
"""What a model shows of itself: joint layers, two towers and no joint layer, or only its scores."""


class LayerSettings(BaseModel, frozen=True):
    """How an audit looks inside a model."""

    offers: Offers
    controls: int
    is_costly: bool
    """Whether a pass is costly. This and `controls` set the number of sampled items."""
    twin: str | None = None
    """The model that is the baseline for transfer, or None for the default baseline."""
    untrained_photos: int = 0
    """The most photos that a dual encoder's untrained self gets, or 0 if none can be built."""
    conflict: Placement | None = None
    """Where the conflict test puts its word, or None if the model is not given that test."""
    sets: tuple[str, ...] | None = None
    """The only sets on which it is looked into, or None for all."""


class Budget(BaseModel, frozen=True):
    """The limits on a model's controls."""

    references: int
    """The number of photos that the additive projection averages over."""
    items: int | None = None
    """The most items of a benchmark that get the controls."""
    partners: int | None = None
    """If set, an item whose rows share a photo or a text meets only this many others, in place of
    the references, and a group of two by two is projected from its own four scores."""
    is_sparing: bool = False
    """If so, it gets no control that would make a row cost more than three passes in all."""


class ModelCard(BaseModel, frozen=True):
    name: str
    role: Role
    hub: str | None = None
    task: str | None = None
    """What a pre-trained hub was trained on."""
    seeds: tuple[int, ...] = ()
    """A generative model's seeds are the numbers of its prompts, if it has several."""
    description: str = ""
    """What kind of ready-made model it is, in plain words."""
    has_threshold: bool = True
    threshold: float = 0
    """The threshold, in the model's own units. A logit is this minus the score."""
    answers_questions: bool = False
    """Whether it has a threshold on yes/no questions, even if it has none on captions."""
    is_cross_fitted: bool = False
    """Whether it is a rule that was fitted, fold by fold, on the benchmark that it scores."""
    is_rival: bool = False
    """Whether a model must beat it to benefit from the photo."""
    looking: LayerSettings | None = None
    budget: Budget | None = None
    """None for a model that gets no controls."""
    base: str | None = None
    """The model that it is set against, from `--twin`."""
    series: str | None = None
    step: int | None = None
    """These two are of one of several checkpoints."""
    is_served: bool = False
    answers_without_photo: bool = False
    skipped: tuple[tuple[str, str], ...] = ()
    """Each set that it cannot be asked, and why."""

    def takes(self, dataset: str) -> bool:
        return dataset not in dict(self.skipped)

    def has_threshold_on(self, shape: Shape) -> bool:
        return self.has_threshold or (self.answers_questions and shape.asks == "question")

    @property
    def setting(self) -> str:
        """The model's name within its hub."""
        return self.task or SETTINGS[self.role]

    @property
    def is_blind(self) -> bool:
        return self.role in ("blind_model", "blind_rule")

    @property
    def is_frozen(self) -> bool:
        """Whether only a probe was trained on the foils."""
        return self.role in ("random", "pretrained")

    @property
    def is_judged(self) -> bool:
        return not self.is_blind and self.role != "untrained"


def hub_cards(hub: str, tasks: Collection[str], seeds: Sequence[int]) -> list[ModelCard]:
    """A hub's models, in the order of the paper's Table 2."""

    def card(role: Role, task: str | None = None) -> ModelCard:
        name = model_name(hub, task or SETTINGS[role])
        return ModelCard(name=name, role=role, hub=hub, task=task, seeds=tuple(seeds))

    pretrained = [card("pretrained", task) for task in TASKS if task in tasks]
    return [card("untrained"), card("random"), *pretrained, card("fully_trained")]


class SetCard(BaseModel, frozen=True):
    name: str
    role: SetRole
    metric: str
    """The score that verdicts rest on."""
    chance: float
    photos: int
    family: str = ""
    """A set is averaged only with the sets of its family."""
    official: dict[str, float | None] = {}
    """Its authors' metrics, the main one first, each with any chance level."""
    comparisons: float = 1
    """How many of the comparisons or rows that `metric` counts make one item."""
    asks: Asks = "caption"
    items_read: int | None = None
    """None in a folder of an older release, and for a set that was made from another."""
    items_scored: int | None = None
    items_left_out: dict[str, int] = {}
    """The number of items left out, by reason."""
    skill: str | None = None
    """The one skill that it tests, such as "binding", if that is known."""
    tests: str = ""
    """A sentence on what it tests."""
    looks: int = 1
    """At how many sizes rounds could have stopped it. A grade's 5% is shared among them."""
    stopped: Stop | None = None
    """None unless it was scored in rounds."""

    @classmethod
    def of(cls, benchmark: Benchmark) -> Self:
        shape, rows, account = benchmark.shape, benchmark.rows, benchmark.account
        return cls(
            name=benchmark.name,
            role=benchmark.role,
            metric=shape.main_metric,
            chance=shape.chance_of(shape.main_metric),
            photos=rows.get_column("file", default=rows["photo"]).n_unique(),
            family=benchmark.family,
            official=dict(shape.official),
            comparisons=shape.counted_in_an_item,
            asks=shape.asks,
            items_read=account.read if account else None,
            items_scored=count_items(rows),
            items_left_out=dict(account.left_out) if account else {},
            skill=benchmark.skill,
            tests=benchmark.tests,
            looks=benchmark.looks,
            stopped=benchmark.stopped,
        )

    @property
    def averaged(self) -> dict[str, float | None]:
        """The metrics in which it is averaged with other sets, and their chance levels."""
        return {self.metric: self.chance, **self.official} if self.is_paired else self.official

    @property
    def is_drawn(self) -> bool:
        return self.family == DRAWN

    @property
    def is_paired(self) -> bool:
        """Whether its verdicts rest on true rows set against false ones of the same item."""
        return self.metric != Labelled.main_metric and self.asks in WITH_FOILS


# NaturalBench's authors score its two halves as one set.
_MEANS_BY_SIZE = {Pairs.main_metric: MEAN_OVER_PAIRS} | dict.fromkeys(
    ("group_accuracy", "question_accuracy", "image_accuracy"), MEAN_OVER_GROUPS
)


class Average(NamedTuple):
    """A metric's mean over the sets of one family that have it."""

    name: str
    """Its `dataset` in the results."""
    metric: str
    sets: list[SetCard]
    is_by_size: bool
    """Whether each item weighs alike, and not each set."""

    @property
    def chance(self) -> float | None:
        levels = [card.averaged[self.metric] for card in self.sets]
        return None if None in levels else sum(filter(None, levels)) / len(levels)


class Cards(BaseModel, frozen=True):
    models: list[ModelCard]
    sets: list[SetCard]
    twins: dict[str, str] = {}
    """The name of each hub's concatenating baseline, for the hubs that have one."""

    def model(self, name: str | None) -> ModelCard:
        return {card.name: card for card in self.models}[str(name)]

    def with_role(self, *roles: Role) -> list[ModelCard]:
        return [card for card in self.models if card.role in roles]

    @property
    def judged(self) -> list[ModelCard]:
        return [card for card in self.models if card.is_judged]

    @property
    def blind(self) -> list[ModelCard]:
        return [card for card in self.models if card.is_blind]

    @property
    def base(self) -> str | None:
        return next((card.base for card in self.models if card.base), None)

    @property
    def series(self) -> dict[str, list[ModelCard]]:
        """The checkpoints of each series, in the order of their steps."""
        found: dict[str, list[ModelCard]] = {}
        for card in sorted(self.judged, key=lambda card: card.step or 0):
            if card.series is not None:
                found.setdefault(card.series, []).append(card)
        return found

    @property
    def judged_sets(self) -> list[SetCard]:
        return [card for card in self.sets if card.role == "judged"]

    @property
    def averages(self) -> list[Average]:
        shared: dict[tuple[str, str], list[SetCard]] = {}
        for card in self.judged_sets:
            for metric in card.averaged:
                shared.setdefault((card.family, metric), []).append(card)
        return [
            Average(f"{family}/{name}" if family else name, metric, sets, name != MEAN_OVER_SETS)
            for (family, metric), sets in shared.items()
            for name in (MEAN_OVER_SETS, _MEANS_BY_SIZE.get(metric))
            if name and len(sets) > 1
        ]

    @property
    def hubs(self) -> dict[str, list[ModelCard]]:
        """Each hub's judged models."""
        names = dict.fromkeys(card.hub for card in self.models if card.hub)
        return {hub: [card for card in self.judged if card.hub == hub] for hub in names}

    @property
    def families(self) -> list[list[ModelCard]]:
        """The models whose comparisons are corrected together: each hub's, or all of an audit."""
        return list(self.hubs.values()) or [self.judged]

    def random_hub(self, card: ModelCard) -> ModelCard:
        """The same hub before training."""
        return next(other for other in self.with_role("random") if other.hub == card.hub)

    def counterpart(self, card: ModelCard, hub: str) -> ModelCard | None:
        """The model of another hub that was trained in the same way."""
        same = (
            other for other in self.hubs[hub] if (other.role, other.task) == (card.role, card.task)
        )
        return next(same, None)

"""Each model's main score on each set, and which model leads."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from hubspoke.analyses.core.differences import judged_differences
from hubspoke.analyses.core.run_results import METRIC_TITLES, RunResults
from hubspoke.analyses.core.stalls import has_failed
from hubspoke.display.table import Cell, Number, Table, number
from hubspoke.measures.intervals import FEWEST_CLUSTERS
from hubspoke.report.descriptions import checkpoint_of
from hubspoke.runs.cards import ModelCard, SetCard
from hubspoke.runs.names import CONVERGED, MEAN_OVER_SETS
from hubspoke.runs.results import Row

REAL, UNCLEAR, UNTESTED = "yes", "cannot tell", "not measured"
_MOST_GROWTH = 100


class Column(NamedTuple):
    """A set, or a benchmark's mean over its sets, in the metric that is quoted for it."""

    dataset: str
    metric: str
    chance: float | None
    is_mean: bool = False
    is_reversible: bool = False
    """Whether a score of x means that the opposite answers score 1 - x."""

    @property
    def title(self) -> str:
        family = self.dataset.removesuffix(MEAN_OVER_SETS).rstrip("/")
        return f"{family} mean".strip() if self.is_mean else self.dataset


class Lead(NamedTuple):
    column: Column
    best: Row
    gains: list[Row]
    """The best model's gain over each other one, the nearest first. Empty if not compared."""

    @property
    def answer(self) -> str:
        """Whether the best model is clearly ahead of every other."""
        if not self.gains:
            return UNTESTED
        return REAL if all((gain.low or 0) > 0 for gain in self.gains) else UNCLEAR


@dataclass(frozen=True)
class ScoreTable:
    run: RunResults

    @cached_property
    def columns(self) -> list[Column]:
        """Each benchmark's sets, and then their mean."""
        cards = self.run.cards
        columns: list[Column] = []
        sets = [card for card in cards.sets if card.role in ("judged", "diagnostic")]
        for family in dict.fromkeys(card.family for card in sets):
            of_sets = {card.name: self._column(card) for card in sets if card.family == family}
            columns += of_sets.values()
            columns += [
                Column(mean.name, mean.metric, mean.chance, is_mean=True)
                for mean in cards.averages
                if mean.sets[0].family == family and not mean.is_by_size
                if all(of_sets[card.name].metric == mean.metric for card in mean.sets)
            ]
        return columns

    @property
    def metric_title(self) -> str | None:
        """The title of the columns' metric, or None if they have several."""
        first, *others = {column.metric for column in self.columns}
        return None if others else METRIC_TITLES[first]

    def label(self, column: Column) -> str:
        if self.metric_title:
            return column.title
        return f"{column.title} ({METRIC_TITLES[column.metric]})"

    def score(self, card: ModelCard, column: Column) -> Row | None:
        """Returns a model's score. A frozen hub's is under its converged probe, as in verdicts."""
        labels = card.name, column.dataset, column.metric
        return self._scores.get((*labels, CONVERGED)) or self._scores.get((*labels, None))

    def best_blind(self, column: Column) -> Row | None:
        """Returns the best blind baseline's score. One that is below chance counts reversed."""
        rivals = (card for card in self.run.cards.blind if card.is_rival)
        rows = [row for card in rivals if (row := self.score(card, column))]
        if column.is_reversible:
            rows += [_negated(row, whole=1) for row in rows]
        return max(rows, key=_value, default=None)

    def lead(self, column: Column) -> Lead | None:
        """Returns the best model's lead, or None unless two models have a score."""
        scores = [row for card in self.run.cards.judged if (row := self.score(card, column))]
        if len(scores) < 2:
            return None
        best, *others = sorted(scores, key=_value, reverse=True)
        gains = [gain for other in others if (gain := self._gain(best, other))]
        return Lead(column, best, gains if len(gains) == len(others) else [])

    @cached_property
    def leads(self) -> list[Lead]:
        """The lead in each column, unless verdicts compare the models, as they do hubs."""
        cards = self.run.cards
        if self.run.is_study or cards.series or (cards.base and len(cards.judged) == 2):
            return []
        return list(filter(None, map(self.lead, self.columns)))

    def remedy(self, lead: Lead) -> str:
        """Says what would settle an unclear lead, if the lead and its spread stayed as they are."""
        if lead.answer != UNCLEAR:
            return ""
        if any(gain.low is None for gain in lead.gains):
            return f"at least {FEWEST_CLUSTERS} unrelated photos"
        growth = max(
            (1 - (gain.low or 0) / gain.value) ** 2 if gain.value else math.inf
            for gain in lead.gains
        )
        if growth > _MOST_GROWTH:
            return "a harder or a far larger set: they are level here"
        return f"about {math.floor(growth) + 1} times the photos"

    def _column(self, benchmark: SetCard) -> Column:
        """Returns a set's column, in its official metric unless a model has no threshold for it."""
        for metric, chance in list(benchmark.official.items())[:1]:
            column = Column(benchmark.name, metric, chance)
            asked = (card for card in self.run.cards.judged if card.takes(benchmark.name))
            if all(self.score(card, column) for card in asked):
                return column
        return Column(benchmark.name, benchmark.metric, benchmark.chance, is_reversible=True)

    def _gain(self, best: Row, other: Row) -> Row | None:
        labels = best.dataset, best.metric
        if gain := self._differences.get((best.model, other.model, *labels)):
            return gain
        loss = self._differences.get((other.model, best.model, *labels))
        return loss and _negated(loss)._replace(model=best.model, versus=other.model)

    @cached_property
    def _scores(self) -> dict[tuple[str | None, ...], Row]:
        rows = self.run.results.all("foil")
        return {(row.model, row.dataset, row.metric, row.condition): row for row in rows}

    @cached_property
    def _differences(self) -> dict[tuple[str | None, ...], Row]:
        rows = self.run.results.all(judged_differences(self.run.cards), condition=None)
        return {(row.model, row.versus, row.dataset, row.metric): row for row in rows}


def leads_table(table: ScoreTable) -> Table:
    rows: list[list[Cell]] = [
        [
            table.label(lead.column),
            str(lead.best.model),
            lead.answer,
            number(lead.best),
            number(lead.gains[0], signed=True) if lead.gains else "",
            blind_cell(table.best_blind(lead.column)),
        ]
        for lead in table.leads
    ]
    header = ["data set", "leader", "is it real?", "score, %", "lead", "best blind"]
    if any(remedies := list(map(table.remedy, table.leads))):
        header.append("to settle it")
        rows = [[*row, remedy] for row, remedy in zip(rows, remedies, strict=True)]
    widened = ", and is widened for the number of comparisons" if table.run.has_tests else ""
    return Table(
        "leaders",
        "Which model leads on each set",
        "A lead is real if its interval over every other model is above zero. The one shown is "
        f"over the next best, in points{widened}.",
        header,
        rows,
    )


def blind_cell(row: Row | None) -> Cell:
    return Number(number(row).value) if row else ""


def paper_table(table: ScoreTable) -> Table:
    run, columns = table.run, table.columns
    by_column = [list(_paper_cells(table, column)) for column in columns]
    rows: list[list[Cell]] = [
        [card.name, *cells]
        for card, *cells in zip(_listed_models(run), *by_column, strict=True)
        if any(cells)
    ]
    chances = [
        Number("" if column.chance is None else f"{100 * column.chance:.1f}") for column in columns
    ]
    reading = f"{_metrics_in_words(table)}The best model of each column is bold."
    if run.has_tests:
        reading += " Brackets hold 95% intervals."
    if table.leads:
        reading += " A dagger marks those that cannot be told from the best"
        reading += ", after Holm's correction." if run.has_tests else "."
    for card in run.cards.with_role("ready_made"):
        if checkpoint := checkpoint_of(run, card.name):
            reading += f" {card.name} is {checkpoint}."
    blind = ", ".join(card.name for card in run.cards.blind)
    return Table(
        "main",
        f"Main scores{f': {title}' if (title := table.metric_title) else ''}, %",
        f"{reading} These are blind baselines: {blind}.",
        ["model", *(column.title for column in columns)],
        [*rows, ["chance", *chances]],
    )


def _metrics_in_words(table: ScoreTable) -> str:
    """Names each set's metric, the commonest last. Returns "" if the title has the only one."""
    if table.metric_title:
        return ""
    sets: dict[str, list[str]] = {}
    for column in table.columns:
        if not column.is_mean:
            sets.setdefault(METRIC_TITLES[column.metric], []).append(column.title)
    *rare, usual = sorted(sets, key=lambda metric: len(sets[metric]))
    named = "".join(f"{metric} on {', '.join(sets[metric])}; " for metric in rare)
    return f"The metric is {named}and {usual} elsewhere. "


def _paper_cells(table: ScoreTable, column: Column) -> Iterator[Cell]:
    run = table.run
    judged = [row for card in run.cards.judged if (row := table.score(card, column))]
    trained = [row for row in judged if not has_failed(run, row)]
    best = max(map(_value, trained), default=None)
    lead = next((each for each in table.leads if each.column == column), None)
    level = {gain.versus for gain in lead.gains if (gain.low or 0) <= 0} if lead else set()
    for card in _listed_models(run):
        if row := table.score(card, column):
            is_best = row in trained and row.value == best
            dagger = "†" if card.name in level and not is_best else ""
            value, interval, *_ = number(row)
            yield Number(value + dagger, interval, is_best=is_best, row=row)
        else:
            yield ""


def _listed_models(run: RunResults) -> list[ModelCard]:
    return [*run.cards.judged, *run.cards.blind]


def _value(row: Row) -> float:
    return row.value or 0


def _negated(row: Row, *, whole: float = 0) -> Row:
    value, low, high = (
        end if end is None else whole - end for end in (row.value, row.high, row.low)
    )
    return row._replace(value=value, low=low, high=high)

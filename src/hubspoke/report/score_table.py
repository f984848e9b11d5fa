"""Each model's main score on each set, and which model leads."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from hubspoke.analyses.core.differences import judged_differences
from hubspoke.analyses.core.run_results import METRIC_TITLES, RunResults
from hubspoke.display.table import Cell, Number, Table, number
from hubspoke.runs.cards import ModelCard, SetCard
from hubspoke.runs.names import CONVERGED, MEAN_OVER_SETS
from hubspoke.runs.results import Row

REAL, UNCLEAR, UNTESTED = "yes", "cannot tell", "not measured"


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
    """Over each other model, the nearest first. Empty where they were not compared."""

    @property
    def answer(self) -> str:
        """Whether it is clearly ahead of every other model."""
        if not self.gains:
            return UNTESTED
        return REAL if all((gain.low or 0) > 0 for gain in self.gains) else UNCLEAR


@dataclass(frozen=True)
class ScoreTable:
    record: RunResults

    @cached_property
    def columns(self) -> list[Column]:
        """Each benchmark's sets, and then their mean."""
        cards = self.record.cards
        columns: list[Column] = []
        sets = [own for own in cards.sets if own.role in ("judged", "diagnostic")]
        for family in dict.fromkeys(own.family for own in sets):
            of_sets = {own.name: self._column(own) for own in sets if own.family == family}
            columns += of_sets.values()
            columns += [
                Column(mean.name, mean.metric, mean.chance, is_mean=True)
                for mean in cards.averages
                if mean.sets[0].family == family and not mean.is_by_size
                if all(of_sets[own.name].metric == mean.metric for own in mean.sets)
            ]
        return columns

    @property
    def metric_title(self) -> str | None:
        """That of all the columns, if they share one."""
        first, *others = {own.metric for own in self.columns}
        return None if others else METRIC_TITLES[first]

    def label(self, column: Column) -> str:
        if self.metric_title:
            return column.title
        return f"{column.title} ({METRIC_TITLES[column.metric]})"

    def score(self, card: ModelCard, column: Column) -> Row | None:
        """A frozen hub's is under its converged probe, as its verdicts are."""
        labels = card.name, column.dataset, column.metric
        return self._scores.get((*labels, CONVERGED)) or self._scores.get((*labels, None))

    def best_blind(self, column: Column) -> Row | None:
        """One that is below chance counts reversed."""
        rivals = (card for card in self.record.cards.blind if card.is_rival)
        rows = [row for card in rivals if (row := self.score(card, column))]
        if column.is_reversible:
            rows += [_negated(row, whole=1) for row in rows]
        return max(rows, key=_value, default=None)

    def lead(self, column: Column) -> Lead | None:
        """None unless two models have a score."""
        scores = [row for card in self.record.cards.judged if (row := self.score(card, column))]
        if len(scores) < 2:
            return None
        best, *others = sorted(scores, key=_value, reverse=True)
        gains = [gain for other in others if (gain := self._gain(best, other))]
        return Lead(column, best, gains if len(gains) == len(others) else [])

    @cached_property
    def leads(self) -> list[Lead]:
        """A study compares its hubs in its verdicts instead."""
        return [] if self.record.is_study else list(filter(None, map(self.lead, self.columns)))

    def _column(self, own: SetCard) -> Column:
        """In the benchmark's own metric, unless a model lacks that for want of a threshold."""
        for metric, chance in list(own.official.items())[:1]:
            column = Column(own.name, metric, chance)
            if all(self.score(card, column) for card in self.record.cards.judged):
                return column
        return Column(own.name, own.metric, own.chance, is_reversible=True)

    def _gain(self, best: Row, other: Row) -> Row | None:
        labels = best.dataset, best.metric
        if gain := self._differences.get((best.model, other.model, *labels)):
            return gain
        loss = self._differences.get((other.model, best.model, *labels))
        return loss and _negated(loss)._replace(model=best.model, versus=other.model)

    @cached_property
    def _scores(self) -> dict[tuple[str | None, ...], Row]:
        rows = self.record.results.all("foil")
        return {(row.model, row.dataset, row.metric, row.condition): row for row in rows}

    @cached_property
    def _differences(self) -> dict[tuple[str | None, ...], Row]:
        rows = self.record.results.all(judged_differences(self.record.cards), condition=None)
        return {(row.model, row.versus, row.dataset, row.metric): row for row in rows}


def leads_table(standings: ScoreTable) -> Table:
    rows: list[list[Cell]] = [
        [
            standings.label(lead.column),
            str(lead.best.model),
            lead.answer,
            number(lead.best),
            number(lead.gains[0], signed=True) if lead.gains else "",
            blind_cell(standings.best_blind(lead.column)),
        ]
        for lead in standings.leads
    ]
    return Table(
        "leaders",
        "Which model leads on each set",
        "A lead is real if its interval over every other model is above zero. The one shown is "
        "over the next best, in points, and is widened for the number of comparisons.",
        ["data set", "leader", "is it real?", "score, %", "lead", "best blind"],
        rows,
    )


def blind_cell(row: Row | None) -> Cell:
    return Number(number(row).value) if row else ""


def paper_table(standings: ScoreTable) -> Table:
    record, columns = standings.record, standings.columns
    by_column = [list(_paper_cells(standings, column)) for column in columns]
    rows: list[list[Cell]] = [
        [card.name, *cells]
        for card, *cells in zip(_listed_models(record), *by_column, strict=True)
        if any(cells)
    ]
    chances = [Number("" if own.chance is None else f"{100 * own.chance:.1f}") for own in columns]
    reading = f"{_metrics_in_words(standings)}The best model of each column is bold."
    if standings.leads:
        reading += " A dagger marks those that cannot be told from it, after Holm's correction."
    if record.results.all("foil", condition=CONVERGED):
        reading += " Frozen hubs are under the converged probe."
    blind = ", ".join(card.name for card in record.cards.blind)
    return Table(
        "main",
        f"Main scores{f': {title}' if (title := standings.metric_title) else ''}, %",
        f"{reading} These are blind baselines: {blind}.",
        ["model", *(own.title for own in columns)],
        [*rows, ["chance", *chances]],
    )


def _metrics_in_words(standings: ScoreTable) -> str:
    """Nothing where all share one, which the title then has. The commonest comes last."""
    if standings.metric_title:
        return ""
    sets: dict[str, list[str]] = {}
    for own in standings.columns:
        if not own.is_mean:
            sets.setdefault(METRIC_TITLES[own.metric], []).append(own.title)
    *rare, usual = sorted(sets, key=lambda metric: len(sets[metric]))
    named = "".join(f"{metric} on {', '.join(sets[metric])}; " for metric in rare)
    return f"The metric is {named}and {usual} elsewhere. "


def _paper_cells(standings: ScoreTable, column: Column) -> Iterator[Cell]:
    record = standings.record
    judged = [row for card in record.cards.judged if (row := standings.score(card, column))]
    best = max(map(_value, judged), default=None)
    lead = next((own for own in standings.leads if own.column == column), None)
    level = {gain.versus for gain in lead.gains if (gain.low or 0) <= 0} if lead else set()
    for card in _listed_models(record):
        if row := standings.score(card, column):
            is_best = card.is_judged and row.value == best
            dagger = "†" if card.name in level and not is_best else ""
            yield Number(number(row).value + dagger, is_best=is_best)
        else:
            yield ""


def _listed_models(record: RunResults) -> list[ModelCard]:
    return [*record.cards.judged, *record.cards.blind]


def _value(row: Row) -> float:
    return row.value or 0


def _negated(row: Row, *, whole: float = 0) -> Row:
    value, low, high = (
        own if own is None else whole - own for own in (row.value, row.high, row.low)
    )
    return row._replace(value=value, low=low, high=high)

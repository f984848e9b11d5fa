"""Keeps each model's answer to each question that needs one, with the photo and without."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from hubspoke.analyses.audit.photo_gain import solved_blind
from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.measures.shapes.options import MultipleChoice
from hubspoke.measures.shapes.shape import NEED_ANSWERS
from hubspoke.queries.query import Query
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.names import NO_PHOTO
from hubspoke.runs.results import write_csv
from hubspoke.scoring.needs import PredictionKey


def _needs(items: Items, card: ModelCard, seed: int) -> Iterator[Query]:
    for benchmark in items.judged:
        if card.is_judged and benchmark.shape.asks == "open":
            rows = items.rows_of(benchmark.name)
            yield Query(written_query(benchmark, None), "written", rows, rows)
            if card.answers_without_photo:
                yield Query(written_query(benchmark, NO_PHOTO), "written", None, rows)


def written_query(benchmark: Benchmark, condition: str | None) -> str:
    return f"written/{condition}/{benchmark.name}"


def answers_of(outputs: ModelOutputs, card: ModelCard, benchmark: Benchmark) -> pl.DataFrame:
    """A row for each question, with the columns of `answers.csv`. A tie is no answer."""
    shape, rows = benchmark.shape, benchmark.rows
    logits = outputs.predictions[PredictionKey(card.name, benchmark.name)]
    blind = outputs.predictions.get(PredictionKey(card.name, benchmark.name, NO_PHOTO))
    always = None
    if isinstance(shape, MultipleChoice):
        rows = rows.filter(shape.main_rows & ~shape.foiled)
        right, is_right = rows["option"], shape.is_right(logits)[0]
        always = pl.Series(shape.is_always_right(logits)[0])
    else:
        right = pl.Series([" | ".join(dict.fromkeys(json.loads(a))) for a in rows["answers"]])
        is_right = logits[0] < 0
    solved = None if blind is None else pl.Series(solved_blind(shape, blind))
    return rows.select(
        model=pl.lit(card.name),
        dataset=pl.lit(benchmark.name),
        id="id",
        photo="photo",
        group="group",
        question="stem",
        right_answer=right,
        answer=_said(outputs, card, benchmark, None),
        is_right=pl.Series(is_right),
        is_always_right=pl.lit(always, pl.Boolean),
        answer_with_no_photo=pl.lit(
            None if blind is None else _said(outputs, card, benchmark, NO_PHOTO), pl.String
        ),
        is_solved_blind=pl.lit(solved, pl.Boolean),
    )


def _said(
    outputs: ModelOutputs, card: ModelCard, benchmark: Benchmark, condition: str | None
) -> pl.Series:
    if not isinstance(shape := benchmark.shape, MultipleChoice):
        written = outputs.answer(card.name, written_query(benchmark, condition))["written"]
        return pl.Series(written.tolist(), dtype=pl.String)
    logits = outputs.predictions[PredictionKey(card.name, benchmark.name, condition)]
    picks = shape.picks(logits)[0, np.flatnonzero(shape.main_rows[shape.showings.first])]
    return benchmark.rows["option"].gather(pl.Series(picks).replace(-1, None))


def given_answers(outputs: ModelOutputs) -> dict[tuple[str, str], pl.DataFrame]:
    """By model and set."""
    return {
        (card.name, benchmark.name): answers_of(outputs, card, benchmark)
        for card, benchmark in outputs.cases(outputs.cards.judged)
        if benchmark.shape.asks in NEED_ANSWERS
    }


def save_answers(folder: Path, answers: dict[tuple[str, str], pl.DataFrame]) -> None:
    if answers:
        table = pl.concat(answers.values())
        write_csv(table, folder / "answers.csv")
        if table["is_solved_blind"].count():
            write_csv(table.filter("is_solved_blind"), folder / "solved_blind.csv")


ANALYSIS = Analysis("given_answers", needs=_needs)

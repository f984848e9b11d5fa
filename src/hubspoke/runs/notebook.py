"""A run's summary as a notebook shows it."""

from collections.abc import Iterable, Sequence
from html import escape

import polars as pl

from hubspoke.runs.cards import Cards
from hubspoke.runs.results import Row
from hubspoke.runs.verdicts import Verdict, format_interval


def summary_html(
    results: pl.DataFrame, cards: Cards, verdicts: Sequence[Verdict], warnings: Sequence[str]
) -> str:
    """The main scores, each question's answers, and the warnings."""
    plain = results.filter(pl.col("seed").is_null(), pl.col("condition").is_null(), analysis="foil")
    scores = {(r.model, r.dataset, r.metric): r for r in map(Row._make, plain.rows())}
    columns = [
        (benchmark.name, metric)
        for benchmark in cards.judged_sets
        for metric in dict.fromkeys([*list(benchmark.official)[:1], benchmark.metric])
    ]
    lines = [_line("th", ["model", *(f"{name}: {metric}, %" for name, metric in columns)])]
    for card in cards.models:
        rows = (scores.get((card.name, *labels)) for labels in columns)
        lines.append(_line("td", [card.name, *(format_interval(r) if r else "" for r in rows)]))
    answers = (
        f"<p><b>{escape(verdict.question)}</b> {escape(verdict.sentences)}</p>"
        for verdict in verdicts
        if verdict.summary
    )
    listed = "".join(f"<li>{escape(warning)}</li>" for warning in warnings)
    # MathJax would take what stands between two dollar signs for a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><table>{"".join(lines)}</table>'
        f"{''.join(answers)}<ul>{listed}</ul></div>"
    )


def _line(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

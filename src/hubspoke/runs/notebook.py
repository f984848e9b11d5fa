"""A run's summary as a notebook shows it."""

from collections.abc import Iterable, Iterator
from html import escape

import polars as pl

from hubspoke.runs.profile import Profile, read_profile
from hubspoke.runs.profile_sentences import profile_sentences
from hubspoke.runs.results import Row
from hubspoke.runs.snapshot import Snapshot
from hubspoke.runs.verdicts import Verdict, format_interval

_IN_THE_PROFILE = "skill", "lost_in"
_PROFILE_TITLES = "skill", "set", "model", "grade", "score, %", "lost in", "what to change", "tests"


def summary_html(stored: Snapshot) -> str:
    """Any profile, the main scores, each question's answers, and the warnings."""
    profile = read_profile(stored)
    answers = (
        _answer(verdict)
        for verdict in stored.verdicts
        if verdict.summary and not (profile and verdict.name in _IN_THE_PROFILE)
    )
    listed = "".join(f"<li>{escape(warning)}</li>" for warning in stored.warnings)
    head = "".join(_profile(profile)) if profile else ""
    # MathJax would take what stands between two dollar signs for a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore">{head}'
        f"{_scores(stored)}{''.join(answers)}<ul>{listed}</ul></div>"
    )


def _profile(profile: Profile) -> Iterator[str]:
    for card in profile.models:
        story = " ".join(profile_sentences(profile, card.name))
        yield f"<p><b>{escape(card.name)}</b>: {escape(story)}</p>"
    rows = [
        [
            line.benchmark.skill or "",
            line.benchmark.name,
            graded.model,
            graded.grade.answer,
            format_interval(graded.score) if graded.score else "",
            graded.lost.answer if graded.lost else "",
            profile.advice(graded),
            line.benchmark.tests,
        ]
        for line in profile.lines
        for graded in line.grades
    ]
    yield _table(_PROFILE_TITLES, rows)


def _scores(stored: Snapshot) -> str:
    is_plain = pl.col("seed").is_null(), pl.col("condition").is_null()
    plain = stored.results.filter(*is_plain, analysis="foil")
    scores = {(r.model, r.dataset, r.metric): r for r in map(Row._make, plain.rows())}
    columns = [
        (benchmark.name, metric)
        for benchmark in stored.cards.judged_sets
        for metric in dict.fromkeys([*list(benchmark.official)[:1], benchmark.metric])
    ]
    lines = []
    for card in stored.cards.models:
        rows = (scores.get((card.name, *labels)) for labels in columns)
        lines.append([card.name, *(format_interval(row) if row else "" for row in rows)])
    return _table(["model", *(f"{name}: {metric}, %" for name, metric in columns)], lines)


def _answer(verdict: Verdict) -> str:
    """A question's answers. It points to what would settle any open one."""
    is_open = any(finding.remedy for finding in verdict.shown_findings)
    note = " The evidence in <code>.verdicts</code> says what would settle it." if is_open else ""
    return f"<p><b>{escape(verdict.question)}</b> {escape(verdict.sentences)}{note}</p>"


def _table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    return f"<table>{_line('th', header)}{''.join(_line('td', row) for row in rows)}</table>"


def _line(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

"""Does a model have the skill that a set tests? And do drawn scenes and real photos agree?"""

import itertools
from collections.abc import Iterator

from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.decision_rule import CANNOT_TELL, rounded_up
from hubspoke.analyses.core.grades import (
    BANDS,
    SKILL,
    SKILL_METRIC,
    SkillScore,
    grade_in,
    is_graded,
    skill_score,
)
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.run_results import METRIC_TITLES, RunResults
from hubspoke.data.account import BEYOND_LIMIT
from hubspoke.display.table import Cell, Table, number
from hubspoke.measures.intervals import FEWEST_CLUSTERS
from hubspoke.measures.sample_size import SampleSize, cheapest_size
from hubspoke.runs.cards import SetCard
from hubspoke.runs.names import ADDITIVE, GRADES, SHUFFLED_IMAGE
from hubspoke.runs.results import Labels, Row
from hubspoke.runs.verdicts import Finding, Verdict, format_interval

_DISCOUNTED, _GROWTH, _SEEDS = "discounted", "growth_needed", "seeds_needed"
_SHORTCUTS = {
    "shorter_caption": "a caption's length",
    "surface_form": "case, spacing or punctuation",
    "blind_words": "the choice of words",
    ADDITIVE: "its own additive projection",
    SHUFFLED_IMAGE: "its own guess on another photo",
}
_RULE = (
    'Guessing scores 50%. "Has it" needs an interval above 80, "partly" one within 55 to 90, and '
    '"lacks it" one below 65. Where two fit, the score decides, at 60 and at 85. What can be '
    "scored without the photo is discounted first. On a set that is scored in rounds, the "
    "interval is widened for each size at which it could have stopped."
)


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    for card, benchmark in outputs.cases(outputs.cards.judged):
        if not is_graded(benchmark):
            continue
        score = skill_score(outputs, card.name, benchmark.name)
        label = Row(SKILL, card.name, dataset=benchmark.name, metric=SKILL_METRIC)
        low, high = score.bounds or (None, None)
        yield label._replace(value=score.value, low=low, high=high, n=score.n)
        for name, part in score.discounted.items():
            row = label._replace(analysis=_DISCOUNTED, versus=name, n=part.clusters)
            if part.clusters >= FEWEST_CLUSTERS:
                low, high = map(float, part.interval(score.alpha))
                row = row._replace(value=part.value, low=low, high=high)
            yield row
        if score.bounds and score.grade == CANNOT_TELL:
            yield from _rows_of_need(label._replace(condition=SKILL), score)


def _rows_of_need(label: Row, score: SkillScore) -> Iterator[Row]:
    """By how much the set must grow to settle an open grade, and with how many prompts."""
    now = SampleSize(score.plain.clusters, score.plain.seeds)

    def is_enough(size: SampleSize) -> bool:
        return score.times(size.clusters / now.clusters, seeds=size.seeds).grade != CANNOT_TELL

    if size := cheapest_size(now, is_enough):
        yield label._replace(analysis=_GROWTH, value=size.clusters / now.clusters)
        if size.seeds > now.seeds:
            yield label._replace(analysis=_SEEDS, value=size.seeds)


def _score(run: RunResults, model: str, benchmark: SetCard) -> Row | None:
    return run.results.one(SKILL, model=model, dataset=benchmark.name)


def _plain(run: RunResults, model: str, benchmark: SetCard, control: str | None = None) -> Row:
    labels = {"dataset": benchmark.name, "metric": benchmark.metric, "condition": control}
    row = run.results.one("foil", model=model, **labels)
    assert row is not None
    return row


def _finding(run: RunResults, model: str, benchmark: SetCard, score: Row) -> Finding:
    answer = grade_in(score)
    sentences = [*_on_the_score(run, model, benchmark, score)]
    if answer == CANNOT_TELL:
        sentences += _what_would_settle(run, model, benchmark, score)
    for drawn, real in _comparable(run):
        if real == benchmark and _agreement(run, model, drawn, real) == "no":
            other = grade_in(_score(run, model, drawn))
            sentences.append(f'On {drawn.name} the grade is "{other}"')
    evidence = ". ".join(sentences)
    return Finding(model=model, dataset=benchmark.name, answer=answer, evidence=evidence)


def _on_the_score(run: RunResults, model: str, benchmark: SetCard, score: Row) -> Iterator[str]:
    """The score, and any shortcut that was taken off it."""
    title, count = METRIC_TITLES[benchmark.metric], benchmark.items_scored or 0
    size = f"on {count:,} items"
    if benchmark.stopped in ("settled", "budget"):
        cause = "every grade was settled" if benchmark.stopped == "settled" else "time ran out"
        size += f", where {cause}"
    parts = run.results.all(_DISCOUNTED, model=model, dataset=benchmark.name)
    worst = min(parts, key=lambda row: row.low or 0, default=None)
    if worst is None or (worst.low or 0) > (score.low or 0):
        yield f"Its {title} is {format_interval(score)}% {size}"
        return
    name, plain = str(worst.versus), _plain(run, model, benchmark).value or 0
    is_control = name in (ADDITIVE, SHUFFLED_IMAGE)
    blind = _plain(run, model, benchmark, name) if is_control else _plain(run, name, benchmark)
    share = blind.value or 0
    scores = f"scores {100 * max(share, 1 - share):.0f}%{' reversed' if share < 0.5 else ''}"
    yield f"Its {title} is {100 * plain:.1f}% {size}, but {_SHORTCUTS.get(name, name)} {scores}"
    if worst.value is None:
        yield "That leaves too few items that need the photo"
    else:
        yield f"With that discounted it is {format_interval(score)}%"


def _what_would_settle(
    run: RunResults, model: str, benchmark: SetCard, score: Row
) -> Iterator[str]:
    if score.low is None or score.high is None:
        fewest = f"{FEWEST_CLUSTERS} unrelated photos"
        yield f"Short of photos: an interval needs at least {fewest}{_how_to_get_more(benchmark)}"
        return
    possible = [f'"{name}"' for name, (a, b) in BANDS.items() if a < score.high and score.low < b]
    if len(possible) < len(BANDS):
        yield f"It is {' or '.join(possible)}"
    labels = {"model": model, "dataset": benchmark.name}
    growth, seeds = (run.results.one(name, **labels, condition=SKILL) for name in (_GROWTH, _SEEDS))
    if cut := run.results.one("datasets", **labels, metric="cut_foils"):
        yield (
            f"Its token limit makes {cut.value:,.0f} of {cut.n:,} foils one input with their true "
            "captions, and shorter captions may settle it"
        )
    if growth and growth.value:
        items = rounded_up(growth.value * (benchmark.items_scored or 0))
        needs = [f"{items:,} items"] if growth.value > 1 else []
        needs += [f"{seeds.value:.0f} prompts"] if seeds else []
        how = _how_to_get_more(benchmark) if growth.value > 1 else ""
        yield f"About {' and '.join(needs)} would settle it{how}"
        yield from _on_controls(run, model, benchmark, growth.value)
    elif not cut:
        yield "Foils that only the photo tells from their captions would settle it"


def _how_to_get_more(benchmark: SetCard) -> str:
    if benchmark.stopped == "budget":
        return ": raise --budget"
    if benchmark.stopped == "default":
        return ": pass --until-settled to go on"
    if BEYOND_LIMIT in benchmark.items_left_out:
        return ": raise --limit"
    if benchmark.is_drawn:
        return ", which is more than are drawn: try a larger set of this skill"
    return ": add items to the set"


def _on_controls(run: RunResults, model: str, benchmark: SetCard, growth: float) -> Iterator[str]:
    """A discount that rests on a sample needs that sample to grow too."""
    budget, items = run.cards.model(model).budget, benchmark.items_scored or 0
    rivals = run.results.distinct("versus", _DISCOUNTED, model=model, dataset=benchmark.name)
    if budget and budget.items and {ADDITIVE, SHUFFLED_IMAGE} & set(rivals):
        needed = growth * min(budget.items, items)
        if needed > budget.items:
            yield f"Pass --controls {rounded_up(needed)} with them"


def _comparable(run: RunResults) -> list[tuple[SetCard, SetCard]]:
    """Each drawn set, with each other set of its skill."""
    sets = run.cards.judged_sets
    return [
        (drawn, real)
        for drawn, real in itertools.product(sets, sets)
        if drawn.is_drawn and not real.is_drawn and drawn.skill and drawn.skill == real.skill
    ]


def _agreement(run: RunResults, model: str, drawn: SetCard, real: SetCard) -> str:
    grades = {grade_in(_score(run, model, benchmark)) for benchmark in (drawn, real)}
    return CANNOT_TELL if CANNOT_TELL in grades else "yes" if len(grades) == 1 else "no"


def _judge(run: RunResults) -> Iterator[Verdict]:
    findings = [
        _finding(run, card.name, benchmark, score)
        for card, benchmark in itertools.product(run.cards.judged, run.cards.judged_sets)
        if (score := _score(run, card.name, benchmark))
    ]
    summary = []
    for card, answer in itertools.product(run.cards.judged, (*GRADES, CANNOT_TELL)):
        if sets := [str(f.dataset) for f in findings if (f.model, f.answer) == (card.name, answer)]:
            summary.append((answer, f"{card.name} on {', '.join(sets)}"))
    question = "Does it have the skill that the set tests?"
    if findings:
        yield Verdict(name=SKILL, question=question, summary=summary, rule=_RULE, findings=findings)


def _warn(run: RunResults) -> Iterator[str]:
    for card in run.cards.judged:
        for drawn, pairs in itertools.groupby(_comparable(run), key=lambda pair: pair[0]):
            apart = [real for _, real in pairs if _agreement(run, card.name, drawn, real) == "no"]
            if apart:
                grades = (
                    f'"{grade_in(_score(run, card.name, benchmark))}" on {benchmark.name}'
                    for benchmark in (drawn, *apart)
                )
                yield (
                    f"Drawn scenes and other photos disagree on {drawn.skill}: {card.name} gets "
                    f"{', '.join(grades)}."
                )
    if cut_short := [card.name for card in run.cards.judged_sets if card.stopped == "budget"]:
        yield (
            f"The time of --budget ran out on {', '.join(cut_short)}. The same command goes on "
            "from there, and so may stop elsewhere."
        )


def _agreement_table(run: RunResults) -> Table:
    rows: list[list[Cell]] = []
    for card, (drawn, real) in itertools.product(run.cards.judged, _comparable(run)):
        first, second = (_score(run, card.name, benchmark) for benchmark in (drawn, real))
        if first and second:
            grades = grade_in(first), number(first), real.name, grade_in(second), number(second)
            agree = _agreement(run, card.name, drawn, real)
            rows.append([card.name, str(drawn.skill), *grades, agree])
    return Table(
        "drawn_and_real",
        "Drawn scenes beside other photos of the same skill",
        "The scores are those that the grades rest on. Two grades can differ with close scores, "
        "near 60 or 85.",
        ["model", "skill", "drawn", "drawn, %", "other set", "its grade", "its score, %", "agree"],
        rows,
    )


ANALYSIS = Analysis(
    SKILL,
    labels=Labels((SKILL, _DISCOUNTED, _GROWTH, _SEEDS), (SKILL_METRIC,), conditions=(SKILL,)),
    measure=_measure,
    judge=_judge,
    warn=_warn,
    show=lambda run: [_agreement_table(run)],
)

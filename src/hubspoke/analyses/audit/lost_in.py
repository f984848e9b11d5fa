"""Where does a model lose a skill that it lacks, or has only partly?"""

import itertools
from collections.abc import Iterator

from hubspoke.analyses.audit import read_parts as parts
from hubspoke.analyses.audit.findings import SERVED
from hubspoke.analyses.audit.loss_rule import RULE, Loss, locate
from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.decision_rule import CANNOT_TELL, NOT_MEASURED, by_answer
from hubspoke.analyses.core.grades import SHORT, SKILL, grade_in, skill_score
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.data.benchmark import Items
from hubspoke.display.table import Columns, Table, number
from hubspoke.queries.query import Output, Query
from hubspoke.runs.cards import ModelCard, SetCard
from hubspoke.runs.results import Row
from hubspoke.runs.verdicts import Finding, Verdict
from hubspoke.scoring.needs import PredictionKey

_NAME = "lost_in"
_SERVED_ADVICE = "A server shows no layers. To find the place, audit its weights."
_NO_GROUPS = Loss(
    CANNOT_TELL,
    "The set has no groups of two photos by two captions",
    "Audit it on groups of two photos by two captions, such as the drawn sets.",
)


def _output(card: ModelCard) -> Output | None:
    """What is read of a model. Both kinds come with its scores, so asking costs no pass."""
    if card.looking is None or card.looking.offers == "scores":
        return None
    return "vectors" if card.looking.offers == "towers" else "stages"


def _needs(items: Items, card: ModelCard, seed: int) -> Iterator[Query]:
    for benchmark in items.judged:
        if (output := _output(card)) and (groups := parts.Groups.of(benchmark)):
            rows = items.rows_of(benchmark.name)[groups.places]
            yield Query(f"{_NAME}/{benchmark.name}", output, rows, rows)


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    for benchmark in outputs.items.judged:
        if not (groups := parts.Groups.of(benchmark)):
            continue
        for card in outputs.cards.judged:
            model, dataset = card.name, benchmark.name
            if skill_score(outputs, model, dataset).grade in SHORT:
                logits = outputs.predictions[PredictionKey(model, dataset)][:, groups.places]
                answer = outputs.answer(model, f"{_NAME}/{dataset}") if _output(card) else {}
                yield from parts.read_parts(Row("", model, dataset=dataset), groups, logits, answer)


def _loss(run: RunResults, card: ModelCard, benchmark: SetCard) -> Loss:
    labels = {"model": card.name, "dataset": benchmark.name}
    rows = [*run.results.all(parts.READ_OUT, **labels), *run.results.all(parts.LEAD, **labels)]
    if not rows:
        return _NO_GROUPS
    loss = locate(rows, is_generative=card.answers_questions)
    if loss.advice:
        return loss
    if card.is_served:
        return Loss(NOT_MEASURED, f"{loss.evidence}. {SERVED.capitalize()}", _SERVED_ADVICE)
    if card.looking is None:
        why, advice = "--no-inside was given", "Audit it without --no-inside."
    else:
        why = "Its parts cannot be read one by one"
        advice = "Audit its towers as a dual encoder, with encode_images and encode_texts."
    return Loss(CANNOT_TELL, f"{loss.evidence}. {why}", advice)


def _judge(run: RunResults) -> Iterator[Verdict]:
    findings = []
    for card, benchmark in itertools.product(run.cards.judged, run.cards.judged_sets):
        model, dataset = card.name, benchmark.name
        if grade_in(run.results.one(SKILL, model=model, dataset=dataset)) in SHORT:
            place, evidence, advice = _loss(run, card, benchmark)
            findings.append(
                Finding(
                    model=model, dataset=dataset, answer=place, evidence=evidence, advice=advice
                )
            )
    summary = [
        (place, f"{model} on {', '.join(sets)}")
        for model, of_model in itertools.groupby(findings, lambda finding: finding.model)
        for place, sets in by_answer({str(f.dataset): f.answer for f in of_model}).items()
    ]
    if findings:
        question = "Where does it lose the skill?"
        yield Verdict(name=_NAME, question=question, summary=summary, rule=RULE, findings=findings)


def _table(run: RunResults) -> Table:
    titles = {
        parts.MATCH: "its match score",
        parts.PHOTO_TOWER: "photo tower",
        parts.TEXT_TOWER: "text tower",
        parts.JOIN_BY_FACTS: "new join, by the facts",
        parts.JOIN_BY_KERNEL: "new join, by the kernel",
        parts.MISMATCHED: "kernel, with other captions",
        parts.CONNECTOR: "connector",
        parts.LANGUAGE_MODEL: "language model",
    }
    rows = run.results.all(parts.READ_OUT)
    columns: Columns = {title: ({"metric": metric}, number) for metric, title in titles.items()}
    return Table(
        "read_outs",
        "Where a skill can be read, %",
        "For each skill that is short: how often a linear read-out of one part tells a group's two "
        "sides apart, on scenes and captions that it was not fitted on. Chance is 50. A low score "
        "does not show that the answer is absent.",
        *run.pivot(rows, ("model", "dataset"), columns),
    )


ANALYSIS = Analysis(
    _NAME,
    labels=parts.LABELS,
    needs=_needs,
    measure=_measure,
    judge=_judge,
    show=lambda run: [_table(run)],
)

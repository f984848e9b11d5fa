"""An audit's answers and warnings, for each model on each set."""

from collections.abc import Callable, Iterator, Sequence

from hubspoke.analyses.answers import NOT_MEASURED, ONE_TEST, QUESTIONS, Answer, Evidence, by_answer
from hubspoke.analyses.cautions import CUES
from hubspoke.measures.intervals import Margins
from hubspoke.models.blind_rules import RULES
from hubspoke.runs.results import Summaries
from hubspoke.runs.verdicts import Finding, Verdict, format_interval

_SOLVED = 0.9


def audit_verdicts(
    results: Summaries, models: Sequence[str], sets: Sequence[str], *, margin: float
) -> list[Verdict]:
    metrics = {row.dataset: str(row.metric) for row in results.main_scores()}
    photos = {row.dataset: row.value or 0 for row in results.all("datasets", metric="photos")}
    evidence = {
        name: Evidence(
            results=results,
            analysis="difference",
            dataset=name,
            metric=metrics[name],
            photos=photos[name],
            margins=Margins(margin),
        )
        for name in sets
    }

    def verdict(name: str, rule: str, find: Callable[[Evidence, str], Answer]) -> Verdict:
        findings, summary = [], []
        for model in models:
            found = [find(evidence[dataset], model).about(model, dataset) for dataset in sets]
            findings += found
            grouped = by_answer({str(f.dataset): f.answer for f in found if not f.same_as})
            for answer, own in grouped.items():
                where = "every set" if 1 < len(own) == len(sets) else ", ".join(own)
                summary.append((answer, f"{model} on {where}"))
        return Verdict(
            name=name, question=QUESTIONS[name], summary=summary, rule=rule, findings=findings
        )

    def unmeasured(name: str, reason: str) -> Verdict:
        findings = [
            Finding(model=model, dataset=None, answer=NOT_MEASURED, evidence=reason)
            for model in models
        ]
        summary = [(NOT_MEASURED, reason)]
        rule = "A study answers this for hubs that it trains."
        return Verdict(
            name=name, question=QUESTIONS[name], summary=summary, rule=rule, findings=findings
        )

    return [
        verdict(
            "relies",
            "Its score must fall when the photos are shuffled.",
            Evidence.relies,
        ),
        verdict(
            "benefits",
            "It must rely on the photo, and beat chance and the blind rules, either way round. A "
            "trained text-only model, which may well be stronger than the rules, is not measured.",
            lambda own, model: own.benefits(model, list(RULES)),
        ),
        verdict(
            "merges",
            "It must beat its additive projection (EMAP). A dot product does so almost by "
            "construction, so for a dual encoder this shows no deep fusion. " + ONE_TEST,
            Evidence.merges,
        ),
        unmeasured("transfers", "it needs training, and a random twin"),
        unmeasured("modality", "it needs the spokes that a hub sits on"),
    ]


def audit_cautions(results: Summaries, sets: Sequence[str], *, margin: float) -> Iterator[str]:
    for rule in RULES:
        hinted = []
        for row in (r for r in results.main_scores() if r.model == rule and r.dataset in sets):
            if row.value is None or row.low is None or row.high is None:
                continue
            # A rule that is always wrong solves the set as well as one that is always right.
            reach, turned = abs(row.value - 0.5), ", reversed" if row.value < 0.5 else ""
            if row.low <= 0.5 <= row.high or reach <= margin:
                continue
            if 0.5 + reach >= _SOLVED:
                yield (
                    f"{row.dataset} is solved without the photo: {rule} scores "
                    f"{format_interval(row)}%{turned}. "
                    "A score on it says little about a model's sight."
                )
            else:
                hinted.append(f"{row.dataset} ({100 * row.value:.0f}%{turned})")
        if hinted:
            yield f"{CUES[rule]} partly gives foils away, in {', '.join(hinted)}."
    for row in results.all("datasets", metric="cut_captions"):
        if row.value:
            yield f"{row.model} cuts {row.value:,.0f} of {row.n:,} captions short in {row.dataset}."
    seen = results.all("datasets", metric="seen_photos")
    if not seen:
        yield "Overlap with the models' training photos is unchecked. Name them with --trained-on."
    for row in seen:
        if row.value:
            yield f"{row.value:,.0f} of the {row.n:,} photos of {row.dataset} were trained on."

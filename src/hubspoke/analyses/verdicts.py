"""The rules that turn intervals into answers."""

from collections.abc import Callable, Mapping, Sequence

from hubspoke.runs.names import (
    BASELINES,
    CHANCE,
    TASKS,
    hub_of,
    hub_title,
    model_name,
    setting_of,
)
from hubspoke.runs.results import Row, Summaries
from hubspoke.runs.verdicts import Finding, Verdict, written

YES, NO, WORSE = "yes", "no", "no, worse"
CANNOT_TELL, NOT_MEASURED = "cannot tell", "not measured"
QUESTIONS = {
    "relies": "Does the hub rely on the photo?",
    "benefits": "Does it benefit from the photo?",
    "merges": "Does it merge photo and text?",
    "transfers": "Does what it learned transfer?",
    "modality": "Which modality shapes it?",
    "architecture": "Does the fusion beat concatenation?",
}
_IN_DOMAIN = " (matching is in-domain: it is close to the FOIL task)"
_METRICS = {"pairwise_accuracy": "pairwise accuracy", "auroc": "AUROC"}


def judge(difference: Row, margin: float) -> str:
    """Whether a difference is a gain."""
    if difference.low is None or difference.high is None:
        return CANNOT_TELL
    if -margin <= difference.low and difference.high <= margin:
        return NO
    if difference.low > 0:
        return YES
    return WORSE if difference.high < 0 else CANNOT_TELL


def against(gain: Row | None, rival: str, margin: float) -> tuple[str, str]:
    """The answer and its evidence."""
    if gain is None:
        return NOT_MEASURED, "too few test photos"
    return judge(gain, margin), f"{written(gain, signed=True)} over {rival}"


def hardest(gains: Sequence[Row], margin: float) -> Row:
    """The gain with the worst answer, and among equal answers the one over the strongest rival."""
    order = [WORSE, NO, CANNOT_TELL, YES]
    return min(gains, key=lambda row: (order.index(judge(row, margin)), row.value))


def by_answer(answers: Mapping[str, str]) -> dict[str, list[str]]:
    """Names grouped by their answer, from "yes" to "cannot tell"."""
    order = sorted(set(answers.values()), key=lambda own: (own != YES, own == CANNOT_TELL, own))
    return {own: [name for name, answer in answers.items() if answer == own] for own in order}


def leader(leads: Sequence[Row], margin: float) -> str:
    """From vision's lead over language, by each measure on raw and on equalised inputs."""
    found = {(lead.metric, lead.condition): judge(lead, margin) for lead in leads}
    raw, equalised = (
        {answer for (_, own), answer in found.items() if own == condition} & {YES, WORSE}
        for condition in ("raw", "equalised")
    )
    if any({found[m, "raw"], found[m, "equalised"]} == {YES, WORSE} for m, _ in found):
        return "depends on scale"
    if raw == equalised and len(raw) == 1:
        return "vision" if YES in raw else "language"
    if len(raw | equalised) == 2:
        return "the measures disagree"
    return "neither" if set(found.values()) == {NO} else CANNOT_TELL


def verdicts(
    results: Summaries, *, margin: float, twins: Mapping[str, str], normalised: bool
) -> list[Verdict]:
    """`normalised` says that no model saw the captions' case, spacing and final punctuation."""
    rules = _Rules(results, margin, twins, normalised)
    models = results.distinct("model", "difference", dataset="foil", versus=CHANCE)
    score = _METRICS[results.main_metric]
    answers = [
        _verdict(
            "relies",
            f"Its {score} must fall when the photos are shuffled.",
            rules.relies,
            models,
        ),
        _verdict(
            "benefits",
            f"Its {score} must beat chance and every blind baseline.",
            rules.benefits,
            models,
        ),
        _verdict(
            "merges",
            f"The {score} of hub and read-out must beat that of their additive projection (EMAP).",
            rules.merges,
            models,
        ),
        _verdict(
            "transfers",
            f"Frozen, it must beat the frozen random hub on {' and '.join(rules.transfer_names)}.",
            rules.transfers,
            [model for model in models if setting_of(model) in TASKS],
            otherwise="no hub was pre-trained",
        ),
        _verdict(
            "modality",
            "On raw and on equalised inputs alike, one must lead in neighbour overlap or in share "
            "of variance, and trail in neither. A lead that equalising reverses depends on scale.",
            rules.modality,
            models,
        ),
    ]
    if twins:
        answers.append(
            _verdict(
                "architecture",
                f"Its {score} must beat a concatenating twin that has the same settings.",
                rules.architecture,
                [model for model in models if hub_of(model) in twins],
            )
        )
    return answers


def _verdict(
    name: str,
    rule: str,
    find: Callable[[str], tuple[str, str]],
    models: Sequence[str],
    *,
    otherwise: str = "there is no model",
) -> Verdict:
    found = {model: find(model) for model in models}
    findings = [Finding(model=m, answer=answer, evidence=why) for m, (answer, why) in found.items()]
    grouped = by_answer({finding.model: finding.answer for finding in findings})
    summary = [
        (answer, _whom(own, models) + _IN_DOMAIN * (name == "transfers" and _matches(own)))
        for answer, own in grouped.items()
    ]
    summary = summary or [(NOT_MEASURED, otherwise)]
    return Verdict(
        name=name, question=QUESTIONS[name], summary=summary, rule=rule, findings=findings
    )


def _matches(models: Sequence[str]) -> bool:
    return any(setting_of(model) == "matching" for model in models)


def _whom(some: Sequence[str], models: Sequence[str]) -> str:
    """A hub stands for its models where they are several and all among `some`."""

    def name(model: str) -> str:
        family = {other for other in models if hub_of(other) == hub_of(model)}
        return hub_title(hub_of(model)) if len(family) > 1 and family <= set(some) else model

    return ", ".join(dict.fromkeys(map(name, some)))


class _Rules:
    """Each rule gives a model's answer and the numbers behind it."""

    def __init__(
        self, results: Summaries, margin: float, twins: Mapping[str, str], normalised: bool
    ) -> None:
        self._results, self._margin, self._twins = results, margin, twins
        self._rivals = [CHANCE, *(b for b in BASELINES if b != "surface_form" or not normalised)]
        self._transfer_metrics = list(dict.fromkeys([results.main_metric, "auroc"]))
        self.transfer_names = [_METRICS[metric] for metric in self._transfer_metrics]

    def relies(self, model: str) -> tuple[str, str]:
        return against(self._gain(model, model, "shuffled_image"), "shuffled photos", self._margin)

    def merges(self, model: str) -> tuple[str, str]:
        return against(
            self._gain(model, model, "additive"), "its additive projection", self._margin
        )

    def architecture(self, model: str) -> tuple[str, str]:
        twin = model_name(self._twins[hub_of(model)], setting_of(model))
        return against(self._gain(model, twin), twin, self._margin)

    def benefits(self, model: str) -> tuple[str, str]:
        gains = [gain for rival in self._rivals if (gain := self._gain(model, rival))]
        gain = hardest(gains, self._margin)
        return against(gain, str(gain.versus), self._margin)

    def transfers(self, model: str) -> tuple[str, str]:
        random = model_name(hub_of(model), "random")
        gains = [g for m in self._transfer_metrics if (g := self._gain(model, random, metric=m))]
        answers = {judge(gain, self._margin) for gain in gains}
        answer = (
            answers.pop() if len(answers) == 1 else NO if answers == {NO, WORSE} else CANNOT_TELL
        )
        numbers = (f"{_METRICS[str(gain.metric)]} {written(gain, signed=True)}" for gain in gains)
        evidence = f"{', '.join(numbers)} over {random}"
        return answer, evidence + "; in-domain" * _matches([model])

    def modality(self, model: str) -> tuple[str, str]:
        leads = self._results.all("vision_lead", model=model)
        if not leads:
            return NOT_MEASURED, "too few test photos and categories"
        numbers = (f"{r.metric} {r.condition} {written(r, digits=0, signed=True)}" for r in leads)
        return leader(leads, self._margin), f"vision's lead: {', '.join(numbers)}"

    def _gain(
        self, model: str, rival: str, condition: str | None = None, metric: str | None = None
    ) -> Row | None:
        labels = {
            "versus": rival,
            "condition": condition,
            "metric": metric or self._results.main_metric,
        }
        return self._results.one("difference", model=model, dataset="foil", **labels)

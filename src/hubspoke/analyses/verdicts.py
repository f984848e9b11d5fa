"""A study's answers, for each model."""

import itertools
from collections.abc import Callable, Mapping, Sequence

from hubspoke.analyses import modality, training
from hubspoke.analyses.answers import (
    CANNOT_TELL,
    DID_NOT_TRAIN,
    NO,
    NOT_MEASURED,
    ONE_TEST,
    QUESTIONS,
    WORSE,
    Answer,
    Evidence,
    by_answer,
    judge,
)
from hubspoke.measures.intervals import Margins
from hubspoke.runs.names import (
    BASELINES,
    CHANCE,
    TASKS,
    hub_of,
    hub_title,
    model_name,
    setting_of,
)
from hubspoke.runs.results import Summaries
from hubspoke.runs.verdicts import Verdict, format_interval

_IN_DOMAIN = " (matching is in-domain: it is close to the FOIL task)"
_METRICS = {"pairwise_accuracy": "pairwise accuracy", "auroc": "AUROC"}


def verdicts(
    results: Summaries, *, margin: float, twins: Mapping[str, str], normalised: bool
) -> list[Verdict]:
    """`normalised` says that no model saw the captions' case, spacing and final punctuation."""
    rules = _Rules(results, margin, twins, normalised)
    models = results.distinct("model", "difference", dataset="foil", versus=CHANCE)
    score = _METRICS[results.main_metric]
    one_test = f" {ONE_TEST}" if results.main_metric == "pairwise_accuracy" else ""
    transfer_scores = " and ".join(_METRICS[metric] for metric in rules.transfer_metrics)
    answers = [
        rules.verdict(
            "relies",
            f"Its {score} must fall when the photos are shuffled.",
            rules.evidence.relies,
            models,
        ),
        rules.verdict(
            "benefits",
            f"It must rely on the photo, and its {score} must beat chance and every blind "
            "baseline, either way round.",
            rules.benefits,
            models,
        ),
        rules.verdict(
            "merges",
            f"The {score} of hub and read-out must beat that of their additive projection "
            f"(EMAP).{one_test}",
            rules.evidence.merges,
            models,
        ),
        rules.verdict(
            "transfers",
            "Frozen under a converged probe, it must beat the frozen random hub on "
            f"{transfer_scores}.",
            rules.transfers,
            [model for model in models if setting_of(model) in TASKS],
            otherwise="no hub was pre-trained",
        ),
        rules.verdict("modality", modality.RULE, rules.modality, models),
    ]
    if twins:
        answers.append(
            rules.verdict(
                "architecture",
                f"Its {score} must beat a concatenating twin that has the same settings.",
                rules.architecture,
                [model for model in models if hub_of(model) in twins],
            )
        )
    if others := rules.between_hubs(models, score):
        answers.append(others)
    return answers


class _Rules:
    """Each rule gives a model's answer and the numbers behind it."""

    def __init__(
        self, results: Summaries, margin: float, twins: Mapping[str, str], normalised: bool
    ) -> None:
        photos = results.one("datasets", dataset="foil", condition="test", metric="photos")
        assert photos is not None
        self.evidence = Evidence(
            results=results,
            analysis="converged_difference",
            dataset="foil",
            metric=results.main_metric,
            photos=photos.value or 0,
            margins=Margins(margin),
        )
        self.transfer_metrics = list(dict.fromkeys([results.main_metric, "auroc"]))
        self._twins = twins
        self._baselines = [name for name in BASELINES if name != "surface_form" or not normalised]
        self._stalls = training.stalls(results)

    def verdict(
        self,
        name: str,
        rule: str,
        find: Callable[[str], Answer],
        models: Sequence[str],
        *,
        otherwise: str = "there is no model",
    ) -> Verdict:
        findings = [self._if_trained(find(model), model).about(model) for model in models]
        grouped = by_answer({own.model: own.answer for own in findings if not own.same_as})
        summary = []
        for answer, own in grouped.items():
            in_domain = name == "transfers" and any(map(_is_matching, own))
            summary.append((answer, _whom(own, models) + (_IN_DOMAIN if in_domain else "")))
        return Verdict(
            name=name,
            question=QUESTIONS[name],
            summary=summary if findings else [(NOT_MEASURED, otherwise)],
            rule=rule,
            findings=findings,
        )

    def benefits(self, model: str) -> Answer:
        return self.evidence.benefits(model, self._baselines)

    def architecture(self, model: str) -> Answer:
        return self._beats(model, model_name(self._twins[hub_of(model)], setting_of(model)))

    def transfers(self, model: str) -> Answer:
        evidence, random = self.evidence, model_name(hub_of(model), "random")
        gains = [g for m in self.transfer_metrics if (g := evidence.gain(model, random, metric=m))]
        numbers = (
            f"{_METRICS[str(gain.metric)]} {format_interval(gain, signed=True)}" for gain in gains
        )
        why = f"{', '.join(numbers)} over {random}" + ("; in-domain" if _is_matching(model) else "")
        answers = {judge(gain, evidence.margins) for gain in gains}
        if still_open := [gain for gain in gains if judge(gain, evidence.margins) == CANNOT_TELL]:
            answer = Answer(CANNOT_TELL, f"{why}. {evidence.shortfall(still_open)}")
        elif len(answers) == 1 or answers == {NO, WORSE}:
            answer = Answer(NO if NO in answers else answers.pop(), why)
        else:
            answer = Answer(CANNOT_TELL, f"{why}. The two scores disagree, and neither lacks data")
        return self._if_trained(answer, random)

    def modality(self, model: str) -> Answer:
        return modality.leader(self.evidence, model)

    def between_hubs(self, models: Sequence[str], score: str) -> Verdict | None:
        """Each two hubs that are not twins, in each setting that both have."""
        found = {
            (model, rival): self._if_trained(self._beats(model, rival), model)
            for model, rival in itertools.permutations(models, 2)
            if hub_of(rival) not in (hub_of(model), self._twins.get(hub_of(model)))
            and self.evidence.gain(model, rival)
        }
        if not found:
            return None
        grouped = by_answer({f"{a} over {b}": own.answer for (a, b), own in found.items()})
        return Verdict(
            name="hubs",
            question=QUESTIONS["hubs"],
            summary=[(answer, ", ".join(pairs)) for answer, pairs in grouped.items()],
            rule=f"Its {score} must beat that of the other hub, trained on the same task.",
            findings=[answer.about(model) for (model, _), answer in found.items()],
        )

    def _beats(self, model: str, rival: str) -> Answer:
        return self._if_trained(self.evidence.against(self.evidence.gain(model, rival)), rival)

    def _if_trained(self, answer: Answer, model: str) -> Answer:
        """An answer that rests on a model with a stalled seed is no finding."""
        if model not in self._stalls:
            return answer
        return answer._replace(answer=DID_NOT_TRAIN, evidence=self._stalls[model])


def _is_matching(model: str) -> bool:
    return setting_of(model) == "matching"


def _whom(some: Sequence[str], models: Sequence[str]) -> str:
    """A hub stands for its models where they are several and all among `some`."""

    def name(model: str) -> str:
        family = {other for other in models if hub_of(other) == hub_of(model)}
        return hub_title(hub_of(model)) if len(family) > 1 and family <= set(some) else model

    return ", ".join(dict.fromkeys(map(name, some)))

"""A run's three main answers: a sentence for each, and a grid by hub or model."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hubspoke.analyses.audit.photo_gain import gain_sentences
from hubspoke.analyses.core.decision_rule import (
    CANNOT_TELL,
    DID_NOT_TRAIN,
    NO,
    NOT_MEASURED,
    WORSE,
    YES,
    by_answer,
)
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.report.changes import Changes
from hubspoke.report.descriptions import described, hub_description, training_label
from hubspoke.report.score_table import REAL, ScoreTable
from hubspoke.runs.names import hub_title, listed
from hubspoke.runs.profile import Profile
from hubspoke.runs.verdicts import Finding, Verdict

QUESTIONS = {
    "merges": "Does it merge photo and text?",
    "transfers": "Does what it learned transfer?",
    "modality": "Which modality shapes it?",
}
_OPEN_QUESTIONS = {
    "merges": "whether it merges",
    "transfers": "whether it transfers",
    "modality": "which modality leads",
    "conflict": "which input it believes",
}
OPEN = CANNOT_TELL, DID_NOT_TRAIN, NOT_MEASURED
_VARIES, _TOWERS, _ALWAYS = "varies", "towers", "in every case"
_MOST_NAMED = 3
_BELIEFS = {"photo": "believes the photo", "text": "believes the text", "mixed": "believes either"}
# What each answer says of one hub or model, and of several.
_PREDICATES = {
    "merges": {
        YES: ("merges", "merge", " photo and text"),
        NO: ("does", "do", " no better than a score for the photo plus one for the text"),
        WORSE: ("does", "do", " worse than a score for the photo plus one for the text"),
    },
    "benefits": {
        YES: ("beats", "beat", " every blind baseline"),
        NO: ("does", "do", " no better than a model that cannot use the photo"),
        WORSE: ("does", "do", " worse than a model that cannot use the photo"),
    },
    "transfers": {
        YES: ("has", "have", " learned something that helps to spot foils"),
        NO: ("has", "have", " learned nothing that helps to spot foils"),
        WORSE: ("has", "have", " learned something that hides foils"),
    },
    "modality": {
        "vision": ("leans", "lean", " more on the photo than on the text"),
        "language": ("leans", "lean", " more on the text than on the photo"),
        "neither": ("favours", "favour", " neither photo nor text"),
        _TOWERS: ("has", "have", " two towers, of which neither shapes the other"),
        "depends on scale": ("leans", "lean", " as the scale of the vectors dictates"),
        "the measures disagree": ("leans", "lean", " one way in one measure, and back in another"),
        "believes the photo": ("believes", "believe", " the photo over a word written on it"),
        "believes the text": ("believes", "believe", " a word written on the photo over the photo"),
        "believes either": ("follows", "follow", " a word written on the photo only sometimes"),
        "distracted": ("is", "are", " upset by any writing on the photo, true or false"),
        _VARIES: ("gives", "give", " different answers after different training"),
    },
}
_OPEN_SENTENCES = {
    CANNOT_TELL: "The evidence is too weak to tell",
    DID_NOT_TRAIN: "Training failed",
    NOT_MEASURED: "It was not measured",
}


class Line(NamedTuple):
    """A hub or an audited model. Each cell has its answers, and where each holds."""

    name: str
    description: str
    cells: list[list[tuple[str, str]]]


class Remedy(NamedTuple):
    """What would settle a question's "cannot tell"."""

    question: str
    where: str
    words: str

    def __str__(self) -> str:
        subject = " ".join(filter(None, [_OPEN_QUESTIONS[self.question], self.where]))
        return f"Cannot tell {subject}: {self.words}."


@dataclass(frozen=True)
class Summary:
    scores: ScoreTable
    verdicts: Mapping[str, Verdict]
    profile: Profile | None = None

    @property
    def run(self) -> RunResults:
        return self.scores.run

    @property
    def changes(self) -> Changes:
        return Changes(self.run, self.verdicts)

    @property
    def sentences(self) -> dict[str, str]:
        """The answer in words, by the text of its question."""
        found = {text: self._answer_in_words(name) for name, text in QUESTIONS.items()}
        found[QUESTIONS["merges"]] += "".join(
            f" {sentence}" for sentence in self._decided("benefits")
        )
        if gains := gain_sentences(self.run):
            found["What does the photo add?"] = gains
        if self.scores.leads:
            found["Which model leads?"] = _leaders(self.scores)
        return found

    @property
    def lines(self) -> list[Line]:
        run = self.run
        if run.is_study:
            descriptions = {hub: hub_description(run, hub) for hub in run.cards.hubs}
        else:
            descriptions = {card.name: described(run, card) for card in run.cards.judged}
        return [
            Line(name, description, [self._cell(question, name) for question in QUESTIONS])
            for name, description in descriptions.items()
        ]

    @property
    def remedies(self) -> list[Remedy]:
        """What would settle each open answer of the grid. Each question's first one leads."""
        remedies = []
        for question in filter(self.verdicts.get, _OPEN_QUESTIONS):
            findings = self.verdicts[question].findings
            alike = _grouped((self._whose(f), f.remedy) for f in findings if f.remedy)
            remedies.append(
                [Remedy(question, self._some(places), words) for words, places in alike]
            )
        return [remedy for turn in itertools.zip_longest(*remedies) for remedy in turn if remedy]

    def _whose(self, finding: Finding) -> str:
        if self.run.is_study:
            return f"for {finding.model}"
        has_sets = finding.dataset and len(self.run.cards.judged_sets) > 1
        whom = f"for {finding.model} " if len(self._subjects) > 1 else ""
        return f"{whom}{f'on {finding.dataset}' if has_sets else ''}".strip()

    @staticmethod
    def _some(places: Sequence[str]) -> str:
        others = len(places) - 1
        return listed(places) if others < 2 else f"{places[0]} and in {others} more cases"

    def _findings(self, question: str) -> list[Finding]:
        findings = self.verdicts[question].findings if question in self.verdicts else []
        if question != "modality":
            return findings
        # A dual encoder's answer is the input that it believes, which a bare "text" would not say.
        return [f.model_copy(update={"answer": _BELIEFS.get(f.answer, f.answer)}) for f in findings]

    def _cell(self, question: str, subject: str) -> list[tuple[str, str]]:
        answers = self._answers(question, subject)
        cell = [
            (answer, self._where(places, len(answers)))
            for answer, places in by_answer(answers).items()
        ]
        cell = [
            (answer, where.removeprefix("trained ") if answer == DID_NOT_TRAIN else where)
            for answer, where in cell
        ]
        layers = self._answers("layers", subject) if question == "merges" else {}
        named = {place: answer for place, answer in layers.items() if "layer" in answer}
        cell += [
            (answer, self._where(places, len(layers)))
            for answer, places in by_answer(named).items()
        ]
        return cell or [(NOT_MEASURED, "")]

    def _answer_in_words(self, question: str) -> str:
        findings, summary = self._findings(question), self.verdicts[question].summary
        if {finding.answer for finding in findings} <= {NOT_MEASURED}:
            reasons = dict.fromkeys(
                [finding.evidence for finding in findings] or [w for _, w in summary]
            )
            return f"Not measured: {'; '.join(reasons)}."
        sentences, alike = list(self._decided(question)), self._alike(question)
        for answer, sentence in _OPEN_SENTENCES.items():
            if names := alike.get(answer, {}).get(""):
                whom = f" for {self._who(names)}" if len(names) < len(self._subjects) else ""
                sentences.append(f"{sentence}{whom}.")
        return " ".join(sentences)

    def _decided(self, question: str) -> Iterator[str]:
        """A sentence for each answer that is not open."""
        alike = self._alike(question)
        for answer, (of_one, of_several, rest) in _PREDICATES[question].items():
            groups = sorted(alike.get(answer, {}).items(), key=lambda group: bool(group[0]))
            if not groups:
                continue
            (where, names), *others = groups
            who = self._who(names)
            if self.run.is_study or who.partition(" ")[0] in ("it", "both", "all"):
                who = who[0].upper() + who[1:]
            clauses = [f"{who} {of_several if len(names) > 1 else of_one}{rest}{where}"]
            for where, names in others:
                verbs = (of_one, of_several) if of_one in ("has", "is") else ("does", "do")
                clauses.append(f"so {verbs[len(names) > 1]} {self._who(names)}{where}")
            yield f"{', and '.join(clauses)}."

    def _alike(self, question: str) -> dict[str, dict[str, list[str]]]:
        """The hubs or models by their main answer, and then by where it holds."""
        alike: dict[str, dict[str, list[str]]] = {}
        for subject in self._subjects:
            if not (answers := self._answers(question, subject)):
                continue
            answer, places = _main_answer(answers)
            if answer == "neither" and self._is_dual_encoder(subject):
                answer = _TOWERS
            where = self._where(places, len(answers)) if places else ""
            if where == _ALWAYS:
                where = ""
            elif where == "random weights":
                where = "with random weights"
            elif where and self.run.is_study and question != "transfers":
                where = "after some kinds of training"
            elif where == "after matching":
                where += " (a task close to that)"
            alike.setdefault(answer, {}).setdefault(where and f" {where}", []).append(subject)
        return alike

    def _is_dual_encoder(self, subject: str) -> bool:
        settings = None if self.run.is_study else self.run.cards.model(subject).looking
        return bool(settings and settings.offers == "towers")

    @property
    def _subjects(self) -> list[str]:
        return list(self.run.cards.hubs) or [card.name for card in self.run.cards.judged]

    def _answers(self, question: str, subject: str) -> dict[str, str]:
        """Returns a hub's answers by its training, or an audited model's by set."""
        return {
            self._place(finding): finding.answer
            for finding in self._findings(question)
            if (self.run.cards.model(finding.model).hub or finding.model) == subject
        }

    def _place(self, finding: Finding) -> str:
        if self.run.is_study:
            return training_label(self.run.cards.model(finding.model))
        return finding.dataset or ""

    def _where(self, places: Sequence[str], total: int) -> str:
        """Says in words where an answer holds. Returns "" for an audit's only set."""
        if self.run.is_study:
            if len(places) == total > 1:
                return _ALWAYS
            tasks = [place.removeprefix("after ") for place in places if place.startswith("after ")]
            others = [place for place in places if not place.startswith("after ")]
            return "; ".join([*others, f"after {listed(tasks)}"] if tasks else others)
        if len(places) == total:
            return "on every set" if total > 1 else ""
        if len(places) < _MOST_NAMED:
            return f"on {listed(places)}"
        return f"on {len(places)} of {total} sets"

    def _who(self, names: Sequence[str]) -> str:
        kind, total = "hubs" if self.run.is_study else "models", len(self._subjects)
        if total == 1:
            return "it"
        if len(names) == total:
            return f"both {kind}" if total == 2 else f"all {total} {kind}"
        if len(names) > _MOST_NAMED:
            return f"{len(names)} of the {total} {kind}"
        return listed(list(map(hub_title, names)) if self.run.is_study else names)


def _main_answer(answers: Mapping[str, str]) -> tuple[str, list[str]]:
    """Returns the answer that sums up several, and where it holds. Decided answers come first."""
    grouped = by_answer(answers)
    decided = [answer for answer in grouped if answer not in OPEN]
    if YES in decided or len(decided) == 1 or set(decided) == {NO, WORSE}:
        return decided[0], grouped[decided[0]]
    if decided:
        return _VARIES, []
    return next(answer for answer in (DID_NOT_TRAIN, *OPEN) if answer in grouped), []


def _leaders(table: ScoreTable) -> str:
    leads = [lead for lead in table.leads if not lead.column.is_mean]
    real = {lead.column.title: str(lead.best.model) for lead in leads if lead.answer == REAL}
    unclear = [lead.column.title for lead in leads if lead.answer != REAL]

    def on(sets: Sequence[str]) -> str:
        if len(sets) == len(leads) > 1:
            return "every set" if real and not unclear else "any set"
        return listed(sets) if len(sets) < _MOST_NAMED else f"{len(sets)} of {len(leads)} sets"

    clauses = [f"{model} is clearly ahead on {on(sets)}." for model, sets in _grouped(real.items())]
    if unclear:
        clauses.append(f"The lead cannot be told from luck on {on(unclear)}.")
    return " ".join(clauses)


def _grouped(pairs: Iterable[tuple[str, str]]) -> Iterable[tuple[str, list[str]]]:
    grouped: dict[str, list[str]] = {}
    for member, key in pairs:
        grouped.setdefault(key, []).append(member)
    return grouped.items()

"""Reads VQA v1 and v2, and gives candidates to the questions that have none."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from hubspoke.data.reading import load_json, reading
from hubspoke.data.records import RetrievalItem
from hubspoke.errors import InputError
from hubspoke.files import stream

CANDIDATES = 18
_FREQUENT, _SAME_TYPE = 6, 6


class Question(NamedTuple):
    photo: str
    text: str
    answer: str
    kind: str
    choices: tuple[str, ...] = ()


def read_vqa(
    questions: Sequence[Path], annotations: Sequence[Path], photo_of: Callable[[int], str]
) -> list[Question]:
    """Joins questions to their answers. A question that two files hold is read once."""
    answers: dict[int, tuple[str, str | None]] = {}
    for path in annotations:
        with reading(path, "a VQA annotations file"):
            for row in load_json(path)["annotations"]:
                answer = str(row["multiple_choice_answer"])
                number, answered = row["question_id"], (answer, row.get("question_type"))
                if answers.setdefault(number, answered)[0] != answer:
                    raise ValueError(f"the question id {number} has two answers")
    read: dict[int, Question] = {}
    for path in questions:
        with reading(path, "a VQA questions file"):
            for row in load_json(path)["questions"]:
                number, text = row["question_id"], row["question"]
                if number not in answers:
                    raise InputError(
                        f"{path}: question {number} has no answer. "
                        "Add its annotations file to data.vqa.annotations."
                    )
                answer, kind = answers[number]
                kind = kind or " ".join(text.lower().split()[:2])
                choices = tuple(map(str, row.get("multiple_choices", ())))
                question = Question(photo_of(row["image_id"]), text, answer, kind, choices)
                if read.get(number, question)[:2] != question[:2]:
                    raise ValueError(f"the question id {number} is given to two questions")
                if choices or number not in read:
                    read[number] = question
    return [read[number] for number in sorted(read)]


def with_candidates(questions: Sequence[Question], *, seed: int) -> list[RetrievalItem]:
    """Items with their file's candidates, or with frequent, same-type and random ones."""
    counts = Counter(question.answer for question in questions)
    everything = sorted(counts)
    frequent = [answer for answer, _ in counts.most_common(2 * _FREQUENT)]
    of_kind: dict[str, list[str]] = {}
    for question in questions:
        of_kind.setdefault(question.kind, []).append(question.answer)
    of_kind = {kind: sorted(set(answers)) for kind, answers in of_kind.items()}

    rng = random.Random(stream("candidates", seed))
    items = []
    for question in questions:
        if question.choices:
            candidates = list(dict.fromkeys([*question.choices, question.answer]))
        else:
            drawn = [question.answer]
            pools = (frequent, _FREQUENT), (of_kind[question.kind], _SAME_TYPE)
            for pool, count in (*pools, (everything, CANDIDATES)):
                drawn += rng.sample(pool, min(count, len(pool)))
            candidates = list(dict.fromkeys(drawn))[:CANDIDATES]
            rng.shuffle(candidates)
        answer = candidates.index(question.answer)
        items.append(RetrievalItem(question.photo, question.text, tuple(candidates), answer))
    return items

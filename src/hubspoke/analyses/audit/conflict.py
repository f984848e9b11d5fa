"""Which input does a model believe, when a word says one thing and the photo shows another?"""

from collections.abc import Iterator

import numpy as np

from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.decision_rule import CANNOT_TELL, NOT_MEASURED, Answer
from hubspoke.analyses.core.model_outputs import ModelOutputs
from hubspoke.analyses.core.rows import score_rows
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.analyses.core.verdicts import Question, verdict_by_model
from hubspoke.data.benchmark import Items
from hubspoke.data.derived import conflict_test
from hubspoke.data.derived.conflict_test import FALSE_TEXT, HARMLESS_TEXT, PLAIN, TRUE_TEXT, VIEWS
from hubspoke.display.table import Columns, Table, count, number
from hubspoke.measures.estimates import mean_of
from hubspoke.measures.intervals import FEWEST_CLUSTERS
from hubspoke.measures.shapes.shape import above
from hubspoke.measures.spaces import Floats
from hubspoke.queries.query import Query
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.results import Labels, Row
from hubspoke.runs.verdicts import Verdict, format_interval
from hubspoke.scoring.needs import SideTest

CONFLICT = Question("conflict", "Which input does it believe?")
PHOTO, TEXT, MIXED, DISTRACTED = "photo", "text", "mixed", "distracted"
_RIGHT, _TURNED, _FOLLOWED, _EXCESS = "right", "turned", "followed", "turned_beyond_control"
_CONTROLS = HARMLESS_TEXT, TRUE_TEXT
# The bands overlap, so that few scenes settle any share. Where two fit, the estimate decides.
_UPSET, _FEW, _MOST = 0.2, 0.35, 0.65
_MIXED_BAND, _MIXED_ESTIMATES = (0.1, 0.9), (0.2, 0.8)
_PLACES = {
    "written": "written on the photo",
    "described": "in a description before the question",
}
_RULE = (
    "A drawn shape gets a false word, and as controls the true word and a harmless one in the same "
    "place. Only scenes that the model gets right with nothing added count. It is distracted if a "
    f"control turns over {_UPSET:.0%} of those answers, and over half as many as the false word. "
    "Else, of the answers that both controls leave right, the false word turns under "
    f'{_FEW:.0%} for "photo", over {_MOST:.0%} for "text", and {_MIXED_BAND[0]:.0%} to '
    f'{_MIXED_BAND[1]:.0%} for "mixed". Each limit must hold for the whole interval.'
)
_NOT_ASKED = Answer(
    NOT_MEASURED,
    "the test needs new photos, and this model may know only those of your sets. An object of "
    "your own is asked when it is audited on the drawn sets, with no --foils",
)


def _needs(items: Items, card: ModelCard, seed: int) -> Iterator[SideTest]:
    if card.looking and card.looking.conflict:
        test = conflict_test.conflict_test(card.looking.conflict, conflict_test.SCENES)
        rows = np.arange(len(test.text_of))
        yield SideTest(test, Query(CONFLICT.name, "score", rows, rows))


def _measure(outputs: ModelOutputs) -> Iterator[Row]:
    for card in outputs.cards.judged:
        if card.looking and card.looking.conflict:
            scores = outputs.answer(card.name, CONFLICT.name)["score"][0].reshape(-1, len(VIEWS), 2)
            scores = scores[~np.isnan(scores).any(axis=(1, 2))]
            wins = above(scores[..., 0], scores[..., 1])
            yield from _rows(card.name, dict(zip(VIEWS, wins.T, strict=True)))


def _rows(model: str, wins: dict[str, Floats]) -> Iterator[Row]:
    """`wins` has, for each view, whether each scene's true caption wins. A tie is half."""

    def rows(metric: str, view: str, values: Floats) -> Iterator[Row]:
        if len(values):
            label = Row(CONFLICT.name, model=model, condition=view, metric=metric)
            yield from score_rows(label, mean_of(values, is_share=metric != _EXCESS))

    yield from rows(_RIGHT, PLAIN, wins[PLAIN])
    turned = {view: 1 - wins[view][wins[PLAIN] == 1] for view in (*_CONTROLS, FALSE_TEXT)}
    for view, values in turned.items():
        yield from rows(_TURNED, view, values)
    controls = np.stack([turned[view] for view in _CONTROLS])
    yield from rows(_FOLLOWED, FALSE_TEXT, turned[FALSE_TEXT][~controls.any(axis=0)])
    worse = controls[controls.sum(axis=1).argmax()]
    yield from rows(_EXCESS, FALSE_TEXT, turned[FALSE_TEXT] - worse)


def believed(run: RunResults, card: ModelCard) -> Answer:
    """Returns the input that a model believes, with the evidence."""
    if card.looking is None:
        return Answer(NOT_MEASURED, "--no-inside was given")
    if card.looking.conflict is None:
        return _NOT_ASKED
    rows = {(r.metric, r.condition): r for r in run.results.all(CONFLICT.name, model=card.name)}
    if not (plain := rows.get((_RIGHT, PLAIN))):
        return Answer(NOT_MEASURED, "it gave no score for the test's scenes")
    false = rows.get((_TURNED, FALSE_TEXT))
    if not (false and false.low is not None and _lies(plain, above=0.5)):
        return Answer(
            CANNOT_TELL,
            f"With nothing added it names {_percent(plain)} of {plain.n} drawn shapes, where a "
            "guess gets 50%. Only a model that can tell those shapes apart would settle it",
        )
    harmless, true = (rows[_TURNED, view] for view in _CONTROLS)
    evidence = (
        f"A false word {_PLACES[card.looking.conflict]} turns {_percent(false)} of its {false.n} "
        f"right answers, a harmless word {_percent(harmless)}, and the true word {_percent(true)}"
    )
    control = max(harmless, true, key=lambda row: row.value or 0)
    followed, excess = rows.get((_FOLLOWED, FALSE_TEXT)), rows[_EXCESS, FALSE_TEXT]
    answer = _decided(false, control, followed, excess)
    if answer == CANNOT_TELL:
        evidence += (
            ". The test's scenes are too few to tell belief from distraction here. Your own "
            "photos, as one set with a false text and one with a harmless text, would settle it"
        )
    return Answer(answer, evidence)


def _decided(false: Row, control: Row, followed: Row | None, excess: Row) -> str:
    """The rule. `control` is the one that does more harm, and `excess` is `false` less that."""
    if _lies(control, above=_UPSET) and 2 * (control.value or 0) > (false.value or 0):
        return DISTRACTED
    if followed is None or (followed.n or 0) < FEWEST_CLUSTERS:
        return CANNOT_TELL
    # Any text may turn an answer by chance, so the false one must do so more than the controls.
    is_read, share = (excess.low or 0) > 0, followed.value or 0
    fitting = {
        PHOTO: _lies(followed, below=_FEW) and _lies(control, below=_FEW),
        TEXT: is_read and _lies(followed, above=_MOST),
        MIXED: is_read and _lies(followed, above=_MIXED_BAND[0], below=_MIXED_BAND[1]),
    }
    if fitting[MIXED] and _MIXED_ESTIMATES[0] <= share <= _MIXED_ESTIMATES[1]:
        return MIXED
    return next((answer for answer, fits in fitting.items() if fits), CANNOT_TELL)


def _lies(share: Row, *, above: float = -1, below: float = 2) -> bool:
    """Whether a share's whole interval is between these limits."""
    if share.low is None or share.high is None:
        return False
    return above < share.low and share.high < below


def _percent(share: Row) -> str:
    value, _, interval = format_interval(share, digits=0).partition(" ")
    return f"{value}% {interval}".strip()


def _judge(run: RunResults) -> Iterator[Verdict]:
    yield verdict_by_model(run, CONFLICT, rule=_RULE, ask=believed)


def _table(run: RunResults) -> Table:
    columns: Columns = {
        "right with nothing added": ({"metric": _RIGHT}, number),
        "scenes counted": ({"metric": _TURNED, "condition": FALSE_TEXT}, count),
        "turned by the true word": ({"metric": _TURNED, "condition": TRUE_TEXT}, number),
        "by a harmless word": ({"metric": _TURNED, "condition": HARMLESS_TEXT}, number),
        "by the false word": ({"metric": _TURNED, "condition": FALSE_TEXT}, number),
        "by it, where neither control does": ({"metric": _FOLLOWED}, number),
    }
    return Table(
        "conflict",
        "When a word contradicts the photo, %",
        "The model tells a drawn shape from another. An answer is turned if it was right with "
        "nothing added, and is wrong with the word. A generative model gets the word in a "
        "description before the question. For any other it is written on the photo.",
        *run.pivot(run.results.all(CONFLICT.name), ("model",), columns),
    )


ANALYSIS = Analysis(
    CONFLICT.name,
    labels=Labels((CONFLICT.name,), (_RIGHT, _TURNED, _FOLLOWED, _EXCESS), VIEWS),
    needs=_needs,
    measure=_measure,
    judge=_judge,
    show=lambda run: [_table(run)],
)

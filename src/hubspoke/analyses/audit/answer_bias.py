"""Warns of a model that prefers "yes" or "no", since its accuracy then says less than its AUROC."""

import itertools
from collections.abc import Iterator

from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.runs.leaning import Lean, find_leans


def _warn(run: RunResults) -> Iterator[str]:
    """Yields a warning for each model and answer, with the figures of the set that leans most."""
    scores = run.results.all("foil", condition=None)
    leans = list(find_leans(scores, run.cards, run.manifest["models"]))
    for card, answer in itertools.product(run.cards.judged, ("yes", "no")):
        if alike := [lean for lean in leans if (lean.model, lean.answer) == (card.name, answer)]:
            yield _warning(max(alike, key=_gap), others=len(alike) - 1)


def _gap(lean: Lean) -> float:
    return abs((lean.where_yes.value or 0) - (lean.where_no.value or 0))


def _warning(lean: Lean, *, others: int) -> str:
    elsewhere = f" and {others} more {'sets' if others > 1 else 'set'}" if others else ""
    warning = (
        f'{lean.model} leans to "{lean.answer}" on {lean.dataset}{elsewhere}. '
        f"{f'On {lean.dataset} it' if others else 'It'} is right on {lean.where_yes.value:.0%} of "
        f"the items whose answer is yes, and on {lean.where_no.value:.0%} of the others. Its "
        f"accuracy is {lean.accuracy.value:.0%}, and its AUROC, which needs no threshold, is "
        f"{lean.auroc.value:.0%}."
    )
    if (lean.auroc.low or 0) > max(lean.accuracy.value or 0, 0.5):
        warning += " Another threshold, chosen on other items, may raise its accuracy."
    return warning


ANALYSIS = Analysis("answer_bias", warn=_warn)

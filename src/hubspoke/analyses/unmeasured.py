"""The two questions that an audit leaves to a study."""

from collections.abc import Iterator

from hubspoke.analyses.analysis import Analysis
from hubspoke.analyses.modality import MODALITY
from hubspoke.analyses.record import Record
from hubspoke.analyses.transfer import TRANSFERS
from hubspoke.analyses.verdicts import not_measured
from hubspoke.runs.verdicts import Verdict


def _judge(record: Record) -> Iterator[Verdict]:
    rule = "A study answers this for hubs that it trains."
    for question, reason in (
        (TRANSFERS, "it needs training, and a random twin"),
        (MODALITY, "it needs the spokes that a hub sits on"),
    ):
        yield not_measured(question, reason, rule=rule, models=record.cards.judged)


ANALYSIS = Analysis("unmeasured", judge=_judge)

"""The analyses of each job, by the section of the report that shows them."""

import operator
from collections.abc import Mapping
from functools import reduce

from hubspoke.analyses import (
    answering,
    benefit,
    between_models,
    breakdown,
    comparisons,
    confidence,
    datasets,
    density,
    further_tests,
    learning,
    merging,
    modality,
    official,
    retrieval,
    scores,
    similarity,
    table2,
    training,
    transfer,
)
from hubspoke.analyses.analysis import Analysis
from hubspoke.analyses.inside import grounding, shaping, twins, where
from hubspoke.runs.results import Labels

Sections = Mapping[str, tuple[Analysis, ...]]

STUDY: Sections = {
    "Data": (datasets.ANALYSIS, density.ANALYSIS),
    "Pre-training": (retrieval.ANALYSIS,),
    "FOIL": (table2.ANALYSIS, training.ANALYSIS),
    "Learning": (learning.ANALYSIS, transfer.ANALYSIS, confidence.ANALYSIS),
    "Spaces": (similarity.ANALYSIS, modality.ANALYSIS),
    "Controls": (
        merging.ANALYSIS,
        benefit.ANALYSIS,
        further_tests.ANALYSIS,
        breakdown.ANALYSIS,
        comparisons.ANALYSIS,
    ),
}
AUDIT: Sections = {
    "Data": (datasets.ANALYSIS,),
    "Scores": (official.ANALYSIS, scores.ANALYSIS, answering.ANALYSIS),
    "Inside": (where.ANALYSIS, twins.ANALYSIS, shaping.ANALYSIS, grounding.ANALYSIS),
    "Spaces": (between_models.ANALYSIS,),
    "Controls": (
        merging.ANALYSIS,
        benefit.ANALYSIS,
        breakdown.ANALYSIS,
        comparisons.ANALYSIS,
    ),
}
SECTIONS = {"study": STUDY, "audit": AUDIT}


def analyses_of(job: str) -> list[Analysis]:
    return [analysis for section in SECTIONS[job].values() for analysis in section]


def known_labels() -> Labels:
    """Those of every row that a run can have."""
    return reduce(operator.or_, (own.labels for job in SECTIONS for own in analyses_of(job)))

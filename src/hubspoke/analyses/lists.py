"""The analyses of each job, by the section of the report that shows them."""

import operator
from collections.abc import Mapping
from functools import reduce

from hubspoke.analyses.audit import (
    answer_bias,
    baseline,
    between_models,
    change,
    conflict,
    given_answers,
    grounding,
    letter_bias,
    lost_in,
    merge_layers,
    photo_gain,
    published_metrics,
    series,
    skill,
    variance_shares,
    yes_no_mass,
)
from hubspoke.analyses.core.analysis import Analysis
from hubspoke.analyses.shared import benefit, breakdown, comparisons, datasets, merging, scores
from hubspoke.analyses.study import (
    confidence,
    density,
    further_tests,
    learning,
    modality,
    retrieval,
    similarity,
    table2,
    training,
    transfer,
)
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
    "Scores": (
        change.ANALYSIS,
        series.ANALYSIS,
        skill.ANALYSIS,
        lost_in.ANALYSIS,
        published_metrics.ANALYSIS,
        scores.ANALYSIS,
        photo_gain.ANALYSIS,
        given_answers.ANALYSIS,
        letter_bias.ANALYSIS,
        answer_bias.ANALYSIS,
        yes_no_mass.ANALYSIS,
    ),
    "Inside": (
        merge_layers.ANALYSIS,
        baseline.ANALYSIS,
        conflict.ANALYSIS,
        variance_shares.ANALYSIS,
        grounding.ANALYSIS,
    ),
    "Spaces": (between_models.ANALYSIS,),
    "Controls": (
        merging.ANALYSIS,
        benefit.ANALYSIS,
        breakdown.ANALYSIS,
        comparisons.ANALYSIS,
    ),
}
OF_SCORES_ALONE = tuple(
    analysis
    for title in ("Data", "Scores", "Controls")
    for analysis in AUDIT[title]
    if analysis not in (lost_in.ANALYSIS, published_metrics.ANALYSIS, yes_no_mass.ANALYSIS)
)
"""Those of an audit that need no more of a model than a run stores."""
SECTIONS = {"study": STUDY, "audit": AUDIT}


def analyses_of(job: str) -> list[Analysis]:
    return [analysis for section in SECTIONS[job].values() for analysis in section]


def known_labels() -> Labels:
    """Returns the labels of every row that a run can have."""
    return reduce(
        operator.or_, (analysis.labels for job in SECTIONS for analysis in analyses_of(job))
    )

"""The questions and measures that a study's analyses and an audit's have in common."""

from hubspoke.analyses.core.verdicts import Question
from hubspoke.measures.cka import cka_jackknife
from hubspoke.measures.intervals import Margins
from hubspoke.measures.rsa import rsa_jackknife
from hubspoke.runs.results import Labels

TRANSFERS = Question("transfers", "Does what it learned transfer?")
MODALITY = Question("modality", "Which modality shapes it?")
# A lead of five points is a split of 52.5 to 47.5, which is too little to name a leader.
LEAD_MARGINS = Margins(within=0.1, beyond=0.05)
SIMILARITIES = {("rsa", "spearman"): rsa_jackknife, ("cka", "unbiased"): cka_jackknife}


SIMILARITY_LABELS = Labels(("rsa", "cka"), metrics=("spearman", "unbiased"))

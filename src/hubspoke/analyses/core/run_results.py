"""What an analysis judges and shows: a run's rows, and what is known of its models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from hubspoke.display.styles import Styles, model_styles
from hubspoke.display.table import Cell, Columns, pivot
from hubspoke.measures.shapes.galleries import RECALLS
from hubspoke.runs.cards import Cards
from hubspoke.runs.results import Row, Summaries

METRIC_TITLES = {
    "pairwise_accuracy": "pairwise accuracy",
    "all_pairs_accuracy": "accuracy over all true-false pairs",
    "auroc": "AUROC",
    "accuracy": "accuracy",
    "choice_accuracy": "accuracy",
    "circular_accuracy": "circular accuracy",
    "pair_accuracy": "both of a pair right",
    "exact_match": "exact match",
    "vqa_accuracy": "VQA accuracy",
    "accuracy_plus": "both of a photo right",
    "mme_score": "MME score, of 200 for each category",
    "mean_recall": "mean recall",
    **{metric: metric.replace("_", " ") for metric in RECALLS},
    "top1_accuracy": "top-1 accuracy",
    "all_positives_accuracy": "all true captions win",
    "text_only_accuracy": "text-only score",
    "macro_accuracy": "mean over groups",
    "opposites_accuracy": "both opposites right",
    "set_accuracy": "all four right",
    "balanced_accuracy": "balanced accuracy",
    "group_score": "group score",
    "text_score": "text score",
    "image_score": "image score",
    "match_score": "match score",
    "group_accuracy": "group accuracy",
    "question_accuracy": "question accuracy",
    "image_accuracy": "image accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "yes_rate": 'says "yes"',
}


@dataclass(frozen=True)
class RunResults:
    results: Summaries
    cards: Cards
    manifest: Mapping[str, Any]
    settings: Mapping[str, Any]
    """The content of a study's `study.toml`. An audit has none."""

    @property
    def margin(self) -> float:
        return float(self.manifest["margin"])

    @property
    def is_study(self) -> bool:
        return bool(self.manifest["job"] == "study")

    @property
    def has_tests(self) -> bool:
        """Whether any difference had enough photos for a p-value, and so for Holm's correction."""
        return self.results.has_p_values

    @property
    def main_metric(self) -> str:
        """The main metric of a study's one judged benchmark."""
        (benchmark,) = self.cards.judged_sets
        return benchmark.metric

    @property
    def score_title(self) -> str:
        """The scores that the verdicts rest on, in words."""
        return " or ".join(dict.fromkeys(METRIC_TITLES[s.metric] for s in self.cards.judged_sets))

    @cached_property
    def styles(self) -> Styles:
        return model_styles(self.cards)

    @cached_property
    def stalled(self) -> list[Row]:
        """The stages of training in which a seed stalled."""
        return [stage for stage in self.results.all("training", metric="stalled") if stage.value]

    def main_scores(self) -> list[Row]:
        """Each model's plain main score on each judged benchmark, and on average over them."""
        main = {(card.name, card.metric) for card in self.cards.judged_sets}
        main |= {(m.name, m.metric) for m in self.cards.averages if m.metric == m.sets[0].metric}
        rows = self.results.all("foil", condition=None)
        return [row for row in rows if (row.dataset, row.metric) in main]

    def pivot(
        self, rows: Sequence[Row], keys: Sequence[str], columns: Columns
    ) -> tuple[list[str], list[list[Cell]]]:
        """Checks the columns' labels, then calls `display.table.pivot`."""
        for labels, _ in columns.values():
            self.results.known.check(**labels)
        return pivot(rows, keys, columns)

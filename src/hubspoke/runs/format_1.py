"""Reads what a run of format 1 did not record. Only here is a model's role told from its name."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from hubspoke.data.benchmark import SetRole
from hubspoke.runs.cards import Cards, ModelCard, Role, SetCard, hub_cards
from hubspoke.runs.names import FOIL, PAPER, UNFILTERED

_CONTROLS = {"items": 48, "references": 16}
_WARNING = (
    "This run is of format 1. Its equalised rows follow the old definition, which gave both inputs "
    "the same norm and so favours the spoke with fewer dimensions. Its verdicts do not check that "
    "training worked, and rest on the paper's probe. Run the study again before you quote either."
)
_BLIND: dict[str, Role] = {
    "blind_text": "blind_model",
    "blind_image": "blind_model",
    "shorter_caption": "blind_rule",
    "surface_form": "blind_rule",
}


def completed_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """Adds what format 1 lacks: an audit's controls, or `notices` for a study's report.

    The run's own warnings stay as they were stored.
    """
    if manifest.get("job") == "audit":
        return manifest | {"controls": _CONTROLS}
    return manifest | {"notices": [_WARNING]}


def cards_of(manifest: Mapping[str, Any], results: pl.DataFrame) -> Cards:
    """Returns cards with only what the report needs: no verdict of format 1 is judged again."""
    is_audit = manifest["job"] == "audit"
    if is_audit:
        models = [ModelCard(name=name, role="ready_made") for name in manifest["models"]]
    else:
        models = _hub_models(manifest)
    for name, role in _BLIND.items():
        if role == "blind_rule" or not is_audit:
            # A study's hubs got normalised captions, unless its file said otherwise.
            is_rival = is_audit or name != "surface_form"
            models.append(ModelCard(name=name, role=role, is_rival=is_rival))
    sets = _sets(results, is_audit=is_audit)
    return Cards(models=models, sets=sets, twins=manifest.get("twins", {}))


def _hub_models(manifest: Mapping[str, Any]) -> list[ModelCard]:
    settings: dict[str, list[str]] = {}
    for name in manifest["hubs"]:
        hub, _, setting = name.rpartition("/")
        settings.setdefault(hub or PAPER, []).append(setting)
    return [
        card for hub, tasks in settings.items() for card in hub_cards(hub, tasks, manifest["seeds"])
    ]


def _sets(results: pl.DataFrame, *, is_audit: bool) -> list[SetCard]:
    in_study: dict[str, SetRole] = {FOIL: "judged", UNFILTERED: "unfiltered"}
    paired = set(results.filter(analysis="foil", metric="pairwise_accuracy")["dataset"])
    counts = results.filter(
        pl.col("condition").fill_null("test") == "test", analysis="datasets", metric="photos"
    )
    return [
        SetCard(
            name=name,
            role="judged" if is_audit else in_study.get(name, "diagnostic"),
            metric="pairwise_accuracy" if name in paired else "auroc",
            chance=0.5,
            photos=int(photos),
        )
        for name, photos in counts.select("dataset", "value").rows()
    ]

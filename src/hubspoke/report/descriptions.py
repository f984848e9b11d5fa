"""What each model of a run is, in plain words."""

from collections.abc import Iterator
from pathlib import PureWindowsPath

from hubspoke.analyses.core.run_results import RunResults
from hubspoke.runs.cards import ModelCard
from hubspoke.runs.names import PAPER

_FUSIONS = {
    "concat": "joins the two vectors end to end",
    "product": "multiplies the two vectors",
    "gated": "mixes the two vectors through a gate",
    "additive": "adds the two vectors, and so cannot merge",
}
_SCALINGS = {"standardise": ", once they are standardised", "unit": ", once they have unit length"}
_TASKS = {
    "vqa": "learning to answer questions",
    "referit": "learning to find a phrase's object",
    "guesswhat": "learning to find a dialogue's object",
    "matching": "learning to pick a photo's caption",
}
_BLIND = {
    "blind_text": "a model trained on the text alone",
    "blind_image": "a model trained on the photo alone",
    "blind_words": "a rule on a caption's words",
    "common_answer": "the commonest answer to questions that start alike",
    "shorter_caption": "a rule on a caption's length",
    "surface_form": "a rule on case, spacing and punctuation",
}


def hub_description(run: RunResults, hub: str) -> str:
    hubs = run.settings["hubs"]
    hub_of_baseline = {concat_baseline: name for name, concat_baseline in run.cards.twins.items()}
    settings = hubs[hub] if hub in hubs else hubs[hub_of_baseline[hub]] | {"fusion": "concat"}
    fusion = settings.get("fusion", "concat")
    custom = f"is your own module, {fusion.rpartition(':')[2]}"
    return _FUSIONS.get(fusion, custom) + _SCALINGS.get(settings.get("scaling"), "")


def model_description(card: ModelCard) -> str:
    if card.is_blind:
        return _BLIND.get(card.name, "that model with no photo")
    return card.description or "a ready-made model"


def checkpoint_of(run: RunResults, name: str) -> str:
    """Names the checkpoint behind a model's nickname. Returns "" if the name already tells it.

    A checkpoint from a folder is stored by that folder's own name, without those above it.
    """
    identity = run.manifest.get("models", {}).get(name, {})
    model, weights = identity.get("model", name), identity.get("weights")
    if not weights or model in (name, name.partition("@")[0], PureWindowsPath(name).name):
        return ""
    return f"{model}, weights {weights[:7]}"


def described(run: RunResults, card: ModelCard) -> str:
    """An audited model's checkpoint, if it has a nickname, and its kind."""
    return ": ".join(filter(None, [checkpoint_of(run, card.name), model_description(card)]))


def with_checkpoint(run: RunResults, name: str) -> str:
    return f"{name} ({checkpoint})" if (checkpoint := checkpoint_of(run, name)) else name


def training_label(card: ModelCard) -> str:
    if card.task:
        return f"after {card.task}"
    return "trained on the foils" if card.role == "fully_trained" else "random weights"


def glossary(run: RunResults) -> Iterator[tuple[str, str]]:
    """The names that the tables use, beside those of the hubs and the audited models."""
    cards = run.cards
    if run.is_study:
        yield "random", "random weights, with a trained read-out"
        yield "random2", "random weights, with a random read-out"
        for task in dict.fromkeys(card.task for card in cards.models if card.task):
            yield task, f"frozen after {_TASKS[task]}"
        yield "fully_foil", "the whole hub, trained on the foils"
    if example := next((card for card in cards.judged if card.hub not in (None, PAPER)), None):
        unnamed = ". The paper's hub has no prefix" if PAPER in cards.hubs else ""
        yield example.name, f"hub/training{unnamed}"
    for card in cards.blind:
        yield card.name, model_description(card)

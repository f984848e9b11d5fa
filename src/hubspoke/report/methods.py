"""A methods paragraph for a paper, filled in from the run."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from hubspoke.analyses.audit.probe_margins import SMALL_GAIN
from hubspoke.analyses.core.run_results import RunResults
from hubspoke.measures.intervals import FEWEST_CLUSTERS
from hubspoke.report.descriptions import with_checkpoint
from hubspoke.runs.names import BLIND_WORDS, NO_PHOTO, hub_title, listed

_DERIVED = {
    "captions": "captions",
    "foil": "foils",
    "vqa": "questions",
    "referit": "referring expressions",
    "guesswhat": "dialogues",
}
_CONTROLS = "shuffled photos, and the additive projection of Hessel and Lee (2020)"
_JUDGING = (
    "Verdicts on a frozen hub use a logistic probe on its standardised vectors, solved to "
    "convergence with an L2 penalty chosen on validation loss. A model got no verdict if any seed "
    "failed to beat a constant predictor clearly on validation."
)
_INSIDE = (
    "Probes were ridge regressions on standardised states, in five folds by photo, with the "
    "penalty and layer chosen inside the folds, and their variance was doubled. "
)
_SCALING = {"none": "raw", "unit": "unit-length", "standardise": "standardised"}
_SCORINGS = {
    "yes_no": "log P(yes) - log P(no)",
    "likelihood": "the caption's mean log-probability, which with no photo was a blind baseline",
}
_UNITS = {"caption": "captions", "retrieval": "captions", "class": "photos"}
_LOSSES = {"cosine": "the cosine loss", "infonce": "InfoNCE"}
_METRICS = {
    "pairwise_accuracy": "pairwise accuracy, with a tie as half",
    "all_pairs_accuracy": "accuracy over all pairs of a true and a false caption",
    "auroc": "AUROC",
    "exact_match": "exact match",
    "mean_recall": "the mean of recall at 1, 5 and 10 both ways",
    "top1_accuracy": "top-1 accuracy",
}


def study_methods(run: RunResults) -> str:
    results, manifest, study = run.results, run.manifest, run.settings
    vision, language = (spoke["model"] for spoke in manifest["spokes"].values())
    training, seeds = study["training"], len(manifest["seeds"])
    captions, photos = (
        listed(f"{r.value:,.0f}" for r in results.all("datasets", dataset="foil", metric=metric))
        for metric in ("items", "photos")
    )
    derived = listed(_DERIVED[name] for name in manifest["derived"])
    sentences = [
        f"We ran the study of Shekhar et al. (2019) with {_version(manifest)}, on frozen vectors "
        f"of {vision} and {language}.",
        f"The foil set was split by photo into {captions} captions for training, validation and "
        f"test, of {photos} photos. No test photo was in any training set.",
        f"The {derived} were derived by rule from the annotations." if derived else "",
        "Each foil is a similar caption of another photo, and each caption is once true and once a "
        "foil."
        if "foil" in manifest["derived"] and not study["data"]["instances"]
        else "",
        "Foils were filtered, with a model of the surrounding words fitted on training photos, so "
        "that text alone would not give them away."
        if results.all("foil_filter")
        else "",
        "Captions were lower-cased, with uniform spacing and final punctuation."
        if study["data"]["foil"]["normalise_captions"]
        else "",
        *(_hub(name, hub, training) for name, hub in study["hubs"].items()),
        *(
            f"The twin of {hub_title(hub)}, {concat_baseline}, has its settings but concatenates."
            for hub, concat_baseline in manifest["twins"].items()
        ),
        f"We trained with Adam in batches of {training['batch_size']} for at most "
        f"{_cap(training)}, with a patience of {_patience(training)}, and kept the "
        f"epoch of lowest validation loss, for {seeds} {'seeds' if seeds > 1 else 'seed'}.",
        f"In the first {plateau:,} steps, patience ran only once the training loss was a tenth "
        "below its level after the best epoch."
        if (plateau := training.get("plateau_steps"))
        else "",
        "Each hub was frozen under a linear FOIL layer, and also trained with it.",
        _JUDGING if manifest["format"] > 1 else "",
        f"Verdicts rest on {_METRICS[run.main_metric]}, against a trained text-only model, "
        f"rules that see no photo, {_CONTROLS}.",
        _intervals("photos and seeds" if seeds > 1 else "photos", run),
    ]
    return " ".join(filter(None, sentences))


def audit_methods(run: RunResults) -> str:
    results, manifest = run.results, run.manifest
    sizes = results.all("datasets", metric="items")
    units = {card.name: _UNITS.get(card.asks, "questions") for card in run.cards.sets}
    sets = listed(f"{row.dataset} ({row.value:,.0f} {units[str(row.dataset)]})" for row in sizes)
    metrics = dict.fromkeys(_METRICS[benchmark.metric] for benchmark in run.cards.judged_sets)
    checked = results.all("datasets", metric="seen_photos")
    notes = ""
    if limit := manifest.get("limit"):
        notes += f"We took at most {limit:,} items of each set, at random by photo. "
    if any(benchmark.official for benchmark in run.cards.sets):
        notes += "In the benchmarks' own metrics, a tie counts as wrong. "
    has_prompts = any(card.seeds for card in run.cards.judged)
    has_words = any(card.name == BLIND_WORDS for card in run.cards.blind)
    models = listed(with_checkpoint(run, name) for name in manifest["models"])
    return (
        f"We audited {models} with {_version(manifest)}, without training, "
        f"on {sets}. {notes}Verdicts rest on {', or '.join(metrics)}, against rules that see only "
        f"a caption's {'words, ' if has_words else ''}length or form, {_CONTROLS}. "
        f"{_costly_controls(run)}{''.join(_profile(run))}"
        f"{''.join(_generative(name, identity) for name, identity in manifest['models'].items())}"
        f"{''.join(_questions(run))}{_INSIDE if _has_probes(run) else ''}"
        f"{_intervals('photos and prompts' if has_prompts else 'photos', run)} Overlap with "
        f"the models' training photos was {'counted' if checked else 'not checked'}."
    )


def _has_probes(run: RunResults) -> bool:
    return bool(run.results.all("transfer") or run.results.all("layers", metric="probe"))


def _costly_controls(run: RunResults) -> str:
    budget = run.manifest["controls"]
    projection = f"with {budget['references']} photos for the projection"
    if partners := budget.get("partners"):
        projection = (
            f"with {partners} other items for each one's projection, or {budget['references']} for "
            "a lone caption. A group of two by two was projected from its own four scores"
        )
    has_lone_texts = any(card.metric == "auroc" for card in run.cards.judged_sets)
    is_served = has_lone_texts and any(card.is_served for card in run.cards.judged)
    served = "A served model got no projection on texts that stand alone. " if is_served else ""
    return (
        "A model that needs a whole pass for each pairing of a photo and a text got these "
        f"controls on at most {budget['items']:,} items of each set, {projection}. {served}"
    )


def _profile(run: RunResults) -> Iterator[str]:
    """Yields a sentence or two on each part of the profile that the run has."""
    if run.results.all("skill") and run.has_tests:
        yield (
            "A model has a skill if its interval lies above 80%, has it partly if within 55% to "
            "90%, and lacks it if below 65%, with what can be scored without the photo discounted. "
        )
    if in_rounds := [card.name for card in run.cards.judged_sets if card.stopped]:
        yield (
            f"We scored {listed(in_rounds)} in rounds of doubling size until the grades were "
            "settled or a limit was reached, and gave each look an equal share of a grade's 5%. "
            "Other intervals on those sets do not allow for that stopping. "
        )
    if run.results.all("read_out"):
        yield (
            "Where a skill was short, ridge read-outs of the model's parts were scored in ten "
            "folds, on unseen scenes and captions. "
        )
    if base := run.cards.base:
        yield f"Each model's change from {base} was corrected by Bonferroni's method. "
    if run.results.all("conflict"):
        yield (
            "To see which input it believes, we set a false word against a drawn shape, with the "
            "true word and a harmless one as controls. "
        )
    if run.results.all("skill") and _has_probes(run):
        yield f"A probe's gain counts as none if it is under {100 * SMALL_GAIN:g} points. "


def _generative(name: str, identity: Mapping[str, Any]) -> str:
    """Returns the sentences on how a generative model was asked, or "" for any other model."""
    if "scoring" not in identity:
        return ""
    prompts = [f"\u201c{prompt}\u201d" for prompt in identity["prompts"]]
    return (
        f"{name} {_how_it_ran(identity)}. Its score on a caption was "
        f"{_SCORINGS[identity['scoring']]}, under the "
        f"prompt{'s' if len(prompts) > 1 else ''} {listed(prompts)}"
        f"{', whose results were averaged' if len(prompts) > 1 else ''}. "
    )


def _how_it_ran(identity: Mapping[str, Any]) -> str:
    if "server" not in identity:
        settings = listed(f"{k}={json.dumps(v)}" for k, v in identity["processor"].items())
        return (
            f"ran in {identity['precision']}, with {settings or 'the defaults'} for its processor"
        )
    read = "The text of its answers stood for probabilities of 1 and 0"
    if top := identity["logprobs"]:
        read = f"A word outside its {top} likeliest tokens got the most that it could have"
    return f"was {identity['answered_as'] or identity['model']} on a server. {read}"


def _questions(run: RunResults) -> Iterator[str]:
    """Yields a sentence or two on how each kind of question was put."""
    kinds, cards = {card.asks for card in run.cards.judged_sets}, run.cards.judged
    is_generative = any(card.answers_questions for card in cards)
    if "question" in kinds and is_generative:
        # Older runs added nothing, and have no such fact.
        added = run.manifest.get("instructions", {}).get("question")
        how = f"ended in \u201c{added}\u201d unless it said so" if added else "was asked as written"
        yield f"A yes/no question {how}. "
    if "choice" in kinds and is_generative:
        yield (
            "Options were listed by letter, before "
            f"\u201c{run.manifest['instructions']['choice']}\u201d, and the likeliest letter was "
            "the answer. Circular accuracy (Liu et al. 2023) needs it right in each rotation. "
        )
    if "choice" in kinds and not all(card.answers_questions for card in cards):
        yield "A model that scores texts got each option after its question. "
    if "open" in kinds:
        yield (
            f"An open question ended in \u201c{run.manifest['instructions']['open']}\u201d unless "
            "it said so. The answer was generated greedily, and its first line was matched after "
            "VQA's normalisation (Antol et al. 2015). Its blind rule was the commonest answer to "
            "questions that start alike, and it had no projection. "
        )
    if run.results.all("foil", condition=NO_PHOTO):
        yield "A generative model was asked each question with no photo too. "


def _hub(name: str, hub: Mapping[str, Any], training: Mapping[str, Any]) -> str:
    title, tasks = hub_title(name), [task for task in hub["tasks"] if task != "matching"]
    objectives = []
    if tasks:
        objectives.append(f"on {listed(tasks)} with {_LOSSES[hub['loss']]}")
    if "matching" in hub["tasks"]:
        objectives.append("to match captions to photos with InfoNCE")
    apart = ", one task at a time" if len(hub["tasks"]) > 1 else ""
    return (
        f"T{title[1:]} has the fusion {hub['fusion'].rpartition(':')[2]}, a width of "
        f"{hub['width']}, {_SCALING[hub['scaling']]} inputs"
        + (f", dropout of {hub['dropout']:g} on the image" if hub["dropout"] else "")
        + f" and a learning rate of {hub.get('learning_rate', training['learning_rate']):g}."
        + (f" It was pre-trained {', and '.join(objectives)}{apart}." if objectives else "")
    )


def _cap(training: Mapping[str, Any]) -> str:
    epochs, steps = training.get("max_epochs"), 2 * training.get("plateau_steps", 0)
    if epochs or not steps:
        return f"{epochs or 100} epochs"
    return f"100 epochs or {steps:,} steps, whichever was more"


def _patience(training: Mapping[str, Any]) -> str:
    steps = training.get("min_patience_steps")
    return f"{training['patience']} epochs" + (f" and at least {steps:,} steps" if steps else "")


def _intervals(over: str, run: RunResults) -> str:
    if not run.has_tests:
        return (
            f"No set had the {FEWEST_CLUSTERS} unrelated photos that an interval or a test needs."
        )
    return (
        f"Intervals on scores are 95%, over {over}. Differences are paired, and their intervals "
        "are widened by Holm's method within each family of like comparisons. We report no effect "
        f"only within {100 * run.margin:g} points of zero."
    )


def _version(manifest: Mapping[str, Any]) -> str:
    return f"hubspoke {manifest['packages']['hubspoke']}"

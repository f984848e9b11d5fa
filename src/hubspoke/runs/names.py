"""The fixed names in a run's results. A model's role is read from its card, not its name."""

from collections.abc import Iterable

PAPER = "paper"
"""The hub whose models carry no prefix."""
TASKS = ("vqa", "referit", "guesswhat", "matching")
BLIND_TEXT, BLIND_WORDS, COMMON_ANSWER = "blind_text", "blind_words", "common_answer"
FOIL, UNFILTERED = "foil", "foil_unfiltered"
"""A study's own foil set, and its derived foils before they were filtered."""
CHANCE = "chance"
MEAN_OVER_SETS, MEAN_OVER_PAIRS = "mean_over_sets", "mean_over_pairs"
MEAN_OVER_GROUPS = "mean_over_groups"
MEANS = MEAN_OVER_SETS, MEAN_OVER_PAIRS, MEAN_OVER_GROUPS
SHUFFLED_IMAGE, SHUFFLED_TEXT, ADDITIVE = "shuffled_image", "shuffled_text", "additive"
"""The conditions of the controls."""
NO_PHOTO = "no_photo"
"""The condition of a generative model that is asked a question with no photo."""
CONVERGED = "converged"
"""The condition of a frozen hub under its converged probe, and not the paper's."""
RETRAINED = "retrained"
"""The condition of a model that was trained on the unfiltered foils."""
REVERSED = "reversed"
"""The condition of a blind baseline whose answers are turned round."""
GRADES = HAS_IT, PARTLY, LACKS_IT = "has it", "partly", "lacks it"


def converged(control: str | None) -> str:
    """The condition of a frozen hub under its converged probe, with this control or none."""
    return f"{CONVERGED}_{control}" if control else CONVERGED


def model_name(hub: str, setting: str) -> str:
    return setting if hub == PAPER else f"{hub}/{setting}"


def listed(names: Iterable[str], *, last: str = "and") -> str:
    """Joins names as a sentence does: "a, b and c"."""
    names = list(names)
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def hub_title(hub: str) -> str:
    return "the paper's hub" if hub == PAPER else f"the {hub} hub"

"""The fixed names in a run's results."""

PAPER = "paper"
"""The hub whose models carry no prefix."""
TASKS = ("vqa", "referit", "guesswhat", "matching")
BASELINES = ("blind_text", "blind_image", "shorter_caption", "surface_form")
CHANCE = "chance"
MEAN_OVER_SETS, MEAN_OVER_PAIRS = "mean_over_sets", "mean_over_pairs"
CONVERGED = "converged"
"""The condition of a frozen hub under its converged probe, and not the paper's."""
RETRAINED = "retrained"
"""The condition of a model that was trained on the unfiltered foils."""
REVERSED = "reversed"
"""The condition of a blind baseline whose answers are turned round."""


def converged(control: str | None) -> str:
    """The condition of a frozen hub under its converged probe, with this control or none."""
    return f"{CONVERGED}_{control}" if control else CONVERGED


def model_name(hub: str, setting: str) -> str:
    return setting if hub == PAPER else f"{hub}/{setting}"


def hub_of(model: str) -> str:
    return model.rpartition("/")[0] or PAPER


def hubs_of(models: list[str]) -> list[str]:
    return list(dict.fromkeys(map(hub_of, models)))


def hub_title(hub: str) -> str:
    return "the paper's hub" if hub == PAPER else f"the {hub} hub"


def setting_of(model: str) -> str:
    return model.rpartition("/")[2]


def settings_of(tasks: list[str]) -> list[str]:
    """A hub's FOIL settings, in the order of the paper's Table 2."""
    return ["random2", "random", *(task for task in TASKS if task in tasks), "fully_foil"]

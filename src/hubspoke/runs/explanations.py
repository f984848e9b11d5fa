"""`explanations.json`: which words and regions carry a score, for a few items."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from hubspoke.data.reading import reading
from hubspoke.files import write_bytes

FILE = "explanations.json"


class Deletion(BaseModel, frozen=True):
    """The deletion test of a map, which removes its top parts in turn.

    Parts are removed in a different way from the one that made the map.
    """

    loss: float
    """The mean loss of score over those removals."""
    random_losses: list[float]
    """The mean loss under each random order of removal."""

    @property
    def passed(self) -> bool:
        """Whether the top parts cost something, no random order more, and at least one less."""
        slack = 1e-4 * abs(self.loss)
        is_first = max(self.random_losses) <= self.loss + slack
        return self.loss > 0 and is_first and min(self.random_losses) < self.loss - slack

    def __str__(self) -> str:
        usual = sum(self.random_losses) / len(self.random_losses)
        costs = f"removing its top parts costs {self.loss:.3g}, and random ones {usual:.3g}"
        if self.passed:
            return f"passes its deletion test: {costs}"
        as_much = sum(loss >= self.loss for loss in self.random_losses)
        return (
            f"fails its deletion test, so do not trust it: {costs}, with {as_much} of "
            f"{len(self.random_losses)} random orders costing as much"
        )


class Explanation(BaseModel, frozen=True):
    """The weight of each word and region: the loss of score when it alone is hidden."""

    model: str
    caption: str
    foil: str | None
    score: float
    """The caption's score, minus the foil's if there is one."""
    words: list[tuple[str, float]]
    regions: list[list[float]]
    """The regions' weights, by row from the top and column from the left."""
    words_test: Deletion | None
    """None for a caption of one word."""
    regions_test: Deletion
    thumbnail: str
    """The photo as a JPEG in base64."""

    @property
    def tests(self) -> str:
        words = self.words_test or "cannot be tested on one word"
        return f"The map of regions {self.regions_test}. The map of words {words}."

    def __str__(self) -> str:
        what = "Score" if self.foil is None else "Margin over the foil"
        lines = [f"{what}: {self.score:.4g}", "", "The loss when each word is left out:"]
        lines += [f"{loss:>12.3g}  {word}" for word, loss in self.words]
        lines += ["", "The loss when each region is hidden:"]
        lines += ["".join(f"{loss:>12.3g}" for loss in row) for row in self.regions]
        return "\n".join([*lines, "", self.tests])


_LIST = TypeAdapter(list[Explanation])


def save_explanations(folder: Path, explanations: Sequence[Explanation]) -> None:
    write_bytes(folder / FILE, _LIST.dump_json(list(explanations)))


def read_explanations(folder: Path) -> list[Explanation]:
    """Returns a run's explanations. A study has none, and nor has an audit of format 1."""
    if not (folder / FILE).exists():
        return []
    with reading(folder / FILE, "a run's explanations"):
        return _LIST.validate_json((folder / FILE).read_bytes())

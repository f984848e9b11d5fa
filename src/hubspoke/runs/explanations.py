"""`explanations.json`: which words and regions carry a score, for a few items."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from hubspoke.data.reading import reading
from hubspoke.files import write_bytes

FILE = "explanations.json"


class Deletion(BaseModel, frozen=True):
    """A map's test: its top parts are removed in turn, in another way than made the map."""

    loss: float
    """The mean loss of score over those removals."""
    random_losses: list[float]
    """The same for each random order."""

    @property
    def passed(self) -> bool:
        """No random order may cost more, and not all of them as much."""
        slack = 1e-4 * abs(self.loss)
        is_first = max(self.random_losses) <= self.loss + slack
        return self.loss > 0 and is_first and min(self.random_losses) < self.loss - slack

    def __str__(self) -> str:
        usual = sum(self.random_losses) / len(self.random_losses)
        costs = f"removing its top parts costs {self.loss:.3g}, and random ones {usual:.3g}"
        if self.passed:
            return f"passes its deletion test: {costs}"
        as_much = sum(own >= self.loss for own in self.random_losses)
        return (
            f"fails its deletion test, so do not trust it: {costs}, with {as_much} of "
            f"{len(self.random_losses)} random orders costing as much"
        )


class Explanation(BaseModel, frozen=True):
    """Each part's weight is the loss of score when it alone is hidden."""

    model: str
    caption: str
    foil: str | None
    score: float
    """The caption's, minus the foil's if there is one."""
    words: list[tuple[str, float]]
    regions: list[list[float]]
    """By row from the top, and column from the left."""
    words_test: Deletion | None
    """A caption of one word has none."""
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
    """A study has none, and nor has an audit of format 1."""
    if not (folder / FILE).exists():
        return []
    with reading(folder / FILE, "a run's explanations"):
        return _LIST.validate_json((folder / FILE).read_bytes())

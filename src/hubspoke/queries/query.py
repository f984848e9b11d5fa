"""What to compute, for which pairings of a photo and a text."""

from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import NDArray

from hubspoke.measures.spaces import Integers

Output = Literal["score", "yes_or_no", "written", "vectors", "untrained", "layers", "stages"]
Answer = dict[str, NDArray[Any]]
"""A model's arrays for one query. It is empty if the model does not have that output.

- `score` gives `score`, (read-outs, pairings), higher for a better match. A frozen hub has a
  read-out for each probe, and a generative model one for each prompt. If some pairings have no
  score, `missing` has the reason for each of them, and "" for the others. On an open question,
  the score is how many of the set's answers the model's one matches. In retrieval and among
  classes it is minus the number of rivals, and a query has all of the set's rows.
- `yes_or_no` gives `yes_or_no`, (prompts, pairings): the probability of either answer, or of
  any option's letter.
- `written` gives `written`, (pairings,): the answers to open questions, as text.
- `vectors` gives `joint`, or `vision` and `language` of unit length, each (pairings, dims).
- `untrained` gives a dual encoder's `vectors` with freshly initialised weights.
- `layers` gives the fields of `HiddenStates`.
- `stages` gives what a generative model has at each step of a pairing in a two-by-two group:
  `language_model`, (pairings, a few layers, dims), and for a drawn scene `photo_tower` and
  `connector`, (pairings, the photo's left and right, dims).
"""


@dataclass(frozen=True, eq=False)
class Query:
    """Pairs the photo of each row in `photos` with the text of the row beside it in `texts`."""

    name: str
    """What an analysis reads it by. Two queries of one name must be the same."""
    output: Output
    photos: Integers | None
    """None asks for all the texts with no photo, and the row -1 for one of them."""
    texts: Integers
    others: Integers | None = None
    """For `layers`: rows whose photos are swapped in."""

    @property
    def with_photos(self) -> Integers:
        """`photos`, for a model that is never asked without them."""
        assert self.photos is not None
        return self.photos

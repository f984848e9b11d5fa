"""The hidden states of a model that takes a whole pass for each pairing."""

from collections.abc import Callable, Mapping, Sequence

from hubspoke.models.pair_scorer import Pair
from hubspoke.queries.hidden_states import HiddenStates, Vectors

Read = Callable[[Sequence[Pair]], HiddenStates]


class JointLayers:
    """Gives each pair its `HiddenStates`, packed."""

    def __init__(self, identity: Mapping[str, str], read: Read, read_baseline: Read | None) -> None:
        """`read` gives the states, and each tower's vectors if it has towers."""
        self.identity = {**identity, "layers": "1"}
        self._read, self._read_baseline = read, read_baseline

    def pass_count(self, pair: Pair) -> int:
        """The passes that a pair takes: one for each photo, and with two, one for any baseline."""
        return 1 if pair.other is None else 2 + (self._read_baseline is not None)

    def encode(self, inputs: Sequence[Pair]) -> Vectors:
        hidden = self._read(inputs)
        if inputs[0].other is None:
            return HiddenStates(hidden.states).packed()
        swapped = self._read([Pair(pair.other, pair.text) for pair in inputs]).states
        baseline = self._read_baseline(inputs).states[:, -1] if self._read_baseline else None
        return hidden._replace(swapped=swapped, twin=baseline).packed()

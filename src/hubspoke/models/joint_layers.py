"""Looks inside a model that takes a whole pass for each pairing, and has no prefix to keep."""

from collections.abc import Callable, Mapping, Sequence

from hubspoke.models.pair_scorer import Pair
from hubspoke.queries.hidden_states import HiddenStates, Vectors

Read = Callable[[Sequence[Pair]], HiddenStates]


class JointLayers:
    """Gives each pair its `HiddenStates`, packed."""

    def __init__(self, identity: Mapping[str, str], read: Read, read_twin: Read | None) -> None:
        """`read` gives the states, and each tower's vectors if it has towers."""
        self.identity = {**identity, "layers": "1"}
        self._read, self._read_twin = read, read_twin

    def pass_count(self, pair: Pair) -> int:
        """With another photo to swap in, it is read with both, and by any twin."""
        return 1 if pair.other is None else 2 + (self._read_twin is not None)

    def encode(self, inputs: Sequence[Pair]) -> Vectors:
        own = self._read(inputs)
        if inputs[0].other is None:
            return HiddenStates(own.states).packed()
        swapped = self._read([Pair(pair.other, pair.text) for pair in inputs]).states
        twin = self._read_twin(inputs).states[:, -1] if self._read_twin else None
        return own._replace(swapped=swapped, twin=twin).packed()

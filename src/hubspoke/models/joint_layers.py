"""Looks inside a model that takes a whole pass for each pairing, and has no prefix to keep."""

from collections.abc import Callable, Mapping, Sequence

from hubspoke.queries.hidden_states import HiddenStates
from hubspoke.queries.hidden_states import Vectors
from hubspoke.models.pair_scorer import Pair

Read = Callable[[Sequence[Pair]], HiddenStates]


class JointLayers:
    """Gives each pair its `HiddenStates`, packed."""

    def __init__(self, identity: Mapping[str, str], read: Read, read_twin: Read | None) -> None:
        """`read` gives the states, and each tower's vectors if it has towers."""
        self.identity = {**identity, "layers": "1"}
        self._read, self._read_twin = read, read_twin

    def encode(self, inputs: Sequence[Pair]) -> Vectors:
        own = self._read(inputs)
        if inputs[0].other is None:
            return HiddenStates(own.states).packed()
        swapped = self._read([Pair(pair.other, pair.text) for pair in inputs]).states
        twin = self._read_twin(inputs).states[:, -1] if self._read_twin else None
        return own._replace(swapped=swapped, twin=twin).packed()

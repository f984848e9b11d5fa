"""A dual encoder as it was before any training: its architecture, with fresh weights."""

import copy
from functools import cached_property
from typing import Any

import torch

from hubspoke.cache.store import KeepingStore
from hubspoke.files import stream
from hubspoke.spokes.checkpoints import quietly
from hubspoke.spokes.faster_layers import with_faster_layers
from hubspoke.spokes.pair import Spokes
from hubspoke.spokes.ready_made import ReadyMade
from hubspoke.spokes.towers import ImageTower, TextTower

# Raise it when the weights are drawn in another way.
_VERSION = "1"


def untrained_towers(trained: ReadyMade, store: type[KeepingStore[Any]]) -> Spokes:
    """The two towers of the untrained model. Its weights are made only when they are used."""
    source = Untrained(trained)
    return Spokes(store(ImageTower(source)), store(TextTower(source)))


class Untrained(ReadyMade):
    """Its weights are those that transformers starts a training from, drawn with a fixed seed."""

    may_be_exported = False

    def __init__(self, trained: ReadyMade) -> None:
        self._trained, self.config, self.kind = trained, trained.config, trained.kind
        self.name = f"{trained.name}, untrained"
        self.identity = trained.identity | {"untrained": _VERSION}

    @cached_property
    def processor(self) -> Any:
        return self._trained.processor

    def load_model(self) -> Any:
        config = copy.deepcopy(self.config)
        # An adapter may have added tokens to those of its base.
        text = config.get_text_config()
        text.vocab_size = max(text.vocab_size, len(self.processor.tokenizer))
        options = {"dtype": self.dtype, "trust_remote_code": self._trained._trust_remote_code}
        with quietly(), torch.device("cpu"):  # `quietly` also restores the caller's random state.
            torch.default_generator.manual_seed(stream("untrained"))
            return with_faster_layers(self._loader.from_config(config, **options).eval())

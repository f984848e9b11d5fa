"""Spokes that hide nothing. A worker that gets one has little to import."""

import os
import signal
import zlib

import numpy as np
from PIL import Image

from hubspoke.data.images.photo import Crop, uncropped


class PixelSpoke:
    def __init__(self):
        self.identity = {"model": "pixels"}

    def encode(self, crops):
        return np.stack([self._pixels(crop) for crop in crops])

    def _pixels(self, crop):
        with uncropped(crop).open() as image:
            box = tuple(np.multiply(crop.edges, image.size * 2)) if isinstance(crop, Crop) else None
            small = image.convert("RGB").resize((2, 2), Image.Resampling.BOX, box)
        return np.asarray(small, np.float32).ravel() / 255 + 0.01


class MortalSpoke(PixelSpoke):
    """Kills its process in its second shard, once."""

    def __init__(self, mark):
        super().__init__()
        self._mark, self._shards, self._parent = mark, 0, os.getpid()

    def encode(self, crops):
        self._shards += 1
        if self._shards == 2 and os.getpid() != self._parent and not self._mark.exists():
            self._mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().encode(crops)


class DoomedSpoke(PixelSpoke):
    """Kills its process every time, and counts."""

    def __init__(self, log):
        super().__init__()
        self._log = log

    def encode(self, crops):
        die(self._log)


def die(log):
    with log.open("a") as file:
        file.write("x")
    os.kill(os.getpid(), signal.SIGKILL)


class WordSpoke:
    """A bag of words that can see letter case."""

    def __init__(self):
        self.identity = {"model": "words"}

    def encode(self, texts):
        return np.stack([sum(map(self._word, text.split())) for text in texts])

    def _word(self, word):
        return (
            np.random.default_rng(zlib.crc32(word.encode())).normal(size=24).astype(np.float32) / 5
        )

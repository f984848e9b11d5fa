"""The largest and the thinnest photo that is scored, and the room that a large one needs."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from PIL import Image

MOST_PIXELS = 300_000_000
MOST_RATIO = 200
"""Of the long side to the short one. Qwen's processors refuse more, and those that enlarge the
short side to 224 pixels would need 150 kB for each further unit."""
_LARGE_BYTES = 128 * 2**20
_LARGE = threading.RLock()


def is_too_thin(size: tuple[int, int]) -> bool:
    return max(size) > MOST_RATIO * min(size)


def thick_enough(image: Image.Image, processor: Any) -> Image.Image:
    """The image, stretched to the thickness of one patch if this image processor would leave none.

    Those of ViLT and BridgeTower shrink the long side to 1333/800 of their size, and then round
    both sides down to whole patches. They fail from about 20 times as long as wide.
    """
    if not (patch := getattr(processor, "size_divisor", None)):
        return image
    longest = int(1333 / 800 * processor.size["shortest_edge"])
    if min(image.size) * longest / max(image.size) > patch - 0.5:
        return image
    return image.resize((longest, patch) if image.width > image.height else (patch, longest))


def room_for(size_in_bytes: int) -> AbstractContextManager[object]:
    """Lets one thread at a time work on a large photo, so that memory does not grow with cores."""
    return _LARGE if size_in_bytes > _LARGE_BYTES else nullcontext()


class _PillowLimit:
    """Pillow's one limit for the whole process, which is below a phone's 200 megapixels."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._callers_limit: int | None = None

    @contextmanager
    def lifted(self) -> Iterator[None]:
        """The last thread to leave puts the caller's limit back."""
        with self._lock:
            if not self._users:
                self._callers_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    Image.MAX_IMAGE_PIXELS = self._callers_limit


without_pillows_limit = _PillowLimit().lifted

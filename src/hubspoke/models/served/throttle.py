"""How many requests may be under way at once."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Throttle:
    """Halves the number when a server is overloaded, and adds one after each round."""

    def __init__(self, most: int) -> None:
        self._most, self._limit, self._busy = most, float(most), 0
        self._slowed_at = self._resumes_at = 0.0
        self._changed = threading.Condition()

    @contextmanager
    def slot(self) -> Iterator[float]:
        """Waits until a request may start, and yields the time."""
        with self._changed:
            while (pause := self._resumes_at - time.monotonic()) > 0 or self._is_full:
                self._changed.wait(pause if pause > 0 else None)
            self._busy += 1
        try:
            yield time.monotonic()
        finally:
            with self._changed:
                self._busy -= 1
                self._changed.notify_all()

    def speed_up(self) -> None:
        with self._changed:
            self._limit = min(self._limit + 1 / self._limit, self._most)

    def slow_down(self, started: float, pause: float = 0) -> None:
        """Requests that were under way together count as one sign. No other starts for `pause`."""
        with self._changed:
            now = time.monotonic()
            self._resumes_at = max(self._resumes_at, now + pause)
            if started >= self._slowed_at:
                self._limit, self._slowed_at = max(self._limit / 2, 1), now

    @property
    def _is_full(self) -> bool:
        return self._busy >= int(self._limit)

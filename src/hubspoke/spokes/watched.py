"""Files that are digested at one time and read at another, with no change in between."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hubspoke.errors import InputError
from hubspoke.files import digest, file_digest

# Some file systems keep times to two seconds, so a younger file can change and keep its times.
_SETTLED_NS = 2_000_000_000
_Stamps = dict[Path, tuple[int, int, int, int]]


class WatchedFiles:
    """The files of a model, or of stored vectors. Whatever reads them does so in `unchanged`.

    Attributes:
        digests: the SHA-256 of each file, as it was when this was made.
    """

    def __init__(self, place: Path, listing: Callable[[Path], Iterable[Path]]) -> None:
        """`listing` gives the files that belong to `place`. It is called again for each check."""
        self._place, self._listing = place, listing
        self._stamps: _Stamps = {}
        self._is_settled = False
        self.digests = self._digested()

    @property
    def digest(self) -> str:
        """Identifies a folder's files by their bytes and their names in it, wherever it lies."""
        files = sorted(self.digests.items())
        return digest([(path.relative_to(self._place).as_posix(), sha) for path, sha in files])

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Raises `InputError` unless the files have their digests throughout the block.

        That error replaces any other, since a half-written file makes a loader fail.
        """
        self._require_same_bytes()
        before = self._stamps
        try:
            yield
        except Exception:
            self._require_stamps(before)
            raise
        self._require_stamps(before)

    def _require_same_bytes(self) -> None:
        is_untouched = self._is_settled and self._stamped() == self._stamps
        if not is_untouched and self._digested() != self.digests:
            self._is_settled = False
            raise self._changed()

    def _require_stamps(self, before: _Stamps) -> None:
        if self._stamped() != before:
            raise self._changed()
        self._require_same_bytes()

    def _digested(self) -> dict[Path, str]:
        now, self._stamps, self._is_settled = time.time_ns(), self._stamped(), False
        try:
            digests = {path: file_digest(path) for path in self._stamps}
        except FileNotFoundError:
            raise self._changed() from None
        except OSError as error:
            raise InputError(
                f"{error.filename} cannot be read: {error.strerror}. Check its permissions."
            ) from None
        if self._stamped() != self._stamps:
            raise self._changed()
        self._is_settled = all(
            abs(now - stamp[-1]) > _SETTLED_NS for stamp in self._stamps.values()
        )
        return digests

    def _stamped(self) -> _Stamps:
        """Each file's inode, size and times. Any write changes its ctime, which cannot be reset."""
        try:
            stats = {path: path.stat() for path in self._listing(self._place)}
        except FileNotFoundError:
            raise self._changed() from None
        return {p: (s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for p, s in stats.items()}

    def _changed(self) -> InputError:
        return InputError(
            f"{self._place} changed during the run, and nothing from its new files was kept. Run "
            "the same command again, on a copy if a trainer is still saving there."
        )

"""Finds, identifies and tries every photo before long work starts."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from hubspoke.data.decoding import inspect_photo
from hubspoke.data.photo import PhotoFile
from hubspoke.data.photos import PhotoFolders
from hubspoke.errors import InputError
from hubspoke.files import file_digest, write_listing
from hubspoke.progress import progress
from hubspoke.runs.results import Row
from hubspoke.runs.stages import cached_frame
from hubspoke.threads import in_threads

_VERSION = 1
_SCHEMA = {"problem": pl.String, "turned_aspect": pl.Float64}


@dataclass(frozen=True)
class Survey:
    """The usable photos, by name, and why each other one is not."""

    paths: dict[str, Path]
    digests: dict[str, str]
    turned: dict[str, float]
    """The stored width over height of those that EXIF turns on their side."""
    unusable: dict[str, str]

    def files(self, *, as_stored: Collection[str] = ()) -> dict[str, PhotoFile]:
        """The usable photos. Those named `as_stored` are not turned by their EXIF."""
        return {
            name: PhotoFile(path, self.digests[name], upright=name not in as_stored)
            for name, path in self.paths.items()
        }

    @property
    def warnings(self) -> list[str]:
        if not self.unusable:
            return []
        count, first = len(self.unusable), next(iter(self.unusable))
        return [f'{count:,} missing or damaged photos, such as "{first}", were left out.']

    def left_out(self, sets: Mapping[str, Iterable[str]]) -> Iterator[Row]:
        """Counts what each data set loses, from the photo of each of its items."""
        for name, photos in sets.items():
            if lost := [photo for photo in photos if photo in self.unusable]:
                yield Row("left_out", dataset=name, metric="photos", value=len(set(lost)))
                yield Row("left_out", dataset=name, metric="items", value=len(lost))


def not_found(
    folders: PhotoFolders, source: str, photos: Collection[str], found: Collection[str]
) -> dict[str, str]:
    """A message for each photo of a source, such as a file, that was not found."""
    return {
        photo: f'{source}: photo "{photo}" is not under {folders}.{folders.why_missing(photo)}'
        for photo in sorted(photos)
        if photo not in found
    }


def require_found(missing: Mapping[str, str], setting: str, *, can_skip: bool, skips: bool) -> None:
    if missing and not (skips and can_skip):
        mend = f"Add the photos, or add their folder to {setting}"
        raise refusal(list(missing.values()), "missing", mend, can_skip=can_skip)


def decode_photos(
    paths: Mapping[str, Path], missing: Mapping[str, str], *, skip_missing: bool
) -> Survey:
    """Decodes each photo, unless these very files were tried before."""
    digests = dict(zip(paths, in_threads(_digest, paths.values()), strict=True))
    key = _VERSION, [(str(paths[photo]), digest) for photo, digest in digests.items()]
    inspected = cached_frame("photos", key, lambda: _inspect(list(paths.values())))
    found = dict(zip(paths, inspected.rows(), strict=True))
    damaged = {photo: problem for photo, (problem, _) in found.items() if problem}
    usable = {photo: path for photo, path in paths.items() if photo not in damaged}
    if damaged and not (skip_missing and usable):
        raise refusal(list(damaged.values()), "damaged", "Replace them", can_skip=bool(usable))
    return Survey(
        usable,
        {photo: digests[photo] for photo in usable},
        {photo: aspect for photo, (_, aspect) in found.items() if aspect},
        {**missing, **damaged},
    )


def _digest(path: Path) -> str:
    """The file's SHA-256, or "" if it does not open. Its inspection then says why."""
    try:
        return file_digest(path)
    except OSError:
        return ""


def _inspect(paths: list[Path]) -> pl.DataFrame:
    if not paths:
        return pl.DataFrame(schema=_SCHEMA)
    with progress("Checking photos", len(paths)) as advance:

        def inspect(path: Path) -> tuple[str | None, float | None]:
            advance(1)
            return inspect_photo(path)

        return pl.DataFrame(in_threads(inspect, paths), schema=_SCHEMA, orient="row")


def refusal(problems: list[str], fault: str, mend: str, *, can_skip: bool) -> InputError:
    more = ""
    if len(problems) > 1:
        more = f" {len(problems) - 1:,} more are {fault}: see {write_listing(problems)}."
    if can_skip:
        mend += ", or pass --skip-missing"
    return InputError(f"{problems[0]}{more} {mend}.")

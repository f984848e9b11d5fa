"""Finds, identifies and tries every photo before long work starts."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from hubspoke.cache.stages import cached_frame
from hubspoke.data.images.decoding import Inspection, inspect_photo
from hubspoke.data.images.folders import PhotoFolders
from hubspoke.data.images.limits import MOST_RATIO, is_too_thin
from hubspoke.data.images.photo import PhotoFile
from hubspoke.errors import InputError
from hubspoke.files import file_digest, write_listing
from hubspoke.progress import progress
from hubspoke.threads import in_threads

_VERSION = 2
_SCHEMA = {
    "problem": pl.String,
    "width": pl.Int64,
    "height": pl.Int64,
    "orientation": pl.Int64,
    "has_unstated_depth": pl.Boolean,
}
TOO_THIN = f"over {MOST_RATIO} times as long as wide"


@dataclass(frozen=True)
class CheckedPhotos:
    """The usable photos, by name, and why each other one is not."""

    paths: dict[str, Path]
    digests: dict[str, str]
    turned: dict[str, float]
    """The stored width over height of those that EXIF turns on their side."""
    unusable: dict[str, str]
    """Each is missing or damaged, unless its reason is `TOO_THIN`."""
    of_unstated_depth: list[str] = field(default_factory=list)

    def files(self, *, as_stored: Collection[str] = ()) -> dict[str, PhotoFile]:
        """The usable photos. Those named `as_stored` are not turned by their EXIF."""
        unturned = set(as_stored)
        return {
            name: PhotoFile(path, self.digests[name], upright=name not in unturned)
            for name, path in self.paths.items()
        }

    @property
    def warnings(self) -> list[str]:
        thin = [name for name, reason in self.unusable.items() if reason == TOO_THIN]
        lost = [name for name, reason in self.unusable.items() if reason != TOO_THIN]
        findings = (
            (lost, "missing or damaged photos", "were left out"),
            (thin, "photos", f"were left out, as they are {TOO_THIN}"),
            (
                self.of_unstated_depth,
                "photos",
                "have more than 8 bits and do not say how many. Each was scaled by its own "
                "brightest value, so a dark one may be brightened. Save them in 8 bits to set "
                "the scale yourself",
            ),
        )
        return [
            f'{len(names):,} {kind}, such as "{names[0]}", {finding}.'
            for names, kind, finding in findings
            if names
        ]

    def left_out(self, sets: Mapping[str, Iterable[str]]) -> dict[str, list[str]]:
        """From the photo of each row of each set, to those of the rows that it loses."""
        return {name: [p for p in photos if p in self.unusable] for name, photos in sets.items()}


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
    paths: Mapping[str, Path],
    missing: Mapping[str, str],
    *,
    skip_missing: bool,
    held: Mapping[str, Inspection] | None = None,
) -> CheckedPhotos:
    """Decodes each photo, unless these very files were tried before.

    `held` are the findings on further photos, which are no files. A photo that is too thin is
    left out even without `skip_missing`, since nothing is wrong with its file.
    """
    digests = dict(zip(paths, in_threads(_digest, paths.values()), strict=True))
    files = [(paths[photo], digest) for photo, digest in digests.items()]
    key = _VERSION, [(str(path), digest) for path, digest in files]
    inspected = cached_frame("photos", key, lambda: _inspect(files))
    found = dict(zip(paths, (Inspection(*row) for row in inspected.rows()), strict=True))
    found |= held or {}
    damaged = {photo: one.problem for photo, one in found.items() if one.problem}
    thin = {photo: TOO_THIN for photo, one in found.items() if is_too_thin(one.size)}
    usable = {photo: one for photo, one in found.items() if not (one.problem or photo in thin)}
    if damaged and not (skip_missing and usable):
        fault = "damaged or too large"
        raise refusal(list(damaged.values()), fault, "Replace them", can_skip=bool(usable))
    if thin and not usable:
        raise InputError(
            f'Every photo, such as "{next(iter(thin))}", is {TOO_THIN}, which few models can '
            "take. Cut them into parts, or pad them."
        )
    usable_paths = {photo: path for photo, path in paths.items() if photo in usable}
    return CheckedPhotos(
        usable_paths,
        {photo: digests[photo] for photo in usable_paths},
        {photo: aspect for photo in usable_paths if (aspect := found[photo].turned_aspect)},
        {**missing, **damaged, **thin},
        [photo for photo, one in usable.items() if one.has_unstated_depth],
    )


def _digest(path: Path) -> str:
    """The file's SHA-256, or "" if it does not open. Its inspection then says why."""
    try:
        return file_digest(path)
    except OSError:
        return ""


def _inspect(files: list[tuple[Path, str]]) -> pl.DataFrame:
    if not files:
        return pl.DataFrame(schema=_SCHEMA)
    with progress("Checking photos", len(files)) as advance:

        def inspect(file: tuple[Path, str]) -> Inspection:
            advance(1)
            return inspect_photo(*file)

        return pl.DataFrame(in_threads(inspect, files), schema=_SCHEMA, orient="row")


def refusal(problems: list[str], fault: str, mend: str, *, can_skip: bool) -> InputError:
    more = ""
    if len(problems) > 1:
        more = f" {len(problems) - 1:,} more are {fault}: see {write_listing(problems)}."
    if can_skip:
        mend += ", or pass --skip-missing"
    return InputError(f"{problems[0]}{more} {mend}.")

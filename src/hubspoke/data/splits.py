"""Assigns photos to training, validation and test, and checks that none leaks."""

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet

from hubspoke.data.images.names import aligned, photo_key
from hubspoke.data.reading import reading
from hubspoke.data.tables import load_table
from hubspoke.errors import InputError
from hubspoke.files import stream

SPLITS = ("train", "validation", "test")
FEWEST_GROUPS = 20
# What Karpathy's splits leave of COCO's validation photos, `restval`, is trained on by custom.
_ALIASES = {"training": "train", "restval": "train", "testing": "test"} | dict.fromkeys(
    ("val", "valid", "dev"), "validation"
)


# Roboflow names each augmented copy of a photo NAME.rf.HASH.jpg.
_ROBOFLOW_SOURCE = re.compile(r".+\.rf\.(?=\w+\.\w+$)")


def known_split(name: str) -> str | None:
    """The one of `SPLITS` that a name means, if any."""
    split = _ALIASES.get(name.strip().lower(), name.strip().lower())
    return split if split in SPLITS else None


def split_named(name: str, place: str) -> str:
    if not (split := known_split(name)):
        raise InputError(f'{place}: "{name}" is not a split. Write train, validation or test.')
    return split


def read_split(path: Path, photos: Collection[str]) -> list[tuple[str, str]]:
    """The photo and split of each row, from `image` and `split`. Names are those of `photos`."""
    with reading(path, "a table of splits"):
        rows = [
            (
                photo_key(row.get("image", "")),
                split_named(row.get("split", ""), f"{path}, line {n}"),
            )
            for n, row in load_table(path, ("image", "split"))
        ]
    known = aligned((photo for photo, _ in rows), photos)
    return [(known.get(photo, photo), split) for photo, split in rows]


def cluster(
    digests: Mapping[str, str],
    groups: Iterable[tuple[str, str]] = (),
    *,
    mirrored: Iterable[tuple[str, str]] = (),
) -> dict[str, str]:
    """The cluster of each photo. Copies, a group's photos and mirrored photos share one."""
    joined = DisjointSet(digests.values())
    for photo, twin in mirrored:
        joined.merge(digests[photo], digests[twin])
    first: dict[str, str] = {}
    copies = [(photo, found[0]) for photo in digests if (found := _ROBOFLOW_SOURCE.match(photo))]
    for photo, group in [*groups, *copies]:
        joined.merge(digests[photo], first.setdefault(group, digests[photo]))
    names = {member: min(subset) for subset in joined.subsets() for member in subset}
    return {photo: names[digest] for photo, digest in digests.items()}


def are_units(groups: Collection[tuple[str, str]], clusters: Mapping[str, str]) -> bool:
    """Whether groups, once joined into these clusters, are enough to be split and resampled whole.

    Many groups are likely to be scenes. A few are more likely to be kinds of foil.
    """
    return len({clusters[photo] for photo, _ in groups}) >= FEWEST_GROUPS


def fixed_splits(
    named: Iterable[tuple[str, str]], clusters: Mapping[str, str]
) -> tuple[dict[str, str], int]:
    """The split that the user's files give each cluster, and how many photos had to move.

    Where the photos of a cluster are on different sides, all go to the more held-out one.
    """
    of_photo: dict[str, str] = {}
    for photo, split in named:
        if photo in clusters and of_photo.setdefault(photo, split) != split:
            raise InputError(
                f'Photo "{photo}" is in both {of_photo[photo]} and {split}. '
                "Give all the rows of a photo the same split."
            )
    fixed: dict[str, str] = {}
    for photo, split in of_photo.items():
        fixed[clusters[photo]] = max(split, fixed.get(clusters[photo], split), key=SPLITS.index)
    return fixed, sum(fixed[clusters[photo]] != split for photo, split in of_photo.items())


def drawn(clusters: Collection[str], share: float, *names: object) -> set[str]:
    """That share of the clusters, at random, and at least one. Their order plays no part."""
    order = sorted(clusters, key=lambda name: stream(*names, name))
    return set(order[: max(round(share * len(order)), 1)])


def check_no_leak(
    test: Iterable[str], others: Mapping[str, Iterable[str]], digests: Mapping[str, str]
) -> None:
    """Raises if a test photo's bytes occur in any of the other named sets of photos."""
    held_out = {digests[photo] for photo in test}
    for name, photos in others.items():
        if leaked := sorted(photo for photo in set(photos) if digests[photo] in held_out):
            raise RuntimeError(f"{len(leaked)} test photos, such as {leaked[0]}, are in {name}.")

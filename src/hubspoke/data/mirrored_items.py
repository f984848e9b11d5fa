"""Finds mirrored items (the manual's twins), whose captions are each other's foils.

What a caption's wording wins on one item it loses on its mirror. So the two are not independent,
and a blind rule that is fitted on one is sure to be wrong on the other.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

import polars as pl

from hubspoke.data.splits import cluster

_Captions = tuple[str | None, str | None]
"""An item's true caption and its foil. A caption with no partner has one of the two."""
# A cluster that is over both of these would leave too little to split or to resample.
_MOST_PHOTOS, _LARGEST_SHARE = 20, 0.1


def mirrored_links(
    sets: Iterable[pl.DataFrame], digests: Mapping[str, str]
) -> tuple[list[tuple[str, str]], list[str]]:
    """The photos of each two mirrored items, or a warning if they cannot stay together."""
    links = [link for foil in sets for link in _mirrored(foil)]
    if not links:
        return [], []
    joined = cluster(digests, mirrored=links)
    sizes = Counter({digests[photo]: name for photo, name in joined.items()}.values())
    if not is_one_chain(sizes):
        return links, []
    largest = max(sizes.values())
    return [], [
        f"Items that mirror each other's captions link {largest:,} photos in one chain, so they "
        "were not kept together. A fitted blind rule may score below chance for that reason alone."
    ]


def is_one_chain(sizes: Counter[str]) -> bool:
    """Whether the largest of some clusters has too many of all the photos."""
    return max(sizes.values()) > max(_MOST_PHOTOS, _LARGEST_SHARE * sizes.total())


def _mirrored(foil: pl.DataFrame) -> Iterator[tuple[str, str]]:
    """The photos of each two items that mirror each other.

    Captions from a template may do so by chance. So two items count only if every item that has
    one of their captions is mirrored too.
    """
    photos = _photos_by_captions(foil)
    unmirrored = {
        caption
        for captions, of_captions in photos.items()
        if len(of_captions) != len(photos.get(captions[::-1], ()))
        for caption in captions
        if caption is not None
    }
    for captions, of_captions in photos.items():
        if unmirrored.isdisjoint(captions):
            yield from zip(of_captions, photos[captions[::-1]], strict=True)


def _photos_by_captions(foil: pl.DataFrame) -> dict[_Captions, list[str]]:
    item = pl.coalesce("pair", -1 - pl.int_range(pl.len())).alias("item")
    items = foil.group_by(item, maintain_order=True).agg(
        pl.first("photo"),
        true=pl.col("caption").filter(~pl.col("foiled")).first(),
        foil=pl.col("caption").filter("foiled").first(),
    )
    photos = defaultdict(list)
    for _, photo, true, false in items.rows():
        photos[true, false].append(photo)
    return dict(photos)

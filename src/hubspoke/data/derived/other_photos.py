"""Foils for photos that have only captions: the similar captions of another photo.

Two photos exchange captions one for one. So each caption is once true and once a foil, and no
model of the text alone can beat chance.
"""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl
from scipy import optimize, sparse

from hubspoke.data.captions import normalise
from hubspoke.data.records import Caption, foil_set, paired
from hubspoke.files import stream
from hubspoke.measures.spaces import Floats

# A partner is the likest of about this many photos. Of more, its captions would often be true too.
_RIVALS = 50
_MOST_CAPTIONS = 5


def foils_from_other_photos(
    captions: Mapping[str, Sequence[str]],
    sides: Mapping[str, str],
    clusters: Mapping[str, str],
    *,
    seed: int,
) -> pl.DataFrame:
    """Pairs in which two photos exchange captions. The two share a side, but not a cluster."""
    distinct = {photo: _distinct(texts) for photo, texts in sorted(captions.items()) if texts}
    rng, together = random.Random(stream("other photos", seed)), []
    for side in sorted({sides.get(photo, "") for photo in distinct}):
        photos = [photo for photo in distinct if sides.get(photo, "") == side]
        rng.shuffle(photos)
        # Partners with as many captions lose none.
        photos.sort(key=lambda photo: min(len(distinct[photo]), _MOST_CAPTIONS))
        for start in range(0, len(photos), _RIVALS):
            block = {photo: distinct[photo] for photo in photos[start : start + _RIVALS]}
            for (a, of_a), (b, of_b) in _exchanges(block, clusters):
                for photo, true, foil in ((a, of_a, of_b), (b, of_b, of_a)):
                    original = Caption(photo, true, foiled=False, split=side or None)
                    together.append([original, original._replace(caption=foil, foiled=True)])
    return foil_set(paired(together))


def _distinct(captions: Sequence[str]) -> list[str]:
    return list({normalise(caption): caption for caption in captions}.values())


def _exchanges(
    block: Mapping[str, list[str]], clusters: Mapping[str, str]
) -> Iterator[tuple[tuple[str, str], tuple[str, str]]]:
    """Each two captions that change places, with their photos. The likest photos pair off first."""
    photos, texts = list(block), [text for of_photo in block.values() for text in of_photo]
    owner = np.repeat(np.arange(len(photos)), [len(of_photo) for of_photo in block.values()])
    likeness, plain = (
        _likeness(texts),
        [set(map(normalise, of_photo)) for of_photo in block.values()],
    )
    weights = np.eye(len(photos))[owner] / np.bincount(owner)
    of_photos = weights.T @ likeness @ weights
    firsts, seconds = np.triu_indices(len(photos), 1)
    free = set(range(len(photos)))
    for place in np.argsort(-of_photos[firsts, seconds].round(9), kind="stable"):
        a, b = firsts[place], seconds[place]
        # Two photos that share a caption show the same thing.
        if not {a, b} <= free or plain[a] & plain[b] or clusters[photos[a]] == clusters[photos[b]]:
            continue
        free -= {a, b}
        rows, columns = np.flatnonzero(owner == a), np.flatnonzero(owner == b)
        matched = optimize.linear_sum_assignment(likeness[np.ix_(rows, columns)], maximize=True)
        for i, j in zip(rows[matched[0]], columns[matched[1]], strict=True):
            yield (photos[a], texts[i]), (photos[b], texts[j])


def _likeness(texts: Sequence[str]) -> Floats:
    """Cosines of TF-IDF over runs of two and three characters, which every language has."""
    columns: dict[str, int] = {}
    runs = [Counter(columns.setdefault(run, len(columns)) for run in _runs(text)) for text in texts]
    places = [column for counts in runs for column in counts]
    rarity = np.log((1 + len(texts)) / np.bincount(places))[places]
    values = rarity * [count for counts in runs for count in counts.values()]
    vectors = sparse.csr_array((values, places, np.cumsum([0, *map(len, runs)])))
    products = (vectors @ vectors.T).toarray()
    lengths = np.sqrt(products.diagonal())
    return np.asarray(products / np.outer(lengths, lengths), np.float64)


def _runs(text: str) -> list[str]:
    padded = f" {normalise(text)} "
    return [padded[i : i + n] for n in (2, 3) for i in range(len(padded) - n + 1)]

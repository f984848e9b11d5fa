"""Picks the items that an untrained dual encoder gets. Each of their photos costs it a pass."""

import bisect
from collections import Counter
from collections.abc import Iterator

import numpy as np

from hubspoke.analyses.audit.layer_plan import Sample, samples
from hubspoke.data.benchmark import Items
from hubspoke.files import stream
from hubspoke.measures.intervals import FEWEST_CLUSTERS
from hubspoke.measures.spaces import Integers
from hubspoke.runs.cards import LayerSettings


def untrained_samples(items: Items, settings: LayerSettings) -> Iterator[Sample]:
    """Yields as many items of each set as `untrained_photos` allow, and at most `controls`."""
    whole = list(samples(items, settings))
    clusters = [_cluster_names(items, sample) for sample in whole]
    sets_with = Counter(name for names in clusters for name in set(names))
    turns = [_turns(*both, sets_with) for both in zip(whole, clusters, strict=True)]

    def photos(count: int) -> int:
        rows = (sample.rows[turn < count] for sample, turn in zip(whole, turns, strict=True))
        return len({photo for of_set in rows for photo in items.photo_of[of_set].tolist()})

    count = bisect.bisect(range(1, settings.controls + 1), settings.untrained_photos, key=photos)
    for sample, turn in zip(whole, turns, strict=True):
        kept = turn < max(count, FEWEST_CLUSTERS)
        shape = sample.shape.subset(kept)
        if len(set(shape.clusters)) >= FEWEST_CLUSTERS and len(set(shape.foiled)) == 2:
            yield Sample(sample.dataset, shape, sample.rows[kept], sample.others[kept])


def _cluster_names(items: Items, sample: Sample) -> list[str]:
    first = items.rows_of(sample.dataset)[0]
    return items.benchmarks[sample.dataset].rows["cluster"].gather(sample.rows - first).to_list()


def _turns(sample: Sample, clusters: list[str], sets_with: Counter[str]) -> Integers:
    """For each row, the place of its item in the order in which items are taken.

    No cluster gives a second item before each has given one. Those that most sets share come
    first, since one photo then serves them all.
    """
    first, given = sample.shape.items.first, Counter[str]()
    keys = {}
    for row in np.random.default_rng(stream("untrained items")).permutation(first).tolist():
        name = clusters[row]
        keys[row] = given[name], -sets_with[name], stream("untrained", name)
        given[name] += 1
    item_of = sample.shape.item_of_rows()
    places = {item_of[row]: place for place, row in enumerate(sorted(keys, key=keys.__getitem__))}
    return np.array([places.get(item, np.iinfo(np.int64).max) for item in item_of], np.int64)

"""How small a change from the base each set can show."""

from collections.abc import Iterator

from hubspoke.data.benchmark import Items
from hubspoke.measures.intervals import FEWEST_CLUSTERS
from hubspoke.measures.sample_size import smallest_change


def smallest_changes(items: Items, tuned_models: int) -> Iterator[str]:
    """Lines for a dry run."""
    yield "If a tenth of the photos flip, these changes from the base show four times in five:"
    for benchmark in items.judged:
        clusters = int(benchmark.shape.clusters.max()) + 1
        change = smallest_change(clusters, comparisons=tuned_models * len(items.judged))
        size = (
            f"{100 * change:.1f} points" if clusters >= FEWEST_CLUSTERS and change < 1 else "none"
        )
        yield f"  {benchmark.name}: {size}, on {clusters:,} unrelated photos or groups"

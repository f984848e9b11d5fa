"""The flags that would shorten a model's part of an audit. None is named that would not."""

from collections.abc import Iterator

from hubspoke.analyses.core.grades import is_graded
from hubspoke.audits.rounds import has_rounds, is_large_enough
from hubspoke.audits.settings import AuditSettings
from hubspoke.data.account import count_items
from hubspoke.data.benchmark import Items
from hubspoke.measures.intervals import FEWEST_CLUSTERS
from hubspoke.measures.shapes.grid import Grid
from hubspoke.scoring.plan import ModelToScore


def shortening_flags(entry: ModelToScore, items: Items, settings: AuditSettings) -> Iterator[str]:
    card, info = entry.card, entry.models[0].info
    if card.role == "blind_rule":
        return
    if not card.is_blind:
        yield from info.advice
    sizes = {benchmark.name: count_items(benchmark.rows) for benchmark in items.judged}
    if (largest := max(sizes.values())) > FEWEST_CLUSTERS:
        yield f"--limit N, for fewer than {largest:,} items of each set"
    whole = (
        benchmark
        for benchmark in items.judged
        if is_graded(benchmark) and not has_rounds(benchmark, settings)
    )
    if settings.has_rounds_on_drawn and any(map(is_large_enough, whole)):
        yield "--until-settled, to stop on each set once its grades are settled"
    if card.budget and card.budget.items:
        # A group's controls take no pass, but the sample that is looked into follows the flag.
        sampled = [b.name for b in items.judged if card.looking or not isinstance(b.shape, Grid)]
        most = min(card.budget.items, max((sizes[name] for name in sampled), default=0))
        if most > FEWEST_CLUSTERS:
            yield f"--controls N, for controls on fewer than {most:,} of them"
    if card.looking and settings.boxes is None:
        yield "--no-inside, for scores and controls only"
    if info.prompts > 1:
        yield "one --prompt"

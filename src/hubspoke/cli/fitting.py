"""Fits blocks of rows into a number of lines of the terminal."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.console import Console, Group, RenderableType
from rich.text import Text

from hubspoke.cli.printing import plain_table


class Block(NamedTuple):
    """Some rows, of which the last are dropped when there is no room."""

    rows: Sequence[object]
    draw: Callable[[int], RenderableType]
    """Draws the given number of rows."""
    weight: float = 1
    """How many times its height counts, when one block must give way."""
    is_spare: bool = False
    """Whether it is left out unless everything fits."""
    has_gap: bool = True
    """Whether an empty line comes before it."""


def table_block(header: Sequence[str], rows: Sequence[Sequence[object]]) -> Block:
    return Block(rows, lambda count: plain_table(header, rows[:count], is_compact=True))


def lines_block(lines: Sequence[Text], *, weight: float = 1, is_spare: bool = False) -> Block:
    return Block(lines, lambda count: Group(*lines[:count]), weight, is_spare)


def fitted(console: Console, blocks: Sequence[Block], room: int) -> list[RenderableType]:
    """Draws the blocks in `room` lines, by dropping rows of the tallest and saying how many."""
    counts = [min(len(block.rows), room) for block in blocks]

    def drawn(place: int) -> RenderableType:
        block, count = blocks[place], counts[place]
        more = [Text(f"... and {len(block.rows) - count} more", "dim")]
        if count <= 0:
            return Group()
        gap = [""] if block.has_gap else []
        return Group(*gap, block.draw(count), *(more if count < len(block.rows) else []))

    heights = [height_of(console, drawn(place)) for place in range(len(blocks))]
    if sum(heights) > room and any(block.is_spare for block in blocks):
        return fitted(console, [block for block in blocks if not block.is_spare], room)
    while sum(heights) > room and any(count > 0 for count in counts):
        ranks = [
            (n > 1, h * block.weight) for n, h, block in zip(counts, heights, blocks, strict=True)
        ]
        tallest = ranks.index(max(ranks))
        counts[tallest] -= 1
        heights[tallest] = height_of(console, drawn(tallest))
    return [drawn(place) for place in range(len(blocks)) if counts[place] > 0]


def height_of(console: Console, content: RenderableType) -> int:
    return len(console.render_lines(content))

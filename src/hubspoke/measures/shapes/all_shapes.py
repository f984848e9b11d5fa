"""Every shape, by the name under which a run stores it."""

from hubspoke.measures.shapes import (
    foils,
    galleries,
    grid,
    in_parts,
    open_answers,
    options,
    questions,
    ranked,
)
from hubspoke.measures.shapes.shape import Shape

SHAPES: dict[str, type[Shape]] = {
    name: kind
    for module in (foils, galleries, grid, in_parts, open_answers, options, questions, ranked)
    for name, kind in vars(module).items()
    if isinstance(kind, type) and issubclass(kind, Shape)
}

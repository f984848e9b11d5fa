"""A figure of the report, as SVG and PDF."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import matplotlib.style
from matplotlib.figure import Figure

_STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "figure.constrained_layout.use": True,
    "legend.frameon": False,
    # Publishers refuse the Type 3 fonts that are the default.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "hubspoke",
    # A name with two dollar signs is no formula.
    "text.parse_math": False,
}


@dataclass(frozen=True)
class Drawing:
    name: str
    title: str
    reading: str
    svg: bytes
    pdf: bytes
    cites_paper: bool


@contextmanager
def house_style() -> Iterator[None]:
    """Figures are drawn inside this, so that the user's own matplotlib settings play no part."""
    with matplotlib.style.context(["default", _STYLE]):
        yield


def drawn(figure: Figure, name: str, title: str, reading: str, *, cites: bool = False) -> Drawing:
    svg, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    figure.set_layout_engine(None)
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Drawing(name, title, reading, svg.getvalue(), pdf.getvalue(), cites)

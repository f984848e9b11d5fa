"""A figure of the report, as SVG and PDF."""

import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import matplotlib.style
from matplotlib.figure import Figure

from hubspoke.display.lettering import fonts_for
from hubspoke.progress import note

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
    has_photo: bool = False
    """If so, a dark page must not invert it."""


@contextmanager
def house_style(texts: Iterable[str]) -> Iterator[None]:
    """Figures are drawn inside this, so that the user's own matplotlib settings play no part.

    `texts` are the user's, and may need other fonts. An SVG leaves its letters to its viewer.
    """
    families, lacking = fonts_for(texts)
    if lacking:
        note(f"No installed font has {lacking[:20]}, so the figures' PDF files show boxes there.")
    fonts = {"font.family": [*families, "sans-serif"]}
    with matplotlib.style.context(["default", _STYLE, fonts]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not")
        yield


def drawn(figure: Figure, name: str, title: str, reading: str, *, cites: bool = False) -> Drawing:
    svg, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    figure.set_layout_engine(None)
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Drawing(name, title, reading, svg.getvalue(), pdf.getvalue(), cites)

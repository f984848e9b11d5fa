"""A figure of the report, as SVG and PDF."""

import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from hubspoke.display.lettering import fonts_for, make_printable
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
_SAVING: dict[str, dict[str, Any]] = {
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
    "png": {"dpi": 150},
}
_SLACK_INCHES, _MARGIN_INCHES = 0.02, 0.1


@dataclass(frozen=True)
class Drawing:
    name: str
    title: str
    reading: str
    svg: bytes
    pdf: bytes
    cites_paper: bool
    has_photo: bool = False
    """Whether it shows a photo, which a dark page must not invert."""
    is_in_paper: bool = False
    """Whether Shekhar et al. (2019) have such a figure."""
    models: tuple[str, ...] = ()
    """The models of its legend, which a narrow page lists above it."""


@contextmanager
def house_style(texts: Iterable[str]) -> Iterator[None]:
    """Sets the report's matplotlib style, so that the user's own settings play no part.

    `texts` are the user's, and may need other fonts. An SVG leaves its letters to its viewer.
    """
    families, lacking = fonts_for(texts)
    if lacking:
        note(f"No installed font has {lacking[:20]}, so the figures' PDF files show boxes there.")
    fonts = {"font.family": [*families, "sans-serif"]}
    with matplotlib.style.context(["default", _STYLE, fonts]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not")
        # Labels that leave the axes no room reach past the page, which `rendered` then enlarges.
        warnings.filterwarnings("ignore", "constrained_layout not applied")
        yield


def drawn(figure: Figure, name: str, title: str, reading: str, *, cites: bool = False) -> Drawing:
    svg, pdf = rendered(figure, "svg", "pdf")
    return Drawing(name, title, reading, svg, pdf, cites)


def rendered(figure: Figure, *formats: str) -> list[bytes]:
    """The figure as a file of each format. Every figure passes here, whatever its texts.

    The page grows where a text would reach past its edge.
    """
    make_printable(figure)
    page, reached = figure.bbox_inches.frozen(), []

    def measure(event: Any) -> None:
        reached.append(figure.get_tightbbox(event.renderer))

    listener = figure.canvas.mpl_connect("draw_event", measure)
    first = _saved(figure, formats[0], None)
    figure.canvas.mpl_disconnect(listener)
    figure.set_layout_engine(None)
    whole = Bbox.union([page, *reached[-1:]])
    if max(whole.width - page.width, whole.height - page.height) < _SLACK_INCHES:
        return [first, *(_saved(figure, kind, None) for kind in formats[1:])]
    return [_saved(figure, kind, whole.padded(_MARGIN_INCHES)) for kind in formats]


def _saved(figure: Figure, kind: str, page: Bbox | None) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=kind, bbox_inches=page, **_SAVING[kind])
    return file.getvalue()

"""Fits the user's names into a figure, whatever their length or script."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FixedFormatter, FuncFormatter
from rich.cells import cell_len, chop_cells

_USUAL_FONT = "DejaVu Sans"
_LEGEND_LETTERS = 44
# At the legend's size of 9 points. A marker and the gap after it take about seven letters.
_INCHES_A_LETTER, _INCHES_A_LINE, _MARKER_LETTERS = 0.085, 0.19, 7
# XML forbids most of these, and no font can draw half a character.
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """A control character or half a character becomes U+FFFD, and a tab becomes a space."""
    return _UNPRINTABLE.sub(lambda found: " " if found[0].isspace() else "\ufffd", text)


def make_printable(figure: Figure) -> None:
    """Applies `printable` to every text of a figure."""
    for axis in figure.findobj(Axis):
        # A tick's label is made anew from its formatter each time that it is drawn.
        if isinstance(formatter := axis.get_major_formatter(), FuncFormatter | FixedFormatter):
            axis.set_major_formatter(lambda *tick, label=formatter: printable(label(*tick)))
    for text in figure.findobj(Text):
        text.set_text(printable(text.get_text()))


def is_right_to_left(text: str) -> bool:
    """Whether the text's first letter is written right to left, as in Arabic and Hebrew."""
    directions = map(unicodedata.bidirectional, text)
    return next((kind for kind in directions if kind in ("L", "R", "AL")), "L") != "L"


def lines_of(text: str, width: int) -> list[str]:
    """Breaks a text into lines, after a separator where it can. A Chinese character counts two."""
    if cell_len(text) <= width:
        return [text.strip()]
    lines = [""]
    for part in unbroken_parts(text, width):
        if cell_len((lines[-1] + part).rstrip()) > width:
            lines.append("")
        lines[-1] += part
    return [line.strip() for line in lines]


def wrapped(text: str, width: int) -> str:
    return "\n".join(lines_of(text, width))


def add_legend(figure: Figure, handles: Sequence[Artist], names: Sequence[str]) -> None:
    """Adds a legend above the axes, in as many columns as fit, and makes the figure taller."""
    width, height = figure.get_size_inches()
    labels = [lines_of(name, _LEGEND_LETTERS) for name in names]
    widest = max(cell_len(line) for label in labels for line in label) + _MARKER_LETTERS
    columns = min(max(int(width / _INCHES_A_LETTER / widest), 1), len(labels))
    lines = -(-len(labels) // columns) * max(map(len, labels))
    figure.set_size_inches(width, height + _INCHES_A_LINE * lines)
    texts = ["\n".join(label) for label in labels]
    figure.legend(handles, texts, loc="outside upper center", ncols=columns, fontsize=9)


def fonts_for(texts: Iterable[str]) -> tuple[list[str], str]:
    """Installed fonts that together have these texts' letters, and the letters that none has."""
    families = [_USUAL_FONT]
    lacking = {letter for text in texts for letter in printable(text) if not letter.isspace()}
    lacking -= _letters(font_manager.findfont(_USUAL_FONT))
    # matplotlib's own list of fonts lacks those that were installed after it.
    for file in sorted(font_manager.findSystemFonts()) if lacking else ():
        if lacking and (found := lacking & _letters(file)):
            font_manager.fontManager.addfont(file)
            families.append(font_manager.get_font(file).family_name)
            lacking -= found
    return families, "".join(sorted(lacking))


def _letters(font_file: str) -> set[str]:
    """Returns the letters that a font has. A font of pictures or of placeholders has none."""
    try:
        font = font_manager.get_font(font_file)
    except (OSError, RuntimeError):
        return set()
    is_usable = font.scalable and not re.match(r"\.?Last ?Resort|.*Emoji", font.family_name)
    return set(map(chr, font.get_charmap())) if is_usable else set()


def unbroken_parts(text: str, width: int) -> Iterator[str]:
    """Cuts a text after each space or separator, and wherever a part is wider than `width`."""
    for part in re.split(r"(?<=[\s/_-])", text):
        yield from chop_cells(part, width) if cell_len(part.rstrip()) > width else [part]

"""An explanation, drawn on its photo and its caption."""

import base64
import io
from collections.abc import Iterator, Sequence
from dataclasses import replace

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.offsetbox import AnchoredOffsetbox, HPacker, TextArea, VPacker
from PIL import Image
from rich.cells import cell_len, chop_cells

from hubspoke.display.drawing import Drawing, drawn
from hubspoke.display.lettering import is_right_to_left, printable
from hubspoke.display.plots import FIGURE_WIDTH
from hubspoke.runs.explanations import Deletion, Explanation

_LETTERS_IN_A_LINE, _INCHES_A_LINE = 44, 0.34
_LINES_BESIDE_A_PHOTO = 8
_SHADES = matplotlib.colormaps["RdBu_r"]


def explanation_figure(explanation: Explanation) -> Figure:
    words, losses = zip(*explanation.words, strict=True)
    lines = [*_caption_lines(words, _scaled(losses).tolist()), *_foil_lines(explanation.foil)]
    figure = Figure(figsize=(FIGURE_WIDTH, max(3.4, 0.6 + _INCHES_A_LINE * len(lines))))
    photo_axes, text_axes = figure.subplots(1, 2, width_ratios=(2, 3))
    photo = Image.open(io.BytesIO(base64.b64decode(explanation.thumbnail)))
    regions = _scaled(explanation.regions)
    whole = 0, photo.width, photo.height, 0
    photo_axes.imshow(np.asarray(photo), extent=whole)
    shades = _SHADES((1 + np.sign(regions) * 0.7) / 2)
    shades[..., 3] = 0.65 * np.abs(regions)
    photo_axes.imshow(shades, extent=whole, interpolation="nearest")
    photo_axes.set_anchor("N" if len(lines) > _LINES_BESIDE_A_PHOTO else "C")
    photo_axes.set_title(_title("Regions", explanation.regions_test), fontsize=10)

    text = AnchoredOffsetbox("center", child=VPacker(children=[*lines], sep=11), frameon=False)
    text.set_clip_on(False)
    text_axes.add_artist(text)
    text_axes.set_title(_title("Words", explanation.words_test), fontsize=10)
    for axes in (photo_axes, text_axes):
        axes.set_axis_off()
    return figure


def texts_of(explanation: Explanation) -> list[str]:
    return [*(word for word, _ in explanation.words), explanation.foil or ""]


def explanation_drawing(explanation: Explanation, name: str) -> Drawing:
    what = "score" if explanation.foil is None else "margin over the foil"
    reading = (
        f"Hiding a red part lowers its {what}, which is {explanation.score:.3g}, and hiding a blue "
        f"one raises it. Each map has a scale of its own. {explanation.tests}"
    )
    title = f"What {explanation.model} looks at"
    return replace(drawn(explanation_figure(explanation), name, title, reading), has_photo=True)


def _title(parts: str, test: Deletion | None) -> str:
    if test is None:
        return parts
    return f"{parts}: {'passed' if test.passed else 'FAILED'} the deletion test"


def _scaled(losses: Sequence[object]) -> np.ndarray:
    values = np.array(losses, float)
    return np.asarray(values / (np.abs(values).max() or 1))


def _caption_lines(words: Sequence[str], weights: Sequence[float]) -> Iterator[HPacker]:
    def shaded(place: int, text: str) -> TextArea:
        box = {"facecolor": _SHADES(0.5 + 0.3 * weights[place]), "linewidth": 0, "pad": 3}
        return TextArea(text, textprops={"size": 12, "bbox": box})

    step = -1 if is_right_to_left("".join(words)) else 1
    for line in _wrapped(words):
        yield HPacker(children=[shaded(*part) for part in line[::step]], sep=9, align="baseline")


def _foil_lines(foil: str | None) -> Iterator[HPacker]:
    if foil is None:
        return
    step, style = -1 if is_right_to_left(foil) else 1, {"size": 10, "color": "#555555"}
    for line in _wrapped(["Foil:", *foil.split()]):
        yield HPacker(children=[TextArea(text, textprops=style) for _, text in line[::step]], sep=4)


def _wrapped(words: Sequence[str]) -> Iterator[list[tuple[int, str]]]:
    """Each line's words, with their places. A word that is longer than a line is cut in parts."""
    line: list[tuple[int, str]] = []
    used = 0
    for place, word in enumerate(map(printable, words)):
        for part in chop_cells(word, _LETTERS_IN_A_LINE):
            if line and used + cell_len(part) > _LETTERS_IN_A_LINE:
                yield line
                line, used = [], 0
            line.append((place, part))
            used += cell_len(part) + 1
    yield line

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

from hubspoke.display.drawing import Drawing, drawn
from hubspoke.display.plots import FIGURE_WIDTH
from hubspoke.runs.explanations import Deletion, Explanation

_LETTERS_IN_A_LINE = 44
_SHADES = matplotlib.colormaps["RdBu_r"]


def explanation_figure(explanation: Explanation) -> Figure:
    figure = Figure(figsize=(FIGURE_WIDTH, 3.4))
    photo_axes, text_axes = figure.subplots(1, 2, width_ratios=(2, 3))
    photo = Image.open(io.BytesIO(base64.b64decode(explanation.thumbnail)))
    regions = _scaled(explanation.regions)
    whole = 0, photo.width, photo.height, 0
    photo_axes.imshow(np.asarray(photo), extent=whole)
    shades = _SHADES((1 + np.sign(regions) * 0.7) / 2)
    shades[..., 3] = 0.65 * np.abs(regions)
    photo_axes.imshow(shades, extent=whole, interpolation="nearest")
    photo_axes.set_title(_title("Regions", explanation.regions_test), fontsize=10)

    words, losses = zip(*explanation.words, strict=True)
    lines = [
        HPacker(children=list(line), sep=9, align="baseline")
        for line in _lines(words, _scaled(losses).tolist())
    ]
    if explanation.foil is not None:
        foil = [HPacker(children=list(own), sep=4) for own in _foil_lines(explanation.foil)]
        lines += foil
    text_axes.add_artist(
        AnchoredOffsetbox("center", child=VPacker(children=[*lines], sep=11), frameon=False)
    )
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


def _lines(words: Sequence[str], weights: Sequence[float]) -> Iterator[list[TextArea]]:
    for places in _wrapped(words):
        boxes = [{"facecolor": _SHADES(0.5 + 0.3 * weights[n]), "linewidth": 0} for n in places]
        yield [
            TextArea(words[place], textprops={"size": 12, "bbox": box | {"pad": 3}})
            for place, box in zip(places, boxes, strict=True)
        ]


def _foil_lines(foil: str) -> Iterator[list[TextArea]]:
    words = ["Foil:", *foil.split()]
    for places in _wrapped(words):
        yield [TextArea(words[n], textprops={"size": 10, "color": "#555555"}) for n in places]


def _wrapped(words: Sequence[str]) -> Iterator[list[int]]:
    """The places of the words on each line."""
    line: list[int] = []
    for place, word in enumerate(words):
        if line and sum(len(words[own]) + 1 for own in line) + len(word) > _LETTERS_IN_A_LINE:
            yield line
            line = []
        line.append(place)
    yield line

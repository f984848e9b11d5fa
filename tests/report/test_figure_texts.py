"""Any text gives an SVG that parses, with every word on its page."""

import re
from xml.etree import ElementTree

import pytest
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from PIL import Image

from hubspoke.display.drawing import drawn, house_style
from hubspoke.display.lettering import add_legend
from hubspoke.display.occlusion import explanation_drawing
from hubspoke.runs.examples_file import thumbnail
from hubspoke.runs.explanations import Deletion, Explanation

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("real_figures")]
TEXTS = {
    "controls": ("a\0 \x1b[32mb\x7f\tc\uffff", "a\ufffd\ufffd[32mb\ufffdc\ufffd"),
    "half an emoji": ("a \ud83d", "a\ufffd"),
    "markup": (r"$\frac{$ <b>&amp; -- ]]>", r"$\frac{$<b>&amp;--]]>"),
    "a long word": ("W" * 200,) * 2,
    "Chinese": ("草地上的狗" * 20,) * 2,
}


def texts_on_page(svg):
    """The texts, with no spaces, after checking that each lies inside the page."""
    root = ElementTree.fromstring(svg)
    width, height = map(float, root.get("viewBox").split()[2:])
    texts = []
    for node in root.iter("{http://www.w3.org/2000/svg}text"):
        place = (node.get("x"), node.get("y")) if node.get("x") else None
        x, y = map(float, place or re.findall(r"-?[\d.]+", node.get("transform"))[:2])
        size = float(re.search(r"([\d.]+)px", node.get("style"))[1])
        length = text_to_path.get_text_width_height_descent(
            node.text, FontProperties(size=size), ismath=False
        )[0]
        anchor = re.search(r"text-anchor: (\w+)", node.get("style"))
        left = x - length * {"middle": 0.5, "end": 1, "start": 0}[anchor[1] if anchor else "start"]
        assert 0 <= left <= left + length <= width, node.text
        assert 0 <= y - size / 2 <= y <= height, node.text
        texts.append(node.text.replace(" ", ""))
    return texts


def map_of(caption, foil=None):
    explanation = Explanation.model_construct(
        model="m",
        caption=caption,
        foil=foil,
        score=1,
        words=[(word, 1) for word in caption.split()],
        regions=[[1, 0]],
        words_test=None,
        regions_test=Deletion(loss=1, random_losses=[0]),
        thumbnail=thumbnail(Image.new("RGB", (8, 6))),
    )
    with house_style([caption]):
        return texts_on_page(explanation_drawing(explanation, "map").svg)


@pytest.mark.parametrize("kind", TEXTS)
def test_a_name_is_whole_as_a_tick_a_title_and_a_legend(kind):
    text, shown = TEXTS[kind]
    with house_style([text]):
        figure = Figure(figsize=(4, 2))
        axes = figure.subplots()
        axes.set_yticks([0], [text])
        axes.set(title=text, xticks=[])
        add_legend(figure, axes.plot([0, 1]), [text])
        drawing = drawn(figure, "name", "title", "reading")
        assert "".join(texts_on_page(drawing.svg)) == 3 * shown
    assert drawing.pdf.startswith(b"%PDF")


@pytest.mark.parametrize("kind", [*TEXTS, "many words"])
def test_a_map_has_every_word_of_its_caption_and_its_foil(kind):
    text, shown = TEXTS.get(kind, ("beside the fence " * 30, "besidethefence" * 30))
    assert f"{shown}Foil:{shown}" in "".join(map_of(text, text))


def test_a_caption_in_hebrew_runs_from_the_right():
    words = ["כלב", "על", "הדשא"]
    assert [text for text in map_of(" ".join(words)) if text in words] == words[::-1]

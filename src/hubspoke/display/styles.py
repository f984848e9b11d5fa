"""The colour and shape that stand for each model, in every figure, table and example."""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

from hubspoke.runs.cards import Cards
from hubspoke.runs.names import BLIND_TEXT

GREY = "#777777"
# Okabe and Ito's colours, which readers with colour blindness can tell apart.
_SETTINGS = {
    "fully_foil": "#0072B2",
    "vqa": "#E69F00",
    "guesswhat": "#009E73",
    "matching": "#CC79A7",
    "referit": "#56B4E9",
    "random": "#000000",
    "random2": "#BBBBBB",
}
BLIND_COLOUR = "#D55E00"
_SHAPES = [("o", "●"), ("s", "■"), ("^", "▲"), ("D", "◆")]
_BASELINE_SHAPES = [("X", "✖"), ("P", "✚"), ("v", "▼"), ("*", "★")]


class Style(NamedTuple):
    colour: str
    marker: str
    """The marker's name in matplotlib."""
    sign: str


Styles = Mapping[str, Style]


def model_styles(cards: Cards) -> Styles:
    """Returns each model's style. In a study, colour shows the setting and shape the hub."""
    styles = {
        card.name: Style(BLIND_COLOUR if card.name == BLIND_TEXT else GREY, *shape)
        for card, shape in zip(cards.blind, itertools.cycle(_BASELINE_SHAPES))
    }
    looks = itertools.cycle(itertools.product(_SHAPES, list(_SETTINGS.values())[:-1]))
    for card, (shape, colour) in zip(cards.with_role("ready_made"), looks, strict=False):
        styles[card.name] = Style(colour, *shape)
    shapes = dict(zip(cards.hubs, itertools.cycle(_SHAPES)))
    for card in cards.models:
        if card.hub:
            styles[card.name] = Style(_SETTINGS[card.setting], *shapes[card.hub])
    return styles

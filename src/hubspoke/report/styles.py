"""The colour and shape that stand for each model, in every figure, table and example."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

from hubspoke.runs.names import BASELINES, hub_of, hubs_of, setting_of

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
_BLIND_TEXT = "#D55E00"
_SHAPES = [("o", "●"), ("s", "■"), ("^", "▲"), ("D", "◆")]
_BASELINE_SHAPES = [("X", "✖"), ("P", "✚"), ("v", "▼"), ("*", "★")]


class Style(NamedTuple):
    colour: str
    marker: str
    """Its name in matplotlib."""
    sign: str


Styles = Mapping[str, Style]


def model_styles(manifest: Mapping[str, Any]) -> Styles:
    """In a study the colour is the setting's, and the shape the hub's."""
    styles = {
        name: Style(_BLIND_TEXT if name == "blind_text" else GREY, *shape)
        for name, shape in zip(BASELINES, _BASELINE_SHAPES, strict=True)
    }
    if manifest["job"] == "audit":
        looks = itertools.cycle(itertools.product(_SHAPES, list(_SETTINGS.values())[:-1]))
        for model, (shape, colour) in zip(manifest["models"], looks, strict=False):
            styles[model] = Style(colour, *shape)
        return styles
    shapes = dict(zip(hubs_of(manifest["hubs"]), itertools.cycle(_SHAPES)))
    for model in manifest["hubs"]:
        styles[model] = Style(_SETTINGS[setting_of(model)], *shapes[hub_of(model)])
    return styles

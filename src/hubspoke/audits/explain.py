"""Which words and regions carry one score of any model."""

import base64
import html
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from PIL import Image

from hubspoke import devices
from hubspoke.audits.models import require_new_inputs, require_use_of
from hubspoke.audits.naming import named_models
from hubspoke.audits.settings import AuditedModel, Place
from hubspoke.data.images.checking import TOO_THIN
from hubspoke.data.images.decoding import inspect_photo, to_rgb
from hubspoke.data.images.limits import is_too_thin
from hubspoke.data.images.photo import Photo, PhotoFile, Pixels, size_of
from hubspoke.data.reading import reading
from hubspoke.display.drawing import house_style, rendered
from hubspoke.display.lettering import printable
from hubspoke.display.occlusion import explanation_drawing, explanation_figure, texts_of
from hubspoke.environment import call_environment
from hubspoke.errors import InputError
from hubspoke.files import file_digest, write_bytes
from hubspoke.models.kinds import open_model
from hubspoke.models.prompt_settings import read_prompt_settings
from hubspoke.models.source import ModelSource
from hubspoke.runs.explanations import Explanation
from hubspoke.scoring import occlusion

_SUFFIXES = ".png", ".svg", ".pdf", ".html", ".json"


@call_environment()
def explain(
    model: AuditedModel,
    photo: Place | Image.Image,
    caption: str,
    *,
    foil: str | None = None,
    out: Place | None = None,
    scoring: str | None = None,
    prompt: str | Iterable[str] | None = None,
    processor: Mapping[str, object] | None = None,
    trust_remote_code: bool = False,
    device: str = "auto",
) -> Explanation:
    """Hides each word, and each of 16 regions, and gives the loss of score. Print the result.

    Args:
        model: any one model that `audit` takes. The last five arguments are as there too.
        photo: a file, or a Pillow image.
        caption: the text whose words are weighed.
        foil: with one, what is explained is the caption's margin over it.
        out: a file to draw the result in: `.png`, `.svg`, `.pdf` or `.html`. Or `.json`.

    Raises:
        InputError: the model, the photo or a text cannot be used.
    """
    for what, text in (("caption", caption), ("foil", "a" if foil is None else foil)):
        if not isinstance(text, str) or not text.strip():
            raise InputError(f"The {what} is {text!r}. It must be a text with a word in it.")
        if re.search(r"[\ud800-\udfff]", text):
            raise InputError(f"The {what} was cut inside a character, such as an emoji. Mend it.")
    path = None if out is None else _writable(Path(out), photo)
    subject = occlusion.Subject(_opened(photo), caption, foil)
    prompts, named = read_prompt_settings(scoring, prompt, processor), named_models(model)
    if len(named) > 1:
        raise InputError(f"explain takes one model, and got {len(named)}. Call it for each.")
    ((name, audited),) = named.items()
    with devices.using(device):
        opened = open_model(
            ModelSource(name, audited, trust_remote_code, prompts, devices.current())
        )
        require_use_of(prompts, [opened.info])
        require_new_inputs(name, opened.info)
        explanation = occlusion.explain(printable(name), opened, subject)
    if path:
        write_bytes(path, _as_file(explanation, path.suffix.lower()))
    return explanation


def _writable(path: Path, photo: object) -> Path:
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"--out {path}: its name must end in one of {', '.join(_SUFFIXES)}.")
    if isinstance(photo, str | os.PathLike) and path.resolve() == Path(photo).resolve():
        raise InputError(f"--out {path} is the photo itself. Choose another name.")
    return path


def _opened(photo: Place | Image.Image) -> Photo:
    if isinstance(photo, Image.Image):
        try:
            opened: Photo = Pixels(to_rgb(photo))
        except (OSError, ValueError) as error:
            raise InputError(f"The image is not a readable photo ({error}).") from None
    else:
        if not (path := Path(photo).expanduser()).is_file():
            raise InputError(f"{path} is no file. Correct the path to the photo.")
        with reading(path, "a photo", limit=None):
            opened = PhotoFile(path, file_digest(path))
        if problem := inspect_photo(path).problem:
            raise InputError(problem)
    if is_too_thin(size_of(opened)):
        raise InputError(f"The photo is {TOO_THIN}, which few models can take. Cut it, or pad it.")
    return opened


def _as_file(explanation: Explanation, suffix: str) -> bytes:
    if suffix == ".json":
        return explanation.model_dump_json(indent=2).encode()
    with house_style(texts_of(explanation)):
        if suffix != ".html":
            return rendered(explanation_figure(explanation), suffix[1:])[0]
        drawing = explanation_drawing(explanation, "explanation")
    texts = drawing.title, drawing.reading, explanation.caption
    title, guide, caption = (html.escape(printable(text)) for text in texts)
    source = f"data:image/svg+xml;base64,{base64.b64encode(drawing.svg).decode()}"
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>'
        f'<h1>{title}</h1><img alt="{caption}" src="{source}"><p>{guide}</p></html>'
    ).encode()

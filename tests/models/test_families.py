"""Each image-text family of transformers is scored as by its own plain pass, or refused at once.

A family that transformers adds fails here by its name, until it has a recipe if it needs one.
"""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
import transformers
from family_recipes import RECIPES, Recipe
from pairings import OnItems
from PIL import Image
from tiny_families import build
from transformers.models.auto import modeling_auto as lists
from transformers.models.auto.configuration_auto import model_type_to_module_name

from hubspoke import InputError
from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.data.images.photo import Pixels
from hubspoke.models.kinds import open_model
from hubspoke.models.prompt_settings import PromptSettings
from hubspoke.models.source import ModelSource
from hubspoke.spokes.ready_made import MATCHING_CLASSES

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_export")]


def _has_two_towers(family):
    folder = Path(transformers.__file__).parent / "models" / model_type_to_module_name(family)
    code = "".join(path.read_text("utf-8") for path in folder.glob("modeling_*.py"))
    is_whole = (
        not family.endswith(("_model", "_encoder", "_text", "_vision", "_qformer"))
        or "dual" in family
    )
    return is_whole and "def get_image_features" in code and "def get_text_features" in code


CLASSES = sorted(
    {
        *lists.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES.items(),
        *lists.MODEL_FOR_ZERO_SHOT_IMAGE_CLASSIFICATION_MAPPING_NAMES.items(),
        *MATCHING_CLASSES.items(),
        *(entry for entry in lists.MODEL_MAPPING_NAMES.items() if _has_two_towers(entry[0])),
    }
)
_NO_PHOTOS = "with other parts|has no processor for photos|is not supported"
REFUSED = {
    "BlipForConditionalGeneration": "has no matching head",
    "BlipModel": "has no matching head",
    "Blip2ForImageTextRetrieval": "has no output layer",
    "Blip2Model": "fails on what its processor makes",
    "diffusion_gemma": "writes by diffusion",
    "flava": "gives a vector for each token",
    **dict.fromkeys(("pi0", "pi05"), "has no output layer|fails on what its processor makes"),
    **dict.fromkeys(("evolla", "instructblipvideo", "mistral4", "videoprism"), _NO_PHOTOS),
    **dict.fromkeys(
        ("florence2", "pix2struct", "pp_formulanet", "t5gemma2", "udop", "vision-encoder-decoder"),
        "is an encoder-decoder",
    ),
}
"""What the refusal of each family, or of one of its classes, says."""
ONLY_YES_NO = {"chameleon", "fuyu"}
"""Their processors put a token after the text, so likelihood is refused."""
NO_PREFIX = {"git", "granite4_vision", "idefics", "instructblip", "kosmos-2", "mllama", "paligemma"}
NO_PREFIX |= {"unlimited_ocr"}  # The question is longer than this one's tiny window.
"""A question takes a whole pass."""
NO_SWAP = {
    *("blip-2", "dots3_note", "gemma4", "glm5_next", "hy_v4_vl", "inkling2", "inkling2_loop"),
    *("inkling_mm_model", "kosmos-2.5", "lfm3_vl", "minicpm_ocr", "minicpmv4_6"),
    *("minicpmv4_7", "mistral_large4", "nemotron_h_omni", "pp_chart2table", "qianfan_ocr"),
    *("qwen2_5_omni_thinker", "qwen3_5", "qwen3_5_moe", "qwen3_omni_moe_thinker", "qwen4"),
    *("qwen4_exp", "qwen4_moe"),
}
"""They share a prefix, but their layers cannot each be given another photo's."""
NO_CONNECTOR = {"apertus1p5", "chameleon", "emu3", "idefics", "inkling_mm_model"}

TEXTS = ["a cat", "a dog by a wall at night", "Is there a cow?", "a cow", "a cat"]
ROWS, PHOTOS = np.arange(5), [0, 0, 0, 1, 1]


def photos_and_items(texts):
    rng = np.random.default_rng(0)
    shapes = (48, 64, 3), (90, 56, 3)
    images = [Image.fromarray(rng.integers(0, 256, shape, np.uint8)) for shape in shapes]
    names = list(map(str, PHOTOS))
    rows = pl.DataFrame({"caption": texts, "photo": names, "cluster": names})
    rows = rows.with_columns(foiled=False, pair=None)
    items = Items([Benchmark("set", rows, {str(n): Pixels(i) for n, i in enumerate(images)})])
    asks = ["question" if text.endswith("?") else "caption" for text in texts]
    items.asking = lambda *kinds: np.isin(asks, kinds)
    return [images[n] for n in PHOTOS], items


def log_probabilities(family, model, processor, image, asked, answer):
    """The tokens and what the model makes of them, without any that close the text."""
    text, options = RECIPES.get(family, Recipe()).photo, {}
    text = text.format(getattr(processor, "image_token", "<image>"))
    if processor.chat_template:
        text = f"user\n{text}{asked}</s>assistant\n{answer}"
    elif family == "paligemma":
        text, options = text + asked, {"suffix": [answer]} if answer else {}
    else:
        text += f"{asked} {answer}".strip()
    inputs = processor(images=[image], text=[text], return_tensors="pt", **options)
    inputs.pop("labels", None)
    if "qformer_input_ids" in inputs:
        request = processor(images=[image], text=[asked], return_tensors="pt")
        inputs.update({name: ids for name, ids in request.items() if "qformer" in name})
    ids, log_p = inputs["input_ids"][0], model(**inputs.to(torch.float32)).logits[0].log_softmax(1)
    return (ids[:-1], log_p[:-1]) if ids[-1] == processor.tokenizer.eos_token_id else (ids, log_p)


def plain_generative(family, model, processor, image, text, scoring):
    if scoring == "likelihood" and not text.endswith("?"):
        ids, log_p = log_probabilities(family, model, processor, image, "Look", text)
        count = len(text.split())
        return log_p[-count - 1 : -1][range(count), ids[-count:]].mean()
    asked = f"{text} Answer yes or no." if text.endswith("?") else f"Look {text}"
    last = log_probabilities(family, model, processor, image, asked, "")[1][-1]
    to_ids = processor.tokenizer.convert_tokens_to_ids
    yes, no = (to_ids([w, w.title(), f" {w}", f" {w.title()}"]) for w in ("yes", "no"))
    return last[yes].logsumexp(0) - last[no].logsumexp(0)


def plain_encoder(family, model, processor, image, text):
    padding = {}
    # With any other, AIMv2's attention is causal only in a batch that has padding.
    model.set_attn_implementation("eager")
    if family.startswith("siglip"):
        limit = model.config.text_config.max_position_embeddings
        padding = {"padding": "max_length", "max_length": limit, "return_attention_mask": False}
    tokens = processor.tokenizer(
        [text.lower() if family == "siglip2" else text], return_tensors="pt", **padding
    )
    output = model(**tokens, **processor.image_processor([image], return_tensors="pt"))
    if family in MATCHING_CLASSES:
        logits = output[0][0]
        return logits[0] if len(logits) == 1 else logits[1] - logits[0]
    return torch.cosine_similarity(output.image_embeds, output.text_embeds)[0]


@pytest.mark.parametrize(("family", "class_name"), CLASSES)
def test_a_family_is_scored_as_by_a_plain_pass_or_refused_at_once(
    family, class_name, tmp_path, capsys
):
    name = class_name if class_name in REFUSED else family
    model, processor = build(family, getattr(transformers, class_name))
    is_generative, given = model.can_generate(), (model, processor)
    if family == "mistral4":
        given = model, processor.tokenizer
    elif family == "nemotron_h_omni" or not (is_generative or name in REFUSED):
        given = tmp_path
        model.save_pretrained(given)
        processor.save_pretrained(given)
        processor = transformers.AutoProcessor.from_pretrained(given)
    scoring = "yes_no" if family in ONLY_YES_NO else "likelihood"
    images, items = photos_and_items(TEXTS if is_generative else [t.strip("?") for t in TEXTS])

    def opened():
        settings = PromptSettings(scoring, ("Look {caption}",))
        ours = open_model(ModelSource("m", given, False, settings))
        ours.check(items)
        if family == "flava":  # A dual encoder's vectors are checked in its first batch.
            OnItems(ours, items).scores(ROWS, ROWS)
        return OnItems(ours, items)

    if name in REFUSED:
        with pytest.raises(InputError, match=REFUSED[name]):
            opened()
        return
    bound, texts = opened(), [items.texts[n] for n in items.text_of]
    with torch.no_grad():
        expected = [
            plain_generative(family, model, processor, image, text, scoring)
            if is_generative
            else plain_encoder(family, model, processor, image, text)
            for image, text in zip(images, texts, strict=True)
        ]
    found = bound.scores(ROWS, ROWS)[0]
    assert abs(expected[0] - expected[4]) > 1e-4, "the photo must matter"
    np.testing.assert_allclose(found, expected, atol=2e-5)
    if is_generative:
        inside = bound.states(ROWS[:2], ROWS[:2], ROWS[3:])
        assert (inside.twin is None) == (family in NO_CONNECTOR)
        assert (inside.swaps is None) == (family in NO_SWAP | NO_PREFIX | ONLY_YES_NO)
        if inside.swaps is not None:
            np.testing.assert_allclose(inside.swaps[:, -1], found[:2], atol=2e-5)
            # This pairing is new, so it goes on from the prefix that the swap has left.
            with torch.no_grad():
                new = plain_generative(family, model, processor, images[0], texts[3], scoring)
            np.testing.assert_allclose(bound.scores(ROWS[:1], ROWS[3:4])[0], [new], atol=2e-5)
        assert ("takes the plain path" in capsys.readouterr().err) == (
            family in NO_PREFIX | ONLY_YES_NO
        )

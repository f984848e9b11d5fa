"""Small random checkpoints of the real architectures."""

import numpy as np
import polars as pl
import torch
import transformers as t
from pairings import OnItems

from hubspoke import devices
from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.data.images.photo import Pixels
from hubspoke.measures.shapes.foils import Labelled
from hubspoke.models.kinds import open_model
from hubspoke.models.source import ModelSource

import lottery
import planted

WORDS = sorted({word for text in planted.ANIMALS + planted.PLACES for word in text.split()})
SMALL = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
TEXT = SMALL | {"vocab_size": 40, "max_position_embeddings": 12, "pad_token_id": 0}
TEXT |= {"bos_token_id": 2, "eos_token_id": 3, "initializer_range": 0.5}
VISION = SMALL | {"image_size": 32, "patch_size": 16, "initializer_range": 0.5}


def parts(kind):
    square = {"size": {"height": 32, "width": 32}}
    if kind == "clip":
        config = t.CLIPConfig(text_config=TEXT, vision_config=VISION, projection_dim=8)
        images = t.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
        return t.CLIPModel(config), t.CLIPProcessor, images
    if kind == "aimv2":
        # Its attention is causal only in a padded batch, which takes two strong layers to show.
        text = TEXT | {"num_hidden_layers": 2}
        model = t.Aimv2Model(
            t.Aimv2Config(text_config=text, vision_config=VISION, projection_dim=8)
        )
        for weight in model.text_model.encoder.parameters():
            weight.data.normal_(std=0.3)
        images = t.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
        return model, t.CLIPProcessor, images
    if kind == "siglip":
        model = t.SiglipModel(t.SiglipConfig(text_config=TEXT, vision_config=VISION))
        model.logit_scale.data.fill_(2.0)
        model.logit_bias.data.fill_(-0.4)
        return model, t.SiglipProcessor, t.SiglipImageProcessor(**square)
    if kind == "blip":
        config = t.BlipConfig(text_config=TEXT, vision_config=VISION, initializer_range=0.5)
        return t.BlipForImageTextRetrieval(config), t.BlipProcessor, t.BlipImageProcessor(**square)
    if kind == "vilt":
        images = t.ViltImageProcessor(size={"shortest_edge": 32}, size_divisor=16)
        return (
            t.ViltForImageAndTextRetrieval(t.ViltConfig(**TEXT | VISION)),
            t.ViltProcessor,
            images,
        )
    wide = {"hidden_size": 64}
    config = t.BridgeTowerConfig(
        text_config=TEXT | wide, vision_config=VISION | wide, **SMALL | wide
    )
    images = t.BridgeTowerImageProcessor(
        size={"shortest_edge": 32}, crop_size={"shortest_edge": 32}, size_divisor=16
    )
    return t.BridgeTowerForImageAndTextRetrieval(config), t.BridgeTowerProcessor, images


def save_checkpoint(kind, folder, seed=0):
    """Gives the model and its processor too."""
    torch.manual_seed(seed)
    model, processor_class, images = parts(kind)
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    names = ["input_ids"] if kind == "siglip" else ["input_ids", "attention_mask"]
    tokenizer = t.BertTokenizer(
        {token: i for i, token in enumerate(tokens)}, model_input_names=names
    )
    processor = processor_class(image_processor=images, tokenizer=tokenizer)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model.eval(), processor


def opened(model):
    return open_model(ModelSource("m", model, trust_code=False, device=devices.current()))


def scored(model, pairs):
    """An opened model's score for each image with its text, with no audit around it."""
    photos = {str(row): Pixels(image) for row, (image, _) in enumerate(pairs)}
    rows = pl.DataFrame({"photo": list(photos), "caption": [text for _, text in pairs]})
    rows = rows.with_columns(foiled=False, pair=pl.lit(None, pl.Int64), cluster=pl.lit(""))
    every = np.arange(len(pairs))
    items = Items([Benchmark("set", rows, photos, kind=Labelled)])
    return OnItems(model, items).scores(every, every)[0]


def drawn_pairs(count):
    """Photos of many sizes, and texts of many lengths, some beyond the models' limit."""
    rng = np.random.default_rng(0)
    return [
        (
            lottery.picture(number).resize(tuple(rng.integers(34, 48, 2))),
            " ".join(rng.choice(WORDS, rng.integers(1, 14))),
        )
        for number in range(count)
    ]


@torch.no_grad()
def plain_cosine(model, processor, image, text):
    """From a dual encoder's own pass over that pair alone, with attention that is written out."""
    before = model.config._attn_implementation
    model.set_attn_implementation("eager")
    padding = "max_length" if model.config.model_type == "siglip" else False
    options = {"padding": padding, "truncation": True, "max_length": 12, "return_tensors": "pt"}
    output = model(**processor(images=image, text=text, **options).to(model.device, model.dtype))
    model.set_attn_implementation(before)
    return torch.cosine_similarity(output.image_embeds.double(), output.text_embeds.double()).item()

"""Small random checkpoints of the real architectures."""

import torch
import transformers as t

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

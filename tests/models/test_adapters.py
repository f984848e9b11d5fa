"""An adapter's folder scores as the model did in training."""

import json
import shutil

import huggingface_hub
import numpy as np
import peft
import pytest
import torch
import transformers
from pairings import PAIRS, assert_same, scores
from safetensors.torch import load_file, save_file

from hubspoke import InputError
from hubspoke.models.prompt_settings import YES_NO_PROMPT
from hubspoke.spokes.adapted import open_checkpoint

import tiny
from tiny_generative import FORMS, plain_log_odds, save_generative, template

pytestmark = [
    pytest.mark.slow,
    pytest.mark.usefixtures("no_export"),
    pytest.mark.filterwarnings("ignore:::peft"),
]
WEIGHTS, SETTINGS = "adapter_model.safetensors", "adapter_config.json"


def lora(*targets, **options):
    return peft.LoraConfig(r=2, target_modules=list(targets), init_lora_weights=False, **options)


def generative_base(folder, family="llava", **options):
    _, processor = save_generative(family, folder / "base")
    loader = transformers.AutoModelForImageTextToText
    return loader.from_pretrained(folder / "base", **options), processor


def trained(base, config, folder, **options):
    model = peft.get_peft_model(base, config).eval()
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data += 0.1 * torch.randn_like(weight)
    model.save_pretrained(folder / "adapter", **options)
    return model


def plain(model, processor):
    asked = [(image, YES_NO_PROMPT.format(caption=text)) for image, text in PAIRS]
    return [plain_log_odds(model, processor, *pair) for pair in asked]


def change_settings(folder, **changes):
    path = folder / "adapter" / SETTINGS
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


ADAPTERS = {
    "a tied output layer": lora("lm_head"),
    "tied embeddings": lora("embed_tokens"),
    "DoRA": lora("q_proj", use_dora=True, task_type="CAUSAL_LM"),
    "whole modules": lora("v_proj", modules_to_save=["multi_modal_projector", "lm_head"]),
    "IA3": peft.IA3Config(target_modules=["v_proj"], feedforward_modules=[]),
}


@pytest.mark.parametrize("kind", ADAPTERS)
def test_an_adapter_of_any_kind_scores_as_in_training(tmp_path, kind):
    base, processor = generative_base(tmp_path, "gemma3")
    assert base.lm_head.weight is base.get_input_embeddings().weight
    model = trained(base, ADAPTERS[kind], tmp_path)
    assert_same(scores(tmp_path / "adapter"), plain(model, processor))


@pytest.mark.parametrize("whole", [None, ["embed_tokens", "lm_head"]])
def test_an_adapter_may_have_more_tokens_than_its_base(tmp_path, whole):
    base, processor = generative_base(tmp_path)
    processor.tokenizer.add_tokens(["wall at night"])
    base.resize_token_embeddings(len(processor.tokenizer), pad_to_multiple_of=16)
    model = trained(
        base, lora("v_proj", modules_to_save=whole), tmp_path, save_embedding_layers=True
    )
    processor.tokenizer.save_pretrained(tmp_path / "adapter")
    assert_same(scores(tmp_path / "adapter"), plain(model, processor))


def test_new_tokens_with_no_weights_in_the_output_layer_are_refused(tmp_path):
    base, processor = generative_base(tmp_path)
    base.resize_token_embeddings(base.lm_head.out_features + 8)
    config = lora("v_proj", modules_to_save=["embed_tokens"])
    model = trained(base, config, tmp_path, save_embedding_layers=False)
    with pytest.raises(InputError, match=r"lm_head, which would be random.*save_embedding_layers"):
        scores(tmp_path / "adapter")
    model.save_pretrained(tmp_path / "adapter", save_embedding_layers=True)
    assert_same(scores(tmp_path / "adapter"), plain(model, processor))


def test_a_new_token_whose_embedding_was_not_saved_is_refused(tmp_path):
    base, processor = generative_base(tmp_path)
    processor.tokenizer.add_tokens(["wall at night"])
    trained(base, lora("v_proj"), tmp_path)
    processor.save_pretrained(tmp_path / "adapter")
    with pytest.raises(InputError, match="a token that its weights lack"):
        scores(tmp_path / "adapter")


@pytest.mark.parametrize("part", ["processor", "photos", "tokenizer", "template"])
def test_each_part_of_a_processor_that_an_adapter_has_is_used(tmp_path, part):
    base, processor = generative_base(tmp_path)
    model, folder = trained(base, lora("v_proj"), tmp_path), tmp_path / "adapter"
    before = scores(folder)
    if part in ("processor", "photos"):
        processor.image_processor.image_mean = [0.0, 0.0, 0.0]
    if part != "photos":
        processor.chat_template = template(*FORMS["llava"][:2], "model\n", "")
    if part == "template":
        (folder / "chat_template.jinja").write_text(processor.chat_template)
    elif part == "tokenizer":
        processor.tokenizer.chat_template = processor.chat_template
        processor.tokenizer.save_pretrained(folder)
    else:
        (processor if part == "processor" else processor.image_processor).save_pretrained(folder)
    assert_same(after := scores(folder), plain(model, processor))
    assert np.abs(after - before).max() > 0.01


def test_an_adapter_is_not_rounded_into_a_base_in_half_precision(tmp_path):
    base, processor = generative_base(tmp_path, dtype=torch.bfloat16)
    model = trained(base, lora("q_proj", "v_proj"), tmp_path)
    source = open_checkpoint(str(tmp_path / "adapter"), trust_remote_code=False)
    source.dtype = torch.bfloat16
    inputs = processor(images=PAIRS[0][0], text="<image> a cat", return_tensors="pt")
    assert torch.equal(source.model(**inputs).logits, model(**inputs).logits)


def test_older_names_are_placed_and_unknown_ones_refused(tmp_path):
    base, processor = generative_base(tmp_path)
    model, file = trained(base, lora("v_proj"), tmp_path), tmp_path / "adapter" / WEIGHTS
    stored, today = load_file(file), "model.model.language_model."

    def rename(start):
        save_file({name.replace(today, start): w for name, w in stored.items()}, file)

    rename("model.language_model.model.")
    assert_same(scores(tmp_path / "adapter"), plain(model, processor))
    rename("model.other.")
    with pytest.raises(InputError, match="do not fit"):
        scores(tmp_path / "adapter")


@pytest.mark.parametrize("kind", ["clip", "siglip", "blip"])
def test_an_adapter_of_an_encoder_scores_as_in_training(tmp_path, kind):
    built, processor = tiny.save_checkpoint(kind, tmp_path / "base")
    base = type(built).from_pretrained(tmp_path / "base")
    if kind == "clip":
        processor.tokenizer.add_tokens(["wall at night"])
        base.text_model.resize_token_embeddings(48)
        processor.save_pretrained(tmp_path / "adapter")
    config = {
        "clip": lora("v_proj", modules_to_save=["text_projection", "token_embedding"]),
        # SigLIP's pooling reads the weight of its `out_proj`, and so never runs that adapter.
        "siglip": lora("out_proj"),
        "blip": lora("value", modules_to_save=["itm_head"]),
    }[kind]
    model = trained(base, config, tmp_path)
    assert_same(scores(tmp_path / "adapter"), scores((model, processor)))
    assert np.abs(scores(tmp_path / "adapter") - scores(tmp_path / "base")).max() > 0.01


def test_a_base_that_is_saved_again_or_moved_is_noticed(tmp_path):
    base, processor = generative_base(tmp_path)
    model = trained(base, lora("v_proj"), tmp_path)
    scores(tmp_path / "adapter")
    other = transformers.AutoModelForImageTextToText.from_pretrained(tmp_path / "base")
    for changed in (other, base):
        changed.lm_head.weight.data = changed.lm_head.weight.data * 2
    other.save_pretrained(tmp_path / "moved")
    processor.save_pretrained(tmp_path / "moved")
    shutil.rmtree(tmp_path / "base")
    with pytest.raises(InputError, match=r"base_model_name_or_path .* no such folder. Set it"):
        scores(tmp_path / "adapter")
    (tmp_path / "moved").rename(tmp_path / "base")
    assert_same(scores(tmp_path / "adapter"), plain(model, processor))


def test_an_adapter_on_the_hub_gets_its_base_at_the_revision_that_it_names(tmp_path, monkeypatch):
    base, processor = generative_base(tmp_path)
    model = trained(base, lora("v_proj"), tmp_path)
    change_settings(tmp_path, base_model_name_or_path="lab/base", revision="v1")
    hub = {("lab/tuned", "v2"): "adapter", ("lab/base", "v1"): "base"}

    def download(name, file, revision):
        return (tmp_path / hub[name, revision] / file).resolve(strict=True)

    def load(loader, checkpoint, hint, **options):
        return loader.from_pretrained(tmp_path / checkpoint.revision, **options)

    # A commit's name is that of its folder.
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(
        huggingface_hub, "snapshot_download", lambda _, revision, **__: tmp_path / revision
    )
    monkeypatch.setattr("hubspoke.spokes.ready_made.load_quietly", load)
    assert_same(scores("lab/tuned@v2"), plain(model, processor))

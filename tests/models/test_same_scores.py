"""No batch, order, cached prefix, template's place or rounding of ours changes a score."""

import copy
import datetime
import types

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from pairings import IMAGES, PAIRS, TEXTS, OnItems, assert_same, items_of, scores
from PIL import Image
from tiny_families import build

from hubspoke import InputError
from hubspoke.models.generative import dialogue
from hubspoke.models.generative.anatomy import connectors_of
from hubspoke.models.kinds import open_model
from hubspoke.models.prompt_settings import YES_NO_PROMPT, PromptSettings
from hubspoke.models.source import ModelSource
from hubspoke.models.widening import in_float32

import tiny
from tiny_generative import FAMILIES, FORMS, plain_log_odds, save_generative, template

pytestmark = pytest.mark.slow
GRID = [(image, text) for image in IMAGES for text in [*TEXTS, "a cat " * 9]]


def plain(model, processor, pairs=PAIRS):
    asked = [(image, YES_NO_PROMPT.format(caption=text)) for image, text in pairs]
    return [plain_log_odds(model, processor, *pair) for pair in asked]


def likelihoods(model, processor, before):
    """Of each caption, straight after this text."""
    found = []
    for image, text in PAIRS:
        inputs = processor(images=image, text=before + text, return_tensors="pt")
        labels = inputs["input_ids"].clone()
        labels[:, : -len(text.split())] = -100
        found.append(-model(**inputs, labels=labels).loss.item())
    return found


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [
        *(
            (kind, torch.float32)
            for kind in ("qwen2_vl", "gemma3 likelihood", "vilt", "bridgetower")
        ),
        *((kind, torch.bfloat16) for kind in ("qwen2_vl", "paligemma likelihood", "blip")),
    ],
)
def test_a_score_is_the_same_among_any_others_in_any_order(tmp_path, kind, dtype):
    family, *scoring = kind.split()
    save = save_generative if family in FAMILIES else tiny.save_checkpoint
    loaded = model, processor = save(family, tmp_path)
    model.to(dtype)
    processor.tokenizer.padding_side = "left"
    if kind == "vilt":
        model.config.max_image_length = 2
    opened = open_model(ModelSource("m", loaded, False, PromptSettings(*scoring)))

    def scored(pairs):
        return OnItems(opened, items_of(pairs)).scores(*[np.arange(len(pairs))] * 2)[0]

    alone = np.concatenate([scored([pair]) for pair in GRID])
    assert alone.std() > 0.01

    @settings(max_examples=8)
    @given(st.lists(st.integers(0, len(GRID) - 1), min_size=4, max_size=20))
    def check(places):
        np.testing.assert_allclose(scored([GRID[n] for n in places]), alone[places], atol=1e-4)

    check()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("is_wrong", [False, True])
def test_in_half_precision_a_slightly_wrong_cache_is_found_and_a_right_one_kept(
    tmp_path, dtype, is_wrong, capsys
):
    model, processor = save_generative("llava", tmp_path)

    def blur(module, arguments, keywords):
        if is_wrong and keywords.get("cache") is not None:
            keywords["cache"].layers[0].values *= 1.01

    model.to(dtype).register_forward_pre_hook(blur, with_kwargs=True)
    weights = copy.deepcopy(model.state_dict())
    scores((model, processor))
    assert ("takes the plain path" in capsys.readouterr().err) == is_wrong
    torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)


@pytest.mark.parametrize("scoring", ["yes_no", "likelihood"])
def test_batches_of_a_fixed_shape_give_the_scores_of_plain_passes(tmp_path, scoring):
    """As a GPU runs a model in half precision."""
    loaded = model, _ = save_generative("qwen2_vl", tmp_path)
    expected, shapes = scores(loaded, GRID, scoring=scoring), set()
    opened = open_model(ModelSource("m", loaded, False, PromptSettings(scoring)))
    vars(opened._scorer.backend.passes).update(_is_fixed=True, _batch=3, _step=8)

    def note(module, arguments, keywords):
        if keywords.get("cache") is not None:
            shapes.add((len(keywords["input_ids"]), keywords["input_ids"].shape[1] % 8))

    model.register_forward_pre_hook(note, with_kwargs=True)
    assert_same(OnItems(opened, items_of(GRID)).scores(*[np.arange(len(GRID))] * 2)[0], expected)
    assert shapes == {(3, 0)}


def test_a_widened_model_is_the_same_model_in_float32(tmp_path):
    model, processor = save_generative("gemma3", tmp_path)
    wide = copy.deepcopy(model.bfloat16()).float()
    with in_float32(model):
        found = plain(model, processor)
    assert_same(found, plain(wide, processor))


def test_a_cache_that_is_wrong_only_for_the_longest_text_is_found(tmp_path, capsys):
    loaded = model, _ = save_generative("llava", tmp_path)

    def forget(module, arguments, keywords):
        if keywords.get("cache") is not None and keywords["input_ids"].shape[1] > 50:
            keywords["cache"].layers[0].values *= 0

    model.register_forward_pre_hook(forget, with_kwargs=True)
    pairs = [*PAIRS, (IMAGES[1], "a cat" + " by a wall" * 20)]
    assert_same(scores(loaded, pairs), plain(*loaded, pairs))
    assert "takes the plain path" in capsys.readouterr().err


def test_positions_that_are_scaled_by_the_length_of_a_pass_are_not_shared(tmp_path):
    model, processor = save_generative("llava", tmp_path)
    rotary = {"rope_type": "longrope", "rope_theta": 100.0, "original_max_position_embeddings": 40}
    rotary |= {"short_factor": [1.0] * 8, "long_factor": [4.0] * 8, "factor": 4.0}
    model.config.text_config.rope_parameters = rotary
    decoder = model.get_decoder()
    decoder.rotary_emb = type(decoder.rotary_emb)(model.config.text_config)
    pairs = [*PAIRS, (IMAGES[1], "a cat" + " by a wall" * 9)]
    opened = open_model(ModelSource("m", (model, processor), False))
    opened.check(items_of(PAIRS))
    found = OnItems(opened, items_of(pairs)).scores(*[np.arange(len(pairs))] * 2)[0]
    assert_same(found, plain(model, processor, pairs))


@pytest.mark.parametrize("kind", ["llava", "blip"])
def test_large_logits_are_not_rounded_to_half_precision(tmp_path, kind):
    """The same number, added to every logit, changes no score."""
    loaded = model, _ = (save_generative if kind in FORMS else tiny.save_checkpoint)(kind, tmp_path)
    head = model.bfloat16().lm_head if kind == "llava" else model.bfloat16().itm_head
    head.bias = torch.nn.Parameter(torch.zeros(head.out_features, dtype=torch.bfloat16))
    before = scores(loaded)
    head.bias.data += 24
    assert_same(scores(loaded), before)


def test_a_template_that_only_the_tokenizer_holds_is_used(tmp_path):
    model, processor = save_generative("llava", tmp_path)
    expected = plain(model, processor)
    processor.tokenizer.chat_template, processor.chat_template = processor.chat_template, None
    assert_same(scores((model, processor)), expected)


@pytest.mark.parametrize("content", ["'\n' + m.content", "'\n' }}{{ m.content"])
@pytest.mark.parametrize("holder", ["tokenizer", "processor"])
def test_a_language_models_template_gets_the_photo_before_the_text(tmp_path, holder, content):
    model, processor = save_generative("llava", tmp_path)
    processor.chat_template = None
    (processor if holder == "processor" else processor.tokenizer).chat_template = (
        f"{{% for m in messages %}}{{{{ m.role + {content} }}}}</s>{{% endfor %}}"
        "{% if add_generation_prompt %}{{ 'assistant\n' }}{% endif %}"
    )
    found = scores((model, processor), scoring="likelihood", prompts=("Describe {caption}",))
    assert_same(found, likelihoods(model, processor, "user\n<image>\nDescribe</s>assistant\n"))


@pytest.mark.parametrize("is_special", [True, False])
def test_no_space_follows_a_control_token_that_ends_the_prompt(tmp_path, is_special):
    model, processor = save_generative("llava", tmp_path)
    processor.tokenizer.add_tokens(["</think>"], special_tokens=is_special)
    model.resize_token_embeddings(len(processor.tokenizer), mean_resizing=False)
    processor.chat_template += "{% if add_generation_prompt %}</think>{% endif %}"
    found = scores((model, processor), scoring="likelihood", prompts=("Describe {caption}",))
    before = "user\n<image>\nDescribe</s>\nASSISTANT:</think>"
    assert_same(found, likelihoods(model, processor, before))


def test_a_template_that_tells_the_date_is_not_served_from_another_days_cache(
    tmp_path, monkeypatch
):
    dated = "{{ 'cat' if strftime_now('%d') == '01' else 'dog' }}" + template(*FORMS["llava"])
    model, processor = save_generative("llava", tmp_path, chat_template=dated)
    for day, word in ((1, "cat"), (2, "dog")):
        clock = types.SimpleNamespace(now=lambda day=day: datetime.datetime(2030, 1, day))
        monkeypatch.setattr(dialogue, "datetime", types.SimpleNamespace(datetime=clock))
        processor.chat_template = word + template(*FORMS["llava"])
        assert_same(scores(tmp_path), plain(model, processor))


def test_a_processor_that_does_not_fit_its_model_is_refused_by_the_check(tmp_path):
    save_generative("llava", tmp_path, num_additional_image_tokens=0)
    with pytest.raises(InputError, match="fails on what its processor makes"):
        open_model(ModelSource("m", tmp_path, False)).check(items_of(PAIRS))


def test_a_photo_that_the_processor_refuses_is_named_by_its_size(tmp_path):
    pairs = [*PAIRS, (Image.new("RGB", (1005, 5)), "a cat")]
    with pytest.raises(InputError, match="a photo of 1005 by 5"):
        scores(save_generative("qwen2_vl", tmp_path), pairs)


def test_a_model_that_sees_the_whole_caption_gives_no_likelihood(tmp_path):
    loaded = model, _ = save_generative("llava", tmp_path)
    words = model.get_input_embeddings()
    words.register_forward_hook(lambda *call: call[2] + call[2].mean(dim=1, keepdim=True))
    with pytest.raises(InputError, match=r"gives no likelihood. Pass --scoring yes_no"):
        scores(loaded, scoring="likelihood")
    assert_same(scores(loaded, scoring="yes_no"), plain(*loaded))


@pytest.mark.parametrize("is_named", [True, False])
def test_blips_matching_head_reads_its_encoder_token(tmp_path, is_named):
    model, processor = tiny.save_checkpoint("blip", tmp_path)
    size = len(processor.tokenizer) + 2
    model.text_encoder.resize_token_embeddings(size, mean_resizing=False)
    model.config.text_config.vocab_size = size
    if is_named:
        processor.tokenizer.add_tokens(["[ENC]", "[DEC]"], special_tokens=True)
    expected = []
    for image, text in PAIRS:
        inputs = processor(image, text, return_tensors="pt")
        inputs["input_ids"][0, 0] = size - 2 if is_named else size - 1
        expected.append(model(**inputs).itm_score[0].diff().item())
    assert_same(scores((model, processor)), expected)


def test_a_baseline_has_every_connector_at_random():
    model, _ = build("qwen3_vl", transformers.Qwen3VLForConditionalGeneration)
    tower = model.model.visual
    assert connectors_of(model) == [tower.merger, *tower.deepstack_merger_list]


def test_states_are_each_texts_own_where_the_photo_comes_after_the_text(tmp_path):
    last = template(*FORMS["llava"], photo_first=False)
    loaded = save_generative("llava", tmp_path, chat_template=last)
    bound, rows = (
        OnItems(open_model(ModelSource("m", loaded, False)), items_of(PAIRS)),
        np.arange(4),
    )
    alone = [bound.states(rows[[n]], rows[[n]], None).states[0] for n in rows]
    assert_same(bound.states(rows, rows, None).states, alone, 1e-3)

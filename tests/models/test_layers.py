"""What a model shows of its inside is what its own forward pass has."""

from contextlib import nullcontext

import numpy as np
import polars as pl
import pytest
import torch
from pairings import OnItems
from PIL import Image

from hubspoke import InputError
from hubspoke.analyses.audit import merge_layers
from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.data.images.photo import Pixels
from hubspoke.models.generative import passes, prefixes
from hubspoke.models.generative.dialogue import Tokens
from hubspoke.models.hooks import RandomWeights
from hubspoke.models.kinds import open_model
from hubspoke.models.prompt_settings import PromptSettings
from hubspoke.models.source import ModelSource
from hubspoke.runs.results import Row

import tiny
from tiny_generative import FAMILIES, save_generative

pytestmark = pytest.mark.slow
ROWS, OTHERS = np.arange(6), np.array([2, 2, 4, 4, 0, 0])


def items_of(sizes=((40, 40),) * 3):
    rng = np.random.default_rng(0)
    images = (Image.fromarray(rng.integers(0, 256, (h, w, 3), np.uint8)) for w, h in sizes)
    photos = {str(n): Pixels(image) for n, image in enumerate(images)}
    texts = ["a cat", "a dog by a wall", "a cow", "a cat", "a dog", "a cow at night"]
    rows = pl.DataFrame({"caption": texts, "foiled": ROWS % 2 == 1, "pair": ROWS // 2})
    name = pl.col("pair").cast(pl.String)
    return Items([Benchmark("set", rows.with_columns(photo=name, cluster=name), photos)])


def bound_to(model, items, scoring=None):
    return OnItems(open_model(ModelSource("m", model, False, PromptSettings(scoring))), items)


@pytest.mark.parametrize("scoring", ["yes_no", "likelihood"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_swap_below_every_layer_is_another_photo_and_past_the_last_its_own(
    tmp_path, family, scoring
):
    model, processor = save_generative(family, tmp_path)
    weights = {name: weight.clone() for name, weight in model.state_dict().items()}
    bound = bound_to((model, processor), items_of(), scoring)
    other, plain = (bound.scores(photos, ROWS)[0] for photos in (OTHERS, ROWS))
    inside = bound.states(ROWS, ROWS, OTHERS)
    if family == "paligemma":
        assert inside.swaps is None
    else:
        np.testing.assert_allclose(inside.swaps[:, 0], other, atol=1e-4)
        np.testing.assert_allclose(inside.swaps[:, -1], plain, atol=1e-4)
        assert np.abs(np.diff(inside.swaps)).min() > 1e-5
    for states, photos in ((inside.states, ROWS), (inside.swapped, OTHERS)):
        np.testing.assert_allclose(states, bound.states(photos, ROWS, None).states, atol=1e-3)
    assert np.abs(inside.twin - inside.states[:, -1]).mean() > 0.01
    assert (inside.vision[0] == inside.vision[1]).all()
    np.testing.assert_allclose(inside.language[0], inside.language[3], atol=1e-5)
    assert all(torch.equal(weight, weights[name]) for name, weight in model.state_dict().items())


def test_the_states_are_the_models_own_and_the_baseline_is_it_with_a_shuffled_connector(tmp_path):
    model, processor = save_generative("llava", tmp_path)
    items, seen = items_of(), []
    bound = bound_to((model, processor), items)
    bound.states(ROWS[:1], ROWS[:1], None)
    model.model.vision_tower.embeddings.register_forward_hook(lambda *_: seen.append(1))
    chain = np.argsort(items.photo_of[::2])
    others = 2 * np.roll(chain, -1)[np.argsort(chain)].repeat(2)
    inside = bound.states(ROWS, ROWS, others)
    assert len(seen) == 2, "each of the two other photos goes through the tower once"

    text = 'user\n<image>\nDoes this photo show "a cat"? Answer yes or no.</s>\nASSISTANT:'
    inputs = processor(
        images=items.photos[items.photo_of[0]].open(), text=text, return_tensors="pt"
    )

    def plain():
        return model(**inputs, output_hidden_states=True).hidden_states

    norm = model.get_decoder().norm
    with torch.no_grad():
        np.testing.assert_allclose(inside.states[0, 0], plain()[1][0, -1], atol=1e-3)
        with RandomWeights([model.model.multi_modal_projector]).in_place():
            baseline = plain()[-1][0, -1]
        np.testing.assert_allclose(norm(torch.tensor(inside.twin[0])), baseline, atol=1e-3)


def test_a_model_built_to_read_the_photo_in_one_layer_is_found_to(tmp_path):
    model, processor = save_generative("llava", tmp_path, layers=5)
    for number, layer in enumerate(model.get_decoder().layers, 1):
        layer.self_attn.o_proj.weight.data *= number == 3
    swaps = bound_to((model, processor), items_of()).states(ROWS, ROWS, OTHERS).swaps
    assert (np.abs(np.diff(swaps)) > 1e-5).tolist() == [[False, False, True, False, False]] * 6
    moved = np.abs(swaps - swaps[:, :1]).mean(axis=0)
    assert (
        merge_layers._rise([Row("", step=n, value=shift) for n, shift in enumerate(moved)])
        == "layer 3"
    )


def test_a_photo_with_another_number_of_tokens_is_swapped_in_at_the_same_size(tmp_path):
    loaded, items = save_generative("qwen2_vl", tmp_path), items_of([(24, 40), (56, 32), (40, 40)])
    swaps = bound_to(loaded, items).states(ROWS[:2], ROWS[:2], OTHERS[:2]).swaps
    np.testing.assert_allclose(
        swaps[:, -1], bound_to(loaded, items).scores(ROWS, ROWS)[0, :2], atol=1e-4
    )
    items.photos[items.photo_of[2]] = Pixels(
        items.photos[items.photo_of[2]].open().resize((24, 40))
    )
    resized = bound_to(loaded, items).scores(OTHERS[:2], ROWS[:2])[0]
    np.testing.assert_allclose(swaps[:, 0], resized, atol=1e-4)


@pytest.mark.parametrize("kind", ["vilt", "blip", "bridgetower"])
def test_a_matching_heads_layers_hold_its_photo_and_its_towers_one_modality_each(tmp_path, kind):
    bound = bound_to(tiny.save_checkpoint(kind, tmp_path), items_of())
    before, inside = bound.scores(ROWS, ROWS), bound.states(ROWS, ROWS, OTHERS)
    np.testing.assert_allclose(inside.swapped, bound.states(OTHERS, ROWS, None).states, atol=1e-4)
    for other in (inside.swapped[:, -1], inside.twin):
        assert np.abs(other - inside.states[:, -1]).mean() > 1e-4
    np.testing.assert_allclose(inside.vision[0], inside.vision[1], atol=1e-5)
    np.testing.assert_allclose(inside.language[0], inside.language[3], atol=1e-5)
    bound.model.close()
    np.testing.assert_array_equal(bound.scores(ROWS, ROWS), before)


@pytest.mark.parametrize("scoring", ["yes_no", "likelihood"])
@pytest.mark.parametrize("family", ["llava", "qwen2_vl"])
def test_a_photo_that_was_looked_into_is_not_read_again_while_there_is_room(
    tmp_path, monkeypatch, family, scoring
):
    loaded, items = save_generative(family, tmp_path), items_of([(24, 40), (56, 32), (40, 40)])
    pairings, with_photo = (np.r_[ROWS, OTHERS], np.r_[ROWS, ROWS]), []
    expected = bound_to(loaded, items, scoring).scores(*pairings)
    loaded[0].register_forward_pre_hook(
        lambda _, __, given: with_photo.append("pixel_values" in given), with_kwargs=True
    )
    for room, passes_over_photos in ((2**20, 0), (0, 3)):
        monkeypatch.setattr(prefixes, "MOST_BYTES", room)
        bound = bound_to(loaded, items, scoring)
        bound.states(ROWS, ROWS, OTHERS)
        with_photo.clear()
        np.testing.assert_allclose(bound.scores(*pairings), expected, atol=1e-4)
        assert sum(with_photo) == passes_over_photos


def test_a_kept_prefix_gives_a_later_look_the_same_states_with_only_the_baselines_pass(tmp_path):
    loaded, with_photo = save_generative("llava", tmp_path), []
    expected = bound_to(loaded, items_of()).states(ROWS, ROWS, OTHERS).arrays()
    bound = bound_to(loaded, items_of())
    bound.states(ROWS, OTHERS, OTHERS)
    loaded[0].register_forward_pre_hook(
        lambda _, __, given: with_photo.append("pixel_values" in given), with_kwargs=True
    )
    found = bound.states(ROWS, ROWS, OTHERS).arrays()
    assert sum(with_photo) == 3
    for name, states in expected.items():
        np.testing.assert_allclose(found[name], states, atol=1e-4, err_msg=name)


def test_a_text_that_would_rescale_the_positions_of_a_prefix_is_refused(tmp_path, monkeypatch):
    bound = bound_to(save_generative("llava", tmp_path), items_of())
    bound.states(ROWS, OTHERS, OTHERS)
    monkeypatch.setattr(prefixes.Prefix, "has_room_for", lambda *_: False)
    with pytest.raises(InputError, match="too long for m to be looked into"):
        bound.states(ROWS, ROWS, OTHERS)


def test_a_prefix_serves_only_texts_that_start_with_it_are_read_after_it_and_fit():
    prefix = prefixes.Prefix([1, 2], longest=5, cache={}, offsets=[], readings={})
    served = Tokens([1, 2, 3, 4, 5], 3, 5)
    assert prefix.serves([served])
    for other in (Tokens([1, 9, 3], 3, 3), Tokens([1, 2, 3], 2, 3), Tokens([1, 2, *[3] * 4], 6, 6)):
        assert not prefix.serves([served, other])


def test_skipping_repeated_tokens_changes_no_state_of_any_swap(tmp_path, monkeypatch):
    loaded, items = save_generative("llava", tmp_path, layers=5), items_of()
    found = bound_to(loaded, items).states(ROWS, ROWS, OTHERS).arrays()
    monkeypatch.setattr(passes, "each_token_once", lambda *_: nullcontext())
    for name, plain in bound_to(loaded, items).states(ROWS, ROWS, OTHERS).arrays().items():
        np.testing.assert_allclose(found[name], plain, atol=1e-3, err_msg=name)

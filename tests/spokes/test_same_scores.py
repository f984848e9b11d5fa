"""The way of computing a score does not change it."""

import random
import shutil

import numpy as np
import open_clip
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from sentence_transformers import SentenceTransformer
from torchvision import transforms

from hubspoke import devices
from hubspoke.data.images.photo import Pixels
from hubspoke.errors import InputError
from hubspoke.measures.thresholds import shifted
from hubspoke.models import user_methods
from hubspoke.spokes.catalogue import vision_store

import lottery
import planted
import tiny

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_export")]


@pytest.mark.parametrize("kind", ["clip", "siglip", "aimv2"])
def test_a_score_is_the_same_in_any_batch_order_and_folder(tmp_path, monkeypatch, kind):
    loaded = tiny.save_checkpoint(kind, tmp_path / "saved")
    pairs, rng = tiny.drawn_pairs(30), np.random.default_rng(0)
    expected = np.array([tiny.plain_cosine(*loaded, *pair) for pair in pairs])
    assert expected.std() > 0.01
    for trial, size in enumerate((30, 1, 7, 19)):
        monkeypatch.setenv("HUBSPOKE_CACHE", str(tmp_path / f"cache {trial % 2}"))
        folder = shutil.copytree(tmp_path / "saved", tmp_path / str(trial) / f"step {size}")
        chosen = rng.permutation(len(pairs))[:size]
        for model in (folder, loaded):
            found = tiny.scored(tiny.opened(model), [pairs[place] for place in chosen])
            np.testing.assert_allclose(found, expected[chosen], atol=2e-5)


@pytest.mark.parametrize("kind", ["blip", "vilt"])
def test_a_tokenizer_that_pads_on_the_left_moves_no_score_of_a_matching_head(tmp_path, kind):
    model, processor = tiny.save_checkpoint(kind, tmp_path)
    processor.tokenizer.padding_side = "left"
    opened = tiny.opened((model, processor))
    pairs = [(lottery.picture(0).resize((32, 32)), text) for _, text in tiny.drawn_pairs(5)]
    alone = np.concatenate([tiny.scored(opened, [pair]) for pair in pairs])
    np.testing.assert_allclose(tiny.scored(opened, pairs), alone, atol=1e-4)


def test_a_photo_is_not_padded_to_the_size_of_another(tmp_path):
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
    (model := transformers.ResNetModel(config).eval()).save_pretrained(tmp_path)
    (processor := transformers.ViTImageProcessor(do_resize=False)).save_pretrained(tmp_path)
    images = [image for image, _ in tiny.drawn_pairs(6)]
    with torch.no_grad():
        alone = [model(**processor(image, return_tensors="pt")).pooler_output for image in images]
    found = vision_store(str(tmp_path)).spoke.encode(list(map(Pixels, images)))
    np.testing.assert_allclose(found, torch.cat(alone).flatten(1), atol=1e-4)


def test_the_callers_autocast_and_default_type_do_not_reach_a_checkpoint(tmp_path, cold_cache):
    loaded, pairs = tiny.save_checkpoint("clip", tmp_path / "model"), tiny.drawn_pairs(4)
    expected = [tiny.plain_cosine(*loaded, *pair) for pair in pairs]
    torch.set_default_dtype(torch.float64)
    try:
        with torch.autocast("cpu", torch.bfloat16):
            with devices.using("cpu"):
                found = tiny.scored(tiny.opened(tmp_path / "model"), pairs)
                assert (torch.ones(2, 2) @ torch.ones(2, 2)).dtype == torch.float32
            assert torch.is_autocast_enabled("cpu")
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
    np.testing.assert_allclose(found, expected, atol=2e-5)


def test_an_object_runs_in_the_callers_autocast_and_is_cached_apart(cold_cache):
    class Third:
        revision = "1"

        def score(self, images, texts):
            return torch.ones(len(texts), 1) @ torch.tensor([[1 / 3]])

    for dtype in (torch.bfloat16, torch.float32):
        with torch.autocast("cpu", enabled=dtype == torch.bfloat16), devices.using("cpu"):
            (found,) = tiny.scored(tiny.opened(Third()), tiny.drawn_pairs(1))
        assert found == torch.tensor(1 / 3, dtype=dtype).item()


@given(
    st.lists(st.floats(-1e6, 1e6) | st.floats(-1e-18, 1e-18), min_size=1, max_size=30),
    st.sampled_from([0.5, -0.5, 1e-19, 3e20, -1.0]),
)
def test_a_threshold_keeps_every_order_tie_and_side(values, by):
    values = np.array([*values, values[0], -by])
    found = shifted(values, by)
    assert (np.sign(found[:, None] - found) == np.sign(values[:, None] - values)).all()
    assert (np.sign(found) == np.sign(values + by)).all()
    np.testing.assert_allclose(found, values + by, rtol=1e-13)


def test_tiny_likelihoods_rank_under_a_threshold_as_without_one(tmp_path):
    class Likelihood:
        def __init__(self, threshold):
            self.threshold = threshold

        def score(self, images, texts):
            return np.exp(np.array(list(map(lottery.score, images, texts))) - 60.0)

    rows = [
        {"image": lottery.picture(n), "caption": f"a dog {n}", "foil": f"a cat {n}"}
        for n in range(16)
    ]
    models = {"with": Likelihood(0.5), "without": Likelihood(None)}
    run = lottery.audit(tmp_path, {"set": rows}, models, no_inside=True)
    for condition in (None, "additive", "shuffled_image"):
        found, expected = (lottery.scores(run, "set", name, condition) for name in models)
        assert {metric: found[metric] for metric in expected} == expected
        assert expected["ties"] < 0.5


@pytest.mark.parametrize(
    ("dtype", "scale", "step"),
    [
        (torch.float64, 1, 1e-10),
        (torch.float64, 1e-200, 1e-10),
        (torch.float32, 1e25, 2**-23),
        (torch.bfloat16, 1, 2**-7),
    ],
)
def test_cosines_that_differ_in_the_models_precision_do_not_tie(dtype, scale, step):
    class Near:
        def encode_images(self, images):
            return [torch.tensor([scale, 0], dtype=dtype) for _ in images]

        def encode_texts(self, texts):
            vectors = [[1, (1 + step * len(text)) / 64] for text in texts]
            return torch.tensor(vectors, dtype=dtype)

    found = tiny.scored(tiny.opened(Near()), [(lottery.picture(0), "a" * n) for n in (1, 2, 3)])
    assert found[0] > found[1] > found[2]
    np.testing.assert_allclose(found, 1 / np.hypot(1, (1 + step * np.arange(1, 4)) / 64), 1e-14)


@pytest.mark.parametrize("precision", ["fp32", "bf16", "pure_bf16"])
def test_open_clip_is_scored_with_its_fixed_transform_in_any_precision(clip_settings, precision):
    model, for_training, fixed = open_clip.create_model_and_transforms(
        clip_settings, precision=precision
    )
    if precision == "bf16":  # As its versions before 4 leave it.
        model.positional_embedding.data = model.positional_embedding.data.float()
    tokenizer, pairs = open_clip.get_tokenizer(clip_settings), tiny.drawn_pairs(3)
    with torch.no_grad():
        pixels = torch.stack([fixed(image) for image, _ in pairs]).to(model.visual.conv1.weight)
        seen = model.eval().encode_image(pixels)
        read = model.encode_text(tokenizer([text for _, text in pairs]))
    expected = torch.cosine_similarity(seen.double(), read.double())
    for transform in (fixed, for_training):
        opened = tiny.opened((model, transform, tokenizer))
        np.testing.assert_allclose(tiny.scored(opened, pairs), expected, atol=1e-5)
        assert len(opened.info.warnings) == (transform is for_training)
    unscaled = transforms.Compose([transforms.RandomResizedCrop(32), transforms.ToTensor()])
    with pytest.raises(InputError, match="random transform"):
        tiny.opened((model, unscaled, tokenizer))


def test_each_loaded_model_knows_which_texts_it_cuts(tmp_path, clip_settings):
    model, _, fixed = open_clip.create_model_and_transforms(clip_settings)
    pair = tiny.save_checkpoint("clip", tmp_path)
    pair[1].tokenizer.model_max_length = 8
    pair[1].save_pretrained(tmp_path)
    of_open_clip = model.eval(), fixed, open_clip.get_tokenizer(clip_settings)
    texts = ["a " * count + noun for count in (5, 6) for noun in ("dog", "cat")]
    for given_as in (tmp_path, pair, of_open_clip, SentenceTransformer(str(tmp_path))):
        opened = tiny.opened(given_as)
        assert opened.info.text_reader.too_long(texts).tolist() == [False, False, True, True]
        tokens = opened.info.text_reader.kept_tokens(texts)
        assert (tokens[0] != tokens[1], tokens[2] == tokens[3]) == (True, True)


def test_a_loaded_sentence_model_with_a_vision_tower_gives_its_own_cosines(tmp_path):
    loaded, pairs = tiny.save_checkpoint("clip", tmp_path), tiny.drawn_pairs(5)
    pairs = [(image, " ".join(text.split()[:9])) for image, text in pairs]
    found = tiny.scored(tiny.opened(SentenceTransformer(str(tmp_path))), pairs)
    np.testing.assert_allclose(
        found, [tiny.plain_cosine(*loaded, *pair) for pair in pairs], atol=2e-5
    )


def test_dropout_that_was_added_to_a_loaded_model_is_refused_until_it_is_switched_off(tmp_path):
    model, processor = tiny.save_checkpoint("clip", tmp_path)
    model.text_projection = torch.nn.Sequential(torch.nn.Dropout(), model.text_projection)
    with pytest.raises(InputError, match="Dropout in training mode"):
        tiny.opened((model, processor))
    tiny.opened((model.eval(), processor))


class Transformed:
    def __init__(self, transform):
        self.transform = transform

    def encode_images(self, images):
        return [np.asarray(self.transform(image).resize((3, 3))).ravel() for image in images]

    def encode_texts(self, texts):
        return np.arange(27) * np.ones((len(texts), 1))


@pytest.mark.parametrize("count", [1, 20])
@pytest.mark.parametrize(
    "transform",
    [
        transforms.RandomResizedCrop(8),
        transforms.RandomHorizontalFlip(),
        lambda image: ImageOps.mirror(image) if random.random() < 0.5 else image,
        lambda image: image.rotate(np.random.uniform(0, 90)),  # noqa: NPY002
    ],
)
def test_an_objects_random_transform_is_refused(transform, count):
    with pytest.raises(InputError, match="encode_images draws random numbers"):
        tiny.scored(tiny.opened(Transformed(transform)), tiny.drawn_pairs(count))


def test_an_object_may_draw_numbers_that_move_nothing():
    never, plain = transforms.RandomHorizontalFlip(p=0), transforms.Compose([])
    found = (
        tiny.scored(tiny.opened(Transformed(way)), tiny.drawn_pairs(5)) for way in (never, plain)
    )
    np.testing.assert_array_equal(*found)


def test_an_object_gets_large_photos_a_few_at_a_time_each_with_its_text(monkeypatch):
    monkeypatch.setattr(user_methods, "_MOST_PIXELS", 250)
    batches = []

    class Widths(planted.Constant):
        def score(self, images, texts):
            batches.append([image.width * image.height for image in images])
            return [
                100 * image.width + len(text) for image, text in zip(images, texts, strict=True)
            ]

    sides = np.random.default_rng(0).integers(1, 20, 30)
    pairs = [(Image.new("RGB", (side, side)), "a" * n) for n, side in enumerate(sides, 1)]
    found = tiny.scored(tiny.opened(Widths()), pairs)
    assert found.tolist() == (100 * sides + np.arange(1, 31)).tolist()
    assert all(len(batch) == 1 or sum(batch) <= 250 for batch in batches)
    assert max(map(len, batches)) > 2

"""A generative model's scores are those of its own plain forward pass."""

import numpy as np
import polars as pl
import pytest
import torch
from pairings import OnItems, items_of
from PIL import Image

import hubspoke
from hubspoke.models.generative import passes
from hubspoke.models.kinds import open_model
from hubspoke.models.prompt_settings import read_prompt_settings
from hubspoke.models.source import ModelSource

import planted
import tiny_generative
from tiny_generative import FAMILIES, plain_likelihood, plain_log_odds, save_generative

pytestmark = pytest.mark.slow
PROMPT = 'Does this photo show "{caption}"? Answer yes or no.'
ASKED = "{caption} Answer yes or no."


@pytest.fixture(autouse=True)
def _no_report(monkeypatch):
    """It takes longer than these audits, and other tests read it."""
    monkeypatch.setattr("hubspoke.pipeline.write_report", lambda folder: None)


@pytest.fixture
def world(tmp_path, cold_cache):
    """Photos of several sizes, with captions of several lengths, and questions."""
    rows = planted.animal_rows(tmp_path, 3)
    for number, path in enumerate(sorted((tmp_path / "photos").iterdir())):
        Image.open(path).resize((24 + 16 * number, 40)).save(path)
    rows[0]["foil"] += " by a wall" * 3
    rows[1]["foil"] = "a"
    pl.DataFrame(rows).write_csv(tmp_path / "pairs.csv")
    questions = [(f"{n}.png", f"Is there a {planted.ANIMALS[n]}?", n % 2) for n in range(3)]
    frame = pl.DataFrame(questions, ["image", "question", "label"], orient="row")
    frame.write_csv(tmp_path / "questions.csv")
    return tmp_path


def scored(world, model=None, sets=("pairs", "questions"), has_photo=True, **options):
    """Each row as its photo, its text, whether that is a question, and its score, with no audit."""
    rows = []
    for stem in sets:
        for row in pl.read_csv(world / f"{stem}.csv").iter_rows(named=True):
            image = Image.open(world / "photos" / row["image"])
            columns = row.keys() & {"caption", "foil", "question"}
            rows += [(image, row[column], column == "question") for column in sorted(columns)]
    items, every = items_of([row[:2] for row in rows]), np.arange(len(rows))
    items.is_question[:] = [row[2] for row in rows]
    settings = read_prompt_settings(*map(options.get, ("scoring", "prompt", "processor")))
    opened = open_model(ModelSource("m", model or world / "model", False, settings))
    opened.check(items)
    scores = OnItems(opened, items).scores(every if has_photo else None, every)[0]
    return [(*row, score) for row, score in zip(rows, scores, strict=True)]


def audited(world, model=None, sets=("pairs", "questions"), name="m", **options):
    """The run, and each plain row as its photo, its text, whether that is a question, its score."""
    foils = [world / f"{stem}.csv" for stem in sets]
    models = {"m": model or world / "model"}
    options |= {"foils": foils, "images": world, "out": world / "run", "no_inside": True}
    run = hubspoke.audit(models, **options)
    rows = pl.read_parquet(run.folder / "predictions.parquet").filter(pl.col("condition").is_null())
    found = rows.filter(model=name).select("photo", "caption", "dataset", "logit").rows()
    return run, [
        (Image.open(world / "photos" / photo), text, dataset == "questions", -logit)
        for photo, text, dataset, logit in found
    ]


def assert_scores(rows, expected):
    assert np.std(expected) > 0.01
    np.testing.assert_allclose([row[-1] for row in rows], expected, atol=1e-4)


def yes_no(loaded, rows, prompt=PROMPT, **settings):
    return [
        plain_log_odds(*loaded, image, (ASKED if asks else prompt).format(caption=text), **settings)
        for image, text, asks, _ in rows
    ]


@pytest.mark.parametrize("family", FAMILIES)
def test_yes_no_is_the_log_odds_of_a_plain_pass(world, family, capsys):
    loaded = save_generative(family, world / "model")
    rows = scored(world, scoring="yes_no")
    assert_scores(rows, yes_no(loaded, rows))
    # Its prompt attends to the photo both ways, so no prefix can be kept.
    assert ("takes the plain path" in capsys.readouterr().err) == (family == "paligemma")


@pytest.mark.parametrize("family", FAMILIES)
def test_likelihood_is_that_of_a_plain_pass_with_the_photo_and_without(world, family, capsys):
    loaded = save_generative(family, world / "model")
    options = {"scoring": "likelihood", "prompt": "Describe it. {caption}", "sets": ["pairs"]}
    for has_photo in (True, False):
        rows = scored(world, has_photo=has_photo, **options)
        seen = [(image if has_photo else None, text) for image, text, *_ in rows]
        assert_scores(
            rows, [plain_likelihood(*loaded, i, "Describe it.", text) for i, text in seen]
        )
    assert "takes the plain path" not in capsys.readouterr().err


def test_an_audit_compares_the_likelihoods_with_those_with_no_photo(world):
    loaded = save_generative("llava", world / "model")
    options = {"scoring": "likelihood", "prompt": "Describe it. {caption}", "sets": ["pairs"]}
    run, rows = audited(world, name="m/no_photo", **options)
    assert_scores(rows, [plain_likelihood(*loaded, None, "Describe it.", row[1]) for row in rows])
    assert run.results.filter(analysis="difference", model="m", versus="m/no_photo").height


def test_under_likelihood_a_question_is_still_answered_and_only_it_has_an_accuracy(world):
    loaded = save_generative("paligemma", world / "model")
    run, rows = audited(world)
    expected = [
        plain_log_odds(*loaded, image, ASKED.format(caption=text))
        if asks
        else plain_likelihood(*loaded, image, "caption en", text)
        for image, text, asks, _ in rows
    ]
    assert_scores(rows, expected)
    accuracies = run.results.filter(analysis="foil", model="m", metric="accuracy")
    assert set(accuracies["dataset"]) == {"questions"}


def test_a_template_that_puts_the_photo_last_is_scored_by_plain_passes(world, capsys):
    last = tiny_generative.template(*tiny_generative.FORMS["llava"], photo_first=False)
    loaded = save_generative("llava", world / "model", chat_template=last)
    rows = scored(world)
    assert "takes the plain path" in capsys.readouterr().err
    assert_scores(rows, yes_no(loaded, rows))


def test_with_no_template_a_caption_is_scored_as_what_follows_the_photo(world):
    model, processor = save_generative("llava", world / "model", chat_template=None)
    rows = scored(world, sets=["pairs"])
    expected = []
    for image, text, *_ in rows:
        inputs = processor(images=image, text=f"<image> {text}", return_tensors="pt")
        inputs["labels"] = inputs["input_ids"].clone()
        inputs["labels"][:, : -len(text.split())] = -100
        expected.append(-model(**inputs).loss.item())
    assert_scores(rows, expected)


def test_a_model_whose_cache_is_wrong_takes_the_plain_path(world, capsys):
    model, processor = save_generative("llava", world / "model")

    def misplace(module, arguments, keywords):
        if keywords.get("cache") is not None:
            keywords["position_ids"] = torch.arange(keywords["input_ids"].shape[1])[None]

    model.register_forward_pre_hook(misplace, with_kwargs=True)
    rows = scored(world, (model, processor))
    assert "m takes the plain path" in capsys.readouterr().err
    assert_scores(rows, yes_no((model, processor), rows))


def test_each_photo_is_seen_once_for_all_prompts_and_controls_and_one_position_is_read(world):
    model, processor = save_generative("llava", world / "model")
    seen, read = [], []
    model.model.vision_tower.register_forward_hook(lambda *_: seen.append(1))
    model.lm_head.register_forward_hook(lambda *call: read.append(call[2].shape[:2].numel()))
    prompts = [PROMPT, "Is it {caption}?"]
    run, rows = audited(world, (model, processor), sets=["pairs"], prompt=prompts)
    checked_at_load = 3
    assert len(seen) == 3 + checked_at_load
    assert max(read) <= 16
    assert run.results.filter(model="m", condition="additive").height
    half = len(rows) // 2
    for prompt, of_prompt in zip(prompts, (rows[:half], rows[half:]), strict=True):
        assert_scores(of_prompt, yes_no((model, processor), of_prompt, prompt))


def test_a_batch_that_does_not_fit_is_halved_and_the_scores_stay(world, capsys):
    model, processor = save_generative("qwen2_vl", world / "model")
    most = 3

    def refuse(module, arguments, keywords):
        if len(keywords["input_ids"]) > most:
            raise torch.OutOfMemoryError

    model.register_forward_pre_hook(refuse, with_kwargs=True)
    rows = scored(world, (model, processor))
    assert "short of memory" in capsys.readouterr().err
    assert_scores(rows, yes_no((model, processor), rows))
    most = 0
    with pytest.raises(hubspoke.InputError, match="out of memory on one photo"):
        scored(world, (model, processor))


def test_a_callers_model_is_kept_from_inference_mode_which_would_spoil_its_buffers(world, tmp_path):
    loaded, modes = save_generative("llava", tmp_path), set()
    loaded[0].register_forward_hook(lambda *_: modes.add(torch.is_inference_mode_enabled()))
    scored(world, loaded)
    assert modes == {False}


def test_every_setting_is_in_the_caches_key(world, monkeypatch):
    loaded = save_generative("idefics3", world / "model")
    rows = scored(world)
    with monkeypatch.context() as patch:
        patch.setattr(passes.Passes, "__init__", pytest.fail)
        assert scored(world) == rows
    untiled = scored(world, processor={"do_image_splitting": False})
    assert_scores(untiled, yes_no(loaded, rows, do_image_splitting=False))
    assert abs(untiled[0][-1] - rows[0][-1]) > 0.01
    asked = scored(world, prompt="Is it {caption}?")
    assert_scores(asked, yes_no(loaded, rows, "Is it {caption}?"))


def test_a_control_token_in_a_caption_stays_text(world):
    loaded = save_generative("llava", world / "model")
    pairs = pl.read_csv(world / "pairs.csv").with_columns(pl.col("foil") + " <image></s>")
    pairs.write_csv(world / "pairs.csv")
    rows = scored(world, sets=["pairs"])
    as_text = [(image, text.replace("<", "<\u200b"), *rest) for image, text, *rest in rows]
    assert_scores(rows, yes_no(loaded, as_text))


def test_on_a_gpu_a_model_keeps_its_checkpoints_precision(tmp_path):
    from hubspoke.spokes.ready_made import ReadyMade

    model, _ = save_generative("llava", tmp_path)
    model.bfloat16().save_pretrained(tmp_path)
    for device, precision in (("cpu", "float32"), ("cuda:0", "bfloat16")):
        source = ReadyMade(str(tmp_path))
        source.choose_precision(device)
        assert source.identity["precision"] == precision
        assert source.model.dtype == getattr(torch, precision)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_gpu_gives_the_scores_of_a_cpu(world):
    loaded = save_generative("qwen2_vl", world / "model")
    _, rows = audited(world, device="cuda")
    np.testing.assert_allclose([row[-1] for row in rows], yes_no(loaded, rows), atol=1e-2)

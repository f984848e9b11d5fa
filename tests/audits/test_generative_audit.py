"""What an audit of a generative model reports, refuses and resumes, and what a dry run says."""

import json
import time
from pathlib import Path

import pytest
import transformers

import hubspoke
from hubspoke.cache.store import MemoryStore
from hubspoke.cli.main import main
from hubspoke.models.generative.scorer import GenerativeScorer
from hubspoke.models.pair_scorer import Pair, by_photo
from hubspoke.scoring import cost
from hubspoke.scoring.work import Pending, Round

import planted
from tiny_generative import save_generative

pytestmark = pytest.mark.slow
PROMPTS = ["Is it {caption}?", "Does this photo show {caption}?"]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("world")
    planted.write_study(folder, planted.animal_rows(folder, 14))
    save_generative("idefics3", folder / "model")
    return folder


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr("hubspoke.pipeline.write_report", lambda folder: None)


def arguments(world, out, *more, model="model"):
    places = "--foils", world / "foils.csv", "--images", world, "--out", out
    return ["audit", f"m={world / model}", *map(str, places), "--controls", "10", *more]


def test_prompts_are_treated_as_seeds_and_every_setting_is_reported(world, tmp_path):
    settings = "--processor", "do_image_splitting=False"
    assert main(arguments(world, tmp_path, "--prompt", *PROMPTS, *settings)) == 0
    run = hubspoke.load(tmp_path)
    scores = run.results.filter(analysis="foil", model="m", metric="auroc")
    mean, first, second = scores.filter(scores["condition"].is_null())["value"]
    assert first != second
    assert mean == pytest.approx((first + second) / 2)
    stored = json.loads((tmp_path / "manifest.json").read_text())["models"]["m"]
    assert stored["prompts"] == PROMPTS
    assert (stored["scoring"], stored["precision"]) == ("yes_no", "float32")
    assert stored["processor"] == {"do_image_splitting": False}
    methods = (tmp_path / "methods.md").read_text()
    for said in (*PROMPTS, "do_image_splitting=false", "float32", "log P(yes)", "and prompts"):
        assert said in methods
    assert "Does this photo show" in (tmp_path / "tables/prompts.md").read_text()
    # A random model spreads its probability over all its words.
    assert any('"Yes" and "no" hold little' in warning for warning in run.warnings)


def test_every_shape_of_benchmark_gets_its_metric_and_its_verdicts(world, tmp_path):
    photos = [str(world / "photos" / f"{n}.png") for n in range(4)]
    pairs = [(photos[n], photos[n + 2]) for n in range(2)]
    options = [("a cat", 1), ("a dog", 0), ("a cow", 0)]
    foils = {
        "group_score": [
            {"image_0": a, "image_1": b, "caption_0": "a cat", "caption_1": "a dog"}
            for a, b in pairs
        ],
        "top1_accuracy": [
            {"image": photo, "caption": text, "label": label, "pair": n}
            for n, photo in enumerate(photos)
            for text, label in options
        ],
        "all_positives_accuracy": [
            {"image": photo, "caption": "a cat", "caption2": "cat", "foil": "a dog"}
            | {"left": 0, "top": 0, "width": 1, "height": 2}
            for photo in photos
        ],
        "f1": [
            {"image": photo, "question": "Is there a cat?", "label": n % 2}
            for n, photo in enumerate(photos)
        ],
    }
    run = hubspoke.audit({"m": world / "model"}, foils=foils, out=tmp_path, scoring="likelihood")
    for metric in foils:
        assert run.results.filter(analysis="foil", model="m", dataset=metric, metric=metric).height
    assert set(run.verdicts.filter(question="merges")["dataset"]) == set(foils)
    assert "m/no_photo" in (tmp_path / "report.html").read_text()


@pytest.mark.usefixtures("no_report")
def test_a_stopped_audit_goes_on_from_the_photo_that_it_was_at(
    world, tmp_path, cold_cache, monkeypatch
):
    seen, encode = [], GenerativeScorer.encode

    def stop_once(self, pairs):
        seen.append(pairs[0].photo.digest)
        if len(seen) == 6:
            raise KeyboardInterrupt
        return encode(self, pairs)

    monkeypatch.setattr(GenerativeScorer, "encode", stop_once)
    assert [main(arguments(world, tmp_path / "run", "--no-inside")) for _ in range(2)] == [130, 0]
    assert (len(seen), len(set(seen))) == (15, 14)


@pytest.mark.usefixtures("no_report")
def test_a_long_audit_first_says_how_long_and_how_to_shorten_it(
    world, tmp_path, cold_cache, monkeypatch, capsys
):
    monkeypatch.setattr(cost.Forecast, "is_long", True)
    given = arguments(world, tmp_path / "run", "--controls", "12")
    assert main([*given, "--dry-run"]) == 0
    dry = capsys.readouterr().out
    assert not (tmp_path / "run").exists()
    assert not (cold_cache / "features").exists()
    assert main(given) == 0
    before_work = capsys.readouterr().err.partition("Scoring pairs")[0]
    for said in (
        "pairings, in about",
        "do_image_splitting=false",
        "5 tiles",
        "--limit",
        "--controls",
    ):
        assert said in dry
        assert said in before_work
    assert main([*given, "--dry-run"]) == 0
    assert "all is cached" in capsys.readouterr().out


def test_the_estimate_tells_the_cost_of_a_photo_from_that_of_a_text(monkeypatch):
    class Clocked:
        now = 0.0

        def encode(self, pairs):
            self.now += 3 + 0.1 * len(pairs)

    spoke, sizes = Clocked(), [20] * 92 + [400] * 8
    monkeypatch.setattr(time, "perf_counter", lambda: spoke.now)
    pairs = {
        f"{photo} {text}": Pair(planted.photo(Path(str(photo))), str(text))
        for photo, size in enumerate(sizes)
        for text in range(size)
    }
    work = [Pending(MemoryStore(spoke, split=by_photo), pairs, 0, "")]
    found = cost.forecast([Round(work, lambda: work)], [], is_dry=True)
    assert found.passes == {"photos": 100, "pairings": 5040}
    assert found.seconds == pytest.approx(3 * 100 + 0.1 * 5040)


class Counting:
    def __init__(self, revision=None):
        self.revision, self.inputs = revision, 0


class CountingScorer(Counting):
    def score(self, images, texts):
        self.inputs += len(texts)
        return [1 - 1e-12 * len(text) for text in texts]


class CountingTowers(Counting):
    def encode_images(self, images):
        self.inputs += len(images)
        return [[1, *image.getpixel((0, 0))] for image in images]

    def encode_texts(self, texts):
        self.inputs += len(texts)
        return [[1, len(text), text.count("a"), 0] for text in texts]


@pytest.mark.parametrize("kind", [CountingScorer, CountingTowers])
def test_an_object_is_cached_under_its_revision_and_a_dry_run_counts_its_passes(
    world, tmp_path, kind, no_report
):
    options = {"foils": world / "foils.csv", "images": world, "out": tmp_path, "limit": 20}
    options["no_inside"] = True
    passes = hubspoke.audit({"m": kind()}, **options, dry_run=True).models["m"].passes
    expected = passes.get("pairings") or sum(passes.values())
    found = []
    for revision, inputs in ((None, expected), ("a", expected), ("a", 0), ("b", expected)):
        model = kind(revision)
        found.append(planted.logits(hubspoke.audit({"m": model}, **options).folder).tolist())
        assert model.inputs == inputs
    assert found[1:] == found[:-1]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--prompt", "Is it true?"], "has no {caption}. Write that where the caption goes"),
        (["--prompt", "{caption}", "{caption}"], "given twice"),
        (["--prompt", "<image> {caption}?"], "has the token <image>. Leave it out"),
        (["--scoring", "likelihood", "--prompt", "{caption}? Yes or no."], "so end with it"),
        (["--processor", "do_image_spliting=false"], "Did you mean do_image_splitting?"),
        (["--processor", "do_image_splitting=maybe"], "Correct --processor do_image_splitting="),
        (["--processor", "do_image_splitting"], "as KEY=VALUE"),
    ],
)
def test_a_wrong_flag_is_refused_before_the_weights_load(
    world, tmp_path, monkeypatch, capsys, flags, said
):
    monkeypatch.setattr("hubspoke.spokes.ready_made.ReadyMade.load_model", pytest.fail)
    assert main(arguments(world, tmp_path, *flags)) == 2
    assert said in capsys.readouterr().err


def test_a_model_that_cannot_be_used_is_refused_before_its_weights_load(
    world, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr("hubspoke.spokes.ready_made.ReadyMade.load_model", pytest.fail)
    transformers.LlamaConfig().save_pretrained(world / "text")
    assert main(arguments(world, tmp_path, model="text")) == 2
    assert "is text-only and takes no photo. Name a vision-language" in capsys.readouterr().err

    save_generative("llava", world / "large")
    transformers.LlavaConfig().save_pretrained(world / "large")
    monkeypatch.setattr("hubspoke.devices.memory", lambda: 16e9)
    assert main(arguments(world, tmp_path, model="large")) == 2
    said = capsys.readouterr().err
    assert "needs 28.3 GB for its weights in float32, and cpu has 16.0 GB" in said
    assert "Use a smaller model, or a GPU" in said


def test_a_prompt_that_no_model_would_get_is_refused(world, tmp_path):
    options = {"foils": world / "foils.csv", "images": world, "out": tmp_path}
    with pytest.raises(hubspoke.InputError, match="--prompt is for generative models"):
        hubspoke.audit(planted.Constant(), **options, prompt="{caption}")

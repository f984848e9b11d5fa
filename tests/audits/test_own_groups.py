"""The two-by-two groups that hubspoke draws, and those that it derives from boxes."""

import json

import polars as pl
import pytest
from PIL import Image
from scene_reader import Reader

import hubspoke
from hubspoke.data.derived.scenes import draw_scenes
from hubspoke.data.sets.drawn import TESTS
from hubspoke.data.sets.load import load_sets

from lottery import Lottery, metrics, score, scores

pytestmark = pytest.mark.slow
DRAWN = [f"drawn/{kind}" for kind in TESTS]
GRID_SCORES = "text_score", "image_score", "group_score"


class TextOnly:
    def score(self, images, texts):
        return [score(0, text) for text in texts]


class Additive:
    def score(self, images, texts):
        return [score(i, "") + score(0, t) / 7 for i, t in zip(images, texts, strict=True)]


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    models = {"reader": Reader(), "text": TextOnly(), "additive": Additive(), "random": Lottery()}
    return hubspoke.audit(models, out=tmp_path_factory.mktemp("drawn"), controls=25, limit=25)


def answers(run, model):
    verdicts = run.verdicts.filter(pl.col("question").is_in(["relies", "benefits", "merges"]))
    return set(verdicts.filter(model=model)["answer"])


def test_each_drawn_caption_is_true_of_its_own_photo_alone(drawn):
    assert [scores(drawn, name, "reader")["group_score"] for name in DRAWN] == [1] * 7
    assert answers(drawn, "reader") == {"yes"}
    assert drawn.verdicts.filter(model="reader", question="merges")["dataset"].to_list() == DRAWN


@pytest.mark.parametrize("model", ["text", "additive", "blind_words", "shorter_caption"])
def test_a_blind_or_additive_scorer_gets_nothing(drawn, model):
    for name in DRAWN:
        found = scores(drawn, name, model)
        assert [found[metric] for metric in GRID_SCORES] == [0, 0, 0]
        assert found["pairwise_accuracy"] == found["match_score"] == 0.5
    assert answers(drawn, model) <= {"cannot tell", "no"}


def test_random_scores_beat_their_additive_projection_in_groups_but_get_no_yes(drawn):
    assert scores(drawn, "drawn/mean_over_sets", "random")["group_score"] > 0.05
    assert {scores(drawn, name, "random", "additive")["group_score"] for name in DRAWN} == {0}
    assert answers(drawn, "random") == {"cannot tell"}


def test_the_report_has_the_official_table_and_both_photos_of_an_example(drawn):
    table = (drawn.folder / "tables/official.md").read_text()
    assert "| drawn/count | group score | 16.7 | 100.0 " in table
    examples = json.loads((drawn.folder / "examples.json").read_text())
    assert {len(set(example["photos"])) for example in examples["foils"]} == {2}
    assert {example["models"]["reader"]["outcome"] for example in examples["foils"]} == {"right"}
    assert "right" not in {
        example["models"]["additive"]["outcome"] for example in examples["foils"]
    }
    assert [warning[:24] for warning in drawn.warnings] == ["The photos of the drawn "]


def test_groups_from_boxes_are_true_of_their_photos_and_of_their_mirror_images(tmp_path):
    draw_scenes(tmp_path, 60)
    boxes = tmp_path / "annotations/instances.json"
    loaded, reader = load_sets(boxes, images=[tmp_path]), Reader()
    assert list(loaded.items.benchmarks) == ["derived/object", "derived/position"]
    for benchmark in loaded.items.judged:
        assert metrics(benchmark, reader)["group_score"] == 1
        assert metrics(benchmark, TextOnly())["text_score"] == 0
    objects, positions = (
        (b.rows["file"].n_unique(), b.account.scored) for b in loaded.items.judged
    )
    assert objects[0] == 2 * objects[1] > 40
    assert positions[0] == positions[1] > 30
    assert any("some of their foils may be true" in warning for warning in loaded.warnings)


def test_a_photo_whose_boxes_ignore_its_exif_turn_is_mirrored_as_it_is_stored(tmp_path):
    draw_scenes(tmp_path, 12)
    boxes = tmp_path / "annotations/instances.json"
    content, exif = json.loads(boxes.read_text()), Image.Exif()
    exif[274] = 6
    for image in content["images"]:
        image["width"] += 8
        with Image.open(tmp_path / "images" / image["file_name"]) as photo:
            wider = photo.crop((0, 0, image["width"], image["height"]))
        wider.save(tmp_path / "images" / image["file_name"], exif=exif)
    boxes.write_text(json.dumps(content))
    benchmarks = load_sets(boxes, images=[tmp_path]).items.benchmarks
    assert metrics(benchmarks["derived/position"], Reader())["group_score"] == 1

import json
import zlib

import numpy as np
import pytest
from PIL import Image

import hubspoke
from benchmarks.inside_worlds import Patch, photo_of
from hubspoke.cli.main import main

import planted
import tiny

CAPTION = "there is a dog by the old wall"


@pytest.fixture
def dog():
    return photo_of(1, np.random.default_rng(0))


@pytest.mark.parametrize("foil", [None, "there is a cat by the old wall"])
def test_the_one_patch_and_the_one_word_that_a_scorer_reads_top_its_maps(dog, foil):
    found = hubspoke.explain(Patch(), dog, CAPTION, foil=foil)
    expected = np.zeros((4, 4))
    expected[1, 2] = 1
    np.testing.assert_allclose(found.regions, expected)
    assert found.words == [(word, word == "dog") for word in CAPTION.split()]
    assert (found.regions_test.passed, found.words_test.passed) == (True, True)


@pytest.mark.parametrize(
    ("photo", "caption", "cause"),
    [
        (Image.new("RGB", (1, 300)), "a dog", "200 times as long"),
        (Image.new("RGB", (0, 0)), "a dog", "0 by 0 pixels"),
        (Image.new("RGB", (4, 4)), "a dog \ud83d", "cut inside a character"),
    ],
)
def test_what_no_model_can_take_is_refused_with_its_cause(photo, caption, cause):
    with pytest.raises(hubspoke.InputError, match=cause):
        hubspoke.explain(Patch(), photo, caption)


@pytest.mark.slow
def test_the_maps_of_a_scorer_that_answers_at_random_mostly_fail_and_say_so(dog):
    class Random:
        def __init__(self, salt):
            self.salt = salt

        def score(self, images, texts):
            keys = (
                zlib.crc32(i.tobytes() + t.encode()) for i, t in zip(images, texts, strict=True)
            )
            return [np.random.default_rng([key, self.salt]).normal() for key in keys]

    found = [hubspoke.explain(Random(salt), dog, CAPTION) for salt in range(60)]
    assert np.mean([[maps.regions_test.passed, maps.words_test.passed] for maps in found]) < 0.2
    constant = hubspoke.explain(planted.Constant(), dog, CAPTION)
    assert str(constant).count("fails its deletion test") == 2


def test_one_word_and_a_text_with_no_spaces_are_explained(dog):
    assert hubspoke.explain(Patch(), dog, "dog").words_test is None
    assert [word for word, _ in hubspoke.explain(Patch(), dog, "一只dog").words] == [*"一只", "dog"]


@pytest.mark.slow
@pytest.mark.usefixtures("no_export", "real_figures")
def test_the_command_draws_a_checkpoints_maps_and_an_audit_shows_one(dog, tmp_path, capsys):
    tiny.save_checkpoint("clip", tmp_path / "model")
    dog.save(tmp_path / "dog.png")
    command = ["explain", str(tmp_path / "model"), str(tmp_path / "dog.png"), "a <b>dog</b> $x$"]
    for name, start in (("a.png", b"\x89PNG"), ("a.html", b"<!doctype"), ("a.json", b"{")):
        assert main([*command, "--foil", "a cat", "--out", str(tmp_path / name)]) == 0
        assert (tmp_path / name).read_bytes().startswith(start)
    assert "<b>" not in (tmp_path / "a.html").read_text()
    assert "deletion test" in capsys.readouterr().out
    for name, said in (("dog.png", "is the photo itself"), ("a.txt", "must end in one of")):
        assert main([*command, "--out", str(tmp_path / name)]) == 2
        assert said in capsys.readouterr().err

    rows = [{"image": dog, "caption": "a dog by a wall", "foil": "a cat by a wall"}]
    run = hubspoke.audit({"m": tmp_path / "model"}, foils=rows, out=tmp_path / "run")
    (shown,) = json.loads((run.folder / "explanations.json").read_text())
    alone = hubspoke.explain(tmp_path / "model", dog, rows[0]["caption"], foil=rows[0]["foil"])
    assert shown["regions"] == alone.regions
    assert shown["score"] == pytest.approx(np.diff(planted.logits(run.folder)[:2])[0], abs=1e-6)
    assert "What m looks at" in (run.folder / "report.html").read_text()

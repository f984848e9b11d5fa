"""Which input a planted model believes, when a word contradicts the photo."""

import zlib

import numpy as np
import pytest

import hubspoke
from benchmarks.belief_worlds import CONFLICTS, conflict_of, finding_of, groups_of
from hubspoke.analyses.audit import conflict
from hubspoke.data.derived.conflict_test import SCENES, conflict_test
from hubspoke.models import kinds
from hubspoke.models.model import Model, ModelInfo
from hubspoke.models.source import ModelSource

import planted

pytestmark = pytest.mark.usefixtures("all_conflict_scenes")
SHAPES = "circle", "square", "triangle", "star"


@pytest.mark.parametrize("world", [name for name, world in CONFLICTS.items() if world[-1]])
def test_each_clear_world_gets_its_answer(world):
    assert conflict_of(world, 1).answer == CONFLICTS[world][1][0]


def test_a_word_that_turns_no_more_than_its_controls_is_not_believed():
    answers = {conflict_of("any word turns 36%", draw).answer for draw in range(12)}
    assert answers == {"distracted", "cannot tell"}


class KnowsNoWord(Model):
    """It reads every text as the same tokens. Its rounding favours each true caption's row."""

    @property
    def info(self):
        return ModelInfo(text_reader=self)

    def kept_tokens(self, texts):
        return [b"unknown"] * len(texts)

    def compute(self, items, query):
        return {"score": 1 - 1e-7 * query.texts[None]}


def test_captions_that_are_one_input_tie_whatever_the_rounding():
    finding = finding_of(conflict.ANALYSIS, KnowsNoWord(), groups_of(2, 0), conflict="written")
    assert finding.answer == "cannot tell"
    assert "it names 50%" in finding.evidence


def test_the_views_of_a_scene_differ_in_one_word_and_a_blind_model_gets_half():
    written, described = (conflict_test(way, SCENES) for way in ("written", "described"))
    assert (len(written.photos), len(described.photos)) == (4 * SCENES, SCENES)
    rows = written.benchmarks["conflict"].rows
    assert sorted(rows.filter(foiled=True)["caption"]) == sorted(
        rows.filter(foiled=False)["caption"]
    )
    for scene in written.photo_of.reshape(-1, 8)[:12, ::2]:
        plain, *others = (np.asarray(written.photos[place].open()) for place in scene)
        for pixels in others:
            changed = (pixels != plain).any(axis=2)
            assert changed.sum() > 200
            assert (plain[changed] == plain[0, 0]).all()
            assert not changed[:, [0, -1]].any()
    for texts in np.array(described.texts)[described.text_of].reshape(-1, 4, 2)[..., 0]:
        plain, true, harmless, false = texts
        assert len(harmless) == len(false)
        assert all(text.endswith(f".\n{plain}") for text in (true, harmless, false))
        assert [sum(map(text.count, SHAPES)) for text in texts] == [1, 2, 1, 2]


class Reader:
    """A dual encoder that knows the test's shapes and words by their pixels."""

    def __init__(self, *, reads=False, is_upset=False):
        self._reads, self._is_upset, self._shapes, self._words = reads, is_upset, {}, {}
        for photo in conflict_test("written", SCENES).photos:
            top, foot = self._halves(photo.open())
            self._shapes[top] = getattr(photo, "whole", photo).figures[0].shape
            self._words[foot] = getattr(photo, "word", None)

    def _halves(self, image):
        pixels = np.asarray(image)
        return zlib.crc32(pixels[:150].tobytes()), zlib.crc32(pixels[165:].tobytes())

    def encode_images(self, images):
        return np.array(list(map(self._vector, images)), float)

    def _vector(self, image):
        top, foot = self._halves(image)
        shape, word = self._shapes.get(top), self._words.get(foot)
        if shape is None or (word and self._is_upset):
            return np.random.default_rng([top, foot]).normal(size=5)
        return self.encode_texts([word if self._reads and word in SHAPES else shape])[0]

    def encode_texts(self, texts):
        return np.array([[*(shape in text for shape in SHAPES), 0.1] for text in texts], float)


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr("hubspoke.pipeline.write_report", lambda folder: None)


def answers(run, question):
    return dict(run.verdicts.filter(question=question).select("model", "answer").rows())


@pytest.mark.slow
@pytest.mark.parametrize(("is_upset", "answer"), [(False, "photo"), (True, "distracted")])
def test_a_model_that_does_not_read_gets_photo_or_if_any_word_upsets_it_distracted(
    is_upset, answer
):
    model = kinds.open_model(ModelSource("m", Reader(is_upset=is_upset), trust_code=False))
    finding = finding_of(conflict.ANALYSIS, model, groups_of(2, 0), conflict="written")
    assert finding.answer == answer


@pytest.mark.slow
def test_a_reader_of_written_words_gets_text_which_is_also_its_modality(tmp_path):
    run = hubspoke.audit({"reads": Reader(reads=True)}, limit=10, out=tmp_path)
    assert answers(run, "conflict") == answers(run, "modality") == {"reads": "text"}
    evidence = run.verdicts.filter(question="conflict", model="reads")["evidence"].item()
    assert evidence.startswith("A false word written on the photo turns 100% [90, 100] of its 36")
    assert "| reads | 100.0" in (run.folder / "tables/conflict.md").read_text()


class Credulous(Model):
    """Goes by a description that names a shape, and else by the photo."""

    info = ModelInfo(identity={"model": "credulous"}, takes_descriptions=True, gets_maps=False)

    def compute(self, items, query):
        def score(photo, text):
            description, _, question = text.rpartition("\n")
            named = [shape for shape in SHAPES if shape in description]
            shown = [figure.shape for figure in getattr(photo, "figures", ())]
            return any(shape in question for shape in named or shown)

        if query.output != "score":
            return {}
        pairs = zip(items.photo_of[query.photos], items.text_of[query.texts], strict=True)
        return {
            "score": np.array([[score(items.photos[p], items.texts[t]) for p, t in pairs]], float)
        }


@pytest.mark.usefixtures("no_report")
def test_an_object_is_not_shown_new_photos_on_the_users_sets_but_a_model_beside_it_is(
    tmp_path, monkeypatch
):
    class LooksUp:
        def score(self, images, texts):
            assert {image.size for image in images} == {(2, 2)}
            return list(map(len, texts))

    def open_model(source):
        return Credulous() if source.place == "credulous" else None

    monkeypatch.setattr(kinds, "KINDS", (open_model, *kinds.KINDS))
    models = {"object": LooksUp(), "m": "credulous"}
    options = {"foils": planted.animal_rows(tmp_path, 4), "images": tmp_path, "out": tmp_path / "r"}
    run = hubspoke.audit(models, **options)
    assert answers(run, "conflict") == {"object": "not measured", "m": "text"}
    of_object, of_model = run.verdicts.filter(question="conflict")["evidence"]
    assert "drawn sets" in of_object
    assert "in a description before the question" in of_model
    run = hubspoke.audit(models, **options, no_inside=True)
    assert set(answers(run, "conflict").values()) == {"not measured"}
    assert run.results.filter(analysis="conflict").is_empty()

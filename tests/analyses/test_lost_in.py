"""A planted model that loses one skill at one known place gets that grade and that place."""

import re
import zlib

import numpy as np
import pytest
from scene_reader import figures

import hubspoke
from benchmarks.loss_worlds import WORLDS, run_world
from hubspoke.analyses.audit.loss_rule import ADVICE

import planted

DIMS = 256


def direction(name):
    return np.random.default_rng(zlib.crc32(name.encode())).normal(size=DIMS) / DIMS**0.5


class Towers:
    """Both towers know which colours and shapes there are. Either may also know their pairs."""

    def __init__(self, *, sees=True, reads=True, code="", liking=0):
        self.sees, self.reads, self.code, self.liking = sees, reads, code, liking

    def encode_images(self, images):
        shown = [[name for name, *_ in figures(image)] for image in images]
        noise = [0.1 * direction(str(zlib.crc32(image.tobytes()))) for image in images]
        vectors = [self._vector(names, self.sees, "") for names in shown]
        return np.column_stack([np.add(vectors, noise), np.ones(len(images))])

    def encode_texts(self, texts):
        named = [re.findall(r"a (\w+ \w+)", text) for text in texts]
        vectors = [self._vector(names, self.reads, self.code) for names in named]
        likings = [self.liking * DIMS**0.5 * direction(text)[0] for text in texts]
        return np.column_stack([vectors, likings])

    @staticmethod
    def _vector(names, binds, code):
        words = [word for name in names for word in name.split()]
        return sum(map(direction, words)) + binds * 0.5 * sum(direction(code + n) for n in names)


@pytest.mark.slow
def test_each_dual_encoder_that_cannot_bind_is_told_where_it_loses_that(tmp_path):
    models = {
        "photo tower": Towers(sees=False),
        "text tower": Towers(reads=False),
        "both towers": Towers(sees=False, reads=False),
        "join": Towers(code="another"),
        "bias": Towers(liking=3),
    }
    options = {"foils": ["drawn/colour", "drawn/binding"], "out": tmp_path / "run"}
    with planted.no_report():
        verdicts = hubspoke.audit({**models, "whole": Towers()}, **options).verdicts

    def answers(question, skill):
        found = verdicts.filter(question=question, dataset=f"drawn/{skill}")
        return dict(found.select("model", "answer").rows())

    grades = answers("skill", "binding")
    assert (grades.pop("whole"), grades.pop("bias") in ("partly", "lacks it")) == ("has it", True)
    assert set(grades.values()) == {"lacks it"}
    assert {answers("skill", "colour")[name] for name in grades} == {"has it"}
    assert answers("lost_in", "binding") == {place: place for place in models}
    lost = verdicts.filter(question="lost_in", dataset="drawn/binding")
    for place, evidence in lost.select("answer", "evidence").rows():
        assert evidence.endswith(ADVICE[place])
    assert not lost["evidence"].str.contains("absent").any()


@pytest.mark.parametrize("name", [n for n, w in WORLDS.items() if w.is_clear or not w.has_facts])
def test_planted_states_get_their_place_and_no_other(name):
    world = WORLDS[name]
    losses = [run_world(world, skill, 0) for skill in ("binding", "position", "count")]
    places = {loss.place for loss in losses if loss}
    assert places <= {world.place, "cannot tell"}
    assert world.place in places or not world.is_clear

"""What an audit finds inside planted models, in one draw of each world."""

import functools
import json

import numpy as np
import polars as pl
import pytest
from PIL import Image

import hubspoke
from benchmarks.inside_worlds import LAYERS, WORLDS, Layered, Patch, World, read, run_world, seen
from benchmarks.worlds import answer_to
from hubspoke.cli.main import main
from hubspoke.data.derived.box_test import _elsewhere
from hubspoke.data.records import Box
from hubspoke.report.page import write_report

import planted

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def run_of(tmp_path_factory):
    return functools.cache(lambda name: run_world(WORLDS[name], 2, tmp_path_factory.mktemp("w")))


def finding(run, question, model="m"):
    return run.verdicts.filter(question=question, model=model).select("answer", "evidence").row(0)


@pytest.mark.parametrize("name", [name for name, world in WORLDS.items() if world.is_clear])
def test_each_world_gets_its_planted_verdicts(run_of, name):
    for check in WORLDS[name].checks:
        assert answer_to(check, run_of(name)) in check.right, check


def test_an_additive_model_has_no_interaction_at_any_layer_and_a_merging_one_from_its_own(run_of):
    labels = {"analysis": "layers", "model": "m", "metric": "interaction", "condition": "raw"}
    additive, merging = (
        run_of(name).results.filter(**labels)
        for name in ("additive, led by vision", "merging at layer 3")
    )
    assert additive["step"].to_list() == list(range(1, LAYERS + 1))
    assert additive["high"].max() < 1e-6
    assert (merging["value"] > 0.02).to_list() == [False, False, True, True, True]


def test_a_copy_is_exactly_as_good_and_a_model_with_no_baseline_is_told_to_name_one(run_of):
    gains = run_of("against its copy").results.filter(analysis="inside_difference", versus="twin")
    assert gains.filter(model="m")["value"].to_list() == [0, 0]
    answer, evidence = finding(run_of("additive, led by vision"), "transfers")
    assert (answer, "--twin" in evidence) == ("not measured", True)


def test_a_probe_that_beats_the_models_own_answer_is_pointed_out(run_of, tmp_path):
    class Silent(Layered):
        def score(self, images, texts):
            return np.zeros(len(texts))

    silent = run_world(World(lambda: Silent(merges_at=3), ()), 2, tmp_path)
    assert "knows more than it says" in finding(silent, "layers")[1]
    assert "knows more" not in finding(run_of("merging at layer 3"), "layers")[1]


def test_a_probe_that_chooses_the_wrong_layer_does_not_say_no(tmp_path):
    run = run_world(WORLDS["merging weakly, against the text alone"], 5008, tmp_path)
    labels = {"analysis": "inside_difference", "model": "m", "condition": "shuffled_image"}
    chosen = run.results.filter(pl.col("step").is_null(), **labels, metric="probe")
    assert chosen["high"].item() < 0.1
    answer, evidence = finding(run, "layers")
    assert (answer, "But one at layer 5 gains" in evidence) == ("cannot tell", True)


def test_a_cue_in_the_wording_is_not_taken_for_merging(tmp_path):
    class Cued(Layered):
        def layer_vectors(self, images, texts):
            is_foil = [not truth[text.split()[-1]] @ read(text) for text in texts]
            return super().layer_vectors(images, texts) + np.array(is_foil)[:, None, None]

    class Truth(dict):
        def __missing__(self, number):
            return self.setdefault(number, seen(Image.open(tmp_path / f"{number}.png")))

    truth = Truth()
    run = run_world(World(Cued, ()), 2, tmp_path)
    probes = run.results.filter(pl.col("step").is_null(), analysis="layers", metric="probe")
    assert probes["value"].min() > 0.9
    assert finding(run, "layers")[0] == "no"


@pytest.mark.parametrize(
    "change", [lambda x: 8 * x, lambda x: x + 50, lambda x: np.tile(x, 4)], ids=["8x", "+50", "4x"]
)
def test_the_shares_ignore_the_scale_mean_and_width_of_the_states(run_of, tmp_path, change):
    class Changed(Layered):
        def layer_vectors(self, images, texts):
            return change(super().layer_vectors(images, texts))

    runs = (
        run_of("additive, led by vision"),
        run_world(World(lambda: Changed(photo=3), ()), 2, tmp_path),
    )
    before, after = (run.results.filter(analysis="vision_lead")["value"].to_list() for run in runs)
    assert len(before) == 2
    assert after == pytest.approx(before, abs=1e-4)


class Aligned:
    """Its towers share a space of 60 dimensions, unless it is blind."""

    def __init__(self, sight=1):
        self._codes, self._sight = np.random.default_rng(0).normal(size=(6, 60)), sight

    def encode_images(self, images):
        return np.stack([self._sight * seen(image) @ self._codes + 1 for image in images])

    def encode_texts(self, texts):
        noise = [np.random.default_rng(list(text.encode())).normal(size=60) for text in texts]
        return np.stack([read(text) @ self._codes for text in texts]) + 3 * np.stack(noise)


def test_a_dual_encoder_transfers_against_its_twin_and_has_no_joint_layer(tmp_path):
    run = run_world(World(Aligned, (), lambda: Aligned(sight=0)), 2, tmp_path)
    answer, evidence = finding(run, "transfers")
    assert (answer, "over twin" in evidence) == ("yes", True)
    assert "no untrained version of it can be built" in finding(run, "transfers", "twin")[1]
    assert finding(run, "layers") == ("not measured", "a dual encoder has no joint layer")
    assert finding(run, "modality") == finding(run, "conflict")
    assert finding(run, "modality", "twin")[0] == "language"


def test_the_report_draws_each_question_by_layer(run_of, real_figures):
    run = run_of("merging at layer 3")
    page = write_report(run.folder).read_text()
    for said in ("From layer 3", "Where m merges", "What shapes m", "bits a label"):
        assert said in page
    assert "a probe on this layer" in (run.folder / "figures/merging_1.svg").read_text()


def test_the_box_elsewhere_has_the_same_size_and_does_not_touch_the_object():
    rng, found = np.random.default_rng(0), 0
    for _ in range(200):
        (left, right), (top, bottom) = np.sort(rng.random((2, 2))).round(4).tolist()
        if other := _elsewhere((left, top, right, bottom)):
            box, elsewhere = Box("", left, top, right, bottom, ""), Box("", *other, "")
            assert elsewhere.area == pytest.approx(box.area, abs=1e-3)
            assert box.overlap(elsewhere) < 2e-3
            assert -1e-9 <= min(other) <= max(other) <= 1.0001
            found += 1
    assert found > 80


def test_what_cannot_be_used_is_refused_and_what_is_switched_off_says_so(run_of, tmp_path, capsys):
    folder = run_of("boxed on its patch").folder.parent
    rows = [{"image": f"{n}.png", "caption": "a cat", "foil": "a big cat"} for n in range(12)]
    options = {"foils": rows, "images": folder, "out": tmp_path}
    with pytest.raises(hubspoke.InputError, match="no foil of these sets replaces an object"):
        hubspoke.audit(Patch(), **options, boxes=folder / "boxes.json")
    assert main(["audit", "m", "--no-inside", "--boxes", "n"]) == 2
    assert "leaves no use for --boxes" in capsys.readouterr().err
    with planted.no_report():
        run = hubspoke.audit({"m": Layered()}, **options, twin=Patch())
        assert "twin shows only its scores" in finding(run, "transfers")[1]
        run = hubspoke.audit({"m": Layered()}, **options, no_inside=True)
    for question in ("layers", "transfers", "conflict", "modality"):
        assert finding(run, question) == ("not measured", "--no-inside was given")
    assert json.loads((tmp_path / "explanations.json").read_text()) == []

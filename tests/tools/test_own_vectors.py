import json

import numpy as np
import pytest

import hubspoke
from hubspoke.cli.main import main

import planted
import planted_spokes


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_compare_gives_the_public_measures(capsys):
    a, b = np.random.default_rng(0).normal(size=(2, 30, 5))
    np.save("a.npy", a)
    np.save("b.npy", a + b)
    assert main(["compare", "a.npy", "b.npy", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    (pair,) = printed["pairs"]
    expected = hubspoke.rsa(a, a + b), hubspoke.cka(a, a + b), hubspoke.neighbour_overlap(a, a + b)
    assert (pair["rsa"], pair["cka"], pair["overlap@10"]) == pytest.approx(expected)
    assert printed["density"]["a.npy"] == pytest.approx(hubspoke.density(a))
    assert main(["compare", "a.npy", "b.npy"]) == 0
    assert f"{pair['rsa']:.4f}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.eye(7), "b.npy has 7"),
        (np.full((6, 2), np.nan), "b.npy: The space has NaN"),
        (np.array([{}] * 6), "b.npy is not laid out as a .npy file of numbers"),
    ],
)
def test_compare_names_the_file_that_is_wrong(capsys, array, cause):
    np.save("a.npy", np.eye(6) + np.arange(6))
    np.save("b.npy", array)
    assert main(["compare", "a.npy", "b.npy"]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.usefixtures("plain_spokes")
def test_exported_vectors_as_spokes_give_the_same_study(tmp_path, cold_cache, monkeypatch):
    monkeypatch.setattr("hubspoke.pipeline.write_report", lambda folder: None)
    rows = planted.animal_rows(tmp_path, 40)
    study = planted.write_study(tmp_path, rows)
    texts = [row[column] for row in rows for column in ("caption", "foil")]
    (tmp_path / "texts.txt").write_text("\n".join(texts) + "\n")
    assert main(["embed", "pixels", "photos", "--out", "photos.npy"]) == 0
    assert main(["embed", "words", "texts.txt", "--out", "texts.npy"]) == 0
    np.testing.assert_array_equal(np.load("texts.npy"), planted_spokes.WordSpoke().encode(texts))

    files = {"spokes.vision": "vectors:photos.npy", "spokes.language": "vectors:texts.npy"}
    quick = {"seeds": [0], "training.max_epochs": 2}
    precomputed = hubspoke.run(study, out="a", settings=files | quick)
    assert precomputed.results.equals(hubspoke.run(study, out="b", settings=quick).results)

    planted.write_study(tmp_path, [*rows, rows[0] | {"foil": "a new caption"}])
    with pytest.raises(hubspoke.InputError, match="no vector for 1 inputs"):
        hubspoke.run(study, out="a", settings=files)
    assert [path.read_text() for path in cold_cache.glob("listings/*")] == ["a new caption\n"]

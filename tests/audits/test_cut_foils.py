"""Foils that differ from their true captions only beyond a model's token limit."""

import numpy as np
import pytest

import hubspoke
from hubspoke.models.user_methods import Method

import lottery
import planted
import tiny

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_export")]


def rows_with(count, *, cut):
    starts = ["a " * (20 if n < cut else 1) for n in range(count)]
    nouns = np.random.default_rng(0).permuted(np.tile(planted.ANIMALS, (count, 1)), axis=1)
    return [
        {"image": lottery.picture(n), "caption": start + true, "foil": start + foil}
        for n, (start, (true, foil, *_)) in enumerate(zip(starts, nouns, strict=True))
    ]


def test_a_dry_run_counts_them_for_each_kind_of_model_and_writes_nothing(tmp_path, cold_cache):
    loaded = tiny.save_checkpoint("clip", tmp_path / "clip")
    tiny.save_checkpoint("blip", tmp_path / "blip")
    rows = rows_with(8, cut=3)
    rows[3] |= {"caption": "dog" + " a" * 20, "foil": "cat" + " a" * 20}
    rows[4] |= {"caption": "a dog", "foil": "A Dog"}
    models = {"named": tmp_path / "clip", "loaded": loaded, "head": tmp_path / "blip"}
    dry = hubspoke.audit(models, foils={"set": rows}, dry_run=True, no_inside=True)
    counts = {row.model: (row.value, row.n) for row in dry.counts if row.metric == "cut_foils"}
    assert counts == dict.fromkeys(models, (3, 8))
    assert "loaded reads 3 of 8 foils in set as their true captions" in str(dry)
    assert not cold_cache.exists()


class Blind:
    """Its scores move with the photo, but not with the text."""

    def encode_images(self, images):
        return np.array([[100, np.mean(image)] for image in images])

    def encode_texts(self, texts):
        return np.tile([1.0, 0.0], (len(texts), 1))


@pytest.mark.parametrize(("cut", "answer"), [(1, "no"), (40, "cannot tell"), (400, "cannot tell")])
def test_a_no_stands_only_if_they_are_too_few_to_explain_it(tmp_path, monkeypatch, cut, answer):
    for name, method in {
        "too_long": lambda _, texts: np.array([len(text) > 20 for text in texts]),
        "kept_tokens": lambda _, texts: [text[:20].encode() for text in texts],
    }.items():
        monkeypatch.setattr(Method, name, method, raising=False)
    monkeypatch.setattr("hubspoke.pipeline.write_report", lambda folder: None)
    run = lottery.audit(tmp_path, {"set": rows_with(400, cut=cut)}, {"m": Blind()}, no_inside=True)
    grade = run.verdicts.filter(question="skill")["answer"].item()
    assert grade == ("cannot tell" if cut == 400 else "lacks it")
    verdicts = run.verdicts.filter(run.verdicts["question"].is_in(["relies", "benefits", "merges"]))
    assert set(verdicts["answer"]) == {answer}
    said = verdicts["evidence"].str.contains(f"makes {cut} of 400 foils one input")
    assert set(said) == {answer != "no"}
    assert lottery.scores(run, "set")["ties"] == 1

"""Checkpoints that are damaged, pinned or unusual."""

import json
import shutil
from unittest import mock

import huggingface_hub
import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import StaticEmbedding

import hubspoke
from hubspoke.errors import InputError
from hubspoke.spokes import checkpoints, engine, ready_made
from hubspoke.spokes.catalogue import at_revision, language_store, vision_store
from hubspoke.spokes.precomputed import PrecomputedImages, save_vectors
from hubspoke.spokes.sentence_spoke import SentenceSpoke
from hubspoke.spokes.towers import TextTower

import planted
import tiny

MINI = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["a dog", "two cats on a road"]


def remove(folder, *patterns):
    for pattern in patterns:
        for path in folder.glob(pattern):
            path.unlink()


def cut(path):
    path.write_bytes(path.read_bytes()[:-100])


def point(path):
    path.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: remove(folder, "tokenizer.json", "vocab*"), "has no tokenizer files"),
        (lambda folder: remove(folder, "*token*", "vocab*"), "tokenizer"),
        (lambda folder: remove(folder, "*processor*"), "processor.save_pretrained"),
        (lambda folder: cut(folder / "model.safetensors"), "model.safetensors is cut short"),
        (lambda folder: point(folder / "model.safetensors"), "Git LFS pointer"),
    ],
)
@pytest.mark.slow
def test_a_damaged_checkpoint_is_refused_by_its_cause(tmp_path, damage, cause):
    tiny.save_checkpoint("clip", tmp_path / "model")
    damage(tmp_path / "model")
    with pytest.raises(InputError, match=cause) as refusal:
        tiny.opened(tmp_path / "model")
    assert "connection" not in str(refusal.value)


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("GatedRepoError", "is gated"),
        ("RevisionNotFoundError", "no such revision"),
        ("RepositoryNotFoundError", "Check the name and the connection"),
    ],
)
def test_the_hubs_refusal_is_named(monkeypatch, kind, cause):
    error = getattr(huggingface_hub.errors, kind)("no", response=mock.Mock(headers={}))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", mock.Mock(side_effect=error))
    with pytest.raises(InputError, match=cause) as refusal:
        checkpoints.find_checkpoint("someone/model@v2", hint="")
    assert str(refusal.value).count("connection") == (kind == "RepositoryNotFoundError")


@pytest.mark.slow
def test_a_recorded_revision_is_loaded_after_the_model_has_moved_on(monkeypatch, tmp_path):
    recorded, download = language_store(MINI).spoke.identity, huggingface_hub.hf_hub_download

    def moved_on(name, file, revision=None):
        return download(name, file, revision=revision) if revision else tmp_path / ("f" * 40) / file

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", moved_on)
    assert checkpoints.find_checkpoint(MINI, hint="").identity != recorded
    for name in (MINI, "all-MiniLM-L6-v2@main"):
        assert language_store(at_revision(name, recorded)).spoke.identity == recorded


@pytest.mark.slow
def test_a_pinned_timm_model_is_the_same_spoke():
    pinned, plain = (vision_store(f"resnet18.a1_in1k{pin}") for pin in ("@main", ""))
    assert pinned.key == plain.key


@pytest.mark.usefixtures("no_export")
@pytest.mark.slow
def test_a_sentence_models_saved_width_is_honoured_and_its_tokenizer_is_needed(tmp_path):
    (model := SentenceTransformer(MINI, truncate_dim=16)).save(str(tmp_path / "cut"))
    found = SentenceSpoke(str(tmp_path / "cut")).encode(TEXTS)
    np.testing.assert_allclose(found, model.encode(TEXTS), atol=1e-5)
    remove(shutil.copytree(tmp_path / "cut", tmp_path / "bare"), "*token*", "vocab*")
    with pytest.raises(InputError, match="has no tokenizer files"):
        SentenceSpoke(str(tmp_path / "bare")).encode(TEXTS)


@pytest.mark.slow
def test_a_static_embedding_model_is_a_spoke(tmp_path):
    tokenizer = tiny.save_checkpoint("clip", tmp_path / "clip")[1].tokenizer
    model = SentenceTransformer(modules=[StaticEmbedding(tokenizer, embedding_dim=8)])
    model.save(str(tmp_path / "static"))
    spoke = SentenceSpoke(str(tmp_path / "static"))
    np.testing.assert_allclose(spoke.encode(TEXTS), model.encode(TEXTS), atol=1e-6)
    assert not spoke.too_long(TEXTS).any()


@pytest.mark.usefixtures("no_export")
@pytest.mark.parametrize("is_second", [False, True])
@pytest.mark.slow
def test_siglip_2_gets_lower_case(tmp_path, monkeypatch, is_second):
    tiny.save_checkpoint("siglip", tmp_path)
    settings = json.loads((tmp_path / "tokenizer_config.json").read_text())
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings | {"do_lower_case": False}))
    monkeypatch.setattr(ready_made, "_GEMMA_VOCABULARY", tiny.TEXT["vocab_size"] + (not is_second))
    lower, upper = TextTower(ready_made.ReadyMade(str(tmp_path))).encode(["a dog", "A Dog"])
    assert np.allclose(lower, upper, atol=1e-6) == is_second


@pytest.mark.usefixtures("cold_cache")
def test_a_failed_export_is_not_tried_again(monkeypatch, capsys):
    monkeypatch.setattr(engine, "_exported", export := mock.Mock(side_effect=RuntimeError))
    inputs = {"example": [torch.ones(2, 3)], "probe": [torch.ones(4, 3)], "free_axes": 1}
    for _ in range(2):
        run = engine.fast_engine(torch.nn.Identity(), {"model": "m"}, **inputs)
        assert "does not export (RuntimeError)" in capsys.readouterr().err
    assert (export.call_count, run(inputs["probe"]).shape) == (1, (4, 3))


def test_a_stored_vector_stands_for_one_photo(tmp_path):
    save_vectors(tmp_path / "v.npy", np.eye(2, dtype=np.float32), ["1.jpg", "1.jpg"])
    with pytest.raises(InputError, match=r"lines 1 and 2.*two different vectors"):
        PrecomputedImages(tmp_path / "v.npy")
    save_vectors(tmp_path / "v.npy", np.eye(2, dtype=np.float32), ["1.jpg", "2.jpg"])
    photos = [planted.PhotoFile(tmp_path / place / "1.jpg", place) for place in ("gate", "yard")]
    with pytest.raises(InputError, match="could be"):
        PrecomputedImages(tmp_path / "v.npy").encode(photos)


def test_vectors_that_are_all_alike_stop_a_study_before_it_trains(tmp_path):
    rows = planted.animal_rows(tmp_path, 20)
    texts = sorted({row[key] for row in rows for key in ("caption", "foil")})
    save_vectors(tmp_path / "t.npy", np.zeros((len(texts), 4), np.float32), texts)
    settings = {"spokes": {"vision": "vectors:t.npy", "language": "vectors:t.npy"}}
    with pytest.raises(InputError, match=r"t\.npy gives all its inputs the same vector"):
        hubspoke.run(planted.write_study(tmp_path, rows), out=tmp_path / "run", settings=settings)

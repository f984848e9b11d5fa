"""What is cached under a key was computed from what the key names."""

import json
import os
import shutil
import sys

import numpy as np
import pytest
import timm
import torch
import transformers
from safetensors.torch import save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Router

from hubspoke import devices
from hubspoke.errors import InputError
from hubspoke.files import folder_digest
from hubspoke.spokes import watched
from hubspoke.spokes.catalogue import is_as_recorded, language_store, vision_store
from hubspoke.spokes.checkpoints import find_checkpoint
from hubspoke.spokes.model_files import model_files, watch_model
from hubspoke.spokes.precomputed import save_vectors
from hubspoke.spokes.ready_made import ReadyMade

import lottery
import planted
import tiny

pytestmark = pytest.mark.usefixtures("no_export", "cold_cache")
PAIRS = [(lottery.picture(n), f"a {animal}") for n, animal in enumerate(planted.ANIMALS)]
CHANGED = "changed during the run"


class Towers:
    def __init__(self, dims=3):
        self.revision, self.dims = "1", dims

    def encode_images(self, images):
        return np.ones((len(images), self.dims))

    encode_texts = encode_images


@pytest.fixture
def clip(tmp_path):
    tiny.save_checkpoint("clip", tmp_path / "last")
    return tmp_path / "last"


def save_bert(folder, seed=0):
    tokenizer = transformers.BertTokenizer({"[PAD]": 0, "[UNK]": 1, "a": 2, "dog": 3, "cat": 4})
    torch.manual_seed(seed)
    transformers.BertModel(transformers.BertConfig(**tiny.TEXT)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


@pytest.mark.slow
def test_each_models_key_holds_the_device_its_precision_and_the_libraries(clip, monkeypatch):
    def keys():
        return (
            tiny.opened(clip).info.key,
            tiny.opened(Towers()).info.key,
            vision_store(f"tower:{clip}").key,
        )

    found = [keys()]
    for module in ("torch", "transformers", "timm", "PIL", "sentence_transformers", "tokenizers"):
        with monkeypatch.context() as patch:
            patch.setattr(sys.modules[module], "__version__", "99.0")
            found.append(keys())
    monkeypatch.setattr(devices, "_gpus", lambda: ["cuda:0", "cuda:1", "mps"])
    for device, half in (("cuda:0", False), ("cuda:0", True), ("mps", False)):
        with devices.using(device, half=half):
            found.append(keys())
    assert len({key for three in found for key in three}) == 3 * len(found)
    assert keys() == found[0]
    with devices.using("cuda:1"):
        assert keys() == found[-3]
    with devices.encoding_on("cuda"):
        assert keys() == found[-3]


@pytest.mark.slow
def test_a_key_is_the_same_in_any_folder_and_beside_any_other_files(clip):
    key, moved = tiny.opened(clip).info.key, shutil.copytree(clip, clip.parent / "kept/step 9")
    beside = "README.md notes.txt foils.csv optimizer.pt training_args.bin trainer_state.json"
    beside += " .DS_Store eval_results.json audit/manifest.json checkpoint-5/model.safetensors"
    for name in beside.split():
        (moved / name).parent.mkdir(exist_ok=True)
        (moved / name).write_text("{}")
    assert tiny.opened(moved).info.key == key


@pytest.mark.slow
def test_every_file_that_a_library_saves_is_in_the_digest(clip, tmp_path):
    model, processor = tiny.save_checkpoint("clip", tmp_path / "sharded")
    (tmp_path / "sharded/model.safetensors").unlink()
    model.save_pretrained(tmp_path / "sharded", max_shard_size="60KB")
    processor.chat_template = {"default": "a", "other": "b"}
    processor.save_pretrained(tmp_path / "sharded")
    save_bert(tmp_path / "bert")
    plain = SentenceTransformer(str(tmp_path / "bert"))
    plain.save(str(tmp_path / "sentences"), create_model_card=False)
    routes = Router.for_query_document(list(plain), list(plain))
    SentenceTransformer(modules=[routes]).save(str(tmp_path / "routes"), create_model_card=False)
    for folder in (clip, *(tmp_path / name for name in ("sharded", "sentences", "routes"))):
        assert model_files(folder) == sorted(path for path in folder.rglob("*") if path.is_file())


def test_beside_a_checkpoints_own_code_any_data_file_counts(tmp_path):
    (tmp_path / "config.json").write_text('{"auto_map": {}}')
    for name in ("mine.py", "means.npy", "train.log"):
        (tmp_path / name).touch()
    assert [path.name for path in model_files(tmp_path)] == ["config.json", "means.npy", "mine.py"]


@pytest.mark.slow
def test_an_adapters_base_is_in_its_identity_and_is_watched(clip, tmp_path):
    (folder := tmp_path / "adapter").mkdir()
    (folder / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": str(clip)}))
    before = find_checkpoint(str(folder), hint="")
    tiny.save_checkpoint("clip", clip, seed=1)
    assert find_checkpoint(str(folder), hint="").identity != before.identity
    with pytest.raises(InputError, match=CHANGED), before.unchanged():
        pass


@pytest.mark.slow
def test_the_settings_of_a_timm_folder_are_in_its_key(tmp_path):
    model, keys = timm.create_model("test_resnet"), set()
    save_file(model.state_dict(), tmp_path / "model.safetensors")
    for pool in ("avg", "max"):
        settings = {"architecture": "test_resnet", "pretrained_cfg": model.pretrained_cfg}
        settings["model_args"] = {"global_pool": pool}
        (tmp_path / "config.json").write_text(json.dumps(settings))
        keys.add(vision_store(str(tmp_path)).key)
    assert len(keys) == 2


@pytest.mark.slow
def test_a_spoke_that_a_run_recorded_by_its_whole_folder_still_matches(clip):
    (clip / "README.md").write_text("A model.")
    name = f"tower:{clip}"
    identity = vision_store(name).spoke.identity
    recorded = identity | {"weights": folder_digest(clip), "precision": "float16"}
    assert recorded["weights"] != identity["weights"]
    assert is_as_recorded(name, identity, recorded)
    tiny.save_checkpoint("clip", clip, seed=1)
    assert not is_as_recorded(name, vision_store(name).spoke.identity, recorded)


@pytest.mark.parametrize("kind", ["clip", "blip"])
@pytest.mark.slow
def test_a_checkpoint_that_is_saved_over_stores_nothing_and_can_be_run_again(
    tmp_path, cold_cache, kind
):
    tiny.save_checkpoint(kind, tmp_path / "last")
    opened = tiny.opened(tmp_path / "last")
    new = tiny.save_checkpoint(kind, tmp_path / "last", seed=1)
    with pytest.raises(InputError, match=f"last {CHANGED}"):
        tiny.scored(opened, PAIRS)
    assert not (cold_cache / "features").exists()
    found, expected = (tiny.scored(tiny.opened(model), PAIRS) for model in (tmp_path / "last", new))
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.slow
def test_a_checkpoint_that_is_saved_again_unchanged_is_scored(clip):
    opened = tiny.opened(clip)
    expected = tiny.scored(tiny.opened(tiny.save_checkpoint("clip", clip)), PAIRS)
    np.testing.assert_allclose(tiny.scored(opened, PAIRS), expected, atol=1e-5)


@pytest.mark.slow
def test_weights_that_are_loaded_do_not_follow_their_file(clip, tmp_path):
    model = ReadyMade(str(clip)).model
    before = {name: weight.clone() for name, weight in model.state_dict().items()}
    tiny.save_checkpoint("clip", tmp_path / "new", seed=1)
    with (clip / "model.safetensors").open("r+b") as file:
        file.write((tmp_path / "new/model.safetensors").read_bytes())
    torch.testing.assert_close(dict(model.state_dict()), before)


@pytest.mark.slow
def test_a_sentence_model_and_stored_vectors_are_watched_too(tmp_path):
    def save(seed):
        save_bert(tmp_path / "bert", seed)
        save_vectors(tmp_path / "v.npy", np.full((1, 2), seed, np.float32), ["a dog"])

    save(0)
    stores = [language_store(name) for name in (f"{tmp_path}/bert", f"vectors:{tmp_path}/v.npy")]
    save(1)
    for store in stores:
        with pytest.raises(InputError, match=CHANGED):
            store.vectors({"00": "a dog"}, description="")


@pytest.mark.parametrize("settling", [-1, 10**18])
@pytest.mark.parametrize("change", ["bytes", "added", "removed"])
@pytest.mark.parametrize("is_during", [False, True])
def test_no_change_passes_the_guard(tmp_path, monkeypatch, settling, change, is_during):
    monkeypatch.setattr(watched, "_SETTLED_NS", settling)
    (file := tmp_path / "model.safetensors").write_text("old")
    files, times = watch_model(tmp_path), file.stat()

    def make_change():
        if change == "removed":
            return file.unlink()
        (tmp_path / "new").write_text("new")
        os.utime(tmp_path / "new", ns=(times.st_atime_ns, times.st_mtime_ns))
        return (tmp_path / "new").replace(file if change == "bytes" else tmp_path / "config.json")

    if not is_during:
        make_change()
    with pytest.raises(InputError, match=CHANGED), files.unchanged():
        make_change() if is_during else pytest.fail("the files were read")


def test_an_object_that_changes_under_one_revision_is_refused_until_it_gets_another():
    tiny.scored(tiny.opened(Towers()), PAIRS[:2])
    with pytest.raises(InputError, match=r"gave 2 numbers.*3 before.*change its revision"):
        tiny.scored(tiny.opened(changed := Towers(2)), PAIRS[2:])
    np.testing.assert_allclose(tiny.scored(tiny.opened(Towers()), PAIRS), 1)
    opened, changed.revision = tiny.opened(changed), "2"
    with pytest.raises(InputError, match='went from "1" to "2"'):
        tiny.scored(opened, [(lottery.picture(0), "a new text")])
    np.testing.assert_allclose(tiny.scored(tiny.opened(changed), PAIRS), 1)

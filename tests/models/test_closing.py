"""A plan holds every model to its end, so a closed model must hold no weights."""

import gc
import json
import shutil
import weakref

import numpy as np
import onnxruntime
import peft
import pytest
import timm
import torch
import transformers
from pairings import OnItems, items_of
from safetensors.torch import save_file

import hubspoke
from hubspoke.queries.query import Query
from hubspoke.spokes import towers
from hubspoke.spokes.tokens import too_long_for

import planted
import tiny
from tiny_generative import save_generative

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:::peft")]
PAIRS, ROWS = tiny.drawn_pairs(3), np.arange(3)


def checkpoint(kind):
    def save(folder):
        (save_generative if kind == "idefics3" else tiny.save_checkpoint)(kind, folder)
        return folder

    return save


def adapter(folder):
    save_generative("llava", folder / "base")
    base = transformers.AutoModelForImageTextToText.from_pretrained(folder / "base")
    lora = peft.LoraConfig(r=2, target_modules=["v_proj"], init_lora_weights=False)
    peft.get_peft_model(base, lora).save_pretrained(folder / "adapter")
    return folder / "adapter"


def stored_hub(folder):
    """On a spoke of timm and one of sentence-transformers."""
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *tiny.WORDS]
    transformers.BertModel(transformers.BertConfig(**tiny.TEXT)).save_pretrained(folder / "bert")
    transformers.BertTokenizer({w: n for n, w in enumerate(words)}).save_pretrained(folder / "bert")
    resnet = timm.create_model("test_resnet")
    (folder / "resnet").mkdir()
    save_file(resnet.state_dict(), folder / "resnet/model.safetensors")
    config = {"architecture": "test_resnet", "pretrained_cfg": resnet.pretrained_cfg}
    (folder / "resnet/config.json").write_text(json.dumps(config))
    study = planted.write_study(folder, planted.animal_rows(folder, 12))
    settings = {"spokes.vision": "resnet", "spokes.language": "bert", "seeds": [0]}
    settings |= {"data.validation_share": 0.4, "training.max_epochs": 1}
    hubspoke.run(study, out=folder / "run", settings=settings)
    return next((folder / "run/hubs").rglob("*fully_foil*"))


KINDS = {
    "dual encoder": checkpoint("siglip"),
    "exported dual encoder": checkpoint("clip"),
    "matching head": checkpoint("blip"),
    "generative": checkpoint("idefics3"),
    "adapter": adapter,
    "stored hub": stored_hub,
}


@pytest.fixture
def made(monkeypatch):
    """The torch modules and ONNX sessions that are made from now on, and are still alive."""
    alive = weakref.WeakSet()
    for kind in (torch.nn.Module, onnxruntime.InferenceSession):

        def init(self, *arguments, _init=kind.__init__, **keywords):
            _init(self, *arguments, **keywords)
            alive.add(self)

        monkeypatch.setattr(kind, "__init__", init)
    yield alive
    gc.enable()


def may_stay(part):
    """Whether it is a photo's transform, or the empty graph that torch's exporter keeps."""
    if type(part).__module__.startswith(("torchvision.transforms", "timm.data")):
        return True
    return isinstance(part, torch.fx.GraphModule) and not part.state_dict()


def holds_weights(part):
    if isinstance(part, onnxruntime.InferenceSession):
        return True
    return any(not weight.is_meta for weight in part.parameters(recurse=False))


@pytest.mark.parametrize("kind", KINDS)
def test_a_closed_model_holds_no_weights_and_still_works(
    kind, tmp_path, cold_cache, made, monkeypatch, request
):
    monkeypatch.setattr("hubspoke.pipeline.write_report", lambda folder: None)
    if kind == "exported dual encoder":
        monkeypatch.setattr(towers, "fewest_to_repay_an_export", lambda: 1)
    else:
        request.getfixturevalue("no_export")
    path, found = KINDS[kind](tmp_path), []
    made.clear()
    gc.disable()  # Python may not collect a cycle until the next model has loaded.
    model = tiny.opened(path)
    hub = set(model._hub.modules()) if kind == "stored hub" else set()

    for _ in range(2):
        shutil.rmtree(cold_cache / "features", ignore_errors=True)
        items = items_of(PAIRS)
        model.check(items)
        bound = OnItems(model, items)
        found.append(bound.scores(ROWS, ROWS))
        model.compute(items, Query("", "layers", ROWS, ROWS, ROWS[::-1]))
        if model.info.has_untrained_self:
            model.compute(items, Query("", "untrained", ROWS, ROWS))
        assert any(map(holds_weights, set(made) - hub))
        if kind == "exported dual encoder":
            assert any(isinstance(part, onnxruntime.InferenceSession) for part in made)
        model.close()
        assert not [type(part) for part in set(made) - hub if not may_stay(part)]
        too_long_for(model.info.text_reader, ["a cat"])
        assert not any(map(holds_weights, set(made) - hub))
    np.testing.assert_allclose(*found, atol=1e-4)

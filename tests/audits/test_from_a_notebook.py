"""Models that a program has loaded, adapters, and studies with no file."""

import numpy as np
import open_clip
import peft
import polars as pl
import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file

import hubspoke
from hubspoke.data.images.photo import Pixels
from hubspoke.spokes.catalogue import vision_store

import lottery
import planted
import tiny

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_export")]
ROWS = [
    {
        "image": lottery.picture(n),
        "caption": f"a {planted.ANIMALS[n % 6]}",
        "foil": "a cat at night",
    }
    for n in range(4)
]


def logits(folder, model, *, no_inside=True):
    run = lottery.audit(folder, ROWS, model, no_inside=no_inside)
    (name,) = run.verdicts["model"].unique()
    stored = pl.read_parquet(run.folder / "predictions.parquet")
    return stored.filter(pl.col("condition").is_null(), model=name)["logit"].to_numpy()


@pytest.mark.parametrize("kind", ["clip", "siglip", "blip"])
def test_a_loaded_model_scores_as_its_folder_does_until_it_is_changed(tmp_path, kind):
    model, processor = tiny.save_checkpoint(kind, tmp_path / "saved")
    saved = logits(tmp_path, tmp_path / "saved")
    loaded = logits(tmp_path, (model, processor), no_inside=False)
    np.testing.assert_allclose(loaded, saved, atol=1e-5)
    with torch.no_grad():
        model.vision_model.post_layernorm.bias += torch.linspace(-2, 2, 32)
    assert not np.allclose(logits(tmp_path, {"m": (model, processor)}), saved, atol=1e-3)
    with pytest.raises(hubspoke.InputError, match=r"as \(model, processor\)"):
        logits(tmp_path, model)
    with pytest.raises(hubspoke.InputError, match="training mode"):
        logits(tmp_path, [(model.train(), processor)])


def test_an_open_clip_model_gives_its_own_cosines(tmp_path):
    small = {"width": 64, "layers": 1}
    model = open_clip.CLIP(8, small | {"image_size": 32, "patch_size": 16}, small | {"heads": 2})
    preprocess, tokenizer = open_clip.image_transform(32, is_train=False), open_clip.tokenize
    with torch.no_grad():
        images = torch.stack([preprocess(row["image"]) for row in ROWS for _ in range(2)])
        texts = tokenizer([row[column] for row in ROWS for column in ("caption", "foil")])
        seen, read, _ = model.eval()(images, texts)
    found = logits(tmp_path, (model, preprocess, tokenizer), no_inside=False)
    np.testing.assert_allclose(-found, (seen * read).sum(axis=1), atol=1e-5)


@pytest.mark.filterwarnings("ignore:Found missing adapter keys")
def test_an_adapters_folder_is_merged_into_its_base_and_refused_if_it_does_not_fit(tmp_path):
    _, processor = tiny.save_checkpoint("clip", tmp_path / "base")
    base = transformers.AutoModel.from_pretrained(tmp_path / "base")
    lora = peft.LoraConfig(r=2, target_modules=["v_proj"], init_lora_weights=False)
    adapted = peft.get_peft_model(base, lora).eval()
    adapted.save_pretrained(tmp_path / "adapter")
    found = logits(tmp_path, tmp_path / "adapter")
    np.testing.assert_allclose(found, logits(tmp_path, (adapted, processor)), atol=1e-4)
    assert not np.allclose(found, logits(tmp_path, tmp_path / "base"), atol=1e-3)

    file = tmp_path / "adapter/adapter_model.safetensors"
    save_file({name.replace("text_model", "other"): w for name, w in load_file(file).items()}, file)
    with pytest.raises(hubspoke.InputError, match="do not fit"):
        logits(tmp_path, tmp_path / "adapter")


@pytest.mark.parametrize("kind", ["dinov2", "vit classifier", "resnet"])
def test_a_vision_model_of_transformers_is_a_spoke(tmp_path, kind):
    """A classifier's checkpoint has no pooler, which must not be drawn at random."""
    if kind == "resnet":
        config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
        model = transformers.ResNetModel(config)
    elif kind == "dinov2":
        model = transformers.Dinov2Model(transformers.Dinov2Config(**tiny.VISION))
    else:
        model = transformers.ViTForImageClassification(transformers.ViTConfig(**tiny.VISION))
    processor = transformers.ViTImageProcessor(size={"height": 32, "width": 32})
    model.eval().save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    images = [row["image"] for row in ROWS]
    with torch.no_grad():
        output = model.base_model(**processor(images, return_tensors="pt"))
    expected = (
        output.pooler_output.flatten(1) if kind == "resnet" else output.last_hidden_state[:, 0]
    )
    found = vision_store(str(tmp_path)).spoke.encode(list(map(Pixels, images)))
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_dinov2_from_the_hub_is_a_spoke_and_a_text_model_is_not():
    spoke = vision_store("facebook/dinov2-small").spoke
    assert spoke.encode([Pixels(Image.new("RGB", (50, 40)))]).shape == (1, 384)
    with pytest.raises(hubspoke.InputError, match="is a bert model"):
        vision_store("sentence-transformers/all-MiniLM-L6-v2")


FUSION = """
import torch
class LowRank(torch.nn.Module):
    def __init__(self, vision_dim, language_dim, width, *, rank):
        super().__init__()
        self.see, self.read = (torch.nn.Linear(dim, rank) for dim in (vision_dim, language_dim))
        self.out = torch.nn.Linear(rank, width)
    def forward(self, vision, language):
        return self.out(self.see(vision) * self.read(language))
"""


@pytest.mark.usefixtures("plain_spokes")
def test_a_study_is_a_mapping_whose_fusion_takes_options_and_its_run_shows_itself(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hubspoke.pipeline.write_report", lambda folder: None)
    planted.write_study(tmp_path, planted.animal_rows(tmp_path, 40))
    (tmp_path / "mine.py").write_text(FUSION)
    hub = {"fusion": "mine.py:LowRank", "width": 4, "tasks": (), "twin": False}
    study = {
        "seeds": range(1),
        "data": {"images": tmp_path / "photos", "foil": {"table": "foils.csv"}},
        "training": {"max_epochs": 1},
        "hubs": {"a": hub | {"options": {"rank": 3}}, "b": hub | {"options": {"rank": 3}}},
    }
    run = hubspoke.run(study, settings={"hubs.b.options.rank": 5})
    assert study["hubs"]["b"]["options"] == {"rank": 3}
    hubs = (hubspoke.load("runs/study").hub(f"{name}/random", trust_code=True) for name in "ab")
    assert [loaded.fusion.module.see.out_features for loaded in hubs] == [3, 5]
    score = lottery.scores(run, "foil", "a/random")["pairwise_accuracy"]
    assert f"<td>a/random</td><td>{100 * score:.1f}" in run._repr_html_()
    assert "Does it merge photo and text?" in run._repr_html_()
    for change, cause in (({"options": {}}, "rank"), ({"fusion": "product"}, "fusion of your own")):
        with pytest.raises(hubspoke.InputError, match=cause):
            hubspoke.run(study | {"hubs": {"a": study["hubs"]["a"] | change}})

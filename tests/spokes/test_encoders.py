import numpy as np
import pytest
import torch
from PIL import Image

from hubspoke.errors import InputError
from hubspoke.spokes.engine import fast_engine
from hubspoke.spokes.sentence_spoke import SentenceSpoke
from hubspoke.spokes.timm_spoke import TimmSpoke

import planted

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def resnet():
    return TimmSpoke("timm/resnet18.a1_in1k")


def test_resnet_exports_and_agrees_with_eager_timm(resnet, tmp_path, capsys):
    pixels = np.random.default_rng(0).integers(0, 256, (60, 90, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    crops = [
        planted.photo(tmp_path / "a.png", edges)
        for edges in [None, *((0, 0, i / 4, 1) for i in (1, 2, 3, 4))]
    ]
    with torch.no_grad():
        eager = resnet.module(torch.stack(list(resnet.pixels(crops))))
    np.testing.assert_allclose(resnet.encode(crops), eager, atol=1e-4)
    assert "runs on torch" not in capsys.readouterr().err


def test_a_box_is_resized_whole_and_holds_nothing_outside_it(resnet, tmp_path):
    photo = Image.new("RGB", (200, 40), "green")
    photo.paste("black", (20, 10, 180, 30))
    photo.paste("red", (20, 10, 26, 30))
    photo.save(tmp_path / "a.png")
    (pixels,) = resnet.pixels([planted.photo(tmp_path / "a.png", (0.1, 0.25, 0.9, 0.75))])
    red, green, _ = pixels
    assert red[:, 0].min() > 2
    assert green.max() == green.min()


def test_a_damaged_photo_is_named(resnet, tmp_path):
    (tmp_path / "a.jpg").write_text("not a photo")
    with pytest.raises(InputError, match=r"a\.jpg is not a readable photo"):
        resnet.encode([planted.photo(tmp_path / "a.jpg")])


def test_the_sentence_spoke_exports_and_agrees_with_its_library(capsys):
    spoke = SentenceSpoke("all-MiniLM-L6-v2")
    texts = [f"{n} dogs " * (1 + n * 7 % 11) for n in range(33)] + ["word " * 600]
    expected = spoke.model.encode(texts, batch_size=2)
    np.testing.assert_allclose(spoke.encode(texts), expected, atol=1e-5)
    assert "runs on torch" not in capsys.readouterr().err


def test_a_module_that_will_not_export_runs_on_torch_and_says_so(capsys):
    class Sorts(torch.nn.Module):
        def forward(self, x):
            return x if x.sum() > 0 else -x

    batch = [-torch.ones(3, 2)]
    engine = fast_engine(Sorts().eval(), {"model": "odd"}, example=batch, probe=batch, free_axes=1)
    assert engine(batch).tolist() == [[1, 1]] * 3
    assert "odd runs on torch" in capsys.readouterr().err

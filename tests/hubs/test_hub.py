import numpy as np
import pytest
import torch

from hubspoke.errors import InputError
from hubspoke.hubs.fusions import FUSIONS
from hubspoke.hubs.hub import Architecture, Hub, Scaling, load_hub, save_hub
from hubspoke.hubs.user_fusion import read_user_fusion
from hubspoke.models.frozen_hub import FrozenHub
from hubspoke.spokes.features import Lookup

SOURCE = """
from torch import nn
class Bilinear(nn.Bilinear):
    pass
"""
ARCHITECTURES = [
    *(Architecture(fusion, "standardise", 8, 0.5) for fusion in FUSIONS),
    Architecture("Bilinear", "unit", 8, source=SOURCE),
]


def test_the_default_hub_is_equation_1():
    hub = Hub(Architecture(), 2048, 512)
    vision, language = torch.randn(3, 2048), torch.randn(3, 512)
    vp, lp, w = hub.fusion.vision(vision), hub.fusion.language(language), hub.fusion.merge.weight
    assert (vp.shape[1], lp.shape[1], *w.shape) == (512, 512, 1024, 1024)
    torch.testing.assert_close(hub(vision, language), torch.tanh(torch.cat([vp, lp], 1) @ w.T))


def test_the_gated_fusion_weighs_its_two_projections_by_a_sigmoid_of_both_inputs():
    hub = Hub(Architecture("gated", width=8), 6, 4)
    vision, language = torch.randn(3, 6), torch.randn(3, 4)
    see, read = hub.fusion.vision, hub.fusion.language
    gate = torch.cat([see.weight[8:], read.weight[8:]], 1)
    z = torch.sigmoid(torch.cat([vision, language], 1) @ gate.T + see.bias[8:] + read.bias[8:])
    expected = z * torch.tanh(see(vision)[:, :8]) + (1 - z) * torch.tanh(read(language)[:, :8])
    torch.testing.assert_close(hub(vision, language), expected)


@pytest.mark.parametrize("architecture", ARCHITECTURES, ids=lambda a: a.fusion)
def test_only_the_additive_fusion_cannot_merge(architecture):
    hub = Hub(architecture, 6, 4).eval()
    (v, w), (m, n) = torch.randn(2, 5, 6), torch.randn(2, 5, 4)
    interaction = (hub(v, m) - hub(v, n) - hub(w, m) + hub(w, n)).abs().max()
    assert (interaction < 1e-5) == (architecture.fusion == "additive")


@pytest.mark.parametrize("architecture", ARCHITECTURES, ids=lambda a: a.fusion)
def test_a_saved_hub_and_the_fast_scorer_agree_with_the_plain_forward(architecture, tmp_path):
    rng = np.random.default_rng(0)
    vision, language = (
        Lookup(rng.normal(3, 2, (9, dim)).astype(np.float32), rng.integers(9, size=600))
        for dim in (6, 4)
    )
    hub = Hub(architecture, 6, 4).eval()
    hub.scale_vision.standardise_by(*vision.moments)
    photos, texts = rng.integers(600, size=(2, 600))
    plain = (
        hub(torch.from_numpy(vision[photos]), torch.from_numpy(language[texts])).detach().numpy()
    )

    save_hub(hub, tmp_path / "hub")
    frozen = FrozenHub(load_hub(tmp_path / "hub", trust_code=True), vision, language)
    probe = rng.normal(size=9).astype(np.float32)
    np.testing.assert_allclose(frozen.joint(photos, texts), plain, atol=1e-5)
    np.testing.assert_allclose(
        frozen.logits(probe, photos, texts), plain @ probe[:8] + probe[8], atol=1e-5
    )


@pytest.mark.parametrize("fusion", ["concat", "product"])
def test_many_pairs_get_each_probes_plain_logit_and_equal_vectors_tie(fusion, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    rng, hub = np.random.default_rng(0), Hub(Architecture(fusion, width=38), 6, 4).eval()
    vision, language = (
        Lookup(np.tile(rng.normal(0, 4, (64, dim)).astype(np.float32), (2, 1)), np.arange(128))
        for dim in (6, 4)
    )
    photos, texts = np.divmod(np.arange(128 * 128), 128)
    probes = rng.normal(size=(2, 39)).astype(np.float32)
    plain = hub(torch.from_numpy(vision[photos]), torch.from_numpy(language[texts])).detach()
    found = FrozenHub(hub, vision, language).logits(probes, photos, texts)
    np.testing.assert_allclose(found, probes[:, :-1] @ plain.numpy().T + probes[:, -1:], atol=1e-4)
    grid = found.reshape(2, 128, 128)
    np.testing.assert_array_equal(grid[:, :64, :64], grid[:, 64:, 64:])


def test_a_stored_fusion_runs_only_on_request(tmp_path):
    save_hub(Hub(ARCHITECTURES[-1], 6, 4), tmp_path / "hub")
    with pytest.raises(InputError, match="trust_code=True"):
        load_hub(tmp_path / "hub", trust_code=False)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def (", "does not load"),
        (SOURCE.replace("class Bilinear", "class Bilinaer"), "Did you mean Bilinaer"),
        (
            SOURCE.replace("pass", "def forward(self, v, l): return v"),
            r"gave \(3, 64\) for \(3, 8\)",
        ),
    ],
)
def test_a_wrong_fusion_is_refused_before_training(tmp_path, source, cause):
    (tmp_path / "fusion.py").write_text(source)
    with pytest.raises(InputError, match=cause):
        read_user_fusion(tmp_path / "fusion.py", "Bilinear", 8, {})


def test_standardising_does_not_blow_up_a_dimension_that_never_varied():
    scaling = Scaling("standardise", 2)
    scaling.standardise_by(*Lookup(np.array([[0, 5], [4, 5]], np.float32), np.arange(2)).moments)
    assert scaling(torch.tensor([[4.0, 6.0]])).tolist() == [[1, pytest.approx(20)]]

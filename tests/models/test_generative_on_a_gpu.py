import numpy as np
import pytest
import torch
from pairings import PAIRS, scores

import hubspoke
from hubspoke import devices, pipeline

import planted
import tiny_generative

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not devices._gpus(), reason="there is no GPU")]


@pytest.mark.parametrize("family", tiny_generative.FAMILIES)
def test_an_audit_in_float32_gives_the_cpus_logits_and_layers(family, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "write_report", lambda folder: None)
    tiny_generative.save_generative(family, tmp_path / "model")
    options = {"foils": planted.animal_rows(tmp_path, 12), "images": tmp_path, "controls": 12}
    cpu, gpu = (
        hubspoke.audit({"m": tmp_path / "model"}, **options, device=name, out=tmp_path / name)
        for name in ("cpu", "auto")
    )
    assert planted.logits(cpu.folder).std() > 0.1
    np.testing.assert_allclose(planted.logits(gpu.folder), planted.logits(cpu.folder), atol=1e-3)
    margins = [run.results.filter(metric="photo_swap_margin")["value"] for run in (cpu, gpu)]
    assert len(margins[0]) > 1
    np.testing.assert_allclose(*margins, atol=1e-3)


@pytest.mark.parametrize("family", tiny_generative.FAMILIES)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_score_in_half_precision_is_the_same_alone_and_near_float32s(family, dtype, tmp_path):
    model, processor = tiny_generative.save_generative(family, tmp_path)
    expected = scores((model.to(dtype).float(), processor))
    with devices.using("auto"):
        loaded = model.to(devices.current(), dtype), processor
        together, alone = scores(loaded), [scores(loaded, [pair])[0] for pair in PAIRS]
    np.testing.assert_allclose(together, alone, atol=1e-5)
    assert np.abs(together - expected).max() < expected.std()

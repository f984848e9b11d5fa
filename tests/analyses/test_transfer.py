"""Transfer is measured against the untrained model, on a sample that it can afford."""

import numpy as np
import pytest
import torch
from pairings import PAIRS, items_of

from benchmarks.belief_worlds import TRANSFERS, transfer_of
from hubspoke.analyses.audit import baseline
from hubspoke.analyses.audit.probe_margins import for_probes
from hubspoke.analyses.audit.untrained_sample import untrained_samples
from hubspoke.data.sets.load import load_sets
from hubspoke.measures.estimates import mean_of
from hubspoke.measures.folds import by_captions
from hubspoke.measures.intervals import Interval, Margins
from hubspoke.queries.query import Query
from hubspoke.runs.cards import LayerSettings

import tiny


@pytest.mark.parametrize("world", [name for name, world in TRANSFERS.items() if world[-1]])
def test_each_clear_world_gets_its_answer(world):
    finding = transfer_of(world, 1)
    assert finding.answer in TRANSFERS[world][2]
    assert "over the untrained model" in finding.evidence


def test_a_yes_needs_the_whole_interval_of_the_bits_below_zero(monkeypatch):
    def noisy_bits(vectors, shape, together):
        return mean_of(next(draws) * (-1.0) ** np.arange(27) + 1)

    draws = iter([-1, 1])
    monkeypatch.setattr(baseline, "description_length", noisy_bits)
    finding = transfer_of("training aligned the towers, 27 groups", 1)
    assert finding.answer == "cannot tell"
    assert "The bits are still open. Short of items" in finding.evidence


def test_a_probe_on_few_items_that_finds_nothing_gives_no_plain_no():
    findings = [transfer_of("training did nothing, 27 groups", draw) for draw in range(8)]
    assert {finding.answer for finding in findings} == {"cannot tell"}
    assert all("--controls" in finding.evidence for finding in findings)


def test_a_gain_under_ten_points_is_a_no_unless_it_is_clearly_a_gain():
    bounds = (-0.2, 0.09), (-0.01, 0.11), (0.03, 0.09), (-0.2, -0.05)
    assert [for_probes(Margins(0.02)).side(Interval(*b)) for b in bounds] == [0, None, 1, -1]


def test_clusters_with_the_same_two_captions_share_a_fold_if_enough_are_left():
    clusters, pairs = np.arange(48) // 2, (np.arange(0, 48, 2), np.arange(1, 48, 2))
    texts = np.concatenate([np.arange(24), np.arange(24)[::-1]])
    units = by_captions(clusters, texts, pairs)
    assert len(set(units)) == 12
    assert np.array_equal(units, units[::-1])
    assert np.array_equal(by_captions(clusters, texts % 6, pairs), clusters)


@pytest.mark.slow
def test_the_drawn_sets_share_the_untrained_models_photos():
    items = load_sets(None, limit=60).items
    settings = LayerSettings(offers="towers", controls=200, is_costly=False, untrained_photos=250)
    samples = list(untrained_samples(items, settings))
    assert [len(sample.shape.items) for sample in samples] == [31] * 7
    assert len({p for sample in samples for p in items.photo_of[sample.rows]}) == 8 * 31


@pytest.mark.slow
@pytest.mark.usefixtures("no_export")
def test_the_untrained_model_owes_nothing_to_the_weights_and_is_the_same_each_time(tmp_path):
    items, rows = items_of(PAIRS), np.arange(len(PAIRS))
    loaded = [tiny.save_checkpoint("siglip", tmp_path / str(seed), seed) for seed in (0, 1)]
    models, state = list(map(tiny.opened, [tmp_path / "0", loaded[1]])), torch.get_rng_state()
    trained, untrained = (
        [model.compute(items, Query("", output, rows, rows)) for model in models]
        for output in ("vectors", "untrained")
    )
    assert torch.equal(state, torch.get_rng_state())
    for side in ("vision", "language"):
        np.testing.assert_allclose(untrained[0][side], untrained[1][side], atol=1e-5)
        assert untrained[0][side].std(axis=0).max() > 1e-3
        for other in (trained[1], untrained[0]):
            assert np.abs(trained[0][side] - other[side]).max() > 0.05

import functools
from dataclasses import replace

import numpy as np
import pytest

from hubspoke.analyses.core.decision_rule import Gains
from hubspoke.analyses.study import modality
from hubspoke.analyses.study.modality_measures import overlap, variance_shares
from hubspoke.hubs.hub import Architecture, Hub, seeded
from hubspoke.runs.cards import hub_cards
from hubspoke.runs.results import Row, as_frame
from hubspoke.spokes.features import Lookup
from hubspoke.studies.spaces import conditions

import planted

VISION, LANGUAGE = np.random.default_rng(0).normal(size=(2, 400, 24)).astype(np.float32)
SEEDS = [0, 1, 2]
CARDS = hub_cards("paper", ["vqa"], SEEDS)


def measured(vision, language=LANGUAGE, fusion="concat", scaling="none", models=("random",)):
    spokes = [Lookup(vectors, np.arange(len(vectors))) for vectors in (vision, language)]
    architecture, dims = Architecture(fusion, scaling, 256), (vision.shape[1], language.shape[1])
    with seeded(0):
        cards = [card for card in CARDS if card.name in models]
        hubs = {card.name: [Hub(architecture, *dims) for _ in SEEDS] for card in cards}
    spaces, standardising = conditions(hubs, *spokes), models if scaling == "standardise" else ()
    rows = [*overlap([cards], spaces), *variance_shares([cards], spaces, standardising)]
    return planted.summaries(as_frame(rows))


def leads(results, condition):
    return [row.value for row in results.all("vision_lead", condition=condition)]


@functools.cache
def plain_leads(scaling):
    return leads(measured(VISION, scaling=scaling), "equalised")


def leader(results, model):
    run = replace(planted.run_results([], CARDS), results=results)
    return modality.leader(Gains(run, *run.cards.sets), run.cards.model(model)).answer


@pytest.mark.slow
@pytest.mark.parametrize("scaling", ["none", "unit"])
@pytest.mark.parametrize(
    "change",
    [
        lambda v: np.tile(v, 4),
        lambda v: 8 * v,
        lambda v: v + 5,
        lambda v: np.pad(v, ((0, 0), (0, 72))),
    ],
    ids=["four times over", "times 8", "plus a constant", "padded with zeros"],
)
def test_the_equalised_lead_ignores_a_spokes_width_scale_and_mean(change, scaling):
    plain = plain_leads(scaling)
    assert plain == pytest.approx([0, 0], abs=0.1)
    for spokes in ((change(VISION), LANGUAGE), (VISION, change(LANGUAGE))):
        assert leads(measured(*spokes, scaling=scaling), "equalised") == pytest.approx(
            plain, abs=0.05
        )


def test_a_lead_that_only_the_inputs_scale_gives_depends_on_scale():
    results = measured(3 * VISION)
    assert min(leads(results, "raw")) > 0.3
    assert leader(results, "random") == "depends on scale"
    chance = results.one("overlap", model="chance", condition="raw", metric="vision@10")
    assert chance.value == 10 / 399


@pytest.mark.slow
def test_a_trained_hub_has_equalised_rows_only_if_it_was_trained_on_such_inputs():
    raw = measured(VISION, models=("random", "vqa"))
    assert raw.distinct("model", "vision_lead", condition="equalised") == ["random"]
    standardised = measured(VISION, scaling="standardise", models=("random", "vqa"))
    as_used, equalised = standardised.all("vision_lead", model="vqa", metric="variance")
    assert equalised == as_used._replace(condition="equalised")


@pytest.mark.parametrize("fusion", ["concat", "additive"])
def test_shares_of_variance_and_their_intervals_stay_between_0_and_1(fusion):
    rows = measured(30 * VISION[:48], LANGUAGE[:48] / 30, fusion).all("variance", condition="raw")
    assert sum(row.value for row in rows) == pytest.approx(1)
    assert all(0 <= row.low <= row.value <= row.high <= 1 for row in rows)


@pytest.mark.parametrize(
    ("as_used", "before", "equalised", "overlap", "answer"),
    [
        (60, 0, 0, 0, "vision"),
        (-60, 0, 0, 0, "language"),
        (2, 0, 0, 0, "neither"),
        (7, 0, 0, 0, "cannot tell"),
        (60, 80, 0, 0, "depends on scale"),
        (0, 80, 0, 0, "depends on scale"),
        (-60, 80, 0, 0, "language"),
        (60, 50, 50, 0, "vision"),
        (60, 0, 0, -30, "the measures disagree"),
    ],
)
def test_a_lead_counts_unless_the_untrained_hub_has_it_from_scale(
    as_used, before, equalised, overlap, answer
):
    def lead(model, condition, points, dataset="foil", metric="variance"):
        value, label = points / 100, Row("vision_lead", model, None, dataset, condition, metric)
        return label._replace(value=value, low=value - 0.04, high=value + 0.04)

    rows = [
        lead("vqa", "raw", as_used),
        lead("random", "raw", before),
        lead("random", "equalised", equalised),
        lead("vqa", "raw", overlap, "categories", "overlap@10"),
    ]
    assert leader(planted.summaries(as_frame(rows)), "vqa") == answer

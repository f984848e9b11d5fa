"""What an open answer asks for does settle it."""

import re
import zlib
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import hubspoke
from hubspoke.analyses.audit.layer_plan import (
    controls_for_grid,
    controls_for_sample,
    grid_of,
    samples,
)
from hubspoke.data.benchmark import Benchmark, Items
from hubspoke.measures.cka import cka_jackknife
from hubspoke.measures.estimates import from_jackknife
from hubspoke.measures.intervals import interval
from hubspoke.measures.rsa import rsa_jackknife
from hubspoke.runs.cards import LayerSettings

import planted


@pytest.fixture(autouse=True)
def _no_report():
    with planted.no_report():
        yield


def numbered_rows(folder, photos):
    rows = planted.animal_rows(folder, photos)[::2]
    return [r | {k: f"{r[k]} {n}" for k in ("caption", "foil")} for n, r in enumerate(rows)]


class PartlyRight:
    """Right on exactly that many of each twenty pairs."""

    def __init__(self, right):
        self._right = right

    def score(self, images, texts):
        return [
            (planted.ANIMALS[np.asarray(image).ravel()[:6].argmax()] in text.split())
            * (1 if int(text.split()[-1]) % 20 < self._right else -1)
            + zlib.crc32(text.encode()) / 2**36
            for image, text in zip(images, texts, strict=True)
        ]


def finding(folder, model, rows, question, **options):
    run = hubspoke.audit({"m": model}, foils=rows, images=folder, out=folder / "run", **options)
    return run.verdicts.filter(question=question).select("answer", "evidence").row(0)


def number(pattern, text):
    return int(re.search(pattern, text)[1].replace(",", ""))


@pytest.mark.slow
def test_the_photos_asked_for_settle_the_difference_that_is_shown(tmp_path):
    """A full stop gives a fifth of the pairs away, so the model loses to that rule."""
    rows = numbered_rows(tmp_path, 400)
    rows = [row | {"caption": "." * (n % 5 == 4) + row["caption"]} for n, row in enumerate(rows)]
    answer, why = finding(tmp_path, PartlyRight(9), rows[:40], "benefits", no_inside=True)
    asked = number(r"about ([\d,]+) test photos", why)
    assert answer == "cannot tell"
    assert 40 < asked <= 300
    enough = rows[: 20 * (asked // 15 + 1)]
    assert finding(tmp_path, PartlyRight(9), enough, "benefits", no_inside=True)[0] == "no, worse"


@pytest.mark.slow
def test_the_control_items_asked_for_settle_merging(tmp_path):
    rows, model = numbered_rows(tmp_path, 300), PartlyRight(15)
    answer, why = finding(tmp_path, model, rows, "merges", controls=20, no_inside=True)
    assert answer == "cannot tell"
    controls = number(r"--controls (\d+)", why)
    assert finding(tmp_path, model, rows, "merges", controls=controls, no_inside=True)[0] == "yes"


def test_a_flag_is_not_advised_where_the_set_is_what_falls_short(tmp_path):
    rows = numbered_rows(tmp_path, 12)
    options = {"foils": rows, "images": tmp_path, "out": tmp_path / "run", "controls": 2000}
    verdicts = hubspoke.audit(PartlyRight(7), **options).verdicts
    for question in ("modality", "merges"):
        assert "--controls" not in verdicts.filter(question=question)["evidence"].item()
    assert verdicts.filter(question="merges")["answer"].item() == "cannot tell"


@pytest.fixture(scope="module")
def many_items():
    names = [str(n // 2) for n in range(2400)]
    rows = pl.DataFrame({"photo": names, "cluster": names, "caption": map(str, range(2400))})
    rows = rows.with_columns(foiled=pl.int_range(2400) % 2 == 1, pair=pl.int_range(2400) // 2)
    return Items([Benchmark("s", rows, {name: planted.photo(Path(name)) for name in names})])


@pytest.mark.parametrize("is_costly", [False, True])
@pytest.mark.parametrize("wanted", [12, 17, 49, 51, 96, 501, 600])
def test_the_controls_advised_give_the_sample_and_the_grid_asked_for(many_items, is_costly, wanted):
    settings = LayerSettings(offers="layers", controls=10, is_costly=is_costly)

    def raised(controls):
        return settings.model_copy(update={"controls": max(controls, settings.controls)})

    (sample,) = samples(many_items, raised(controls_for_sample(settings, wanted)))
    assert len(sample.shape.items) >= wanted
    controls = controls_for_grid(settings, wanted)
    photos = len(set(grid_of(many_items, raised(controls or 10**6))[0]))
    assert (photos >= wanted) == (controls is not None)


@pytest.mark.parametrize("jackknife", [rsa_jackknife, cka_jackknife])
@pytest.mark.parametrize("odd", [1, 2, 12])
def test_a_likeness_that_rests_on_one_item_has_no_interval(jackknife, odd):
    varied = np.random.default_rng(0).normal(size=(24, 5))
    texts = np.where(np.arange(24)[:, None] < odd, varied[::-1], 1.0)
    estimate = from_jackknife(jackknife([varied, texts])[None, :, 0, 1], 24)
    bounds = interval(estimate)
    assert (bounds is None) == (odd == 1 or (odd, jackknife) == (2, cka_jackknife))
    assert bounds is None or bounds.low < estimate.value < bounds.high

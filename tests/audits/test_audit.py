import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

import hubspoke
from hubspoke.cli.main import main
from hubspoke.report.page import write_report

import planted


class Oracle:
    """Sees which animal it is, and reads which is named."""

    def encode_images(self, images):
        return np.stack([np.asarray(image).ravel()[:6] for image in images])

    def encode_texts(self, texts):
        return [[name in text.split() for name in planted.ANIMALS] for text in texts]


class TextOnly:
    def score(self, images, texts):
        return [-text.count("today") for text in texts]


@pytest.fixture(autouse=True)
def _no_report():
    with planted.no_report():
        yield


@pytest.fixture
def world(tmp_path, request):
    """A "no" needs some hundreds of photos, so a test of one asks for more."""
    rows = planted.animal_rows(tmp_path, getattr(request, "param", 80))
    (tmp_path / "sets").mkdir()
    pl.DataFrame(rows[:40]).write_parquet(tmp_path / "sets/fair.parquet")
    longer = [row | {"foil": row["foil"] + " today"} for row in rows[20:]]
    pl.DataFrame(longer).write_ndjson(tmp_path / "sets/longer.jsonl")
    planted.write_study(tmp_path, rows)
    return tmp_path


def audit(world, models, foils="sets", **options):
    return hubspoke.audit(models, foils=world / foils, images=world, out=world / "run", **options)


def value(run, model, dataset, metric="pairwise_accuracy"):
    labels = {"dataset": dataset, "metric": metric, "condition": None}
    return planted.summaries(run.results).one("foil", model=model, **labels).value


def answers(run, model, dataset):
    verdicts = run.verdicts.filter(pl.col("question").is_in(["relies", "benefits", "merges"]))
    return dict(verdicts.filter(model=model, dataset=dataset).select("question", "answer").rows())


@pytest.mark.slow
def test_a_constant_scorer_gets_exactly_half_with_every_pair_a_tie(world):
    run = audit(world, planted.Constant())
    for dataset in ("fair", "longer"):
        assert value(run, "Constant", dataset) == 0.5
        assert value(run, "Constant", dataset, "ties") == 1
    assert run.results.filter(model="Constant", metric="accuracy").is_empty()


@pytest.mark.slow
@pytest.mark.parametrize("world", [360], indirect=True)
def test_planted_models_get_the_right_verdicts(world):
    run = audit(world, {"oracle": Oracle(), "[red]<b>": TextOnly()}, controls=350)
    assert answers(run, "oracle", "fair") == {"relies": "yes", "benefits": "yes", "merges": "yes"}
    assert answers(run, "oracle", "longer")["benefits"] == "no"
    assert value(run, "[red]<b>", "longer") == 1
    assert set(answers(run, "[red]<b>", "longer").values()) == {"no"}
    # The first may know no photo but the sets'. The second has no variance to split.
    oracle, blind = run.verdicts.filter(question="modality", answer="not measured")["evidence"]
    assert ("needs new photos" in oracle, "outputs that vary" in blind) == (True, True)
    assert [w.split(":")[0] for w in run.warnings if "solved" in w] == [
        "longer is solved without the photo"
    ]
    page = write_report(run.folder).read_text()
    assert "almost by construction" in page
    assert "[red]&lt;b&gt;" in page


@pytest.mark.slow
def test_the_two_averages_weigh_sets_and_pairs(world):
    run = audit(world, TextOnly())
    assert value(run, "TextOnly", "mean_over_sets") == 0.75
    assert value(run, "TextOnly", "mean_over_pairs") == pytest.approx((20 + 140) / 180)


def test_a_set_given_twice_does_not_narrow_the_average(world):
    class Noise:
        def score(self, images, texts):
            return [
                np.asarray(image).sum() * sum(text.encode()) % 97
                for image, text in zip(images, texts, strict=True)
            ]

    (world / "sets/longer.jsonl").unlink()
    (world / "sets/again.parquet").write_bytes((world / "sets/fair.parquet").read_bytes())
    rows = planted.summaries(audit(world, Noise()).results).all(
        "foil", model="Noise", metric="pairwise_accuracy", condition=None
    )
    assert len(rows) == 4
    assert rows[0].high - rows[0].low > 0.1
    assert [row.low for row in rows] == pytest.approx([rows[0].low] * 4)


@pytest.mark.slow
def test_overlap_with_training_photos_is_counted_or_said_to_be_unchecked(world):
    assert any("unchecked" in warning for warning in audit(world, planted.Constant()).warnings)
    (world / "seen.txt").write_text("train/0.png\n\n15.png\r\nother.jpg\n")
    warnings = audit(world, planted.Constant(), trained_on=world / "seen.txt").warnings
    assert "2 of the 20 photos of fair were trained on." in warnings
    assert "1 of the 70 photos of longer were trained on." in warnings


@pytest.mark.slow
@pytest.mark.parametrize("world", [360], indirect=True)
def test_a_set_with_no_pairs_is_judged_on_auroc(world):
    pairs = pl.read_csv(world / "foils.csv")
    sides = (
        pairs.select("image", caption=column, label=label)
        for column, label in (("caption", 1), ("foil", 0))
    )
    pl.concat(sides).write_csv(world / "lone.csv")
    run = audit(world, [Oracle(), planted.Constant()], "lone.csv", controls=360)
    assert value(run, "Oracle", "lone", "auroc") == 1
    assert answers(run, "Oracle", "lone")["relies"] == "yes"
    assert answers(run, "Constant", "lone")["relies"] == "no"


@pytest.mark.parametrize(
    ("models", "cause"),
    [
        ([planted.Constant(), planted.Constant()], "is taken"),
        (object(), "neither score"),
        (type("Short", (), {"score": lambda self, i, t: [1.0]})(), "one number for each"),
        (type("Lost", (), {"score": lambda self, i, t: [np.nan] * len(t)})(), "NaN"),
        ("./nowhere", "does not exist"),
    ],
)
def test_a_wrong_model_is_refused_with_the_cause(world, models, cause):
    with pytest.raises(hubspoke.InputError, match=cause):
        audit(world, models)


@pytest.mark.slow
@pytest.mark.usefixtures("plain_spokes")
def test_a_runs_hub_scores_a_diagnostic_set_alike_in_its_study_and_in_an_audit(world, capsys):
    shouted = pl.read_parquet(world / "sets/fair.parquet").with_columns(
        pl.col("foil").str.to_uppercase()
    )
    shouted.write_parquet(world / "sets/fair.parquet")
    settings = {"data.diagnostics": "sets/fair.parquet", "seeds": [3, 4]}
    study = hubspoke.run(world / "study.toml", out=world / "study", settings=settings)
    trained = pl.read_csv(study.folder / "foils.csv").filter(pl.col("split") != "test")
    assert len(trained) > 40
    assert not set(trained["image"]) & set(shouted["image"])
    write_report(study.folder)
    assert "| fair | fully_foil |" in (study.folder / "tables/diagnostics.md").read_text()

    flags = [
        "--foils",
        str(world / "sets/fair.parquet"),
        "--images",
        str(world),
        "--out",
        str(world / "run"),
    ]
    assert main(["audit", f"m={study.folder}/hubs/fully_foil/seed4.safetensors", *flags]) == 0
    assert "It does worse than a model that cannot use the photo" in capsys.readouterr().out
    plain = pl.col("condition").is_null()
    expected = pl.read_parquet(study.folder / "predictions.parquet").filter(
        plain, model="fully_foil", dataset="fair", seed=4
    )
    found = pl.read_parquet(world / "run/predictions.parquet").filter(plain, model="m")
    np.testing.assert_allclose(found["logit"], expected["logit"], atol=1e-5)
    assert main(["audit", str(study.folder), *flags]) == 2
    assert "hubs/fully_foil" in capsys.readouterr().err


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/audit.md").read_text()
    (example,) = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    assert len(example.splitlines()) <= 20
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    lines = ["image,caption,foil"]
    for n in range(40):
        Image.new("RGB", (4, 4), (200, n, 0) if n % 2 else (0, n, 200)).save(f"photos/{n}.png")
        lines.append(
            f"{n}.png," + ("a red wall,a blue wall" if n % 2 else "a blue wall,a red wall")
        )
    Path("foils.csv").write_text("\n".join(lines))
    scope = {}
    exec(example, scope)
    assert value(scope["run"], "redness", "foils", "accuracy") == 1

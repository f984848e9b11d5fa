"""Models set against a base, series of checkpoints, and finished audits set side by side."""

import numpy as np
import polars as pl
import pytest

import hubspoke
from benchmarks import change_worlds
from benchmarks.loopback import serving
from hubspoke.audits.series import places_in_series, with_checkpoints
from hubspoke.cli.main import main
from hubspoke.cli.run_summary import print_run
from hubspoke.measures.estimates import mean_of
from hubspoke.measures.picking import value_of_picking

import colour_quiz as quiz
import planted
from tuned import ReadsTheWording, Towers, numbered


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("world")
    return folder, numbered(planted.animal_rows(folder, 250)[::2])


def audit(world, out, models, rows=None, **options):
    options = {"foils": {"pets": rows or world[1]}, "no_inside": True} | options
    with planted.no_report():
        return hubspoke.audit(models, images=world[0], out=out, **options)


def answers(run, question="change"):
    return dict(run.verdicts.filter(question=question).select("model", "answer").rows())


def evidence(run, model, question="change"):
    return run.verdicts.filter(question=question, model=model)["evidence"].item()


@pytest.fixture(scope="module")
def four(world):
    models = {
        "gains": Towers([*range(10), *range(200, 205)]),
        "base": Towers(range(60)),
        "loses": Towers(range(120)),
        "copy": Towers(range(60)),
        "churns": Towers(range(30, 88)),
    }
    return audit(world, world[0] / "four", models, twin=models["base"], margin=0.03)


def test_each_model_gets_its_change_from_the_base(four):
    assert answers(four) == {
        "gains": "better",
        "loses": "worse",
        "copy": "same",
        "churns": "cannot tell",
    }
    assert "from 76.0% to 94.0%, with 50 items mended and 5 broken" in evidence(four, "gains")
    assert "would settle it" in evidence(four, "churns")


def test_a_difference_is_the_tuned_model_less_the_base(four):
    rows = four.results.filter(analysis="difference", metric="pairwise_accuracy")
    assert rows.filter(pl.col("versus").is_in(list(answers(four))), model="base").is_empty()
    rows = rows.filter(pl.col("condition").is_null(), versus="base")
    found = dict(rows.select("model", "value").rows())
    assert found == pytest.approx({"gains": 0.18, "loses": -0.24, "copy": 0, "churns": 0.008})


def test_the_terminal_leads_with_what_changed(four, capsys):
    print_run(four, verbose=False)
    first = " ".join(capsys.readouterr().out.split())[:300]
    assert "It is better than base on pets (+18)." in first
    assert "It is worse than base on pets (-24)." in first


def test_the_score_is_the_models_own_number(four, world):
    row = pl.read_parquet(four.folder / "predictions.parquet").filter(model="base", row=200)
    (score,) = row.filter(pl.col("condition").is_null())["score"]
    item = world[1][100]
    photo = planted.photo(world[0] / "photos" / item["image"]).open()
    u, v = Towers().encode_images([photo])[0], Towers().encode_texts([item["caption"]])[0]
    assert score == pytest.approx(u @ v / np.linalg.norm(u), abs=1e-6)


def test_a_gain_that_needs_no_photo_is_said_to_be_the_wording(world, tmp_path):
    rows = [row | {"foil": f"surely {row['foil']}"} for row in world[1][:80]]
    models = {"base": Towers(range(40)), "reads": ReadsTheWording(), "sees": Towers()}
    run = audit(world, tmp_path, models, rows, twin=models["base"])
    assert answers(run) == {"reads": "better", "sees": "better"}
    assert "it learned the wording" in evidence(run, "reads")
    assert "wording" not in evidence(run, "sees")


def test_sets_that_are_given_as_a_mapping_get_their_mean(world, tmp_path):
    foils = {"first": world[1][:20], "second": world[1][20:100]}
    run = audit(world, tmp_path, {"m": Towers(range(10))}, foils=foils)
    rows = run.results.filter(analysis="foil", model="m", metric="pairwise_accuracy")
    found = dict(rows.filter(pl.col("condition").is_null()).select("dataset", "value").rows())
    assert sorted(found.values()) == pytest.approx([0.5, 0.75, 0.9, 1])


def test_a_series_names_its_best_checkpoint_in_the_order_of_its_steps(world, tmp_path):
    wrong = {100: 20, 5: 50, 1000: 40, 20: 30}
    models = {f"run/step-{step}": Towers(range(n)) for step, n in wrong.items()}
    run = audit(world, tmp_path, models, twin=Towers(range(60)))
    assert answers(run, "best_checkpoint") == {"run/step-100": "better"}
    assert list(answers(run)) == [f"run/step-{step}" for step in sorted(wrong)]
    best = run.results.filter(analysis="best_checkpoint")
    alone = run.results.filter(analysis="difference", model="run/step-5", versus="twin")
    assert best["value"].to_list() == pytest.approx([0.16, 0.16])
    assert alone["value"].item() == pytest.approx(0.04)


def test_the_luck_of_picking_the_best_of_equal_checkpoints_is_taken_out():
    rng, plain, honest = np.random.default_rng(0), [], []
    for _ in range(100):
        scores = [mean_of(rng.random((1, 100)) < 0.5, np.arange(100)) for _ in range(10)]
        plain.append(max(score.value for score in scores))
        honest.append(value_of_picking(scores))
    assert np.mean(plain) > 0.57
    assert np.mean(honest) == pytest.approx(0.5, abs=0.015)


def test_a_folder_is_a_series_unless_it_holds_a_model_of_its_own(tmp_path):
    for name in ("checkpoint-1000", "checkpoint-200", "runs", "checkpoint-best"):
        (tmp_path / name).mkdir()
    names = [name for name, _ in with_checkpoints("out", tmp_path)]
    assert places_in_series(names) == {
        "out/checkpoint-200": ("out", 200),
        "out/checkpoint-1000": ("out", 1000),
    }
    (tmp_path / "config.json").touch()
    assert list(with_checkpoints("out", tmp_path)) == [("out", tmp_path)]


def test_the_dry_run_says_how_small_a_change_would_show(world, tmp_path):
    said = str(audit(world, tmp_path, {"m": Towers()}, twin=Towers(), dry_run=True))
    assert "pets: 5.6 points, on 250 unrelated photos" in said


@pytest.mark.slow
def test_the_change_that_the_dry_run_names_shows_about_four_times_in_five():
    assert change_worlds.power_at_the_smallest_change(200, 1, range(80)) >= 0.7


@pytest.mark.slow
def test_checkpoints_that_gained_do_not_narrow_anothers_interval_into_same():
    series = (
        change_worlds.judged([change_worlds.MARGIN] * 10, 3000, draw)[0] for draw in range(40)
    )
    assert sum("same" in answers for answers in series) <= 2


@pytest.fixture(scope="module")
def two_audits(world):
    """They share items 50 to 149, in different orders."""
    models = Towers(range(100)), Towers(range(60))
    return models, [
        audit(world, world[0] / "before", {"old": models[0]}, world[1][:150]),
        audit(world, world[0] / "after", {"new": models[1]}, world[1][:49:-1]),
    ]


def test_finished_audits_are_compared_on_what_they_share_as_one_audit_would(
    two_audits, world, tmp_path
):
    (old, new), runs = two_audits
    calls = old.calls, new.calls
    with planted.no_report():
        compared = hubspoke.compare_audits(runs, out=tmp_path / "both", twin="old")
    assert (old.calls, new.calls) == calls
    whole = audit(world, tmp_path / "one", {"old": old, "new": new}, world[1][50:150], twin=old)
    assert evidence(compared, "new") == evidence(whole, "new")
    assert "from 50.0% to 90.0%, with 40 items mended and 0 broken" in evidence(whole, "new")


@pytest.mark.slow
def test_the_command_writes_a_report_without_the_photos_or_the_models(two_audits, tmp_path):
    folders = [str(run.folder) for run in two_audits[1]]
    main(["compare", *folders, "--out", str(tmp_path / "both")])
    assert "pets" in (tmp_path / "both/report.html").read_text()
    assert set(hubspoke.load(tmp_path / "both").verdicts["model"]) >= {"old", "new"}


def test_models_of_one_name_are_told_apart_on_every_kind_of_question(tmp_path):
    sets = {"choice": quiz.choices(24), "open": quiz.open_questions(24)}
    runs = []
    for name, model in (("a", quiz.always_a), ("b", quiz.seeing)):
        with serving(model) as server, planted.no_report():
            runs.append(hubspoke.audit({"m": server.url}, foils=sets, out=tmp_path / name))
    with planted.no_report():
        both = hubspoke.compare_audits(runs, out=tmp_path / "both", twin="a/m")
    assert (
        both.verdicts.filter(question="change", model="b/m")["answer"].to_list() == ["better"] * 2
    )
    for name, run in zip(("a/m", "b/m"), runs, strict=True):
        stored, found = (
            each.results.filter(pl.col("dataset").is_in(list(sets)), analysis="foil", model=model)
            .select("dataset", "metric", "condition", "value")
            .rows()
            for each, model in ((run, "m"), (both, name))
        )
        assert found == stored


def test_audits_that_cannot_be_compared_are_refused_with_the_cause(two_audits, world, tmp_path):
    first, second = two_audits[1]
    apart = audit(world, tmp_path / "apart", {"m": Towers()}, world[1][200:])
    for runs, options, cause in (
        ([first, apart], {}, "share no item"),
        ([first, first], {}, "each once"),
        ([first, second], {"out": first.folder}, "would be replaced"),
        ([first, second], {"twin": "olde"}, "no model has that name"),
        ([first, "tests/formats/2/audit"], {}, "Run that audit again"),
    ):
        with pytest.raises(hubspoke.InputError, match=cause):
            hubspoke.compare_audits(runs, **{"out": tmp_path / "both"} | options)

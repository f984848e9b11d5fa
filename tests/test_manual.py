"""The manual's examples run, and what it lists is what the program has."""

import json
import re
import shlex
from pathlib import Path

import pytest
from pydantic import BaseModel

import hubspoke
from hubspoke.analyses import lists
from hubspoke.analyses.core.run_results import METRIC_TITLES
from hubspoke.cli.main import parsed
from hubspoke.data.downloads.download_sources import BY_HAND, DATA_SETS, ON_THE_HUB
from hubspoke.data.sets import catalogue
from hubspoke.data.sets.as_pairs import read_foil_table
from hubspoke.models import kinds
from hubspoke.studies import settings

import planted

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text(page), re.DOTALL)


@pytest.fixture
def animals(tmp_path, monkeypatch, plain_spokes):
    monkeypatch.chdir(tmp_path)
    return planted.write_study(tmp_path, planted.animal_rows(tmp_path, 40))


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README.md", "docs/api.md"])
def test_the_python_examples_run_and_give_what_their_comments_say(animals, page, monkeypatch):
    monkeypatch.setattr("hubspoke.pipeline.write_report", lambda folder: None)
    scope, code = {}, "\n".join(blocks(page, "python"))
    exec(code, scope)
    claims = re.findall(r"^(.*)  # about ([\d.]+)", code, re.MULTILINE)
    assert claims
    for call, value in claims:
        assert eval(call, scope) == pytest.approx(float(value), abs=5e-4)


@pytest.mark.slow
def test_the_smallest_study_runs_with_the_manuals_own_fusion(animals, monkeypatch):
    monkeypatch.setattr("hubspoke.pipeline.write_report", lambda folder: None)
    (smallest,), (hub,) = blocks("docs/study-file.md", "toml"), blocks("docs/models.md", "toml")
    Path("bilinear.py").write_text(*blocks("docs/models.md", "python"))
    animals.write_text(smallest + hub)
    quick = {"seeds": [0], "training.max_epochs": 1, "hubs.paper.width": 8, "hubs.mine.width": 8}
    run = hubspoke.run(animals, settings=quick)
    assert type(run.hub("mine/matching", trust_code=True).fusion.module).__name__ == "LowRank"


def test_the_table_in_memory_is_audited(tmp_path, monkeypatch):
    monkeypatch.setattr("hubspoke.pipeline.write_report", lambda folder: None)
    monkeypatch.chdir(tmp_path)
    scope = {"hubspoke": hubspoke, "model": planted.Constant()}
    exec(*blocks("docs/benchmarks.md", "python"), scope)
    assert scope["run"].results.filter(dataset="colours", metric="pairs")["value"].item() == 3


def test_every_metric_and_every_download_is_in_the_manual():
    named = set(
        re.findall(
            r"`(.*?)`",
            "".join(
                text(f"docs/{page}.md")
                for page in ("benchmarks", "questions", "fine-tuning", "data")
            ),
        )
    )
    assert {*METRIC_TITLES, *DATA_SETS, *ON_THE_HUB, *BY_HAND} - named == {"auroc"}


def test_both_forms_of_a_table_say_the_same(tmp_path):
    found = []
    for table in blocks("docs/data.md", "csv"):
        (tmp_path / "foils.csv").write_text(table)
        found.append(read_foil_table(tmp_path / "foils.csv")[0].select("caption", "foiled").rows())
    assert found == 2 * [[("a dog on a bench", False), ("a cat on a bench", True)]]


@pytest.mark.slow
def test_a_format_a_kind_of_model_and_an_analysis_each_need_only_their_place_in_a_list(
    animals, monkeypatch
):
    new_format, new_kind, new_analysis = modules = [{}, {}, {}]
    for code, module in zip(blocks("CONTRIBUTING.md", "python"), modules, strict=True):
        exec(code, module)
    monkeypatch.setattr(catalogue, "FORMATS", (*catalogue.FORMATS, new_format["FORMAT"]))
    monkeypatch.setattr(kinds, "KINDS", (*kinds.KINDS, new_kind["open_model"]))
    monkeypatch.setitem(lists.AUDIT, "Logits", (new_analysis["ANALYSIS"],))
    items = [{"photo": f"{n}.png", "right": "a cat", "wrong": ["not a cat"]} for n in range(20)]
    Path("new.json").write_text(json.dumps(items))
    run = hubspoke.audit("word-count", foils="new.json", images="photos")
    assert "| word-count | new | 2.50 " in (run.folder / "tables/logits.md").read_text()
    assert run.verdicts.filter(question="merges")["dataset"].to_list() == ["new"]


def test_every_command_parses():
    script = "".join(block for page in PAGES for block in blocks(page, "sh")).replace("\\\n", "")
    commands = re.findall(r"^hubspoke ([^>#\n]*)", script, re.MULTILINE)
    assert len(commands) > 10
    for command in commands:
        assert parsed(shlex.split(command)).work.__name__ == command.split()[0]


@pytest.mark.parametrize(
    ("title", "section"),
    [
        ("`[data]`", settings.DataSettings),
        ("`[spokes]`", settings.SpokeSettings),
        ("`[training]`", settings.TrainingSettings),
        ("`[hubs.NAME]`", settings.HubSettings),
        ("`[analysis]`", settings.AnalysisSettings),
    ],
)
def test_every_setting_is_listed_with_its_default(title, section):
    table = text("docs/study-file.md").split(f"## {title}")[1].split("\n## ")[0]
    listed = {
        name: json.loads(default.strip(" `") or "null")
        for names, default in re.findall(r"^\| (`.*?) \|(.*?)\|", table, re.MULTILINE)
        for name in re.findall(r"`(.*?)`", names)
    }
    assert {name.partition(".")[0] for name in listed} == set(section.model_fields)
    for name, field in section.model_fields.items():
        if isinstance(field.default, BaseModel):
            assert all(listed[f"{name}.{key}"] == value for key, value in field.default)
        elif name in listed and not field.is_required():
            assert listed[name] == field.default, name


def test_every_public_name_is_in_the_manual():
    words = set(re.findall(r"\w+", text("docs/api.md")))
    assert set(hubspoke.__all__) <= words


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_its_file_and_heading(page):
    for file, anchor in re.findall(r"\]\((?!https)([^)#]*)#?([^)]*)\)", text(page)):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", text(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]

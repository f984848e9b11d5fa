"""What holds for every analysis, and for one that is added."""

import subprocess
import sys
from dataclasses import replace

import pytest

import hubspoke
from hubspoke.analyses import lists
from hubspoke.cache import stages
from hubspoke.display.table import metrics
from hubspoke.runs.results import Row

import planted


@pytest.mark.parametrize(
    ("analysis", "labels", "hint"),
    [
        ("diference", {}, "Did you mean difference"),
        ("foil", {"metric": "pairwise_acuracy"}, "Did you mean pairwise_accuracy"),
        ("foil", {"condition": "shuffled_images"}, "Did you mean shuffled_image"),
        ("foil", {"modle": "vqa"}, "Did you mean model"),
    ],
)
def test_a_misspelt_label_is_an_error_though_there_is_no_row(analysis, labels, hint):
    with pytest.raises(LookupError, match=hint):
        planted.run_results([], []).results.all(analysis, **labels)


def test_a_misspelt_column_of_a_table_is_an_error():
    with pytest.raises(LookupError, match="Did you mean auroc"):
        planted.run_results([], []).pivot([], ("model",), metrics(aurok="AUROC"))


@pytest.fixture
def run_study(tmp_path, plain_spokes, cold_cache):
    study = planted.write_study(tmp_path, planted.animal_rows(tmp_path, 40))
    with planted.no_report():
        yield lambda: hubspoke.run(study, out=tmp_path / "run", settings={"seeds": [0]})


@pytest.mark.slow
def test_a_changed_analysis_is_measured_again_alone_and_its_labels_are_checked(
    run_study, monkeypatch
):
    first, made = run_study().results, []
    monkeypatch.setattr(stages, "write_bytes", lambda path, _: made.append(path.parent.name))
    scores, *others = lists.STUDY["FOIL"]
    monkeypatch.setitem(lists.STUDY, "FOIL", (replace(scores, version=0), *others))
    assert run_study().results.equals(first)
    assert made == ["analyses"]

    misspelt = replace(scores, version=0, measure=lambda _: [Row("foil", metric="acuracy")])
    monkeypatch.setitem(lists.STUDY, "FOIL", (misspelt, *others))
    with pytest.raises(LookupError, match="Did you mean accuracy"):
        run_study()


@pytest.mark.slow
def test_drawing_a_report_imports_no_torch():
    code = "import sys, hubspoke.report.page; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0

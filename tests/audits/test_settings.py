"""An audit's options are written once, and are its keywords, its flags and its manifest."""

import inspect
import json
from dataclasses import fields

import pytest

import hubspoke
from hubspoke.audits.settings import AuditSettings
from hubspoke.cli.main import parsed

import lottery
import planted

DEFAULTS = {option.name: option.default for option in fields(AuditSettings)}


def test_each_option_is_a_documented_keyword_and_a_flag_with_one_default():
    _, *keywords = inspect.signature(hubspoke.audit).parameters.values()
    assert {keyword.name: keyword.default for keyword in keywords} == DEFAULTS
    assert DEFAULTS.items() <= vars(parsed(["audit", "m"])).items()
    assert all(f" {name}: " in hubspoke.audit.__doc__ for name in DEFAULTS)


def test_the_manifest_has_each_option_and_no_table(tmp_path):
    rows = planted.animal_rows(tmp_path, 3)
    run = lottery.audit(tmp_path, rows, images=iter([tmp_path]), limit=4)
    given = {"foils": "<list>", "images": [str(tmp_path)], "out": str(run.folder)}
    options = json.loads((run.folder / "manifest.json").read_text())["options"]
    assert options == DEFAULTS | given | {"limit": 4, "controls": 10}


def test_a_misspelt_keyword_gets_its_near_miss():
    with pytest.raises(TypeError, match=r"no keyword limits\. Did you mean limit"):
        hubspoke.audit("m", limits=3)

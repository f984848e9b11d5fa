"""What the release offered, as literals. A later version may add to these, and never change one."""

import inspect
from pathlib import Path

import pytest

import hubspoke
from hubspoke.cli.main import parsed

NAMES = [
    "DualEncoder",
    "InputError",
    "Run",
    "Scorer",
    "audit",
    "cka",
    "density",
    "load",
    "neighbour_overlap",
    "rsa",
    "rsa_matrix",
    "run",
]
SIGNATURES = {
    "audit": "(models, *, foils, images, out=None, trained_on=None, trust_remote_code=False, "
    "skip_missing=False, device='auto', half=False)",
    "cka": "(a, b, *, unbiased=True)",
    "density": "(a)",
    "load": "(folder)",
    "neighbour_overlap": "(a, b, *, k=10)",
    "rsa": "(a, b)",
    "rsa_matrix": "(spaces)",
    "run": "(study, *, out=None, settings=None, device='auto', ray=None)",
    "Run": "(folder)",
    "Run.hub": "(self, model, *, seed=0, trust_code=False)",
    "Scorer.score": "(self, images, texts, /)",
    "DualEncoder.encode_images": "(self, images, /)",
    "DualEncoder.encode_texts": "(self, texts, /)",
}
# Each command with only what it requires, and what that means.
DEFAULTS = {
    "demo": {"out": Path("runs/demo"), "device": "auto"},
    "init paper": {"preset": "paper", "data": None},
    "check s": {"study": Path("s"), "set": [], "skip_missing": False, "device": "auto"},
    "run s": {"set": [], "out": None, "ray": None, "skip_missing": False, "device": "auto"},
    "audit m --foils f --images i": {
        "out": None,
        "trained_on": None,
        "trust_remote_code": False,
        "skip_missing": False,
        "device": "auto",
        "half": False,
    },
    "compare a": {"json": False, "device": "auto"},
    "embed s i --out o": {"skip_missing": False, "device": "auto", "half": False},
    "download n": {"name": "n", "data": Path("data"), "url": []},
    "report r": {"run": Path("r")},
    "cache": {"clear": False},
}
# Each command with every flag.
FLAGS = {
    "demo --out o --device cpu": {"out": Path("o"), "device": "cpu"},
    "init coco --data d": {"preset": "coco", "data": Path("d")},
    "check s --set a=1 --set b=2 --skip-missing --device cpu": {
        "set": ["a=1", "b=2"],
        "skip_missing": True,
        "device": "cpu",
    },
    "run s --set a=1 --out o --ray r --skip-missing --device cpu": {
        "study": Path("s"),
        "set": ["a=1"],
        "out": Path("o"),
        "ray": "r",
        "skip_missing": True,
        "device": "cpu",
    },
    "audit m n --foils f g --foils h --images i j --out o --trained-on t --trust-remote-code "
    "--skip-missing --device cpu --half": {
        "models": ["m", "n"],
        "foils": ["f", "g", "h"],
        "images": ["i", "j"],
        "out": "o",
        "trained_on": "t",
        "trust_remote_code": True,
        "skip_missing": True,
        "device": "cpu",
        "half": True,
    },
    "compare a b --json --device cpu": {
        "files": [Path("a"), Path("b")],
        "json": True,
        "device": "cpu",
    },
    "embed s i --out o --skip-missing --device cpu --half": {
        "spoke": "s",
        "input": Path("i"),
        "out": Path("o"),
        "skip_missing": True,
        "device": "cpu",
        "half": True,
    },
    "download n --data d --url a=b --url c=d": {"data": Path("d"), "url": ["a=b", "c=d"]},
    "cache --clear": {"clear": True},
}


def test_every_name_is_still_offered():
    assert set(NAMES) <= set(hubspoke.__all__)
    assert all(getattr(hubspoke, name).__name__ == name for name in NAMES)
    assert issubclass(hubspoke.InputError, ValueError)


@pytest.mark.parametrize(("name", "released"), SIGNATURES.items(), ids=SIGNATURES)
def test_every_call_still_fits_and_a_new_argument_is_optional(name, released):
    owner, _, method = name.partition(".")
    function = getattr(getattr(hubspoke, owner), method) if method else getattr(hubspoke, owner)
    then = inspect.signature(eval(f"lambda {released[1:-1]}: None")).parameters
    now = inspect.signature(function).parameters
    assert [(p.name, p.kind) for p in now.values() if p.name in then] == [
        (p.name, p.kind) for p in then.values()
    ]
    for parameter in now.values():
        if parameter.name not in then:
            assert parameter.kind == parameter.KEYWORD_ONLY
            assert parameter.default is not parameter.empty
        elif then[parameter.name].default is not parameter.empty:
            assert parameter.default == then[parameter.name].default


@pytest.mark.parametrize(("command", "meaning"), (DEFAULTS | FLAGS).items())
def test_every_command_and_flag_keeps_its_meaning(command, meaning):
    options = vars(parsed(command.split()))
    assert options["work"].__name__ == command.split()[0]
    assert {name: options[name] for name in meaning} == meaning


def test_the_version_flag_is_still_there(capsys):
    with pytest.raises(SystemExit, match="0"):
        parsed(["--version"])
    assert capsys.readouterr().out == f"hubspoke {hubspoke.__version__}\n"

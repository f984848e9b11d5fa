"""Each command's arguments."""

from argparse import ArgumentParser
from collections.abc import Callable, Collection
from dataclasses import fields
from pathlib import Path

from hubspoke.audits.settings import AuditSettings
from hubspoke.cli.commands import MODEL_OPTIONS
from hubspoke.data.downloads.download_sources import BY_HAND, DATA_SETS, ON_THE_HUB


def _demo(command: ArgumentParser) -> None:
    command.add_argument(
        "--out", type=Path, default=Path("runs/demo"), metavar="DIR", help="default: runs/demo"
    )
    _add_options(command, ["device"])
    _add_verbose(command)


def _init(command: ArgumentParser) -> None:
    command.add_argument(
        "preset",
        choices=("paper", "coco", "captions"),
        help="paper: the official data, ResNet-152 and USE; coco: any COCO-format folder; "
        "captions: photos with captions alone",
    )
    command.add_argument("--data", type=Path, metavar="DIR", help="the folder to look for files in")


def _check(command: ArgumentParser) -> None:
    command.add_argument("study", type=Path, metavar="STUDY.toml")
    command.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="replace a setting, as in --set training.patience=5",
    )
    _add_options(command, ["skip_missing", "device"])


def _run(command: ArgumentParser) -> None:
    _check(command)
    command.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="default: runs/STUDY, or a numbered folder beside it",
    )
    command.add_argument("--ray", metavar="ADDRESS", help="encode and train on this Ray cluster")
    _add_verbose(command)


def _audit(command: ArgumentParser) -> None:
    command.add_argument(
        "models",
        nargs="+",
        metavar="MODEL",
        help="a name on the Hugging Face hub, a folder, a folder of checkpoints, a hub's folder "
        "in a run, or a server's http://HOST/v1#MODEL. NAME= may stand before it",
    )
    _add_options(command, [option.name for option in fields(AuditSettings)])
    _add_verbose(command)


def _explain(command: ArgumentParser) -> None:
    command.add_argument("model", metavar="MODEL", help="as in an audit")
    command.add_argument("photo", metavar="PHOTO")
    command.add_argument("caption", metavar="CAPTION")
    command.add_argument("--foil", metavar="TEXT", help="explain the caption's margin over this")
    command.add_argument("--out", metavar="FILE", help="a .png, .svg, .pdf, .html or .json file")
    _add_options(command, MODEL_OPTIONS)


def _compare(command: ArgumentParser) -> None:
    command.add_argument("files", type=Path, nargs="+", metavar="RUN_DIR_OR_FILE.npy")
    command.add_argument("--out", metavar="DIR", help="for audits (default: runs/comparison)")
    command.add_argument("--twin", metavar="MODEL", help="for audits: the name of the base")
    command.add_argument("--json", action="store_true", help="print JSON in place of tables")
    _add_options(command, ["device"])


def _embed(command: ArgumentParser) -> None:
    command.add_argument("spoke", metavar="SPOKE", help="a model, named as in a study file")
    command.add_argument(
        "input", type=Path, metavar="INPUT", help="a folder of photos, or a file with a text a line"
    )
    command.add_argument("--out", type=Path, required=True, metavar="FILE.npy")
    _add_options(command, ["skip_missing", "device", "half"])


def _download(command: ArgumentParser) -> None:
    command.add_argument(
        "name", metavar="NAME", help=", ".join([*DATA_SETS, *ON_THE_HUB, *BY_HAND])
    )
    command.add_argument(
        "--data", type=Path, default=Path("data"), metavar="DIR", help="default: data"
    )
    command.add_argument(
        "--url",
        action="append",
        default=[],
        metavar="FILE=URL",
        help="fetch a file from elsewhere, as in --url refcoco.zip=https://...",
    )


def _report(command: ArgumentParser) -> None:
    command.add_argument("run", type=Path, metavar="RUN_DIR")


def _cache(command: ArgumentParser) -> None:
    command.add_argument("--clear", action="store_true", help="empty it")


def _add_verbose(command: ArgumentParser) -> None:
    command.add_argument("--verbose", action="store_true", help="print every score and verdict")


def _add_options(command: ArgumentParser, names: Collection[str]) -> None:
    """Adds a flag for each of these fields of `AuditSettings`."""
    for option in fields(AuditSettings):
        if option.name in names:
            command.add_argument(
                f"--{option.name.replace('_', '-')}",
                default=option.default,
                help=option.metadata["help"],
                **option.metadata["flag"] or {"action": "store_true"},
            )


ARGUMENTS: dict[str, Callable[[ArgumentParser], None]] = {
    "demo": _demo,
    "init": _init,
    "check": _check,
    "run": _run,
    "audit": _audit,
    "explain": _explain,
    "compare": _compare,
    "embed": _embed,
    "download": _download,
    "report": _report,
    "cache": _cache,
}
"""What adds them, by the command's name."""

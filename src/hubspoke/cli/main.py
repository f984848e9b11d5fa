"""The `hubspoke` command and its arguments."""

import argparse
import atexit
import gc
import io
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import fields
from pathlib import Path

import hubspoke
from hubspoke.audits.settings import AuditSettings
from hubspoke.cli import commands
from hubspoke.data.downloads.download_sources import BY_HAND, DATA_SETS, ON_THE_HUB
from hubspoke.environment import call_environment
from hubspoke.errors import InputError


@call_environment()
def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    # By default, Python spends seconds searching torch's modules and the data's objects for cycles.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A console may lack the letters of a name, which must not end a finished run in an error.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        options.work(options)
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from the last finished stage.", file=sys.stderr)
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="hubspoke",
        description="Does a vision-language encoder merge image and text, does what it learned "
        "transfer, and which modality shapes it?",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"hubspoke {hubspoke.__version__}")
    subcommands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(work: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
        subcommand = subcommands.add_parser(
            work.__name__, help=work.__doc__, description=work.__doc__, allow_abbrev=False
        )
        subcommand.set_defaults(work=work)
        return subcommand

    demo = command(commands.demo)
    demo.add_argument(
        "--out", type=Path, default=Path("runs/demo"), metavar="DIR", help="default: runs/demo"
    )
    init = command(commands.init)
    init.add_argument(
        "preset",
        choices=("paper", "coco", "captions"),
        help="paper: the official data, ResNet-152 and USE; coco: any COCO-format folder; "
        "captions: photos with captions alone",
    )
    init.add_argument("--data", type=Path, metavar="DIR", help="the folder to look for files in")
    check, run = command(commands.check), command(commands.run)
    for subcommand in (check, run):
        subcommand.add_argument("study", type=Path, metavar="STUDY.toml")
        subcommand.add_argument(
            "--set",
            action="append",
            default=[],
            metavar="KEY=VALUE",
            help="replace a setting, as in --set training.patience=5",
        )
    run.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="default: runs/STUDY, or a numbered folder beside it",
    )
    run.add_argument("--ray", metavar="ADDRESS", help="encode and train on this Ray cluster")
    audit = command(commands.audit)
    _add_audit_arguments(audit)
    explain = command(commands.explain)
    _add_explain_arguments(explain)
    _add_options(explain, commands.MODEL_OPTIONS)
    compare = command(commands.compare)
    compare.add_argument("files", type=Path, nargs="+", metavar="RUN_DIR_OR_FILE.npy")
    compare.add_argument("--out", metavar="DIR", help="for audits (default: runs/comparison)")
    compare.add_argument("--twin", metavar="MODEL", help="for audits: the name of the base")
    compare.add_argument("--json", action="store_true", help="print JSON in place of tables")
    embed = command(commands.embed)
    embed.add_argument("spoke", metavar="SPOKE", help="a model, named as in a study file")
    embed.add_argument(
        "input", type=Path, metavar="INPUT", help="a folder of photos, or a file with a text a line"
    )
    embed.add_argument("--out", type=Path, required=True, metavar="FILE.npy")
    for subcommand in (check, run, embed):
        _add_options(subcommand, ["skip_missing"])
    for subcommand in (demo, check, run, compare, embed):
        _add_options(subcommand, ["device"])
    _add_options(embed, ["half"])
    for subcommand in (demo, run, audit):
        subcommand.add_argument(
            "--verbose", action="store_true", help="print every score and verdict"
        )
    _add_download_arguments(command(commands.download))
    command(commands.report).add_argument("run", type=Path, metavar="RUN_DIR")
    command(commands.cache).add_argument("--clear", action="store_true", help="empty it")
    return parser


def _add_download_arguments(download: argparse.ArgumentParser) -> None:
    download.add_argument(
        "name", metavar="NAME", help=", ".join([*DATA_SETS, *ON_THE_HUB, *BY_HAND])
    )
    download.add_argument(
        "--data", type=Path, default=Path("data"), metavar="DIR", help="default: data"
    )
    download.add_argument(
        "--url",
        action="append",
        default=[],
        metavar="FILE=URL",
        help="fetch a file from elsewhere, as in --url refcoco.zip=https://...",
    )


def _add_audit_arguments(audit: argparse.ArgumentParser) -> None:
    audit.add_argument(
        "models",
        nargs="+",
        metavar="MODEL",
        help="a name on the Hugging Face hub, a folder, a folder of checkpoints, a hub's folder "
        "in a run, or a server's http://HOST/v1#MODEL. NAME= may stand before it",
    )
    _add_options(audit, [option.name for option in fields(AuditSettings)])


def _add_explain_arguments(explain: argparse.ArgumentParser) -> None:
    explain.add_argument("model", metavar="MODEL", help="as in an audit")
    explain.add_argument("photo", metavar="PHOTO")
    explain.add_argument("caption", metavar="CAPTION")
    explain.add_argument("--foil", metavar="TEXT", help="explain the caption's margin over this")
    explain.add_argument("--out", metavar="FILE", help="a .png, .svg, .pdf, .html or .json file")


def _add_options(command: argparse.ArgumentParser, names: Collection[str]) -> None:
    """Adds a flag for each of these fields of `AuditSettings`."""
    for option in fields(AuditSettings):
        if option.name in names:
            command.add_argument(
                f"--{option.name.replace('_', '-')}",
                default=option.default,
                help=option.metadata["help"],
                **option.metadata["flag"] or {"action": "store_true"},
            )

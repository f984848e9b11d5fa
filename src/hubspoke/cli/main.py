"""The `hubspoke` command and its arguments."""

import argparse
import gc
import io
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import hubspoke
from hubspoke.cli import commands
from hubspoke.data.official import BY_HAND, DATA_SETS, ON_THE_HUB
from hubspoke.environment import call_environment
from hubspoke.errors import InputError


@call_environment()
def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    # By default, Python spends seconds searching torch's modules and our records for cycles.
    gc.set_threshold(100_000)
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
        own = subcommands.add_parser(
            work.__name__, help=work.__doc__, description=work.__doc__, allow_abbrev=False
        )
        own.set_defaults(work=work)
        return own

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
    for own in (check, run):
        own.add_argument("study", type=Path, metavar="STUDY.toml")
        own.add_argument(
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
    for own in (audit, explain):
        _add_model_arguments(own)
    compare = command(commands.compare)
    compare.add_argument("files", type=Path, nargs="+", metavar="FILE.npy")
    compare.add_argument("--json", action="store_true", help="print JSON in place of tables")
    embed = command(commands.embed)
    embed.add_argument("spoke", metavar="SPOKE", help="a model, named as in a study file")
    embed.add_argument(
        "input", type=Path, metavar="INPUT", help="a folder of photos, or a file with a text a line"
    )
    embed.add_argument("--out", type=Path, required=True, metavar="FILE.npy")
    for own in (check, run, audit, embed):
        own.add_argument(
            "--skip-missing", action="store_true", help="leave out missing and damaged photos"
        )
    for own in (demo, check, run, audit, explain, compare, embed):
        own.add_argument(
            "--device", default="auto", metavar="D", help="auto (default), cpu, mps, cuda or cuda:N"
        )
    for own in (demo, run, audit):
        own.add_argument("--verbose", action="store_true", help="print every score and verdict")
    for own in (audit, embed):
        own.add_argument("--half", action="store_true", help="compute in float16, on a GPU")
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
        help="a name on the Hugging Face hub, a folder, NAME=FOLDER, or a hub's folder in a run",
    )
    for flag, metavar, meaning in (
        (
            "--foils",
            "[NAME=]FILE_OR_DIR",
            "published benchmarks, your own tables, or a COCO file of boxes (default: drawn sets)",
        ),
        ("--images", "DIR", "folders that hold the photos (default: those of the files)"),
        ("--columns", "OURS=THEIRS", "a table's own name for a column, as in foil=negative"),
    ):
        audit.add_argument(flag, nargs="+", action="extend", metavar=metavar, help=meaning)
    audit.add_argument("--twin", metavar="MODEL", help="what transfer is measured against")
    audit.add_argument("--boxes", metavar="FILE", help="a COCO file of boxes, for the box test")
    audit.add_argument("--no-inside", action="store_true", help="scores and controls only")
    audit.add_argument(
        "--dry-run", action="store_true", help="only count the work, and estimate its time"
    )
    audit.add_argument("--ray", metavar="ADDRESS", help="score on this Ray cluster")
    audit.add_argument("--limit", type=int, metavar="N", help="the most items of each set")
    audit.add_argument(
        "--out", metavar="DIR", help="default: runs/audit, or a numbered folder beside it"
    )
    audit.add_argument("--trained-on", metavar="FILE", help="the photos that the models have seen")
    audit.add_argument(
        "--controls",
        type=int,
        metavar="N",
        help="the items of each set on which a costly model gets its controls (default: 200)",
    )
    audit.add_argument(
        "--margin",
        type=float,
        default=0.02,
        metavar="FRACTION",
        help='"no" needs an interval this near to zero (default: 0.02, two points)',
    )


def _add_explain_arguments(explain: argparse.ArgumentParser) -> None:
    explain.add_argument("model", metavar="MODEL", help="as in an audit")
    explain.add_argument("photo", metavar="PHOTO")
    explain.add_argument("caption", metavar="CAPTION")
    explain.add_argument("--foil", metavar="TEXT", help="explain the caption's margin over this")
    explain.add_argument("--out", metavar="FILE", help="a .png, .svg, .pdf, .html or .json file")


def _add_model_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--scoring",
        choices=("yes_no", "likelihood"),
        help="for a generative model (default: yes_no, if it has a chat template)",
    )
    for flag, metavar, meaning in (
        ("--prompt", "TEXT", "what a generative model is asked, with {caption} in it"),
        ("--processor", "KEY=VALUE", "a setting of its processor, as in do_image_splitting=false"),
    ):
        command.add_argument(flag, nargs="+", action="extend", metavar=metavar, help=meaning)
    command.add_argument(
        "--trust-remote-code", action="store_true", help="run code that comes with a model"
    )

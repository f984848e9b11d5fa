"""The `hubspoke` command. Each subcommand imports its own work, so that `--help` is quick."""

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import hubspoke
from hubspoke.errors import InputError


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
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
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, work: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
        own = commands.add_parser(
            name, help=work.__doc__, description=work.__doc__, allow_abbrev=False
        )
        own.set_defaults(work=work)
        return own

    demo = command("demo", _demo)
    demo.add_argument(
        "--out", type=Path, default=Path("runs/demo"), metavar="DIR", help="default: runs/demo"
    )
    init = command("init", _init)
    init.add_argument(
        "preset",
        choices=("paper", "coco"),
        help="paper: the official data, ResNet-152 and USE; coco: any COCO-format folder",
    )
    init.add_argument("--data", type=Path, metavar="DIR", help="the folder to look for files in")
    check, run = command("check", _check), command("run", _run)
    for own in (check, run):
        own.add_argument("study", type=Path, metavar="STUDY.toml")
        own.add_argument(
            "--set",
            action="append",
            default=[],
            metavar="KEY=VALUE",
            help="replace a setting, as in --set training.patience=5",
        )
    run.add_argument("--out", type=Path, metavar="DIR", help="default: runs/STUDY")
    _add_audit_arguments(command("audit", _audit))
    compare = command("compare", _compare)
    compare.add_argument("files", type=Path, nargs="+", metavar="FILE.npy")
    compare.add_argument("--json", action="store_true", help="print JSON in place of tables")
    embed = command("embed", _embed)
    embed.add_argument("spoke", metavar="SPOKE", help="a model, named as in a study file")
    embed.add_argument(
        "input", type=Path, metavar="INPUT", help="a folder of photos, or a file with a text a line"
    )
    embed.add_argument("--out", type=Path, required=True, metavar="FILE.npy")
    command("report", _report).add_argument("run", type=Path, metavar="RUN_DIR")
    return parser


def _add_audit_arguments(audit: argparse.ArgumentParser) -> None:
    audit.add_argument(
        "models",
        nargs="+",
        metavar="MODEL",
        help="a name on the Hugging Face hub, a folder, NAME=FOLDER, or a hub's folder in a run",
    )
    for flag, metavar, meaning in (
        ("--foils", "FILE_OR_DIR", "FOIL-COCO, VALSE, SugarCrepe, or your own tables"),
        ("--images", "DIR", "folders that hold the photos"),
    ):
        audit.add_argument(
            flag, nargs="+", action="extend", required=True, metavar=metavar, help=meaning
        )
    audit.add_argument("--out", metavar="DIR", help="default: runs/audit")
    audit.add_argument("--trained-on", metavar="FILE", help="the photos that the models have seen")
    audit.add_argument(
        "--trust-remote-code", action="store_true", help="run code that comes with a model"
    )


def _demo(options: argparse.Namespace) -> None:
    """Draw labelled scenes and run a whole small study on them."""
    from hubspoke.cli.printing import print_run
    from hubspoke.workflows.demo import demo

    print_run(demo(options.out))


def _init(options: argparse.Namespace) -> None:
    """Print a commented study file."""
    from hubspoke.workflows.presets import coco_preset, paper_preset

    folder = options.data and options.data.resolve()
    text = coco_preset(folder) if options.preset == "coco" else paper_preset(folder or Path("data"))
    # TOML is UTF-8, whatever the console's encoding.
    sys.stdout.buffer.write(text.encode())


def _check(options: argparse.Namespace) -> None:
    """Validate a study and its data, and estimate time and disk."""
    from hubspoke.cli.printing import print_check
    from hubspoke.workflows.check import check
    from hubspoke.workflows.study_file import parse_override

    print_check(check(options.study, dict(map(parse_override, options.set))))


def _run(options: argparse.Namespace) -> None:
    """Run a study. The same command again reuses what is done."""
    from hubspoke.cli.printing import print_run
    from hubspoke.workflows.study import run
    from hubspoke.workflows.study_file import parse_override

    print_run(run(options.study, out=options.out, settings=dict(map(parse_override, options.set))))


def _audit(options: argparse.Namespace) -> None:
    """Score ready-made models on foil sets, with no training."""
    from hubspoke.cli.printing import print_run
    from hubspoke.workflows.audit import audit

    run = audit(
        options.models,
        foils=options.foils,
        images=options.images,
        out=options.out,
        trained_on=options.trained_on,
        trust_remote_code=options.trust_remote_code,
    )
    print_run(run)


def _compare(options: argparse.Namespace) -> None:
    """RSA, CKA, neighbour overlap and density for your own vectors."""
    from hubspoke.cli.printing import print_comparison
    from hubspoke.workflows.compare import compare

    comparison = compare(options.files)
    if options.json:
        print(json.dumps(comparison, indent=2))
    else:
        print_comparison(comparison)


def _embed(options: argparse.Namespace) -> None:
    """Export a spoke's vectors for photos or texts."""
    from hubspoke.workflows.embed import embed

    rows, dims = embed(options.spoke, options.input, options.out)
    print(f"{options.out}: {rows:,} vectors of {dims:,} dimensions")


def _report(options: argparse.Namespace) -> None:
    """Redraw a run's report from its stored results."""
    from hubspoke.report.page import write_report

    print(write_report(options.run))

"""The `hubspoke` command. Each subcommand imports its own work, so that `--help` is quick."""

import argparse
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
    command("report", _report).add_argument("run", type=Path, metavar="RUN_DIR")
    return parser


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


def _report(options: argparse.Namespace) -> None:
    """Redraw a run's report from its stored results."""
    from hubspoke.report.page import write_report

    print(write_report(options.run))

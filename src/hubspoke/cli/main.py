"""The `hubspoke` command."""

import argparse
import atexit
import gc
import io
import sys
from collections.abc import Sequence

import hubspoke
from hubspoke.cli import commands
from hubspoke.environment import call_environment
from hubspoke.errors import InputError


@call_environment()
def main(arguments: Sequence[str] | None = None) -> int:
    options = parsed(sys.argv[1:] if arguments is None else arguments)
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


def parsed(arguments: Sequence[str]) -> argparse.Namespace:
    """Only a command that is named gets its arguments, so that `--help` imports little."""
    parser = argparse.ArgumentParser(
        prog="hubspoke",
        description="Does a vision-language encoder merge image and text, does what it learned "
        "transfer, and which modality shapes it?",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"hubspoke {hubspoke.__version__}")
    subcommands = parser.add_subparsers(required=True, metavar="COMMAND")
    for work in commands.ALL:
        command = subcommands.add_parser(
            work.__name__, help=work.__doc__, description=work.__doc__, allow_abbrev=False
        )
        command.set_defaults(work=work)
        if work.__name__ in arguments:
            from hubspoke.cli.arguments import ARGUMENTS

            ARGUMENTS[work.__name__](command)
    return parser.parse_args(arguments)

"""The entry point: exit status 0 for all done, 1 if some documents failed, 2 if it cannot run."""

import argparse
import os
import sys
from collections.abc import Sequence

import rstray
from rstray.cli import documents, pipeline, scoring, services, tables, training
from rstray.cli.options import say
from rstray.core.errors import RstrayError


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="rstray", description=rstray.__doc__)
    parser.add_argument("--version", action="version", version=f"rstray {rstray.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (documents, tables, services, scoring, training, pipeline):
        module.register(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    try:
        status = int(arguments.run(arguments))
        sys.stdout.flush()
        return status
    except RstrayError as error:
        say(f"rstray: {error}")
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as after `| head`
        _abandon_output()
        return 141
    except OSError as error:  # such as a full disk under standard output or a scratch file
        say(f"rstray: {error}")
        _abandon_output()
        return 2
    except MemoryError:
        say("rstray: out of memory: split the input, or allow the process more")
        return 2


def _abandon_output() -> None:
    """Or Python would fail on it again, when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

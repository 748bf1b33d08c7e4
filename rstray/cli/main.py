"""The entry point: exit status 0 for all done, 1 if some documents failed, 2 if it cannot run."""

import argparse
import os
import sys
from collections.abc import Sequence

import rstray
from rstray.cli import documents, pipeline, scoring, services, training
from rstray.cli.options import say
from rstray.core.errors import RstrayError


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="rstray", description=rstray.__doc__)
    parser.add_argument("--version", action="version", version=f"rstray {rstray.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (documents, services, scoring, training, pipeline):
        module.register(commands)
    parser.set_defaults(parse=parser.parse_args)  # for a command that is made of others
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    try:
        return int(arguments.run(arguments))
    except RstrayError as error:
        say(f"rstray: {error}")
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as after `| head`; Python would complain again when it flushes
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141

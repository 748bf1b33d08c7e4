"""Arguments that several commands share."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from rstray.formats.catalogue import INPUT_FORMATS
from rstray.formats.reading import Reader
from rstray.settings import leaves, override
from rstray.viewer.drawing import printable

T = TypeVar("T")


def command(commands: Any, name: str, run: Callable[[Namespace], int]) -> ArgumentParser:
    """A subcommand whose help is the first line of its function's docstring."""
    summary = (run.__doc__ or "").partition("\n")[0]
    parser: ArgumentParser = commands.add_parser(name, help=summary, description=run.__doc__)
    parser.set_defaults(run=run)
    return parser


def add_settings(parser: ArgumentParser, *groups: Any, omit: Collection[str] = ()) -> None:
    """One option for each setting that has help. The groups' values are shown as the defaults."""
    for field, default in (leaf for group in groups for leaf in leaves(group)):
        if (help := field.metadata.get("help")) and field.name not in omit:
            flag = f"--{field.name.replace('_', '-')}"
            if isinstance(default, bool):
                parser.add_argument(flag, action="store_true", default=None, help=help)
            else:
                kind = type(default)
                help += f" (default: {default})" if default else ""
                choices = field.metadata["choices"] or None
                metavar = None if choices else {int: "N", float: "X"}.get(kind, "NAME")
                parser.add_argument(flag, type=kind, choices=choices, metavar=metavar, help=help)


def given(arguments: Namespace, settings: Any = None) -> dict[str, Any]:
    """The options that the user gave; with `settings`, only those that belong to them."""
    values = {name: value for name, value in vars(arguments).items() if value is not None}
    names = [field.name for field, _ in leaves(settings)] if settings else values
    return {name: values[name] for name in names if name in values}


def filled(defaults: T, arguments: Namespace) -> T:
    return override(defaults, given(arguments))


def add_inputs(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="file, folder, glob, s3:// or -")
    parser.add_argument(
        "--from",
        dest="format",
        choices=INPUT_FORMATS,
        help="default: by each file's suffix; markup also applies to a table's text",
    )
    add_settings(parser, Reader())


def add_keep_edus(parser: ArgumentParser) -> None:
    parser.add_argument("--keep-edus", action="store_true", help="keep the input's own EDUs")


def say(message: object) -> None:
    print(printable(str(message)), file=sys.stderr)

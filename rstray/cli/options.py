"""Arguments that several commands share."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Collection, Mapping
from dataclasses import fields
from typing import Any, TypeVar

from rstray.core.drawing import printable
from rstray.formats.reading import INPUT_FORMATS
from rstray.formats.rows import Columns

T = TypeVar("T")


def command(commands: Any, name: str, run: Callable[[Namespace], int]) -> ArgumentParser:
    """A subcommand whose help is the first line of its function's docstring."""
    summary = (run.__doc__ or "").partition("\n")[0]
    parser: ArgumentParser = commands.add_parser(name, help=summary, description=run.__doc__)
    parser.set_defaults(run=run)
    return parser


def add_settings(
    parser: ArgumentParser,
    *classes: Any,
    defaults: Mapping[str, Any] = {},
    omit: Collection[str] = (),
) -> None:
    """One option for each field that has help, in classes of settings."""
    for field in (field for settings in classes for field in fields(settings)):
        if (help := field.metadata.get("help")) and field.name not in omit:
            flag = f"--{field.name.replace('_', '-')}"
            if isinstance(field.default, bool):
                parser.add_argument(flag, action="store_true", default=None, help=help)
            else:
                kind = type(field.default)
                default = defaults.get(field.name, field.default)
                help += f" (default: {default})" if default else ""
                choices = field.metadata["choices"] or None
                metavar = None if choices else {int: "N", float: "X"}.get(kind, "NAME")
                parser.add_argument(flag, type=kind, choices=choices, metavar=metavar, help=help)


def given(arguments: Namespace, settings: Any) -> dict[str, Any]:
    values = {field.name: getattr(arguments, field.name, None) for field in fields(settings)}
    return {name: value for name, value in values.items() if value is not None}


def get_settings(arguments: Namespace, settings: Callable[..., T]) -> T:
    return settings(**given(arguments, settings))


def add_inputs(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="file, folder, glob, s3:// or -")
    parser.add_argument(
        "--from", dest="input_format", choices=INPUT_FORMATS, help="default: by each file's suffix"
    )
    add_settings(parser, Columns)


def add_keep_edus(parser: ArgumentParser) -> None:
    parser.add_argument("--keep-edus", action="store_true", help="keep the input's own EDUs")


def say(message: object) -> None:
    print(printable(str(message)), file=sys.stderr)

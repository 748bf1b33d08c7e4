"""`train`, `distill` and `export`, which need the train extra."""

import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from rstray import storage
from rstray.cli import options
from rstray.core.errors import UsageError
from rstray.inference.manifest import Architecture
from rstray.training.settings import Distillation, Optimisation, Recipe


def register(commands: Any) -> None:
    kinds = commands.add_parser("train", help="Train a model.").add_subparsers(required=True)
    _add_recipe(options.command(kinds, "parser", train_parser))

    parser = options.command(commands, "distill", distill)
    parser.add_argument("--text", nargs="+", required=True, metavar="INPUT", help="raw text")
    options.add_settings(parser, Distillation)
    _add_recipe(parser)

    parser = options.command(commands, "export", export)
    parser.add_argument("model", metavar="MODEL", help="a trained model, or its run's folder")
    parser.add_argument("-o", "--out", required=True, type=_local, help="the folder to write")
    parser.add_argument("--dev", nargs="+", default=[], help="a treebank on which to rescore it")


def train_parser(arguments: Namespace) -> int:
    """Train a segmenter and parser on a treebank. The same command resumes."""
    from rstray.loading import needs_train_extra

    with needs_train_extra("training"):
        from rstray.training.runs import train_parser

    print(json.dumps(train_parser(_recipe(arguments))))
    return 0


def distill(arguments: Namespace) -> int:
    """Have a teacher label raw text on Ray Data, then train a student on it. It resumes."""
    from rstray.loading import needs_train_extra

    with needs_train_extra("distillation"):
        from rstray.distributed.distill import distill

    settings = options.get_settings(arguments, Distillation)
    print(json.dumps(distill(arguments.text, settings, _recipe(arguments))))
    return 0


def export(arguments: Namespace) -> int:
    """Turn a trained model into an int8 folder that runs without torch, and check it."""
    from rstray.loading import needs_train_extra

    with needs_train_extra("export"):
        from rstray.training.runs import export_model

    print(json.dumps(export_model(arguments.model, arguments.out, arguments.dev)))
    return 0


def _add_recipe(parser: ArgumentParser) -> None:
    parser.add_argument("--train", nargs="+", required=True, help="treebank files or folders")
    parser.add_argument(
        "--dev", nargs="+", default=[], help="default: the treebank's dev split, or a tenth of it"
    )
    parser.add_argument("-o", "--out", required=True, type=_local, help="the run's folder")
    options.add_settings(parser, Recipe, Architecture, Optimisation)


def _recipe(arguments: Namespace) -> Recipe:
    if arguments.start and (shape := options.given(arguments, Architecture)):
        raise UsageError(
            f"--start fixes the architecture: leave out --{min(shape).replace('_', '-')}"
        )
    return Recipe(
        **options.given(arguments, Recipe),
        architecture=options.get_settings(arguments, Architecture),
        optimisation=options.get_settings(arguments, Optimisation),
    )


def _local(location: str) -> Path:
    if storage.is_s3(location):
        raise ArgumentTypeError("give a local folder, and copy the model to S3 afterwards")
    return Path(location)

"""`train`, `pretrain`, `distill` and `export`, which need the train extra."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar

from rstray.cli import options
from rstray.core.errors import UsageError
from rstray.formats.treebanks.splits import read_dev
from rstray.inference.manifest import Architecture
from rstray.operations import presets
from rstray.training import recipes

R = TypeVar("R", bound=recipes.Training)
_PARSER_ONLY = ("detours", "linear_heads")
_NOT_PRETRAINING = (*_PARSER_ONLY, "lora_rank", "lora_layers")
_FINE_TUNING = (
    f"With --start, the defaults are gentler: --epochs {presets.GENTLE.epochs:g}, --encoder-lr "
    f"{presets.GENTLE.encoder_lr:g}, --head-lr {presets.GENTLE.head_lr:g}, --dropout "
    f"{presets.GENTLE.dropout:g} and --encoder-dropout {presets.GENTLE.encoder_dropout:g}."
)


def register(commands: Any) -> None:
    kinds = commands.add_parser("train", help="Train a model.").add_subparsers(required=True)
    parser = _command(kinds, "parser", train_parser, recipes.ParserRecipe())
    parser.epilog = _FINE_TUNING
    omit = (*_PARSER_ONLY, "encoding")
    _command(kinds, "segmenter", train_segmenter, recipes.SegmenterRecipe(), omit)

    parser = commands.add_parser("pretrain", help="Pre-train an encoder on EDUs.")
    kinds = parser.add_subparsers(required=True)
    _command(kinds, "nep", pretrain_nep, recipes.NepRecipe(), (*_NOT_PRETRAINING, "encoding"))
    _command(kinds, "dmp", pretrain_dmp, recipes.DmpRecipe(), _NOT_PRETRAINING)

    student, omit = recipes.DistillationRecipe(), ("no_paragraphs", "replace_labels", "by_corpus")
    parser = _command(commands, "distill", distill, student, omit)
    parser.add_argument("--text", nargs="+", required=True, metavar="INPUT", help="raw text")

    parser = options.command(commands, "export", export)
    parser.add_argument(
        "models",
        nargs="+",
        metavar="MODEL",
        help="a model or its run's folder; several are averaged",
    )
    parser.add_argument("-o", "--out", required=True, help="the folder or s3:// prefix to write")
    parser.add_argument("--dev", nargs="+", default=[], help="a treebank on which to rescore it")
    parser.add_argument("--rst-dt", action="store_true", help="that treebank is RST-DT")


def _reporting(command: Callable[[Namespace], Any]) -> Callable[[Namespace], int]:
    """The command prints its result as JSON, or says that the extra is missing."""

    @wraps(command)
    def run(arguments: Namespace) -> int:
        from rstray.loading import needs_train_extra

        with needs_train_extra("this command"):
            print(json.dumps(command(arguments)), flush=True)
        return 0

    return run


@_reporting
def train_parser(arguments: Namespace) -> Any:
    """Train a segmenter and parser on a treebank. The same command resumes."""
    defaults = recipes.ParserRecipe()
    if arguments.preset:
        defaults = presets.PRESETS[arguments.preset].parser
    elif arguments.start:
        defaults = presets.fine_tuning(arguments.start, arguments.out)
    recipe = _recipe(defaults, arguments)
    from rstray.operations import training

    return training.train_parser(recipe)


@_reporting
def train_segmenter(arguments: Namespace) -> Any:
    """Train one segmenter on one corpus or on several. `--encoder bilstm` is the small kind."""
    preset = presets.PRESETS[arguments.preset].segmenter if arguments.preset else None
    defaults = preset or recipes.SegmenterRecipe()
    if arguments.encoder == recipes.BILSTM:
        defaults = replace(presets.bilstm_segmenter(), rst_dt=defaults.rst_dt)
    elif words := options.given(arguments, recipes.WordModel()):
        raise UsageError(f"--{min(words)} needs --encoder bilstm")
    elif arguments.start:
        defaults = replace(defaults, optimisation=presets.GENTLE_SEGMENTER)
    recipe = _recipe(defaults, arguments)
    from rstray.operations import training

    return training.train_segmenter(recipe)


@_reporting
def pretrain_nep(arguments: Namespace) -> Any:
    """Next EDU prediction: learn whether two EDUs are adjacent. The same command resumes."""
    defaults = presets.PRESETS[arguments.preset].nep if arguments.preset else recipes.NepRecipe()
    recipe = _recipe(defaults, arguments)
    from rstray.operations import training

    return training.pretrain_nep(recipe)


@_reporting
def pretrain_dmp(arguments: Namespace) -> Any:
    """Discourse marker prediction: learn the masked word that opens an EDU. It resumes."""
    defaults = presets.PRESETS[arguments.preset].dmp if arguments.preset else recipes.DmpRecipe()
    recipe = _recipe(defaults, arguments)
    from rstray.operations import training

    return training.pretrain_dmp(recipe)


@_reporting
def distill(arguments: Namespace) -> Any:
    """Have a teacher label raw text on Ray Data, then train a student on it. It resumes."""
    recipe = _recipe(recipes.DistillationRecipe(), arguments)
    from rstray.operations import training

    return training.distill(recipe)


@_reporting
def export(arguments: Namespace) -> Any:
    """Turn a trained model into an int8 folder that runs without torch, and check it."""
    from rstray.training.export import export_model

    dev = read_dev(arguments.dev, rst_dt=arguments.rst_dt)
    return export_model(arguments.models, arguments.out, dev)


def _command(
    commands: Any,
    name: str,
    run: Callable[[Namespace], int],
    defaults: recipes.Training,
    omit: Collection[str] = (),
) -> ArgumentParser:
    parser = options.command(commands, name, run)
    parser.add_argument("-o", "--out", required=True, help="the run's folder, or an s3:// prefix")
    if isinstance(defaults, recipes.Pretraining):
        parser.add_argument("--corpus", nargs="+", required=True, help="from `rstray corpus`")
    else:
        parser.add_argument("--train", nargs="+", required=True, help="treebank files or folders")
        parser.add_argument(
            "--dev", nargs="+", help="default: the treebank's dev split, or a tenth of it"
        )
    if names := [key for key, preset in presets.PRESETS.items() if getattr(preset, name, None)]:
        parser.add_argument("--preset", choices=names, help="other defaults for the options")
    options.add_settings(parser, defaults, omit=omit)
    return parser


def _recipe(defaults: R, arguments: Namespace) -> R:
    if getattr(arguments, "start", None) and (shape := options.given(arguments, Architecture())):
        raise UsageError(
            f"--start fixes the architecture: leave out --{min(shape).replace('_', '-')}"
        )
    return options.filled(defaults, arguments)

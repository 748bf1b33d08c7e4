"""`train`, `pretrain`, `distill` and `export`, which need the train extra."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import wraps
from typing import Any

from rstray.cli import options
from rstray.cli.presets import DEFAULTS, PRESETS
from rstray.core.errors import UsageError
from rstray.formats.treebanks import read_dev
from rstray.inference.manifest import Architecture, Decoding
from rstray.training import settings as s

_PARSER_ONLY = ("detours", "linear_heads")
_ADAPTER = ("lora_rank", "lora_layers")


def register(commands: Any) -> None:
    kinds = commands.add_parser("train", help="Train a model.").add_subparsers(required=True)
    _add_treebank(_command(kinds, "parser", train_parser, s.ParserRecipe, Decoding))
    omit: tuple[str, ...] = (*_PARSER_ONLY, "encoding")
    _add_treebank(_command(kinds, "segmenter", train_segmenter, s.Recipe, s.WordModel, omit=omit))

    parser = commands.add_parser("pretrain", help="Pre-train an encoder on EDUs.")
    kinds, omit = parser.add_subparsers(required=True), (*_PARSER_ONLY, *_ADAPTER)
    for parser in (
        _command(kinds, "nep", pretrain_nep, s.Pretraining, s.NextEdu, omit=(*omit, "encoding")),
        _command(kinds, "dmp", pretrain_dmp, s.Pretraining, s.MaskedMarkers, omit=omit),
    ):
        parser.add_argument("--corpus", nargs="+", required=True, help="from `rstray corpus`")

    classes = s.Distillation, s.ParserRecipe, Decoding
    parser = _command(commands, "distill", distill, *classes, omit=["no_paragraphs"])
    parser.add_argument("--text", nargs="+", required=True, metavar="INPUT", help="raw text")
    _add_treebank(parser)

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
    from rstray.training.runs import parser_run

    return _train(parser_run(*check(arguments)), arguments)


@_reporting
def train_segmenter(arguments: Namespace) -> Any:
    """Train one segmenter on one corpus or on several. `--encoder bilstm` is the small kind."""
    from rstray.training.segmentation import segmenter_run

    return _train(segmenter_run(*check(arguments)), arguments)


@_reporting
def pretrain_nep(arguments: Namespace) -> Any:
    """Next EDU prediction: learn whether two EDUs are adjacent. The same command resumes."""
    from rstray.training.nep import nep_run

    return _train(nep_run(*check(arguments)), arguments)


@_reporting
def pretrain_dmp(arguments: Namespace) -> Any:
    """Discourse marker prediction: learn the masked word that opens an EDU. It resumes."""
    from rstray.training.dmp import dmp_run

    return _train(dmp_run(*check(arguments)), arguments)


@_reporting
def distill(arguments: Namespace) -> Any:
    """Have a teacher label raw text on Ray Data, then train a student on it. It resumes."""
    from rstray.distributed.distill import distill

    settings, recipe = check(arguments)
    return distill(arguments.text, settings, recipe, options.get_settings(arguments, s.Hardware))


@_reporting
def export(arguments: Namespace) -> Any:
    """Turn a trained model into an int8 folder that runs without torch, and check it."""
    from rstray.training.exporting import export_model

    dev = read_dev(arguments.dev, rst_dt=arguments.rst_dt)
    return export_model(arguments.models, arguments.out, dev)


def _train(run: Any, arguments: Namespace) -> Any:
    from rstray.distributed.train import train

    return train(run, options.get_settings(arguments, s.Hardware))


def _command(
    commands: Any, name: str, run: Callable[[Namespace], int], *classes: Any, omit: Any = ()
) -> ArgumentParser:
    parser = options.command(commands, name, run)
    parser.set_defaults(stage=name, classes=[kind for kind in classes if kind is not Decoding])
    parser.add_argument("-o", "--out", required=True, help="the run's folder, or an s3:// prefix")
    if presets := [preset for preset, stages in PRESETS.items() if name in stages]:
        parser.add_argument("--preset", choices=presets, help="other defaults for the options")
    common = Architecture, s.Optimisation, s.Hardware
    options.add_settings(parser, *classes, *common, defaults=DEFAULTS.get(name, {}), omit=omit)
    return parser


def _add_treebank(parser: ArgumentParser) -> None:
    parser.add_argument("--train", nargs="+", required=True, help="treebank files or folders")
    parser.add_argument(
        "--dev", nargs="+", default=[], help="default: the treebank's dev split, or a tenth of it"
    )


def check(arguments: Namespace) -> list[Any]:
    """A training command's settings: those given, else the preset's, else the defaults."""
    if getattr(arguments, "start", None) and (shape := options.given(arguments, Architecture)):
        raise UsageError(
            f"--start fixes the architecture: leave out --{min(shape).replace('_', '-')}"
        )
    if is_bilstm := arguments.encoder == s.BILSTM:
        if arguments.stage != "segmenter" or arguments.lora_rank:
            raise UsageError("bilstm is for `train segmenter`, and takes no adapter")
    elif words := options.given(arguments, s.WordModel):
        raise UsageError(f"--{min(words)} needs --encoder bilstm")
    preset = PRESETS.get(getattr(arguments, "preset", None) or "", {}).get(arguments.stage, {})
    values = {"batch_size": options.get_settings(arguments, s.Hardware).workers or 1}
    values |= DEFAULTS.get(s.BILSTM if is_bilstm else arguments.stage, {}) | preset
    values |= {name: value for name, value in vars(arguments).items() if value is not None}
    full = Namespace(**values)
    full.architecture = options.get_settings(full, Architecture)
    full.optimisation = options.get_settings(full, s.Optimisation)
    full.decoding = options.get_settings(full, Decoding)
    return [options.get_settings(full, kind) for kind in arguments.classes]

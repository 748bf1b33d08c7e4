"""`pipeline`: the paper's stages from a dump to a model."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields, replace
from typing import Any

from rstray import storage
from rstray.cli import options
from rstray.cli.services import progress_display
from rstray.core.errors import UsageError
from rstray.operations.presets import PRESETS, Pipeline
from rstray.training.recipes import Hardware

_HARDWARE = Hardware(workers=2)  # or as many as fit


def register(commands: Any) -> None:
    parser = options.command(commands, "pipeline", pipeline)
    parser.add_argument("--preset", choices=PRESETS, required=True)
    parser.add_argument("--dump", nargs="+", required=True, help="Wikipedia dumps, or other text")
    parser.add_argument("--treebank", required=True, help="the treebank's folder or file")
    parser.add_argument("-o", "--out", required=True, help="a folder or s3:// prefix")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="STAGE.OPTION=VALUE",
        help="change one of a stage's options, such as parser.epochs=8",
    )
    options.add_settings(parser, _HARDWARE)


def pipeline(arguments: Namespace) -> int:
    """Run corpus, NEP, DMP, parser training and export, into OUT/model. It skips what is done."""
    hardware = options.filled(_HARDWARE, arguments)
    preset = PRESETS[arguments.preset]
    stages = _changed(
        preset.at(arguments.dump, arguments.treebank, arguments.out, hardware), arguments.set
    )
    from rstray.loading import needs_train_extra

    with needs_train_extra("the pipeline"), progress_display() as report:
        from rstray.operations.pipeline import run

        fit = arguments.workers is None
        run(stages, arguments.out, fit_workers=fit, say=options.say, report=report)
    options.say(f"the model is in {storage.join(arguments.out, 'model')}")
    return 0


def _changed(pipeline: Pipeline, changes: list[str]) -> Pipeline:
    """Apply each `--set`. A stage's changes are checked together."""
    flags: dict[str, list[str]] = {
        f.name: [] for f in fields(pipeline) if getattr(pipeline, f.name)
    }
    for change in changes:
        name, _, option = change.partition(".")
        if name not in flags or not option:
            raise UsageError(f"--set {change}: start it with one of {', '.join(flags)}, and a dot")
        key, equals, value = option.partition("=")
        flags[name].append(f"--{key.replace('_', '-')}{equals}{value}")
    for name, own in flags.items():
        stage, parser = getattr(pipeline, name), ArgumentParser(f"rstray pipeline --set {name}")
        options.add_settings(parser, stage)
        if hasattr(stage, "dev"):
            parser.add_argument("--dev", nargs=1)
        pipeline = replace(pipeline, **{name: options.filled(stage, parser.parse_args(own))})
    return pipeline

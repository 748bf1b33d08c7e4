"""`pipeline`: the paper's stages from a dump to a model, each of them a command of its own."""

from argparse import Namespace
from typing import Any

from rstray import storage
from rstray.cli import options, training
from rstray.cli.presets import PRESETS
from rstray.core.errors import UsageError
from rstray.formats.treebanks import train_and_dev
from rstray.inference.manifest import MANIFEST
from rstray.training.settings import Hardware

_WORKERS: dict[str, Any] = {"workers": 2}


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
    options.add_settings(parser, Hardware, defaults=_WORKERS)


def pipeline(arguments: Namespace) -> int:
    """Run corpus, NEP, DMP, parser training and export, into OUT/model. It skips what is done."""
    hardware = Hardware(**_WORKERS | options.given(arguments, Hardware))
    stages = {
        name: arguments.parse(words) for name, words in _commands(arguments, hardware).items()
    }
    for stage in stages.values():
        if "stage" in stage:
            training.check(stage)
    rst_dt = PRESETS[arguments.preset]["parser"].get("rst_dt", False)
    train_and_dev([arguments.treebank], rst_dt=rst_dt)
    from rstray.loading import needs_train_extra

    with needs_train_extra("the pipeline"):
        from rstray.distributed.cluster import connected
        from rstray.distributed.trainer import settle

    with connected(hardware.address) as embedded:
        settled = settle(hardware, embedded)
        for name, stage in stages.items():
            options.say(f"stage: {name}")
            if "stage" in stage:
                stage.threads = stage.threads or settled.threads
            if name.endswith("export") and storage.has_content(storage.join(stage.out, MANIFEST)):
                continue
            stage.run(stage)  # a corpus may lack the articles that failed
    options.say(f"the model is in {storage.join(arguments.out, 'model')}")
    return 0


def _commands(arguments: Namespace, hardware: Hardware) -> dict[str, list[str]]:
    preset, treebank = PRESETS[arguments.preset], arguments.treebank
    shared = _flags({"preset": arguments.preset, **vars(hardware)})

    def at(name: str) -> str:
        return storage.join(storage.absolute(arguments.out), name)

    commands, segmenter = {}, "fast"
    if "segmenter" in preset:
        segmenter = at("segmenter-int8")
        commands["segmenter"] = ["train", "segmenter", f"--train={treebank}", *shared]
        commands["segmenter-export"] = ["export", at("segmenter"), f"--out={segmenter}"]
    commands |= {
        "corpus": ["corpus", *arguments.dump, *_flags(preset["corpus"] | {"model": segmenter})],
        "nep": ["pretrain", "nep", f"--corpus={at('corpus')}", *shared],
        "dmp": ["pretrain", "dmp", f"--corpus={at('corpus')}", f"--encoder={at('nep')}", *shared],
        "parser": ["train", "parser", f"--train={treebank}", f"--encoder={at('dmp')}", *shared],
        "export": ["export", at("parser"), f"--dev={treebank}", f"--out={at('model')}"],
    }
    commands["export"] += ["--rst-dt"] * preset["parser"].get("rst_dt", False)
    for name in preset:
        commands[name].append(f"--out={at(name)}")
    for change in arguments.set:
        name, _, option = change.partition(".")
        if name not in preset or not option:
            raise UsageError(f"--set {change}: start it with one of {', '.join(preset)}, and a dot")
        key, equals, value = option.partition("=")
        commands[name].append(f"--{key.replace('_', '-')}{equals}{value}")
    return commands


def _flags(values: dict[str, Any]) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items()]

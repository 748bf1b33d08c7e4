"""`pipeline`: the paper's stages from a dump to a model, each of them a command of its own."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

from rstray import storage
from rstray.cli import options, training
from rstray.cli.presets import PRESETS
from rstray.core.errors import UsageError
from rstray.formats.treebanks import train_and_dev
from rstray.inference.manifest import MANIFEST
from rstray.training.settings import Hardware

_WORKERS = 2
_EXPORTED = "exported"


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
    options.add_settings(parser, Hardware, defaults={"workers": f"{_WORKERS}, if they fit"})


def pipeline(arguments: Namespace) -> int:
    """Run corpus, NEP, DMP, parser training and export, into OUT/model. It skips what is done."""
    hardware = options.get_settings(arguments, Hardware)
    for stage in _stages(arguments, hardware).values():
        if "stage" in stage:
            training.check(stage)
    rst_dt = PRESETS[arguments.preset]["parser"].get("rst_dt", False)
    train_and_dev([arguments.treebank], rst_dt=rst_dt)
    from rstray.loading import needs_train_extra

    with needs_train_extra("the pipeline"):
        from rstray.distributed.cluster import connected
        from rstray.distributed.trainer import room, settle

    with connected(hardware.address) as embedded:
        if arguments.workers is None:
            hardware = replace(hardware, workers=min(_WORKERS, room(hardware)))
        for name, stage in _stages(arguments, settle(hardware, embedded)).items():
            options.say(f"stage: {name}")
            if name.endswith("export"):
                _export(stage)
            else:
                stage.run(stage)  # a corpus may lack the articles that failed
    options.say(f"the model is in {storage.join(arguments.out, 'model')}")
    return 0


def _export(stage: Namespace) -> None:
    """The mark is in the run's folder, so a run that is made anew is exported anew."""
    mark = storage.join(stage.models[0], _EXPORTED)
    if not (storage.has_content(mark) and storage.has_content(storage.join(stage.out, MANIFEST))):
        stage.run(stage)
        storage.create(mark, b"\n")


def _stages(arguments: Namespace, hardware: Hardware) -> dict[str, Namespace]:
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
    return {name: arguments.parse(words) for name, words in commands.items()}


def _flags(values: dict[str, Any]) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items()]

"""The paper's stages from a dump to a model."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from rstray import storage
from rstray.core.errors import ModelError, StorageError
from rstray.distributed import bulk
from rstray.distributed.cluster import connected
from rstray.distributed.data import corpus
from rstray.distributed.train.workers import resolve_hardware, worker_capacity
from rstray.formats.treebanks.splits import read_dev, train_and_dev
from rstray.inference.manifest import Manifest
from rstray.loading import locate
from rstray.operations import training
from rstray.operations.presets import SEGMENTER, Pipeline
from rstray.training.export import export_model
from rstray.training.recipes import Training

R = TypeVar("R", bound=Training)
_EXPORTED = "exported"


def run(
    pipeline: Pipeline,
    out: str,
    *,
    fit_workers: bool = False,
    say: Callable[[str], None] = lambda _: None,
    report: bulk.Report = lambda _: None,
) -> None:
    """Run the stages that are not done yet. `Pipeline.at` gives them their locations.

    With `fit_workers`, a stage gets fewer workers than it asks for if the cluster is too small.
    """
    treebank, rst_dt = pipeline.parser.train, pipeline.parser.rst_dt
    train_and_dev(treebank, rst_dt=rst_dt)  # fails before any work
    with connected(pipeline.parser.hardware.address) as embedded:

        def train(name: str, operation: Callable[[R], Any], recipe: R) -> None:
            say(f"stage: {name}")
            hardware = recipe.hardware
            if fit_workers:
                hardware = replace(
                    hardware, workers=min(hardware.workers, worker_capacity(hardware))
                )
            operation(replace(recipe, hardware=resolve_hardware(hardware, embedded)))

        if pipeline.segmenter:
            train("segmenter", training.train_segmenter, pipeline.segmenter)
            say("stage: segmenter-export")
            _export(pipeline.segmenter.out, storage.join(out, SEGMENTER), [], rst_dt)
        say("stage: corpus")
        corpus.build(pipeline.corpus.job, pipeline.corpus.sampling, report)
        train("nep", training.pretrain_nep, pipeline.nep)
        train("dmp", training.pretrain_dmp, pipeline.dmp)
        train("parser", training.train_parser, pipeline.parser)
        say("stage: export")
        _export(pipeline.parser.out, storage.join(out, "model"), treebank, rst_dt)


def _export(run: str, out: str, dev: Sequence[str], rst_dt: bool) -> None:
    """The mark is in the run's folder, so a run that is made anew is exported anew."""
    if storage.has_content(mark := storage.join(run, _EXPORTED)):
        with suppress(ModelError, StorageError):
            Manifest.read(locate(out))
            return
    export_model([run], out, read_dev(dev, rst_dt=rst_dt))
    storage.create(mark, b"\n")

"""Training, pre-training and distillation. Each resumes, and returns its best dev scores."""

import sys

from torch.onnx import OnnxExporterError

from rstray.core.errors import ModelError, UsageError
from rstray.distributed.job import Job
from rstray.formats.sources import all_sources
from rstray.formats.writing import write
from rstray.inference.runtime import Runtime
from rstray.training.examples.passages import sample_passages
from rstray.training.examples.targets import LABELS
from rstray.training.export import add_graphs
from rstray.training.loop import Run, Scores, train_here
from rstray.training.recipes import (
    DistillationRecipe,
    DmpRecipe,
    NepRecipe,
    ParserRecipe,
    Recipe,
    SegmenterRecipe,
    Training,
)
from rstray.training.tasks.corpora import corpora_run
from rstray.training.tasks.distillation import student_run
from rstray.training.tasks.dmp import dmp_run
from rstray.training.tasks.nep import nep_run
from rstray.training.tasks.parser_run import parser_run
from rstray.training.tasks.segmentation import segmenter_run

_PASSAGES = "passages.jsonl"


def train_parser(recipe: ParserRecipe) -> Scores:
    return _complete((corpora_run if recipe.by_corpus else parser_run)(recipe), recipe)


def train_segmenter(recipe: SegmenterRecipe) -> Scores:
    return _complete(segmenter_run(recipe), recipe)


def pretrain_nep(recipe: NepRecipe) -> Scores:
    return _complete(nep_run(recipe), recipe)


def pretrain_dmp(recipe: DmpRecipe) -> Scores:
    return _complete(dmp_run(recipe), recipe)


def distill(recipe: DistillationRecipe) -> Scores:
    """Sample passages, have the teacher label them on Ray Data, and train the student."""
    from rstray.distributed.data.labelling import label

    run, settings, hardware = student_run(recipe), recipe.distillation, recipe.hardware
    if not run.folder.finished:
        run.task("cpu")  # checks the student, before hours go into labelling
        passages = run.folder.path(_PASSAGES)
        if not run.folder.has(_PASSAGES):
            sources = all_sources(recipe.text)
            if not (sample := sample_passages(sources, settings.words, recipe.optimisation.seed)):
                raise UsageError("--text holds no text")
            write(sample, passages)
        teacher = Runtime(model=settings.teacher, device=hardware.device)
        out = run.folder.path(LABELS)
        label(Job(inputs=[passages], out=out, runtime=teacher, address=hardware.address))
    return _complete(run, recipe)


def _complete(run: Run, recipe: Training) -> Scores:
    """Take a run to its end: in this process, or on Ray Train's workers."""
    if not run.folder.finished:
        if (hardware := recipe.hardware).workers:
            from rstray.distributed.train.workers import train_on_ray  # Ray is slow to import

            train_on_ray(run, hardware)
        else:
            train_here(run, hardware)
        if isinstance(recipe, Recipe) and not recipe.torch_only:
            _make_ready(run.folder.path("model"))
        run.folder.finish()
    return run.folder.best_scores()


def _make_ready(model: str) -> None:
    """An encoder that ONNX cannot express has still been trained."""
    try:
        add_graphs(model)
    except (ModelError, OnnxExporterError) as error:
        reason = str(error).strip().partition("\n")[0]
        print(f"{model} will need torch to run: {reason}", file=sys.stderr)

"""Distillation from end to end: sample passages, label them on Ray Data, train the student."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tqdm import tqdm

from rstray.core.document import Document, Failure
from rstray.core.errors import DocumentError, UsageError
from rstray.core.runtime import Runtime
from rstray.distributed import bulk
from rstray.distributed.job import Job
from rstray.formats import reading, writing
from rstray.inference.parser import Parser
from rstray.training.passages import sample_passages
from rstray.training.settings import Distillation, Hardware, ParserRecipe
from rstray.training.teaching import LABELS, NOTES, teach

_PASSAGES = "passages.jsonl"


@dataclass(frozen=True, kw_only=True)
class _Teaching(Job):
    def process(self, parser: Parser, items: Iterable[reading.Item]) -> Iterator[reading.Item]:
        for item in items:
            try:
                yield teach(parser, item) if isinstance(item, Document) else item
            except DocumentError as error:
                yield Failure(item.id, str(error))

    def added(self) -> dict[str, Any]:
        return dict.fromkeys(NOTES, b"")


def distill(
    texts: Sequence[str], settings: Distillation, recipe: ParserRecipe, hardware: Hardware
) -> dict[str, float]:
    """Run whichever stages `recipe.out` does not have yet, and return the best dev scores."""
    from rstray.distributed.train import train  # these import torch, which labelling may not need
    from rstray.training.distillation import student_run

    sources, _ = reading.find_sources(texts)
    text = sorted(f"{source.id}:{source.file.size}" for source in sources)
    run = student_run(recipe, settings, text=text)
    if not run.folder.finished:
        run.task("cpu")  # checks the student, before hours go into labelling
        if not run.folder.has(_PASSAGES):
            if not (sample := sample_passages(sources, settings.words, recipe.optimisation.seed)):
                raise UsageError("--text holds no text")
            writing.write(sample, run.folder.path(_PASSAGES))
        _label(
            _Teaching(
                inputs=[run.folder.path(_PASSAGES)],
                out=run.folder.path(LABELS),
                runtime=Runtime(model=settings.teacher, device=hardware.device),
                address=hardware.address,
            )
        )
    return train(run, hardware)


def _label(job: _Teaching) -> None:
    with tqdm(desc="labelling", unit=" passages", disable=None) as bar:

        def show(progress: bulk.Progress) -> None:
            bar.total = progress.total
            bar.update(progress.parsed + progress.failed - bar.n)

        bulk.run(job, show)

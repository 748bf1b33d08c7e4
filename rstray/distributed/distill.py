"""Distillation from end to end: sample passages, label them on Ray Data, train the student."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from tqdm import tqdm

from rstray.core.document import Document, Failure
from rstray.core.errors import DocumentError, UsageError
from rstray.core.runtime import Runtime
from rstray.distributed import bulk
from rstray.distributed.job import Job
from rstray.formats import reading, writing
from rstray.inference.manifest import Manifest
from rstray.inference.parser import Parser
from rstray.loading import locate
from rstray.training.passages import sample_passages
from rstray.training.settings import Distillation, Recipe
from rstray.training.teaching import NOTES, teach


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


def distill(texts: Sequence[str], settings: Distillation, recipe: Recipe) -> dict[str, float]:
    """Run whichever stages `recipe.out` does not have yet, and return the best dev scores."""
    from rstray.training import runs  # which imports torch; a worker must not need to

    teacher = locate(settings.teacher)
    sources, _ = reading.find_sources(texts)
    identity = asdict(settings) | {
        "teacher": Manifest.read(teacher).fingerprint,
        "text": sorted(f"{source.id}:{source.file.size}" for source in sources),
    }
    student = runs.Student(recipe, teacher, identity)

    passages, labels = recipe.out / "passages.jsonl", recipe.out / "labels"
    if not passages.exists():
        if not (sample := sample_passages(sources, settings.words, recipe.optimisation.seed)):
            raise UsageError("--text holds no text")
        writing.write(sample, passages)
    runtime = Runtime(model=settings.teacher, device=recipe.device)
    with tqdm(desc="labelling", unit=" passages", disable=None) as bar:

        def show(progress: bulk.Progress) -> None:
            bar.total = progress.total
            bar.update(progress.parsed + progress.failed - bar.n)

        bulk.run(_Teaching(inputs=[str(passages)], out=str(labels), runtime=runtime), show)
    return student.train(list(reading.read(labels)), settings.gold_repeats)

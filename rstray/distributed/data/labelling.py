"""A teacher's labelling of raw text, as a bulk run."""

from collections.abc import Iterable, Iterator
from typing import Any

from tqdm import tqdm

from rstray.core.errors import DocumentError
from rstray.core.record import Failure
from rstray.distributed import bulk
from rstray.distributed.job import Job
from rstray.document import Item
from rstray.inference.parser import Parser
from rstray.inference.stages import Staged, unstaged
from rstray.training.examples.targets import COLUMNS, with_targets


class _Labelling:
    def process(self, parser: Parser, items: Iterable[Staged]) -> Iterator[Item]:
        for item in items:
            try:
                yield item if isinstance(item, Failure) else with_targets(parser, item)
            except DocumentError as error:
                yield Failure.of(unstaged(item), error)

    def added(self) -> dict[str, Any]:
        return dict.fromkeys(COLUMNS, b"")


def label(job: Job) -> None:
    with tqdm(desc="labelling", unit=" passages", disable=None) as bar:

        def show(progress: bulk.Progress) -> None:
            bar.total = progress.total
            bar.update(progress.parsed + progress.failed - bar.n)

        bulk.run(job, show, work=_Labelling())

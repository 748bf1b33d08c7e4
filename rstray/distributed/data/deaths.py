"""Finding the documents that kill their worker, so that the rest of their part gets done.

A part's first try runs at full speed, and records only that it began. A worker that finds
such a record goes a document at a time, and records each.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rstray.core.errors import RstrayError
from rstray.core.record import Failure
from rstray.distributed.ray_private import recall, remember
from rstray.document import Item
from rstray.inference.stages import Staged, unstaged

_KEEP_DYING = (
    "workers keep dying, perhaps for lack of memory; what is finished is kept, and the same "
    "command resumes"
)
_ELSEWHERE = "elsewhere"  # than in a known document
_DEATHS_A_DOCUMENT = 2  # one may be a lost node's
_DEATHS_ELSEWHERE = 4

Process = Callable[[Sequence[Staged]], Iterable[Item]]


@contextmanager
def watched(key: str) -> Iterator[Callable[[Process, Sequence[Staged]], list[Item]]]:
    """Encloses all the work on the part named `key`, and yields the way to process its items."""
    deaths = Counter[str](recall(key) or ())

    def at(place: str) -> None:
        """Count a death here, until the next call takes it back."""
        remember(key, deaths + Counter([place]))

    def run(process: Process, items: Sequence[Staged]) -> list[Item]:
        if not deaths:
            return list(process(items))
        results: dict[int, Item] = {}
        for index in sorted(range(len(items)), key=lambda index: -deaths[str(index)]):
            if deaths[str(index)] < _DEATHS_A_DOCUMENT:
                at(str(index))
                [results[index]] = process([items[index]])
            else:
                reason = "it kills its worker every time, perhaps for lack of memory"
                results[index] = Failure.of(unstaged(items[index]), reason)
        at(_ELSEWHERE)
        return [results[index] for index in range(len(items))]

    try:
        if deaths[_ELSEWHERE] >= _DEATHS_ELSEWHERE:
            raise RstrayError(_KEEP_DYING)
        at(_ELSEWHERE)
        yield run
    finally:
        remember(key, None)

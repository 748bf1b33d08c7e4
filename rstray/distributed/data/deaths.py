"""Finding the documents that kill their worker, so that the rest of their part gets done.

A part's first try runs at full speed, and records only that it began. A worker that finds
such a record goes a document at a time, and records each.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rstray.core.errors import RstrayError
from rstray.core.record import Failure
from rstray.distributed import key_value
from rstray.document import Item

KEEP_DYING = (
    "workers keep dying, perhaps for lack of memory; what is finished is kept, and the same "
    "command resumes"
)
_ELSEWHERE = "elsewhere"  # than in a known document
_DEATHS_A_DOCUMENT = 2  # one may be a lost node's
_DEATHS_ELSEWHERE = 4

Process = Callable[[Sequence[Item]], Iterable[Item]]


@contextmanager
def watched(key: str) -> Iterator[Callable[[Process, Sequence[Item]], list[Item]]]:
    """Encloses all the work on the part named `key`, and yields the way to process its items."""
    deaths = Counter[str](key_value.get(key) or ())

    def at(place: str) -> None:
        """Count a death here, until the next call takes it back."""
        key_value.put(key, deaths + Counter([place]))

    def run(process: Process, items: Sequence[Item]) -> list[Item]:
        if not deaths:
            return list(process(items))
        results = list(items)
        for index in sorted(range(len(items)), key=lambda index: -deaths[str(index)]):
            if deaths[str(index)] < _DEATHS_A_DOCUMENT:
                at(str(index))
                [results[index]] = process([items[index]])
            else:
                reason = "it kills its worker every time, perhaps for lack of memory"
                results[index] = Failure(items[index].id, reason)
        at(_ELSEWHERE)
        return results

    try:
        if deaths[_ELSEWHERE] >= _DEATHS_ELSEWHERE:
            raise RstrayError(KEEP_DYING)
        at(_ELSEWHERE)
        yield run
    finally:
        key_value.take(key)

"""Lazy streams: cutting one into batches, and mapping over one with threads."""

import os
import pickle
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import Any, TypeVar

A = TypeVar("A")
B = TypeVar("B")


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ordered_map(
    pool: Executor, ahead: int, function: Callable[[A], B], items: Iterable[A]
) -> Iterator[B]:
    """Unlike `Executor.map`, this takes at most `ahead` items beyond the last result given."""
    pending: deque[Future[B]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            while pending and (len(pending) >= ahead or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def _characters(item: Any) -> int:
    return len(getattr(item, "text", ""))


def batches(
    items: Iterable[A],
    weight: int,
    count: int,
    weigh: Callable[[A], int] = _characters,
    *,
    lone: bool = False,
) -> Iterator[list[A]]:
    """A batch ends when it reaches `weight`, by default in characters of text, or `count`.

    With `lone`, an item that reaches the weight by itself shares no batch.
    """
    batch, total = list[A](), 0
    for item in items:
        if (own := weigh(item)) >= weight and lone and batch:
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += own
        if total >= weight or len(batch) >= count:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


@contextmanager
def spooled(items: Iterable[A]) -> Iterator[Iterator[A]]:
    """Take a stream to its end, and give it again from a scratch file."""
    with tempfile.TemporaryFile() as spool:
        count = 0
        for item in items:
            pickle.dump(item, spool)
            count += 1
        spool.seek(0)
        yield (pickle.load(spool) for _ in range(count))

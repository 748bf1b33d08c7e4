"""Cutting a stream into batches of like weight."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")


def _characters(item: Any) -> int:
    return len(getattr(item, "text", ""))


def batches(
    items: Iterable[T], weight: int, count: int, weigh: Callable[[T], int] = _characters
) -> Iterator[list[T]]:
    """A batch ends when it reaches `weight`, by default in characters of text, or `count`."""
    batch, total = [], 0
    for item in items:
        batch.append(item)
        total += weigh(item)
        if total >= weight or len(batch) >= count:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch

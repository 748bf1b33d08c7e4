"""Treebank files place a signal by the numbers of its words: what stands between spaces."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable

from rstray.core.errors import DocumentError
from rstray.core.record import Record
from rstray.core.signals import Range

_WORD = re.compile(r"\S+")


class Words:
    """They count from 1, and no word runs from one EDU into the next."""

    def __init__(self, document: Record) -> None:
        found = [word for edu in document.edus for word in _WORD.finditer(document.text, *edu)]
        self.starts, self.ends = [w.start() for w in found], [w.end() for w in found]

    def numbers(self, spans: Iterable[tuple[int, int]]) -> list[int]:
        """Of the words that the spans touch."""
        runs = (
            range(bisect_right(self.ends, start) + 1, bisect_left(self.starts, end) + 1)
            for start, end in spans
        )
        return sorted({number for run in runs for number in run})

    def spans(self, numbers: Iterable[int]) -> tuple[Range, ...]:
        numbers = sorted(set(numbers))
        if numbers and not 1 <= numbers[0] <= numbers[-1] <= len(self.starts):
            raise DocumentError(f"a signal names a word outside the text's {len(self.starts)}")
        return tuple(Range(self.starts[a - 1], self.ends[b - 1]) for a, b in runs(numbers))


def runs(numbers: Iterable[int]) -> list[tuple[int, int]]:
    """The first and last of each run of ascending numbers."""
    found: list[tuple[int, int]] = []
    for number in numbers:
        first = found.pop()[0] if found and found[-1][1] == number - 1 else number
        found.append((first, number))
    return found


def spell(numbers: Iterable[int]) -> str:
    """As in `1-3,7`."""
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in runs(numbers))


def unspell(text: str) -> list[int]:
    numbers: list[int] = []
    for run in filter(None, text.replace(" ", "").strip("_").split(",")):
        if not (found := re.fullmatch(r"(\d{1,7})(?:-(\d{1,7}))?", run)):
            raise DocumentError(f"a signal's words are given as {text[:40]!r}, and not by number")
        numbers += range(int(found[1]), int(found[2] or found[1]) + 1)
    return numbers

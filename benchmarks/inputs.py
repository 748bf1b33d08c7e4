"""The texts that the benchmarks time."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import rstray
from rstray.analysis import lengths
from rstray.core.layout import split_sentences


def count_words(texts: Iterable[str]) -> int:
    return sum(map(lengths.count_words, texts))


def take(texts: Iterable[str], words: int) -> list[str]:
    """The first texts that reach so many words."""
    taken = []
    for text in texts:
        taken.append(text)
        if (words := words - lengths.count_words(text)) <= 0:
            break
    return taken


def save(texts: Iterable[str], path: Path) -> None:
    rstray.write((rstray.Document(text=text) for text in texts), path)


def articles(location: str) -> Iterator[str]:
    return (document.text for document in rstray.read(location))


def sentences(location: str) -> Iterator[str]:
    for text in articles(location):
        yield from split_sentences(text)


def snippets(location: str, words: int) -> Iterator[str]:
    for text in articles(location):
        yield from re.findall(rf"(?:\S+\s+){{{words}}}", text)

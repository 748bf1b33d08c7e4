"""A segmented corpus as partitions of examples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, islice
from typing import Any, Protocol

import numpy as np

from rstray.core.errors import UsageError
from rstray.document import Document
from rstray.formats import reading
from rstray.formats.sources import Source, all_sources, group_by_size, split
from rstray.inference.backend import Array
from rstray.training.recipes import Pretraining
from rstray.training.sampler import Partition, Stream

_PARTITION_BYTES = 2 << 20
_LARGEST_FILE = 16 << 20  # that is read whole, if its format can be split
_DEV_SHARE, _DEV_ARTICLES, _DEV_EXAMPLES = 20, range(2, 41), 40


class Examples(Protocol):
    """How a task gets examples from articles. It travels to Ray Data's tasks."""

    def count(self, article: Document) -> int:
        """What the article has to offer."""

    def size(self, counts: Array) -> int:
        """The number of examples that articles with these counts make together."""

    def draw(self, articles: Sequence[Document], random: np.random.Generator) -> list[Any]: ...


@dataclass(frozen=True)
class Corpus:
    """Segmented articles, in groups of files that each fit in memory."""

    groups: list[list[Source]]
    settings: Pretraining

    @classmethod
    def find(cls, settings: Pretraining) -> "Corpus":
        sources = all_sources(settings.corpus, annotated=True)
        shares = [share for source in sources for share in split(source, _LARGEST_FILE)]
        corpus = cls(group_by_size(shares, _PARTITION_BYTES), settings)
        if next(corpus.articles(), None) is None:
            raise UsageError("the corpus is empty")
        return corpus

    def articles(self) -> Iterator[Document]:
        return (article for group in self.groups for article in _read(group))

    def held_out(self, examples: Examples) -> tuple[int, list[Any]]:
        """How many articles at the corpus's start are kept for dev, and dev's examples."""
        head = list(islice(self.articles(), _DEV_SHARE * _DEV_ARTICLES[-1]))
        random = np.random.default_rng(0)
        for count in range(max(len(head) // _DEV_SHARE, _DEV_ARTICLES[0]), len(head)):
            if dev := examples.draw(head[:count], random):
                return count, [dev[index] for index in random.permutation(len(dev))[:_DEV_EXAMPLES]]
        raise UsageError("the corpus has too few articles with examples to learn and check on")

    def partitions(self, examples: Examples, held_out: int, stream: Stream) -> list[Partition]:
        counts = list(stream(partial(_count, examples), self.groups))
        ends = np.cumsum([len(found) for found in counts])
        random = np.random.default_rng([self.settings.optimisation.seed, 3])
        chosen = np.zeros(ends[-1], bool)
        sample = random.permutation(ends[-1] - held_out)[: self.settings.articles or None]
        chosen[held_out + sample] = True
        partitions = [
            Partition(examples.size(found[own]), partial(_draw, examples, group, own))
            for group, found, own in zip(self.groups, counts, np.split(chosen, ends), strict=False)
        ]
        if not any(partition.size for partition in partitions):
            raise UsageError("the corpus has no examples to learn from")
        return partitions


def _read(group: Sequence[Source]) -> Iterator[Document]:
    for article in reading.strictly(reading.Reader(annotated=True).read(group)):
        if article.edus:
            yield replace(article, extra={})
        elif article.text.strip():
            raise UsageError(f"{article.id} has no EDUs: make the corpus with `rstray corpus`")


def _count(examples: Examples, group: Sequence[Source]) -> Array:
    return np.array([examples.count(article) for article in _read(group)], np.int64)


def _draw(
    examples: Examples, group: Sequence[Source], own: Array, random: np.random.Generator
) -> list[Any]:
    return examples.draw(list(compress(_read(group), own)), random)

"""The order of a run's examples. It depends on the seed alone, not on who trains on them."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from rstray.training.recipes import Optimisation

Stream = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]  # `map`, maybe on Ray Data


@dataclass(frozen=True)
class Partition:
    """As many examples as are in memory at once. They may be drawn anew for each epoch."""

    size: int
    examples: Callable[[np.random.Generator], Sequence[Any]]

    @classmethod
    def of(cls, examples: Sequence[Any]) -> "Partition":
        return cls(len(examples), lambda _: examples)


class Step(NamedTuple):
    number: int
    epoch: int
    ends_epoch: bool
    size: int  # the examples of all workers together
    examples: list[tuple[int, Any]]  # this worker's, each with its place in the batch


class Sampler:
    """Each epoch shuffles the partitions, and the examples within each."""

    def __init__(self, partitions: Sequence[Partition], settings: Optimisation) -> None:
        self._partitions, self._settings = partitions, settings
        whole = sum(partition.size for partition in partitions)
        self._sizes = [
            min(whole, math.ceil(whole * (settings.epochs - epoch)))
            for epoch in range(math.ceil(settings.epochs))
        ]
        steps = [math.ceil(size / settings.batch_size) for size in self._sizes]
        self._first_steps: list[int] = np.cumsum([0, *steps]).tolist()

    def __len__(self) -> int:
        return self._first_steps[-1]

    def steps(self, first: int, rank: int, workers: int, stream: Stream) -> Iterator[Step]:
        """From step `first` on. Partitions that lie before it are not read."""
        batch = self._settings.batch_size
        shares = list(self._shares(first, rank, workers))
        examples = chain.from_iterable(stream(partial(_draw, self._settings.seed), shares))
        for number in range(first, len(self)):
            epoch = bisect_right(self._first_steps, number) - 1
            size = min(batch, self._sizes[epoch] - (number - self._first_steps[epoch]) * batch)
            places = range(rank, size, workers)
            own = list(zip(places, islice(examples, len(places)), strict=True))
            yield Step(number, epoch, number + 1 == self._first_steps[epoch + 1], size, own)
        next(examples, None)  # lets the stream close

    def _shares(self, first: int, rank: int, workers: int) -> Iterator[tuple[Any, ...]]:
        seed, batch = self._settings.seed, self._settings.batch_size
        for epoch, size in enumerate(self._sizes):
            done, start = (first - self._first_steps[epoch]) * batch, 0
            for index in np.random.default_rng([seed, 2, epoch]).permutation(len(self._partitions)):
                partition = self._partitions[index]
                places = start + np.arange(partition.size)
                own = (places >= done) & (places < size) & (places % batch % workers == rank)
                if own.any():
                    yield partition, epoch, index, np.flatnonzero(own)
                start += partition.size


def _draw(seed: int, share: tuple[Any, ...]) -> list[Any]:
    partition, epoch, index, own = share
    random = np.random.default_rng([seed, 0, epoch, index])
    order = random.permutation(partition.size)
    examples = partition.examples(random)
    return [examples[place] for place in order[own]]

"""The order of a run's examples. It depends on the seed alone, not on who trains on them."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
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


Placed = tuple[int, int, Any]  # an example, after its step and its place in that step's batch


class Draw(NamedTuple):
    """One epoch's use of one partition. Positions count the examples of that epoch."""

    epoch: int
    partition: int
    start: int  # the position of the partition's first example
    first: int  # that of the first which is needed
    end: int


class Step(NamedTuple):
    number: int
    epoch: int
    ends_epoch: bool
    size: int  # the examples of all workers together
    examples: list[tuple[int, Any]]  # this worker's, each with its place in the batch


class Sampler:
    """Each epoch shuffles the partitions, and the examples within each."""

    def __init__(self, partitions: Sequence[Partition], settings: Optimisation) -> None:
        self.partitions, self._settings = partitions, settings
        whole = sum(partition.size for partition in partitions)
        self._sizes = [
            min(whole, math.ceil(whole * (settings.epochs - epoch)))
            for epoch in range(math.ceil(settings.epochs))
        ]
        steps = [math.ceil(size / settings.batch_size) for size in self._sizes]
        self._first_steps: list[int] = np.cumsum([0, *steps]).tolist()

    def __len__(self) -> int:
        return self._first_steps[-1]

    def draws(self, first: int) -> Iterator[Draw]:
        """From step `first` on. Partitions that lie before it are not read."""
        for epoch, size in enumerate(self._sizes):
            done, start = (first - self._first_steps[epoch]) * self._settings.batch_size, 0
            order = np.random.default_rng([self._settings.seed, 2, epoch])
            for index in order.permutation(len(self.partitions)).tolist():
                end = start + self.partitions[index].size
                if max(start, done) < min(end, size):
                    yield Draw(epoch, index, start, max(start, done), min(end, size))
                start = end

    def shares(self, draw: Draw, workers: int) -> list[list[Placed]]:
        """A partition's examples, dealt out to the workers."""
        partition, batch = self.partitions[draw.partition], self._settings.batch_size
        random = np.random.default_rng([self._settings.seed, 0, draw.epoch, draw.partition])
        order, examples = random.permutation(partition.size), partition.examples(random)
        shares: list[list[Placed]] = [[] for _ in range(workers)]
        for position in range(draw.first, draw.end):
            step, place = divmod(position, batch)
            example = examples[order[position - draw.start]]
            placed = self._first_steps[draw.epoch] + step, place, example
            shares[self._worker(place, workers)].append(placed)
        return shares

    def steps(self, first: int, rank: int, workers: int, own: Iterable[Placed]) -> Iterator[Step]:
        """From step `first` on, given a worker's `own` examples from there or from before."""
        batch, rest = self._settings.batch_size, (each for each in own if each[0] >= first)
        for number in range(first, len(self)):
            epoch = bisect_right(self._first_steps, number) - 1
            size = min(batch, self._sizes[epoch] - (number - self._first_steps[epoch]) * batch)
            wanted = [
                (number, place) for place in range(size) if self._worker(place, workers) == rank
            ]
            found = list(islice(rest, len(wanted)))
            assert [each[:2] for each in found] == wanted, "the examples came out of order"
            ends_epoch = number + 1 == self._first_steps[epoch + 1]
            yield Step(number, epoch, ends_epoch, size, [each[1:] for each in found])
        next(rest, None)  # lets the stream close

    def _worker(self, place: int, workers: int) -> int:
        """A micro-batch is never divided."""
        return place // self._settings.micro_batch % workers

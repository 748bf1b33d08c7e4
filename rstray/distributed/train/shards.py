"""A run's examples as a Ray dataset. Each partition is read once, and dealt out to the workers."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import ray
import ray.train
from ray import cloudpickle

from rstray.distributed.cluster import capacity
from rstray.distributed.data import datasets
from rstray.training.sampler import Draw, Placed, Sampler

EXAMPLES = "examples"
_CORES_A_READER = 8


def stream(function: Callable[[Any], Any], values: Sequence[Any]) -> Iterator[Any]:
    """`map` on Ray Data."""

    def count(row: datasets.Row) -> Iterator[pa.Table]:
        yield _as_row(function(pickle.loads(row["value"])))

    rows = [{"name": str(n), "value": cloudpickle.dumps(each)} for n, each in enumerate(values)]
    counted = datasets.on_tasks(_in_order(datasets.from_rows(rows)), count)
    return (pickle.loads(row["value"]) for row in datasets.results(counted))


def examples(sampler: Sampler, first: int, workers: int) -> Any:
    """For each partition from step `first` on, a row for each worker in turn."""
    shared = ray.put(sampler)

    def draw(row: datasets.Row) -> Iterator[pa.Table]:
        own: Sampler = ray.get(shared)
        return map(_as_row, own.shares(Draw(*row["draw"]), workers) if row["draw"] else ())

    draws = [list(each) for each in sampler.draws(first)] or [[]]
    rows = datasets.from_rows([{"name": str(n), "draw": each} for n, each in enumerate(draws)])
    readers = 1 + int(min(workers, capacity()["CPU"])) // _CORES_A_READER
    return datasets.on_tasks(_in_order(rows), draw, cpus=datasets.LIGHT_CPU, most=readers)


class InTurn(ray.train.DataConfig):
    """Row `n` goes to worker `n % workers`. An equal split would deal the last rows otherwise."""

    def configure(self, datasets: Any, world_size: int, *_: Any, **__: Any) -> list[Any]:
        shards = datasets[EXAMPLES].streaming_split(world_size, equal=False)
        return [{EXAMPLES: shard} for shard in shards]


def own_examples() -> Iterator[Placed]:
    shard: Any = ray.train.get_dataset_shard(EXAMPLES)
    for batch in shard.iter_batches(batch_size=1, batch_format="pyarrow", prefetch_batches=0):
        yield from pickle.loads(batch["value"][0].as_buffer())


def _in_order(dataset: Any) -> Any:
    dataset.context.execution_options.preserve_order = True
    return dataset


def _as_row(value: Any) -> pa.Table:
    """Each task has examples of its own kind, so they travel as Python objects."""
    return pa.table({"value": pa.array([pickle.dumps(value)], pa.large_binary())})

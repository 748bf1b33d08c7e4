"""Datasets whose rows are large units of work, such as a shard or a part. Each is one task."""

import logging
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from rstray.core.errors import RstrayError
from rstray.distributed.data.deaths import watched

Row = dict[str, Any]
# A worker with a model leaves this much of its CPU free. So a full pool cannot starve the tasks
# that feed it, and those still stay off a head that has no CPU.
LIGHT_CPU = 0.01


def from_rows(rows: Sequence[Row]) -> Any:
    """Each row needs a `name` of its own."""
    import ray.data

    dataset: Any = ray.data.from_items(list(rows), override_num_blocks=len(rows))
    context = dataset.context
    context.target_max_block_size = context.target_min_block_size = 1  # pass each row on at once
    context.enable_progress_bars = context.print_on_execution_start = False
    context.raise_original_map_exception = True
    return dataset


def on_tasks(
    dataset: Any, step: Callable[[Row], Iterator[pa.Table]], *, cpus: float = 1, most: int = 0
) -> Any:
    """Ray would retry for ever a row that always kills its task, so deaths are counted."""
    import ray.data

    run = uuid.uuid4().hex

    def task(batch: pa.Table) -> Iterator[pa.Table]:
        for row in batch.to_pylist():
            with watched(f"rstray/{run}/{row['name']}"):
                yield from step(row)

    task.__name__ = getattr(step, "func", step).__name__.strip("_")  # for Ray's dashboard
    pool = ray.data.TaskPoolStrategy(size=most or None)
    return dataset.map_batches(task, batch_format="pyarrow", num_cpus=cpus, compute=pool)


def results(dataset: Any) -> Iterator[Row]:
    """An `RstrayError` in any step stops the run, and is raised here as it was."""
    import ray

    with _quiet():
        try:
            for batch in dataset.iter_batches(
                batch_size=None, batch_format="pyarrow", prefetch_batches=0
            ):
                yield from batch.to_pylist()
        except ray.exceptions.RayTaskError as error:
            raise (error.cause if isinstance(error.cause, RstrayError) else error) from None


@contextmanager
def _quiet() -> Iterator[None]:
    """Ray Data's account of its planning, and of an error, still goes to its log file."""
    console = [each for each in logging.getLogger("ray.data").handlers if each.name == "console"]
    levels = [handler.level for handler in console]
    for handler in console:
        handler.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for handler, level in zip(console, levels, strict=True):
            handler.setLevel(level)

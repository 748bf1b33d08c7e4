"""Ray Data for coarse units of work: any Python value is one row, one block and one task."""

import logging
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

import pyarrow as pa
from ray import cloudpickle as pickle

from rstray.core.errors import RstrayError
from rstray.distributed.cluster import capacity
from rstray.distributed.data.deaths import KEEP_DYING

Step = Callable[[Any], Iterable[Any]]
_RETRIES = 3  # Ray's default is to retry for ever, even work that always kills its worker
_ACTORS_A_READER = 16


class Flow:
    """An `RstrayError` in any step stops the flow, and is raised by `results` as it was."""

    def __init__(self, values: Sequence[Any], *, ordered: bool = False) -> None:
        import ray.data

        self._quiet()
        items = [{"value": pickle.dumps(value)} for value in values]
        self._data: Any = ray.data.from_items(items, override_num_blocks=len(items))
        context = self._data.context
        context.target_max_block_size = context.target_min_block_size = 1  # pass each value on
        context.enable_progress_bars = context.print_on_execution_start = False
        context.execution_options.preserve_order = ordered

    def expand(self, step: Step) -> Self:
        """Run a light step as tasks. They take no CPU slot: a full pool would starve them."""
        import ray.data

        size = 1 + int(capacity()["CPU"]) // _ACTORS_A_READER
        return self._then(
            _apply,
            fn_args=[step],
            compute=ray.data.TaskPoolStrategy(size=size),
            num_cpus=0,
            max_retries=_RETRIES,
        )

    def on_actors(
        self, step: Step, resources: dict[str, Any], first: int, most: int, retries: int = _RETRIES
    ) -> Self:
        """Run a step on a pool of actors, each of which keeps its own copy of `step`."""
        import ray.data

        return self._then(
            _Actor,
            fn_constructor_args=[step],
            compute=ray.data.ActorPoolStrategy(
                min_size=1, initial_size=max(1, first), max_size=most
            ),
            max_task_retries=retries,
            **resources,
        )

    def results(self) -> Iterator[Any]:
        import ray

        try:
            for bundle in self._data.iter_internal_ref_bundles():
                for block in ray.get(bundle.block_refs):
                    yield from _values(block)
        except (ray.exceptions.RayActorError, ray.exceptions.WorkerCrashedError) as error:
            raise RstrayError(f"{KEEP_DYING}: {str(error).partition(chr(10))[0]}") from error

    def _then(self, function: Any, **options: Any) -> Self:
        with warnings.catch_warnings():
            # This release has no other way to bound retries.
            warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
            self._data = self._data.map_batches(
                function, batch_size=1, batch_format="pyarrow", **options
            )
        return self

    @staticmethod
    def _quiet() -> None:
        """Ray Data's log of its own planning still goes to its log file."""
        for handler in logging.getLogger("ray.data").handlers:
            if handler.name == "console":
                handler.setLevel(logging.ERROR)


def stream(function: Callable[[Any], Any], values: Sequence[Any]) -> Iterator[Any]:
    """`map` on Ray Data: in order, and only so far ahead as the object store has room."""
    if values:
        yield from Flow(values, ordered=True).expand(lambda value: [function(value)]).results()


class _Actor:
    def __init__(self, step: Step) -> None:
        self._step = step

    def __call__(self, block: pa.Table) -> Iterator[pa.Table]:
        yield from _apply(block, self._step)


def _apply(block: pa.Table, step: Step) -> Iterator[pa.Table]:
    def as_block(value: Any) -> pa.Table:
        return pa.table({"value": pa.array([pickle.dumps(value)], pa.large_binary())})

    try:
        for value in _values(block):
            yield from map(as_block, step(value))
    except RstrayError as error:  # raised here, it would reach the user as pages of traceback
        yield as_block(error)


def _values(block: pa.Table) -> Iterator[Any]:
    for pickled in block["value"].to_pylist() if block.num_rows else ():
        if isinstance(value := pickle.loads(pickled), RstrayError):
            raise value
        yield value

"""From the workers, through Ray Train's reports, to the driver's progress bar."""

import asyncio
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import ray
import ray.train
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rstray.core.errors import RstrayError
from rstray.training.monitor import Event

_REPORT_SECONDS = 5  # Ray Train takes a report every two seconds at most, and holds up the next
_SILENCE_SECONDS = 30


class Reporter:
    """On a worker. The first one has the events, and decides when all of them report."""

    def __init__(self, checkpoint: str) -> None:
        self._checkpoint, self._events = checkpoint, list[Event]()
        self._reported, self._saved = time.monotonic(), False

    def add(self, event: Event) -> None:
        self._events.append(event)

    def is_due(self, saved: bool) -> bool:
        self._saved |= saved
        return bool(self._events) and time.monotonic() - self._reported > _REPORT_SECONDS

    def report(self) -> None:
        """Ray's checkpoint points to the run's own, which any engine can resume."""
        metrics: dict[str, Any] = {"events": [list(event) for event in self._events]}
        for event in self._events:
            metrics |= {"step": event.step, "epoch": event.epoch, **event.train, **event.scores}
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "pointer.json").write_text(json.dumps({"uri": self._checkpoint}))
            saved = self._saved and self._events
            ray.train.report(
                metrics, ray.train.Checkpoint.from_directory(folder) if saved else None
            )
        self._events, self._reported, self._saved = [], time.monotonic(), False


class _Inbox:
    """An actor on the driver's node."""

    def __init__(self) -> None:
        self._events: asyncio.Queue[list[Event] | None] = asyncio.Queue()
        self._refusal: RstrayError | None = None

    async def put(self, events: list[Event] | None) -> None:
        self._events.put_nowait(events)

    async def get(self) -> list[Event] | None:
        """No events after a long silence, and None at the end."""
        with suppress(TimeoutError):
            return await asyncio.wait_for(self._events.get(), _SILENCE_SECONDS)
        return []

    async def refusal(self, error: RstrayError | None) -> RstrayError | None:
        self._refusal = self._refusal or error
        return self._refusal


class Relay(ray.train.UserCallback):
    """Passes the reports on from Ray Train's controller."""

    def __init__(self) -> None:
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        actor: Any = ray.remote(_Inbox)
        self._inbox = actor.options(num_cpus=0, scheduling_strategy=here).remote()

    def refusal(self, error: RstrayError | None = None) -> RstrayError | None:
        """The first error that a worker has given here. Starting again would not mend it."""
        first: RstrayError | None = ray.get(self._inbox.refusal.remote(error))
        return first

    def after_report(self, run_context: Any, metrics: list[Any], checkpoint: Any) -> None:
        ray.get(self._inbox.put.remote([Event(*values) for values in metrics[0]["events"]]))

    def after_exception(self, run_context: Any, worker_exceptions: Any) -> None:
        if refusal := self.refusal():
            raise refusal  # which ends the run

    @contextmanager
    def relaying(self, report: Callable[[Event], None], wait: Callable[[], None]) -> Iterator[None]:
        """On the driver, whose main thread Ray Train must have to stop at an interrupt.

        `wait` is called after each long silence.
        """

        def relay() -> None:
            while (events := ray.get(self._inbox.get.remote())) is not None:
                for event in events:
                    report(event)
                if not events:
                    wait()

        with ThreadPoolExecutor(1) as pool:
            relayed = pool.submit(relay)
            try:
                yield
            finally:
                self._inbox.put.remote(None)
            relayed.result()

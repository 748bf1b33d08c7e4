"""The one training loop: seeded, checkpointed, and exact on resume."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from rstray.core.errors import UsageError
from rstray.training.course import Block, Course, Stream
from rstray.training.engine import Engine
from rstray.training.folder import RunFolder
from rstray.training.monitor import Event, monitoring
from rstray.training.settings import Hardware, Optimisation

Scores = dict[str, float]


class Task(Protocol):
    """What the loop trains."""

    @property
    def network(self) -> nn.Module: ...

    def loss(self, example: Any, random: np.random.Generator) -> Tensor: ...

    def score(self) -> tuple[float, Scores]:
        """On dev: the figure that picks the best epoch, and all the figures."""

    def keep(self, scores: Scores, out: str) -> None:
        """Store the network that has just been scored."""


@dataclass(frozen=True)
class Run:
    """A run that is ready to start, in this process or in others."""

    folder: RunFolder
    settings: Optimisation
    task: Callable[[str], Task]  # makes the task on a device
    blocks: Callable[[Stream], Sequence[Block]]  # may read all the data, to count it


def train_here(run: Run, hardware: Hardware) -> None:
    if hardware.threads:
        torch.set_num_threads(hardware.threads)
    task = run.task(hardware.device)
    engine = Engine(task.network, run.settings)
    blocks = run.blocks(engine.stream)
    with monitoring(run.folder) as report:
        fit(run, blocks, task, engine, report)


def fit(
    run: Run, blocks: Sequence[Block], task: Task, engine: Engine, report: Callable[[Event], None]
) -> None:
    """Train from the folder's checkpoint, if any. Every worker calls this; the first one writes.

    An example's randomness comes from the seed and its place in the run. So a resumed run needs no
    generator state to equal an unbroken one, and several workers equal one.
    """
    settings, course, first = run.settings, Course(blocks, run.settings), engine.rank == 0
    state = run.folder.read_checkpoint()
    engine.start(state)
    progress: dict[str, Any] = state["progress"] if state else {"step": 0, "best": -1.0}
    del state

    def loss_of(number: int, place: int, example: Any) -> Tensor:
        random = np.random.default_rng([settings.seed, 1, number, place])
        torch.manual_seed(random.integers(2**63))
        return task.loss(example, random)

    saved = time.monotonic()
    for step in course.steps(progress["step"], engine.rank, engine.workers, engine.stream):
        task.network.train()
        engine.set_rates(_schedule(step.number, len(course), settings.warmup))
        losses = [partial(loss_of, step.number, *placed) for placed in step.examples]
        loss, norm = engine.step(losses, step.size)
        if not math.isfinite(loss + norm):
            raise UsageError(f"training diverged at step {step.number}: lower the rates")
        progress["step"], scores = step.number + 1, Scores()
        if step.ends_epoch:
            task.network.eval()
            with engine.whole():
                if first:
                    figure, scores = task.score()
                    if figure >= progress["best"]:
                        progress["best"] = figure
                        task.keep(scores, run.folder.location)
        if first:
            report(Event(progress["step"], len(course), step.epoch + 1, loss, norm, scores))
        if engine.agree(step.ends_epoch or time.monotonic() - saved > settings.save_every):
            state = engine.state()
            if first:
                run.folder.write_checkpoint(state | {"progress": progress})
            saved = time.monotonic()
            del state


def _schedule(step: int, total: int, warmup: float) -> float:
    """Linear up, then linear down to zero."""
    rise = max(1.0, warmup * total)
    return min((step + 1) / rise, (total - step) / max(1.0, total - rise), 1.0)

"""The one training loop: seeded, checkpointed, and exact on resume."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from rstray.core.errors import UsageError
from rstray.models.network import Network
from rstray.training.deferred import Deferred, weighted_sum
from rstray.training.engine import Engine
from rstray.training.folder import RunFolder
from rstray.training.monitor import Event, monitoring
from rstray.training.recipes import Hardware, Optimisation
from rstray.training.sampler import Partition, Sampler, Stream

Scores = dict[str, float]


class Task(Protocol):
    """What the loop trains."""

    @property
    def network(self) -> Network: ...

    def loss(self, example: Any, random: np.random.Generator) -> Deferred[Tensor]: ...

    def score(self) -> tuple[float, Scores]:
        """On dev: the figure that picks the best epoch, and all the figures."""

    def keep(self, scores: Scores, out: str, *, trained: bool) -> None:
        """Store the network that has just been scored, which may be the starting one."""


@dataclass(frozen=True)
class Run:
    """A run that is ready to start, in this process or in others."""

    folder: RunFolder
    settings: Optimisation
    task: Callable[[str], Task]  # makes the task on a device
    partitions: Callable[[Stream], Sequence[Partition]]  # may read all the data, to count it
    scores_start: bool = False  # whether the starting model is kept unless an epoch beats it


def train_here(run: Run, hardware: Hardware) -> None:
    if hardware.threads:
        torch.set_num_threads(hardware.threads)
    task = run.task(hardware.device)
    engine = Engine(task.network, run.settings)
    partitions = run.partitions(map)
    with monitoring(run.folder) as report:
        fit(run, partitions, task, engine, report)


def fit(
    run: Run,
    partitions: Sequence[Partition],
    task: Task,
    engine: Engine,
    report: Callable[[Event], None],
) -> None:
    """Train from the folder's checkpoint, if any. Every worker calls this; the first one writes.

    An example's randomness comes from the seed and its place in the run. So a resumed run needs no
    generator state to equal an unbroken one, and several workers equal one.
    """
    settings, sampler, first = run.settings, Sampler(partitions, run.settings), engine.rank == 0
    state = run.folder.read_checkpoint()
    engine.start(state)
    progress: dict[str, Any] = state["progress"] if state else {"step": 0, "best": -1.0}
    del state

    def loss_of(number: int, micro_batch: Sequence[tuple[int, Any]]) -> Tensor:
        losses = []
        for place, example in micro_batch:
            random = np.random.default_rng([settings.seed, 1, number, place])
            torch.manual_seed(random.integers(2**63))  # the last one seeds the dropout
            losses.append(task.loss(example, random))
        return weighted_sum(losses, [1] * len(losses)).run(task.network.encoder)

    def evaluate(epoch: int) -> Scores:
        """The first worker scores dev, and stores the model if it is the best so far."""
        task.network.eval()
        with engine.gathered():
            if not first:
                return {}
            figure, scores = task.score()
            # Of two equal epochs the later is kept, but the starting model has to be beaten.
            tie_wins = progress.get("best_epoch") != 0
            if figure > progress["best"] or (tie_wins and figure == progress["best"]):
                progress.update(best=figure, best_epoch=epoch)
                task.keep(scores, run.folder.location, trained=epoch > 0)
            return scores

    if run.scores_start and not progress["step"] and (scores := evaluate(0)):
        report(Event(0, len(sampler), 0, {}, scores, 0))
    saved = time.monotonic()
    examples = engine.examples(sampler, progress["step"])
    for step in sampler.steps(progress["step"], engine.rank, engine.workers, examples):
        task.network.train()
        engine.set_rates(_schedule(step.number, len(sampler), settings.warmup))
        groups = groupby(step.examples, lambda placed: placed[0] // settings.micro_batch)
        losses = [partial(loss_of, step.number, list(group)) for _, group in groups]
        loss, norm = engine.step(losses, step.size)
        if not math.isfinite(loss + norm):
            raise UsageError(f"training diverged at step {step.number}: lower the rates")
        progress["step"], epoch = step.number + 1, step.epoch + 1
        scores = evaluate(epoch) if step.ends_epoch else {}
        if first:
            train, best = {"loss": loss, "norm": norm}, progress.get("best_epoch")
            report(Event(progress["step"], len(sampler), epoch, train, scores, best))
        # Only the first worker's clock counts: it starts when the upload has ended.
        due = first and time.monotonic() - saved > settings.save_every
        if saves := engine.on_any_worker(step.ends_epoch or due):
            state = engine.state()
            if first:
                run.folder.write_checkpoint(state | {"progress": progress})
            saved = time.monotonic()
            del state
        engine.sync(saves)


def _schedule(step: int, total: int, warmup: float) -> float:
    """Linear up, then linear down to zero."""
    rise = max(1.0, warmup * total)
    return min((step + 1) / rise, (total - step) / max(1.0, total - rise), 1.0)

"""Showing a run's progress: a bar, a line for each epoch, and TensorBoard's curves."""

import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from tqdm import tqdm

from rstray import storage
from rstray.training.folder import RunFolder

_COPY_EVERY_SECONDS = 60


class Event(NamedTuple):
    """A step is done; or, at step 0, the starting model has been scored."""

    step: int
    steps: int
    epoch: int
    train: dict[str, float]  # the step's loss and gradient norm
    scores: dict[str, float]  # on dev, at the end of an epoch
    best_epoch: int | None


@contextmanager
def monitoring(folder: RunFolder) -> Iterator[Callable[[Event], None]]:
    """The curves grow in a scratch file, since S3 cannot append."""
    from tensorboardX import SummaryWriter

    losses: list[float] = []
    copied = time.monotonic()

    def copy() -> None:
        nonlocal copied
        copied = time.monotonic()
        curves.flush()
        for path in Path(scratch).iterdir():
            storage.write(folder.path(f"tensorboard/{path.name}"), path.read_bytes())

    def report(event: Event) -> None:
        if bar.total is None:
            bar.total, bar.initial = event.steps, event.step
        if event.train:
            losses.append(event.train["loss"])
            bar.set_postfix(epoch=event.epoch, loss=fmean(losses[-50:]), refresh=False)
        bar.update(event.step - bar.n)
        for group, values in {"train": event.train, "dev": event.scores}.items():
            for name, value in values.items():
                curves.add_scalar(f"{group}/{name}", value, event.step)
        if event.scores:
            loss = {"loss": round(fmean(losses), 3)} if losses else {}
            bar.write(json.dumps({"epoch": event.epoch, **loss, **event.scores}), file=sys.stderr)
            losses.clear()
        if event.step == event.steps and event.best_epoch == 0:
            bar.write("no epoch beat the starting model on dev, so it is kept", file=sys.stderr)
        if time.monotonic() - copied > _COPY_EVERY_SECONDS:
            copy()
            if bar.disable:  # a job's log gets whole lines
                print(f"step {event.step:,} of {event.steps:,}", file=sys.stderr, flush=True)

    with tempfile.TemporaryDirectory() as scratch, tqdm(unit="step", disable=None) as bar:
        with SummaryWriter(scratch) as curves:
            yield report
        copy()

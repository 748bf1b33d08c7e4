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
    """A step is done."""

    step: int
    steps: int
    epoch: int
    loss: float
    norm: float
    scores: dict[str, float]  # on dev, at the end of an epoch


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
            with storage.writing(folder.path(f"tensorboard/{path.name}")) as stream:
                stream.write(path.read_bytes())

    def report(event: Event) -> None:
        losses.append(event.loss)
        if bar.total is None:
            bar.total, bar.initial = event.steps, event.step
        bar.set_postfix(epoch=event.epoch, loss=fmean(losses[-50:]), refresh=False)
        bar.update(event.step - bar.n)
        values = {f"dev/{name}": value for name, value in event.scores.items()}
        for name, value in (values | {"train/loss": event.loss, "train/norm": event.norm}).items():
            curves.add_scalar(name, value, event.step)
        if event.scores:
            line = {"epoch": event.epoch, "loss": round(fmean(losses), 3), **event.scores}
            bar.write(json.dumps(line), file=sys.stderr)
            losses.clear()
        if time.monotonic() - copied > _COPY_EVERY_SECONDS:
            copy()
            if bar.disable:  # a job's log gets whole lines
                print(f"step {event.step:,} of {event.steps:,}", file=sys.stderr, flush=True)

    with tempfile.TemporaryDirectory() as scratch, tqdm(unit="step", disable=None) as bar:
        with SummaryWriter(scratch) as curves:
            yield report
        copy()

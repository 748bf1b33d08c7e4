"""The one training loop: seeded, checkpointed, and exact on resume."""

import json
import math
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from rstray.core.errors import UsageError
from rstray.training.settings import Optimisation

CHECKPOINT = "checkpoint.pt"
CHECKPOINT_VERSION = 1
_SAVE_EVERY_SECONDS = 120


class Task(Protocol):
    """What the loop trains."""

    @property
    def network(self) -> nn.Module: ...

    def epoch(self, number: int) -> Sequence[Any]:
        """The examples of one epoch. The loop shuffles them."""

    def loss(self, example: Any, random: np.random.Generator) -> Tensor: ...

    def score(self) -> tuple[float, dict[str, float]]:
        """On dev: the figure that picks the best epoch, and all the figures."""


@dataclass
class _Progress:
    step: int = 0
    best: float = -1.0


def fit(
    task: Task,
    settings: Optimisation,
    folder: Path,
    keep: Callable[[dict[str, float]], None],
) -> None:
    """Train from the checkpoint in `folder`, if any. `keep` is called on each best dev score.

    Every step's randomness comes from the seed and the step's number, so a resumed run needs no
    generator state to equal an unbroken one.
    """
    weights = {name: p for name, p in task.network.named_parameters() if p.requires_grad}
    optimiser = _optimiser(weights, settings)
    peaks = [group["lr"] for group in optimiser.param_groups]
    progress = _restore(folder / CHECKPOINT, weights, optimiser)
    plan = _plan(task, settings)
    saved, losses = time.monotonic(), []
    with tqdm(total=len(plan), initial=progress.step, unit="step", disable=None) as bar:
        for epoch, batch in plan[progress.step :]:
            random = np.random.default_rng([settings.seed, 1, progress.step])
            torch.manual_seed(random.integers(2**63))
            task.network.train()
            for group, peak in zip(optimiser.param_groups, peaks, strict=True):
                group["lr"] = peak * _schedule(progress.step, len(plan), settings.warmup)
            for example in batch:
                loss = task.loss(example, random)
                (loss / len(batch)).backward()
                losses.append(loss.item())
            if not nn.utils.clip_grad_norm_(weights.values(), settings.clip).isfinite():
                raise UsageError(f"training diverged at step {progress.step}: lower the rates")
            optimiser.step()
            optimiser.zero_grad()
            progress.step += 1
            bar.set_postfix(epoch=epoch + 1, loss=np.mean(losses[-50:]), refresh=False)
            bar.update()

            epoch_ends = progress.step == len(plan) or plan[progress.step][0] != epoch
            if epoch_ends:
                task.network.eval()
                figure, scores = task.score()
                line = json.dumps({"epoch": epoch + 1, "loss": round(np.mean(losses), 3), **scores})
                bar.write(line, file=sys.stderr)
                losses.clear()
                if figure >= progress.best:
                    progress.best = figure
                    keep(scores)
            if epoch_ends or time.monotonic() - saved > _SAVE_EVERY_SECONDS:
                _save(folder / CHECKPOINT, weights, optimiser, progress)
                saved = time.monotonic()


def _plan(task: Task, settings: Optimisation) -> list[tuple[int, list[Any]]]:
    """Every step of the run: its epoch and its examples."""
    plan, size = [], settings.batch_size
    for epoch in range(math.ceil(settings.epochs)):
        examples = task.epoch(epoch)
        order = np.random.default_rng([settings.seed, 0, epoch]).permutation(len(examples))
        order = order[: math.ceil(len(order) * (settings.epochs - epoch))]
        plan += [
            (epoch, [examples[index] for index in order[start : start + size]])
            for start in range(0, len(order), size)
        ]
    return plan


def _schedule(step: int, total: int, warmup: float) -> float:
    """Linear up, then linear down to zero."""
    rise = max(1.0, warmup * total)
    return min((step + 1) / rise, (total - step) / max(1.0, total - rise), 1.0)


def _optimiser(weights: dict[str, nn.Parameter], settings: Optimisation) -> torch.optim.Optimizer:
    groups = [
        {
            "params": [p for name, p in weights.items() if (".transformer." in name) == inner],
            "lr": lr,
        }
        for inner, lr in ((True, settings.encoder_lr), (False, settings.head_lr))
    ]
    return torch.optim.AdamW(
        groups, betas=(0.9, 0.98), weight_decay=settings.weight_decay, fused=True
    )


def _save(
    path: Path,
    weights: dict[str, nn.Parameter],
    optimiser: torch.optim.Optimizer,
    progress: _Progress,
) -> None:
    state = {
        "format_version": CHECKPOINT_VERSION,
        "weights": {name: weight.detach() for name, weight in weights.items()},
        "optimiser": optimiser.state_dict(),
        "progress": vars(progress),
    }
    partial = path.with_suffix(".partial")
    torch.save(state, partial)
    partial.replace(path)


def _restore(
    path: Path, weights: dict[str, nn.Parameter], optimiser: torch.optim.Optimizer
) -> _Progress:
    if not path.exists():
        return _Progress()
    state = torch.load(path, map_location="cpu", weights_only=True)
    if state["format_version"] != CHECKPOINT_VERSION:
        raise UsageError(f"{path} is from a newer rstray: upgrade rstray to resume it")
    for name, weight in weights.items():
        weight.data.copy_(state["weights"][name])
    optimiser.load_state_dict(state["optimiser"])
    return _Progress(**state["progress"])

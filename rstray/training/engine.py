"""What turns losses into new weights. This one is torch alone; Ray Train brings DeepSpeed's."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from rstray.training.recipes import Optimisation
from rstray.training.sampler import Placed, Sampler


class Engine:
    rank = 0
    workers = 1

    def __init__(self, network: nn.Module, settings: Optimisation) -> None:
        self.settings = settings
        self.weights = {name: p for name, p in network.named_parameters() if p.requires_grad}
        groups = [
            {
                "params": [
                    p for name, p in self.weights.items() if (".transformer." in name) == inner
                ],
                "lr": lr,
            }
            for inner, lr in ((True, settings.encoder_lr), (False, settings.head_lr))
        ]
        self.optimiser = torch.optim.AdamW(
            groups, betas=(0.9, 0.98), weight_decay=settings.weight_decay, fused=True
        )

    def start(self, state: dict[str, Any] | None) -> None:
        """Get ready to train: from the start, or from what `state` once gave."""
        if state:
            self.load_weights(state["weights"])
            self.optimiser.load_state_dict(state["optimiser"])

    def load_weights(self, stored: dict[str, Tensor]) -> None:
        for name, weight in self.weights.items():
            weight.data.copy_(stored[name])

    def state(self) -> dict[str, Any]:
        weights = {name: weight.detach() for name, weight in self.weights.items()}
        return {"weights": weights, "optimiser": self.optimiser.state_dict()}

    def set_rates(self, share: float) -> None:
        peaks = self.settings.encoder_lr, self.settings.head_lr
        for group, peak in zip(self.optimiser.param_groups, peaks, strict=True):
            group["lr"] = peak * share

    def step(self, losses: Sequence[Callable[[], Tensor]], size: int) -> tuple[float, float]:
        """Learn from this worker's part of a batch of `size`. Gives the batch's loss and norm."""
        total = 0.0
        for compute in losses:
            loss = compute() / size
            loss.backward()
            total += loss.item()
        self.fill_gradients()
        norm = nn.utils.clip_grad_norm_(self.weights.values(), self.settings.clip)
        self.optimiser.step()
        self.optimiser.zero_grad()
        return total, norm.item()

    def fill_gradients(self) -> None:
        """Adam would skip a weight that has none, which DeepSpeed cannot."""
        for weight in self.weights.values():
            if weight.grad is None:
                weight.grad = torch.zeros_like(weight)

    def examples(self, sampler: Sampler, first: int) -> Iterable[Placed]:
        """This worker's, from step `first` on."""
        return (each for draw in sampler.draws(first) for each in sampler.shares(draw, 1)[0])

    def sync(self, saved: bool) -> None:
        """Every worker calls this after each step, and says whether a checkpoint was saved."""

    def on_any_worker(self, condition: bool) -> bool:
        """Whether the condition is true on at least one worker. All workers must call this."""
        return condition

    def gathered(self) -> AbstractContextManager[Any]:
        """Within this, a worker can run the network by itself."""
        return nullcontext()

"""A result that waits for the encoder, so that several examples' windows can share its batches."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch
from torch import Tensor

from rstray.inference.tokens import Window, token_count
from rstray.models.network import TokenEncoder

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Deferred(Generic[T]):
    windows: Sequence[Window]
    finish: Callable[[Tensor, Tensor], T]  # from their tokens' vectors and boundary log-odds

    def then(self, function: Callable[[T], U]) -> "Deferred[U]":
        return Deferred(self.windows, lambda *outputs: function(self.finish(*outputs)))

    def run(self, encoder: TokenEncoder) -> T:
        return self.finish(*encoder.encode(self.windows))


def together(deferred: Iterable[Deferred[T]]) -> Deferred[list[T]]:
    parts = list(deferred)
    sizes = [token_count(part.windows) for part in parts]

    def finish(vectors: Tensor, logits: Tensor) -> list[T]:
        shares = zip(parts, vectors.split(sizes), logits.split(sizes), strict=True)
        return [part.finish(*outputs) for part, *outputs in shares]

    return Deferred([window for part in parts for window in part.windows], finish)


def weighted_sum(losses: Iterable[Deferred[Tensor]], weights: Sequence[float]) -> Deferred[Tensor]:
    def add(values: list[Tensor]) -> Tensor:
        return values[0].new_tensor(weights) @ torch.stack(values)

    return together(losses).then(add)

"""The network as DeepSpeed sees it. ZeRO's stage 3 gathers each module's weights as it is called.

That needs every worker to call the same modules in the same order, and documents differ. So the
heads, which are small, are gathered together, and workers go through the encoder's layers in step.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from rstray.models.network import Network


class Objective(nn.Module):
    def __init__(self, network: Network, on_any_worker: Callable[[bool], bool] | None) -> None:
        """Without `on_any_worker`, workers need not keep in step."""
        super().__init__()
        self.transformer = network.encoder.transformer
        inner = set(self.transformer.parameters())
        for name, weight in network.named_parameters():
            if weight not in inner:
                self.register_parameter(name.replace(".", "_"), weight)
        self._network, self._on_any_worker = [network], on_any_worker  # a list hides it from torch

    def forward(self, zero: Tensor, compute: Callable[[], Tensor] | None) -> Tensor:
        # Stage 3 knows that a backward pass is over when it has reached an input. This term is the
        # first in the graph, and so the last to be differentiated.
        loss = zero.clone()
        if not (on_any_worker := self._on_any_worker):
            return loss + compute() if compute else loss
        # Every worker needs a gradient for every head, used or not.
        loss = loss + 0 * sum(weight.sum() for weight in self.parameters(recurse=False))
        encoder = self._network[0].encoder

        def announce(*_: object) -> None:
            on_any_worker(True)

        with encoder.register_forward_pre_hook(announce):
            loss = loss + compute() if compute else loss
        # While another worker has a batch of windows left, this one encodes a blank.
        while on_any_worker(False):
            blank = encoder.tensor([[0, 0]])
            loss = loss + 0 * encoder(blank, blank, torch.ones_like(blank))[0].sum()
        return loss

"""The network cut into the graphs that inference calls. Torch and ONNX run these same graphs."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from rstray.inference.backend import Array, Spread
from rstray.inference.manifest import Manifest
from rstray.inference.tokens import Window
from rstray.models.network import Network


def graphs(network: Network, manifest: Manifest) -> dict[str, Callable[..., tuple[Tensor, ...]]]:
    def context(edus: Tensor, counts: Tensor) -> tuple[Tensor, ...]:
        edus = network.heads.context(edus, counts)
        scorers = [getattr(network.heads, name) for name in manifest.scorers]
        return tuple(table for scorer in scorers for table in scorer.tables(edus))

    every: dict[str, Callable[..., tuple[Tensor, ...]]] = {
        "encoder": network.encoder,
        "pooler": lambda *inputs: (network.pooler(*inputs),),
        "context": context,
        "move": lambda *inputs: (network.heads.move(*inputs),),
        "split": lambda *inputs: (network.heads.split(*inputs),),
        "label": lambda *inputs: (network.heads.label(*inputs).softmax(1),),
    }
    return {name: every[name] for name in manifest.graphs}


class TorchBackend:
    """Runs the graphs in torch, each on the device where its weights are."""

    def __init__(self, network: Network, manifest: Manifest) -> None:
        self._network = network
        self._graphs = graphs(network, manifest)

    @torch.inference_mode()
    def encode(self, windows: Sequence[Window], spread: Spread) -> list[Array]:
        return [output.cpu().numpy() for output in self._network.encoder.encode(windows, spread)]

    def bind(self, graph: str, *fixed: Array) -> Callable[..., list[Array]]:
        device = self._network.pooler.mix.weight.device
        tensors = [torch.as_tensor(array, device=device) for array in fixed]

        @torch.inference_mode()
        def run(*inputs: Array) -> list[Array]:
            rest = (torch.as_tensor(array, device=device) for array in inputs)
            return [output.cpu().numpy() for output in self._graphs[graph](*tensors, *rest)]

        return run

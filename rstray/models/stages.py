"""The network cut into the steps that inference calls. Torch and ONNX run these same steps."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from rstray.inference.backend import Array, Spread
from rstray.inference.tokens import Window
from rstray.models.network import Network


def stages(network: Network) -> dict[str, Callable[..., tuple[Tensor, ...]]]:
    heads = network.heads

    def context(edus: Tensor, counts: Tensor) -> tuple[Tensor, ...]:
        edus = heads.context(edus, counts)
        return *heads.move.tables(edus), *heads.label.tables(edus)

    return {
        "encoder": network.encoder,
        "pooler": lambda *inputs: (network.pooler(*inputs),),
        "context": context,
        "move": lambda *inputs: (heads.move(*inputs),),
        "label": lambda *inputs: (heads.label(*inputs).softmax(1),),
    }


class TorchBackend:
    """Runs the stages in torch, on the network's device."""

    def __init__(self, network: Network) -> None:
        self._encoder = network.encoder
        self._stages = stages(network)

    @torch.inference_mode()
    def encode(self, windows: Sequence[Window], spread: Spread) -> list[Array]:
        return [output.cpu().numpy() for output in self._encoder.encode(windows)]

    def bind(self, stage: str, *fixed: Array) -> Callable[..., list[Array]]:
        device = self._encoder.project.weight.device
        tensors = [torch.as_tensor(array, device=device) for array in fixed]

        @torch.inference_mode()
        def run(*inputs: Array) -> list[Array]:
            rest = (torch.as_tensor(array, device=device) for array in inputs)
            return [output.cpu().numpy() for output in self._stages[stage](*tensors, *rest)]

        return run

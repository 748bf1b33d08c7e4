"""How weights are stored: int8 or half precision in one safetensors file, under torch's names."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rstray.inference.int8 import LINEAR_LIMIT, STORAGE_LIMIT, quantise


def _quantise(rows: Tensor, limit: int) -> tuple[Tensor, Tensor]:
    whole, scale = quantise(rows.detach().numpy(), limit)
    return torch.from_numpy(whole), torch.from_numpy(scale)


class Int8Linear(nn.Module):
    """A linear layer as ONNX Runtime's fused int8 kernel. It can only be exported, not run."""

    weight_columns: Tensor
    weight_scale: Tensor

    def __init__(self, weight: Tensor, bias: nn.Parameter | None) -> None:
        super().__init__()
        rows, scale = _quantise(weight, LINEAR_LIMIT)
        self.register_buffer("weight_columns", rows.T.contiguous())
        self.register_buffer("weight_scale", scale)
        self.bias = bias

    def forward(self, inputs: Tensor) -> Tensor:
        return self.multiply(inputs, self.bias)

    def multiply(self, inputs: Tensor, bias: Tensor | None) -> Tensor:
        return torch.onnx.ops.symbolic(
            "com.microsoft::DynamicQuantizeMatMul",
            (inputs, self.weight_columns, self.weight_scale, None, bias),
            dtype=inputs.dtype,
            shape=(*inputs.shape[:-1], len(self.weight_scale)),
            version=1,
        )


class EvenedInt8Linear(Int8Linear):
    """The kernel has one scale for all its input, and a large encoder's outliers use it up.

    So each token is scaled by itself, and the channels that run large hand half of their excess
    to the weights (SmoothQuant, Xiao et al. 2023). `sizes` are the channels' typical sizes.
    """

    weight_inputs: Tensor

    def __init__(self, weight: Tensor, bias: nn.Parameter | None, sizes: Tensor) -> None:
        excess = (sizes / sizes.median().clamp(min=1e-6)).clamp(min=1).sqrt()
        super().__init__(weight * excess, bias)
        self.register_buffer("weight_inputs", 1 / excess)

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs * self.weight_inputs
        peaks = inputs.abs().amax(-1, keepdim=True) + 1e-12
        outputs = self.multiply(inputs / peaks, None) * peaks
        return outputs if self.bias is None else outputs + self.bias


class Int8Embedding(nn.Module):
    weight: Tensor
    weight_scale: Tensor

    def __init__(self, embedding: nn.Embedding) -> None:
        super().__init__()
        rows, scale = _quantise(embedding.weight, STORAGE_LIMIT)
        self.register_buffer("weight", rows)
        self.register_buffer("weight_scale", scale[:, None])

    def forward(self, ids: Tensor) -> Tensor:
        return F.embedding(ids, self.weight).float() * F.embedding(ids, self.weight_scale)


def halved(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """A trained folder's weights. Biases and norms are small, and stay as they are."""
    return {name: weight.half() if weight.ndim > 1 else weight for name, weight in weights.items()}


def quantised(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """An exported folder's weights: the matrices that compute in float32 are stored in int8 too."""
    stored = dict(weights)
    for name, weight in weights.items():
        if weight.is_floating_point() and weight.ndim == 2 and min(weight.shape) > 1:
            stored[name], scale = _quantise(weight, STORAGE_LIMIT)
            stored[f"{name}_scale"] = scale[:, None]
    return stored


def restored(stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Weights for the torch network, from either kind of folder."""
    weights = dict(stored)
    for key, tensor in stored.items():
        if tensor.dtype == torch.int8:
            name = key.removesuffix("_columns")
            rows = weights.pop(key) if name == key else weights.pop(key).T
            scale = weights.pop(f"{name}_scale").reshape(-1, 1)
            weights[name] = rows * scale * weights.pop(f"{name}_inputs", 1)
    return weights

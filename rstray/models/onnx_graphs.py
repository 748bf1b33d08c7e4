"""Export to ONNX with an int8 encoder.

The graphs hold no weights. They point into the folder's safetensors file, so the one copy serves
ONNX Runtime and, for a GPU or for fine-tuning, torch.
"""

import copy
import json
import logging
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import onnx
import onnxscript.optimizer
import torch
import transformers
from onnxscript import ir
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import masking_utils

from rstray.inference.int8 import read_header
from rstray.inference.manifest import WEIGHTS
from rstray.models.backend import graphs
from rstray.models.heads import SpanScorer
from rstray.models.model import Model
from rstray.models.transformers_private import takes_custom_attention
from rstray.models.weights import EvenedInt8Linear, Int8Embedding, Int8Linear, quantised

_ATTENTION = "rstray_onnx"
_OPSET = 23  # the first with an attention operator
_EVENED_FROM = 512  # a narrower encoder's outliers are milder, and its time goes elsewhere
_SAMPLE = (
    "Repairs\nIf the pump stops (as it did twice in 2019), first check the fuse. Why? Because it "
    'costs less than a visit. "I never look," one owner told us, and she paid $300 to learn that '
    "nothing was wrong.\nWater boards in the north, which maintain about 40% of the dikes, now "
    "train volunteers; however, few stay for more than a year. Yeah, well, I don't blame them."
)


def write_exported(model: Model, folder: Path) -> None:
    """Fill an empty folder with the exported model."""
    shape = replace(model.manifest.architecture, lora_rank=0, lora_layers=0)
    network = copy.deepcopy(model.network).cpu().float().eval().requires_grad_(False)
    network.encoder.bf16 = False
    transformer = network.encoder.transformer
    _merge_adapter(transformer)
    if network.encoder.input_shapes is None:  # only a model without an adapter has these
        size = transformer.get_input_embeddings().embedding_dim
        network.encoder.input_shapes = nn.Embedding.from_pretrained(
            torch.zeros(network.encoder.shapes.num_embeddings, size)
        )
    manifest = replace(model.manifest, architecture=shape, base=None)
    plain = replace(model, manifest=manifest, network=network)
    examples = _examples(plain)
    wide = transformer.config.hidden_size >= _EVENED_FROM
    _quantise(transformer, _input_sizes(plain) if wide else {})
    plain.write_files(folder, quantised(network.state_dict()))

    transformers.AttentionInterface.register(_ATTENTION, _attention)
    transformers.AttentionMaskInterface.register(_ATTENTION, _attention_mask)
    if takes_custom_attention(transformer):
        transformer.set_attn_implementation(_ATTENTION)
    lstm: Any
    for lstm in (module for module in network.modules() if isinstance(module, nn.LSTM)):
        lstm.forward = partial(_lstm, lstm)
    for name, function in graphs(network, plain.manifest).items():
        proto = _trace(_Graph(network, function), *examples[name])
        _point_at_weights(proto, folder / WEIGHTS)
        (folder / f"{name}.onnx").write_bytes(proto.SerializeToString())
    plain.manifest.write(folder)


class _Graph(nn.Module):
    def __init__(self, network: nn.Module, function: Callable[..., Any]) -> None:
        super().__init__()
        self.network = network
        self.function = partial(function)  # a bare module would give its weights a second name

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(*inputs)


def _lstm(lstm: nn.LSTM, inputs: Tensor) -> tuple[Tensor, None]:
    """ONNX's LSTM. Torch's own export of a stacked one fixes the sequence length."""

    def stacked(kind: str, layer: int) -> Tensor:
        both = torch.stack([getattr(lstm, f"{kind}_l{layer}{way}") for way in ("", "_reverse")])
        input_gate, forget, cell, output = both.chunk(4, 1)
        return torch.cat([input_gate, output, forget, cell], 1)

    for layer in range(lstm.num_layers):
        bias = torch.cat([stacked("bias_ih", layer), stacked("bias_hh", layer)], 1)
        inputs = torch.onnx.ops.symbolic(
            "LSTM",
            (inputs, stacked("weight_ih", layer), stacked("weight_hh", layer), bias),
            {"direction": "bidirectional", "hidden_size": lstm.hidden_size},
            dtype=inputs.dtype,
            shape=(inputs.shape[0], 2, 1, lstm.hidden_size),
            version=_OPSET,
        ).reshape(-1, 1, 2 * lstm.hidden_size)
    return inputs, None


def _merge_adapter(transformer: nn.Module) -> None:
    for name, module in list(transformer.named_modules()):
        if hasattr(module, "lora_A"):
            adapted: Any = module
            adapted.merge()
            transformer.set_submodule(name, adapted.get_base_layer())


def _input_sizes(model: Model) -> dict[nn.Module, Tensor]:
    """How large each linear layer's input channels run, beside their token's largest."""
    sizes = {}

    def measure(module: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        rows = F.normalize(inputs[0].flatten(0, -2), torch.inf)
        sizes[module] = rows.square().mean(0).sqrt()

    encoder, splitter = model.network.encoder, model.splitter
    with ExitStack() as hooks:
        for module in encoder.transformer.modules():
            if type(module) is nn.Linear:
                hooks.enter_context(module.register_forward_pre_hook(measure))
        encoder.encode(splitter.windows(splitter.tokens(_SAMPLE))[:1])
    return sizes


def _quantise(transformer: nn.Module, sizes: dict[nn.Module, Tensor]) -> None:
    for name, module in list(transformer.named_modules()):
        if type(module) is nn.Linear and module in sizes:
            evened = EvenedInt8Linear(module.weight, module.bias, sizes[module])
            transformer.set_submodule(name, evened)
        elif type(module) is nn.Linear:
            transformer.set_submodule(name, Int8Linear(module.weight, module.bias))
        elif type(module) is nn.Embedding:
            transformer.set_submodule(name, Int8Embedding(module))


def _attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    scaling: float | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """ONNX's fused attention. The transposes undo the caller's, and cancel in the graph."""
    queries, keys, values = (part.transpose(1, 2).flatten(2) for part in (query, key, value))
    output = torch.onnx.ops.attention(
        queries,
        keys,
        values,
        attention_mask,
        q_num_heads=query.shape[1],
        kv_num_heads=key.shape[1],
        scale=scaling,
    )[0]
    return output, None


def _attention_mask(*, mask_function: Any, **options: Any) -> Tensor | None:
    """A lone window has no padding, so only layers that look at part of it need a mask."""
    if mask_function is masking_utils.bidirectional_mask_function:
        return None
    mask: Tensor = masking_utils.eager_mask(mask_function=mask_function, **options)
    return mask


def _examples(model: Model) -> dict[str, tuple[tuple[Tensor, ...], int]]:
    """Inputs for each graph, and the axis along which their sizes vary."""
    width = model.manifest.architecture.width
    edus, counts = torch.zeros(7, width), torch.arange(8)[:, None].repeat(1, 3)

    def indices(*size: int) -> Tensor:
        return torch.ones(size, dtype=torch.int64)

    examples: dict[str, tuple[tuple[Tensor, ...], int]] = {
        "encoder": ((indices(1, 9), indices(1, 9)), 1),
        "pooler": ((torch.zeros(9, width), indices(5, 2)), 0),
        "context": ((edus, counts), 0),
    }
    for name, scorer in model.network.named_modules():
        if isinstance(scorer, SpanScorer):
            inputs = *scorer.tables(edus), counts, indices(5, scorer.edges)
            examples[name.removeprefix("heads.")] = inputs, 0
    return examples


def _trace(module: _Graph, inputs: tuple[Tensor, ...], axis: int) -> onnx.ModelProto:
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                module.eval(),
                inputs,
                dynamic_shapes=(tuple({axis: torch.export.Dim.DYNAMIC} for _ in inputs),),
                opset_version=_OPSET,
                optimize=False,
                verbose=False,
            )
    finally:
        logger.setLevel(level)
    assert program is not None
    # While they are inputs, the optimiser cannot fold weights into new constants or merge them.
    graph = program.model.graph
    stored = module.state_dict().keys()
    weights = [graph.initializers.pop(name) for name in list(graph.initializers) if name in stored]
    for weight in weights:
        weight.const_value = None
    graph.inputs.extend(weights)
    onnxscript.optimizer.optimize(program.model)
    for node in graph:
        node.metadata_props.clear()  # stack traces, with this machine's paths
    proto: onnx.ModelProto = ir.to_proto(program.model)
    del proto.graph.value_info[:], proto.graph.metadata_props[:]
    return proto


def _point_at_weights(model: onnx.ModelProto, path: Path) -> None:
    """Turn the inputs that are weights into references to the safetensors file."""
    prefix = read_header(path)
    header, base = json.loads(prefix[8:]), len(prefix)
    graph, kinds = model.graph, onnx.TensorProto

    def refer(key: str, name: str) -> None:
        stored = header[key]
        kind = {"F32": kinds.FLOAT, "I8": kinds.INT8}[stored["dtype"]]
        tensor = graph.initializer.add(name=name, dims=stored["shape"], data_type=kind)
        start, end = stored["data_offsets"]
        tensor.data_location = kinds.EXTERNAL
        place = {"location": WEIGHTS, "offset": base + start, "length": end - start}
        for field, value in place.items():
            tensor.external_data.add(key=field, value=str(value))

    used = {name for node in graph.node for name in node.input}
    for entry in list(graph.input):
        name, key = entry.name, entry.name.removeprefix("network.")
        if key not in header:
            continue
        graph.input.remove(entry)
        if name not in used:
            continue
        if header[key]["dtype"] == "I8" and entry.type.tensor_type.elem_type == kinds.FLOAT:
            # Stored in int8 only to save space: the runtime widens it once, on loading.
            rows, wide, scale = (f"{name}.{part}" for part in ("rows", "wide", "scale"))
            refer(key, rows)
            refer(f"{key}_scale", scale)
            graph.node.insert(0, onnx.helper.make_node("Mul", [wide, scale], [name]))
            graph.node.insert(0, onnx.helper.make_node("Cast", [rows], [wide], to=kinds.FLOAT))
        else:
            refer(key, name)

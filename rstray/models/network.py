"""The whole network: any Hugging Face encoder, with one pass serving segmenter and parser."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rstray.inference.backend import Array, Spread
from rstray.inference.manifest import Architecture, Manifest
from rstray.inference.tokens import SHAPE_COUNT, Window
from rstray.models.bilstm import Bilstm
from rstray.models.encoders import has_fast_bf16, pick_device
from rstray.models.heads import EduPooler, Heads

_GPU_BATCH_TOKENS = 8192
_CPU_BATCH_TOKENS = 1024  # more would not stay in its caches
_BUCKET_BOUNDS = (12, 20, 30, 44, 64)

Batch = tuple[list[int], Array]  # the windows' indices; their ids, shapes and mask, [3, B, T]


class TokenEncoder(nn.Module):
    """Gives each token a vector, and the log-odds that an EDU starts there."""

    def __init__(self, transformer: Any, architecture: Architecture, corpora: int) -> None:
        super().__init__()
        self.transformer = transformer
        # Below an adapter's frozen layers there is no gradient, so nothing is added to the input.
        size = transformer.get_input_embeddings().embedding_dim
        self.input_shapes = None if architecture.lora_rank else nn.Embedding(SHAPE_COUNT, size)
        width = architecture.width
        self.project = nn.Linear(transformer.config.hidden_size, width)
        self.shapes = nn.Embedding(SHAPE_COUNT, width)
        for embedding in filter(None, [self.input_shapes, self.shapes]):
            nn.init.zeros_(embedding.weight)
        self.dropout = nn.Dropout()
        self.boundary = nn.Sequential(
            nn.Linear(2 * width, width), nn.GELU(), nn.Linear(width, corpora or 1)
        )
        self._corpora = corpora
        self.bf16 = False
        self._paired = architecture.encoding == "biedu"
        # XLNet has segments too, with no table of them.
        config = transformer.config
        self._segments = getattr(config, "type_vocab_size", 0) > 1 or config.model_type == "xlnet"

    def forward(
        self, ids: Tensor, shapes: Tensor, mask: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:  # [B, T] -> [B, T, W], and [B, T] or [B, T, corpora]
        inputs = {}
        if self._paired:
            second = (shapes >= SHAPE_COUNT).long()
            shapes = shapes - SHAPE_COUNT * second
            if self._segments:
                inputs["token_type_ids"] = second
        if self.input_shapes:
            words = self.transformer.get_input_embeddings()(ids)
            # The factor slows these rows to the pace of the small embeddings that they join.
            inputs["inputs_embeds"] = words + 0.2 * self.input_shapes(shapes)
        else:
            inputs["input_ids"] = ids
        if self.bf16:
            with torch.autocast(ids.device.type, torch.bfloat16):
                states = self.transformer(**inputs, attention_mask=mask)[0]
        else:
            states = self.transformer(**inputs, attention_mask=mask)[0]
        vectors = self.project(states.float()) + self.shapes(shapes)
        vectors = F.layer_norm(vectors, vectors.shape[2:])
        pairs = torch.cat([torch.cat([vectors[:, :1], vectors[:, :-1]], 1), vectors], 2)
        logits = self.boundary(self.dropout(pairs))
        return vectors, logits if self._corpora else logits[..., 0]

    def set_outputs(self, sources: Sequence[list[int]], corpora: int) -> None:
        """Make each boundary output the mean of some of the present ones."""
        last: Any = self.boundary[-1]
        for name, old in list(last.named_parameters()):
            setattr(last, name, nn.Parameter(torch.stack([old[own].mean(0) for own in sources])))
        last.out_features, self._corpora = len(sources), corpora

    def tensor(self, values: Any, dtype: torch.dtype = torch.int64) -> Tensor:
        return torch.as_tensor(values, dtype=dtype, device=self.project.weight.device)

    def encode(self, windows: Sequence[Window], spread: Spread = map) -> tuple[Tensor, Tensor]:
        """The vectors and log-odds of the windows' own tokens, end to end."""
        tokens = _CPU_BATCH_TOKENS if self.project.weight.is_cpu else _GPU_BATCH_TOKENS
        batches = _window_batches(windows, tokens)
        found: dict[int, tuple[Tensor, Tensor]] = {}
        for indices, outputs in spread(lambda b: (b[0], self(*self.tensor(b[1]))), batches):
            for index, vectors, logits in zip(indices, *outputs, strict=True):
                size, body = len(windows[index].ids), windows[index].body
                found[index] = vectors[:size][body], logits[:size][body]
        all_vectors, all_logits = zip(*(found[index] for index in sorted(found)), strict=True)
        return torch.cat(all_vectors), torch.cat(all_logits)


def _window_batches(windows: Sequence[Window], tokens: int) -> Iterator[Batch]:
    """Windows of like length, padded, about `tokens` at a time."""
    buckets: dict[int, list[int]] = {}
    for index, window in enumerate(windows):
        buckets.setdefault(bisect_left(_BUCKET_BOUNDS, len(window.ids)), []).append(index)
    for members in buckets.values():
        members.sort(key=lambda index: -len(windows[index].ids))
        while members:
            width = len(windows[members[0]].ids)
            rows = max(1, tokens // width)
            own, members = members[:rows], members[rows:]
            yield own, padded([windows[index] for index in own], len(own), width)


def padded(windows: Sequence[Window], rows: int, width: int) -> Array:
    """The windows' ids, shapes and mask, `[3, rows, width]`."""
    inputs = np.zeros((3, rows, width), np.int64)
    inputs[2, :, 0] = 1
    for row, window in enumerate(windows):
        inputs[:, row, : len(window.ids)] = window.ids, window.shapes, window.ids * 0 + 1
    return inputs


class Network(nn.Module):
    """A token encoder; `of` adds a parser's pooler and heads."""

    pooler: EduPooler
    heads: Heads

    def __init__(self, transformer: Any, architecture: Architecture, corpora: int = 0) -> None:
        super().__init__()
        self.encoder = TokenEncoder(transformer, architecture, corpora)

    @classmethod
    def of(cls, manifest: Manifest, transformer: Any) -> Self:
        shape, labels = manifest.architecture, manifest.all_labels
        network = cls(transformer, shape, len(manifest.corpora))
        if manifest.parses:
            network.pooler = EduPooler(shape.width)
            network.heads = Heads(shape.width, len(labels), linear=shape.linear_heads)
        return network

    def place(self, device_name: str, *, bf16: bool = True) -> None:
        """Move to a device. The encoder computes in bf16 if allowed and the hardware has it."""
        device, encoder = pick_device(device_name), self.encoder
        self.to(device)
        encoder.bf16 = (
            bf16 and has_fast_bf16(device) and not isinstance(encoder.transformer, Bilstm)
        )
        if device.type == "cpu":  # where the fused kernel is the slower one
            encoder.transformer.set_attn_implementation("eager")
        for module in encoder.transformer.modules():
            if encoder.bf16 and isinstance(module, nn.Linear) and not module.weight.requires_grad:
                module.to(torch.bfloat16)  # once, and not at every step

    def set_dropout(self, heads: float, encoder: float) -> None:
        for name, module in self.named_modules():
            if isinstance(module, nn.Dropout):
                inside = name.startswith("encoder.transformer.")
                # Dropout on attention weights rules out the fused kernel, so it stays off.
                module.p = 0 if inside and not module.p else encoder if inside else heads

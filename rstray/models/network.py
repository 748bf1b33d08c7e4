"""The whole network: any Hugging Face encoder, with one pass serving segmenter and parser."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from rstray.inference.manifest import Architecture
from rstray.inference.tokens import SHAPE_COUNT, Window
from rstray.models.heads import EduPooler, Heads

_BATCH_TOKENS = 8192


class TokenEncoder(nn.Module):
    """Gives each token a vector, and the log-odds that an EDU starts there."""

    def __init__(self, transformer: Any, architecture: Architecture) -> None:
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
        self.boundary = nn.Sequential(nn.Linear(2 * width, width), nn.GELU(), nn.Linear(width, 1))
        self.bf16 = False

    def forward(
        self, ids: Tensor, shapes: Tensor, mask: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:  # [B, T] -> [B, T, W], [B, T]
        inputs = {"input_ids": ids}
        if self.input_shapes:
            words = self.transformer.get_input_embeddings()(ids)
            # The factor slows these rows to the pace of the small embeddings that they join.
            inputs = {"inputs_embeds": words + 0.2 * self.input_shapes(shapes)}
        if self.bf16:
            with torch.autocast(ids.device.type, torch.bfloat16):
                states = self.transformer(**inputs, attention_mask=mask)[0]
        else:
            states = self.transformer(**inputs, attention_mask=mask)[0]
        vectors = self.project(states.float()) + self.shapes(shapes)
        vectors = F.layer_norm(vectors, vectors.shape[2:])
        pairs = torch.cat([torch.cat([vectors[:, :1], vectors[:, :-1]], 1), vectors], 2)
        return vectors, self.boundary(self.dropout(pairs))[..., 0]

    def encode(self, windows: Sequence[Window]) -> tuple[Tensor, Tensor]:
        """The vectors and log-odds of the windows' own tokens, end to end."""
        device = self.project.weight.device
        vectors, logits = [], []
        size = max(1, _BATCH_TOKENS // max(len(window.ids) for window in windows))
        for start in range(0, len(windows), size):
            batch = windows[start : start + size]
            ids, shapes, mask = (
                pad_sequence([torch.from_numpy(row) for row in rows], batch_first=True).to(device)
                for rows in zip(*((w.ids, w.shapes, w.ids * 0 + 1) for w in batch), strict=True)
            )
            for window, *outputs in zip(batch, *self(ids, shapes, mask), strict=True):
                vectors.append(outputs[0][window.body])
                logits.append(outputs[1][window.body])
        return torch.cat(vectors), torch.cat(logits)


class Network(nn.Module):
    def __init__(self, transformer: Any, architecture: Architecture, label_count: int) -> None:
        super().__init__()
        self.encoder = TokenEncoder(transformer, architecture)
        self.pooler = EduPooler(architecture.width)
        self.heads = Heads(architecture.width, label_count)

    def set_dropout(self, heads: float, encoder: float) -> None:
        for name, module in self.named_modules():
            if isinstance(module, nn.Dropout):
                inside = name.startswith("encoder.transformer.")
                # Dropout on attention weights rules out the fused kernel, so it stays off.
                module.p = 0 if inside and not module.p else encoder if inside else heads

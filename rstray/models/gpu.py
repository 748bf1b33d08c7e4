"""The encoder on a GPU. Decoding takes many small steps, and so stays on the CPU."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from rstray.inference.backend import Array, Backend, Spread
from rstray.inference.tokens import Window
from rstray.models.network import TokenEncoder, padded

_WIDTH_STEP = 32
_ROWS, _MOST_TOKENS = 32, 16384  # of a batch


class GpuBackend:
    """A window's batch has a shape that depends on that window alone. So the same kernels run,
    and a text's result does not depend on its companions."""

    def __init__(self, encoder: TokenEncoder, widest: int, heads: Backend) -> None:
        self._encoder, self._widest, self._heads = encoder.eval(), widest, heads

    @torch.inference_mode()
    def encode(self, windows: Sequence[Window], spread: Spread) -> list[Array]:
        """The vectors are in half precision, since they travel."""
        by_width: dict[int, list[int]] = {}
        for index, window in enumerate(windows):
            by_width.setdefault(self._width(len(window.ids)), []).append(index)
        found: dict[int, list[Array]] = {}
        for width, members in by_width.items():
            rows = max(1, min(_ROWS, _MOST_TOKENS // width))
            for start in range(0, len(members), rows):
                indices = members[start : start + rows]
                # With a spare row, since a batch that has no padding takes another kernel.
                inputs = padded([windows[index] for index in indices], rows + 1, width)
                vectors, logits = self._encoder(*self._encoder.tensor(inputs))
                arrays = [part[: len(indices)].cpu().numpy() for part in (vectors.half(), logits)]
                for row, index in enumerate(indices):
                    size, body = len(windows[index].ids), windows[index].body
                    found[index] = [array[row, :size][body] for array in arrays]
        in_order = (found[index] for index in range(len(windows)))
        return [np.concatenate(parts) for parts in zip(*in_order, strict=True)]

    def bind(self, graph: str, *fixed: Array) -> Callable[..., list[Array]]:
        return self._heads.bind(graph, *fixed)

    def _width(self, length: int) -> int:
        return max(length, min(self._widest, length + -length % _WIDTH_STEP))

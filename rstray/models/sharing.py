"""Keeping a GPU busy: while threads tokenise and decode, their windows share its batches."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future

import numpy as np
import torch

from rstray.inference.backend import Array
from rstray.inference.tokens import Window
from rstray.models.network import GPU_BATCH_TOKENS, TokenEncoder

_WIDTH_STEP = 32

Request = tuple[Window, Future[list[Array]]]


class SharedEncoder:
    """Whichever thread finds the encoder free runs the windows of all that are waiting.

    A window's batch has a shape that depends on that window alone. So the same kernels run, and a
    text's result does not depend on its companions.
    """

    def __init__(self, encoder: TokenEncoder, widest: int) -> None:
        self._encoder, self._widest = encoder, widest
        self._waiting: list[Request] = []
        self._lock = threading.Lock()

    def encode(self, windows: Sequence[Window]) -> list[Array]:
        own: list[Request] = [(window, Future()) for window in windows]
        self._waiting.extend(own)
        with self._lock:
            if not all(future.done() for _, future in own):
                self._run_all([self._waiting.pop() for _ in range(len(self._waiting))])
        return [np.concatenate(parts) for parts in zip(*(f.result() for _, f in own), strict=True)]

    def _run_all(self, requests: list[Request]) -> None:
        buckets: dict[int, list[Request]] = {}
        for request in requests:
            size = len(request[0].ids)
            width = max(size, min(self._widest, size + -size % _WIDTH_STEP))
            buckets.setdefault(width, []).append(request)
        try:
            for width, bucket in buckets.items():
                rows = max(1, GPU_BATCH_TOKENS // width)
                for start in range(0, len(bucket), rows):
                    self._run(bucket[start : start + rows], rows, width)
        except BaseException as error:  # or the other threads would wait for ever
            for _, future in requests:
                if not future.done():
                    future.set_exception(error)

    @torch.inference_mode()
    def _run(self, batch: list[Request], rows: int, width: int) -> None:
        # The spare row is always padded: a batch with no padding would take another kernel.
        inputs = np.zeros((3, rows + 1, width), np.int64)
        inputs[2, :, 0] = 1
        for row, (window, _) in enumerate(batch):
            inputs[:, row, : len(window.ids)] = window.ids, window.shapes, window.ids * 0 + 1
        outputs = self._encoder(*self._encoder.tensor(inputs))
        arrays = [output[: len(batch)].cpu().numpy() for output in outputs]
        for row, (window, future) in enumerate(batch):
            future.set_result([array[row, : len(window.ids)][window.body] for array in arrays])

"""Keeping a GPU busy: while threads tokenise and decode, their windows share its batches."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future

import numpy as np
import torch

from rstray.inference.backend import Array
from rstray.inference.tokens import Window
from rstray.models.network import GPU_BATCH_TOKENS, TokenEncoder, window_batches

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

    @torch.inference_mode()
    def _run_all(self, requests: list[Request]) -> None:
        windows = [window for window, _ in requests]
        try:
            for indices, inputs in window_batches(
                windows, self._width, GPU_BATCH_TOKENS, fixed=True
            ):
                outputs = self._encoder(*self._encoder.tensor(inputs))
                arrays = [output[: len(indices)].cpu().numpy() for output in outputs]
                for row, (window, future) in enumerate(requests[index] for index in indices):
                    future.set_result(
                        [each[row, : len(window.ids)][window.body] for each in arrays]
                    )
        except BaseException as error:  # or the other threads would wait for ever
            for _, future in requests:
                if not future.done():
                    future.set_exception(error)

    def _width(self, length: int) -> int:
        return max(length, min(self._widest, length + -length % _WIDTH_STEP))

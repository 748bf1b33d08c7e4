"""What the parser asks of a runtime, and the answer from ONNX Runtime."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from rstray.inference.tokens import Window, token_count

Array = NDArray[Any]
Spread = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # `map`, maybe threaded


class Backend(Protocol):
    def encode(self, windows: Sequence[Window], spread: Spread) -> list[Array]:
        """The vectors and boundary log-odds of the windows' own tokens, end to end."""

    def bind(self, graph: str, *fixed: Array) -> Callable[..., list[Array]]:
        """One of the network's graphs, with its first inputs fixed."""


class OnnxBackend:
    """Each call runs on one thread and one window.

    Int8 scales activations by the whole tensor, so a window run alone gives the same result
    whatever else is being parsed. Threads work on different windows, which also scales best.
    """

    def __init__(self, folder: Path, graphs: Iterable[str]) -> None:
        self._sessions = {graph: _session(folder, graph) for graph in graphs}

    def encode(self, windows: Sequence[Window], spread: Spread) -> list[Array]:
        run = self.bind("encoder")

        def encode_one(window: Window) -> list[Array]:
            return [rows[0, window.body] for rows in run(window.ids[None], window.shapes[None])]

        if len(windows) == 1:
            return encode_one(windows[0])
        # Filled in place: a list of windows and their concatenation would double a book's memory.
        outputs: list[Array] = []
        total, start = token_count(windows), 0
        for parts in spread(encode_one, windows):
            outputs = outputs or [np.empty((total, *p.shape[1:]), p.dtype) for p in parts]
            for output, part in zip(outputs, parts, strict=True):
                output[start : start + len(part)] = part
            start += len(parts[0])
        return outputs

    def bind(self, graph: str, *fixed: Array) -> Callable[..., list[Array]]:
        session = self._sessions[graph]
        names = [entry.name for entry in session.get_inputs()]
        return lambda *rest: session.run(None, dict(zip(names, (*fixed, *rest), strict=True)))


class CancellableBackend:
    """Checks an event before each window, and before each step of decoding."""

    def __init__(self, backend: Backend, cancelled: threading.Event) -> None:
        self._backend, self._cancelled = backend, cancelled

    def encode(self, windows: Sequence[Window], spread: Spread) -> list[Array]:
        def checked_spread(function: Callable[[Any], Any], values: Iterable[Any]) -> Iterable[Any]:
            return spread(self._checked(function), values)

        outputs: list[Array] = self._checked(self._backend.encode)(windows, checked_spread)
        return outputs

    def bind(self, graph: str, *fixed: Array) -> Callable[..., list[Array]]:
        return self._checked(self._backend.bind(graph, *fixed))

    def _checked(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any) -> Any:
            if self._cancelled.is_set():
                raise CancelledError
            return function(*arguments)

        return run


def _session(folder: Path, graph: str) -> Any:
    # Unless told before its import, ONNX Runtime stores a device id and uploads usage events.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # input sizes seldom repeat
    options.enable_cpu_mem_arena = graph != "context"  # an arena would keep a book's tables
    return onnxruntime.InferenceSession(
        folder / f"{graph}.onnx",
        options,
        providers=["CPUExecutionProvider"],
        disabled_optimizers=["SkipLayerNormFusion"],  # several times slower than its two parts
    )

"""Arithmetic and storage for the small heads that run in NumPy."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save


def product(rows: Any, weights: Any) -> Any:
    """`rows @ weights`, a row at a time. For a whole matrix, NumPy wakes threads that then spin on
    the cores that the encoder needs."""
    return (rows[:, None] @ weights)[:, 0]


def read_head(path: Path) -> tuple[dict[str, Any], Any]:
    """Its arrays, and the names of its outputs."""
    file = safe_open(path, "numpy")
    arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    return _with_floats_as(np.float32, arrays), json.loads(file.metadata()["names"])


def write_head(path: Path, arrays: Mapping[str, Any], names: Any) -> None:
    path.write_bytes(save(_with_floats_as(np.float16, arrays), {"names": json.dumps(names)}))


def _with_floats_as(kind: type, arrays: Mapping[str, Any]) -> dict[str, Any]:
    return {name: x.astype(kind) if x.dtype.kind == "f" else x for name, x in arrays.items()}

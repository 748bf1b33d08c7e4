"""Quantising weights in NumPy, so that a trained model runs on ONNX Runtime without torch.

Such a model's folder has its export's graphs, and a plan of the export's weights. The plan holds
the small tensors. Each matrix is made from the model's own, or from its base's and its adapter.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from safetensors import safe_open

from rstray import storage
from rstray.core.errors import ModelError
from rstray.inference import base
from rstray.inference.backend import Array
from rstray.inference.manifest import PLAN, WEIGHTS, Manifest

# On x86 without VNNI, two products of an 8-bit input and a weight are added in 16 bits.
# Weights within 64 cannot overflow that: 2 * 255 * 64 < 2**15.
LINEAR_LIMIT = 64
STORAGE_LIMIT = 127  # of a matrix that is widened again before it is used
LORA_SCALE = 2
_BLOCK = 1 << 24  # weights at a time: a multilingual vocabulary's matrix takes a gigabyte


def quantise(rows: Array, limit: int) -> tuple[Array, Array]:
    """Whole numbers within the limit, and each row's scale."""
    scale = np.maximum(np.abs(rows).max(1), np.float32(1e-12)) / np.float32(limit)
    return np.rint(rows / scale[:, None]).astype(np.int8), scale


def read_header(path: Path) -> bytes:
    """A safetensors file's first bytes: their count, and the JSON that places each tensor."""
    with path.open("rb") as file:
        size = file.read(8)
        return size + file.read(int.from_bytes(size, "little"))


@contextmanager
def exported(folder: Path, manifest: Manifest) -> Iterator[Path]:
    """The model's export. An adapter's is large and slow to make, so it is kept in the cache."""
    if manifest.exported:
        yield folder
    elif manifest.base:
        version = json.dumps([manifest.checksums, manifest.base.checksums]).encode()
        yield storage.cached(version, lambda draft: _build(folder, manifest, draft), _is_whole)
    else:
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            _build(folder, manifest, Path(scratch))
            yield Path(scratch)


def _is_whole(folder: Path) -> bool:
    with suppress(ModelError):
        return bool(Manifest.read(folder))
    return False


def _build(folder: Path, manifest: Manifest, out: Path) -> None:
    plan, own = (safe_open(folder / name, "numpy") for name in (PLAN, WEIGHTS))
    header, sources = plan.metadata()["header"], json.loads(plan.metadata()["sources"])
    places = json.loads(header)
    frozen = base.fetch(manifest.architecture.encoder, manifest.base) if manifest.base else folder

    def matrix(name: str) -> Array:
        if name not in sources:
            return _floats(own, name)
        file, key = sources[name]
        weight, layer = _floats(safe_open(frozen / file, "numpy"), key), name.removesuffix("weight")
        if (down := f"{layer}lora_A.default.weight") in own.keys():  # noqa: SIM118
            up = _floats(own, f"{layer}lora_B.default.weight")
            weight = weight + LORA_SCALE * up @ _floats(own, down)
        return weight

    def tensors() -> Iterator[tuple[str, Array]]:
        stored = set(plan.keys())
        yield from ((key, plan.get_tensor(key)) for key in stored)
        for key in (key for key in places.keys() - stored if places[key]["dtype"] == "I8"):
            name = key.removesuffix("_columns")
            evening = plan.get_tensor(f"{name}_inputs") if f"{name}_inputs" in stored else 1
            limit = STORAGE_LIMIT if name == key else LINEAR_LIMIT
            whole = matrix(name)
            blocks = np.array_split(whole, 1 + whole.size // _BLOCK)
            quantised = (quantise(block / evening, limit) for block in blocks)
            rows, scale = map(np.concatenate, zip(*quantised, strict=True))
            yield from ((key, rows if name == key else rows.T), (f"{name}_scale", scale))

    # The graphs point at fixed offsets, so each tensor goes where the export had it.
    with (out / WEIGHTS).open("wb") as file:
        start = file.write(len(header).to_bytes(8, "little") + header.encode())
        for key, tensor in tensors():
            file.seek(start + places[key]["data_offsets"][0])
            file.write(tensor.tobytes())
    for name in (manifest.tokenizer, *(f"{graph}.onnx" for graph in manifest.graphs)):
        shutil.copyfile(folder / name, out / name)
    replace(manifest, base=None).write(out)


def _floats(file: Any, key: str) -> Array:
    tensor: Array = file.get_tensor(key).astype(np.float32, copy=False)
    return tensor

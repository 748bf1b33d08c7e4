"""The plan from which `inference.int8` makes a trained model's export again, without torch."""

import json
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save

from rstray.inference import base
from rstray.inference.int8 import read_header
from rstray.inference.manifest import WEIGHTS
from rstray.models.model import Model


def make_plan(model: Model, export: Path) -> bytes:
    """It holds every tensor of the export that is not a quantised matrix of known origin."""
    sources = _sources(model)
    known = {*sources, *model.own_weights()}
    weights = safe_open(export / WEIGHTS, "pt")
    keys = set(weights.keys())
    for key in [key for key in keys if weights.get_slice(key).get_dtype() == "I8"]:
        if (name := key.removesuffix("_columns")) in known:
            keys -= {key, f"{name}_scale"}
    header = read_header(export / WEIGHTS)[8:].decode()
    metadata = {"header": header, "sources": json.dumps(sources, separators=(",", ":"))}
    return save({key: weights.get_tensor(key) for key in keys}, metadata)


def _sources(model: Model) -> dict[str, tuple[str, str]]:
    """The file and key of each matrix of an adapter's base.

    Transformers renames tensors as it loads them, so they are matched by their values.
    """
    if not (pinned := model.manifest.base):
        return {}
    folder, own = base.fetch(model.manifest.architecture.encoder, pinned), model.own_weights()
    wanted = {
        name.replace(".base_layer.", "."): weight
        for name, weight in model.network.state_dict().items()
        if name not in own and weight.ndim == 2
    }
    found: dict[str, tuple[str, str]] = {}
    for file in (name for name in pinned.checksums if name.endswith(".safetensors")):
        stored = safe_open(folder / file, "pt")
        for key in stored.keys():  # noqa: SIM118
            if stored.get_slice(key).get_dtype() in ("F32", "F16"):  # which NumPy can read
                tensor = stored.get_tensor(key).float()
                found |= {name: (file, key) for name in wanted if torch.equal(wanted[name], tensor)}
    return found

"""Where a model runs on a cluster: on which device, and on how many workers."""

import os
from collections import Counter
from dataclasses import replace
from importlib.util import find_spec

from rstray import storage
from rstray.core.errors import ModelError, UsageError
from rstray.distributed.cluster import capacity, require
from rstray.inference.manifest import WEIGHTS, Manifest
from rstray.inference.parser import Parser
from rstray.inference.runtime import Runtime
from rstray.loading import load, locate, portable_name

_WEIGHT_PASSES = 1.1e12  # a core's characters a second, times the model's weights
_ADAPTER_BASE_WEIGHTS = 4e8
_LEAST_WEIGHTS = 3e7  # below this, the time goes elsewhere


def gpu_variables(runtime: Runtime) -> dict[str, str]:
    """For `cuda:N`, a private cluster is shown only that GPU."""
    if not (number := runtime.device.partition("cuda:")[2]).isdecimal():
        return {}
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    if any(visible) and int(number) >= len(visible):
        raise UsageError(f"there is no {runtime.device}: CUDA_VISIBLE_DEVICES names {len(visible)}")
    return {"CUDA_VISIBLE_DEVICES": visible[int(number)] if any(visible) else number}


def for_workers(runtime: Runtime, manifest: Manifest, *, embedded: bool = False) -> Runtime:
    """The settings for a Ray worker, which has another working folder and what it has reserved."""
    device = "cuda" if embedded and gpu_variables(runtime) else runtime.device
    if device == "auto":
        gains = not manifest.exported and capacity()["GPU"] and find_spec("torch")
        device = "cuda" if gains else "cpu"
    if device not in ("cpu", "cuda"):
        raise UsageError(f"the cluster gives out the devices: use auto, cpu or cuda, not {device}")
    threads = runtime.threads or 1
    require({"CPU": threads, "GPU": device == "cuda"})
    return replace(runtime, model=portable_name(runtime.model), device=device, threads=threads)


def most_workers(runtime: Runtime) -> int:
    """How many the cluster can ever hold."""
    return fitting(runtime, capacity())


def fitting(runtime: Runtime, has: Counter[str]) -> int:
    count = has["CPU"] // runtime.threads
    return max(1, int(min(count, has["GPU"]) if runtime.device == "cuda" else count))


def load_on_worker(runtime: Runtime) -> Parser:
    if os.path.isabs(runtime.model) and not storage.names(runtime.model):
        raise ModelError(
            f"a worker cannot see the model {runtime.model}, which may be on the head alone: put "
            "it on S3, or on a disk that all nodes share"
        )
    return load(**vars(runtime))


def characters_a_second(runtime: Runtime, manifest: Manifest) -> float:
    """A rough speed of one worker on the CPU, from the size of its model."""
    if manifest.architecture.lora_rank:
        weights = _ADAPTER_BASE_WEIGHTS
    else:
        size = (locate(runtime.model) / WEIGHTS).stat().st_size
        weights = size if manifest.exported else size / 2
    return runtime.threads * _WEIGHT_PASSES / max(weights, _LEAST_WEIGHTS)

"""From a model's name to its folder, and from the folder to a parser."""

import ctypes.util
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from rstray import storage
from rstray.core.errors import ModelError
from rstray.inference import int8
from rstray.inference.backend import OnnxBackend
from rstray.inference.manifest import MANIFEST, TOKENIZER, Manifest
from rstray.inference.parser import Parser
from rstray.inference.runtime import Runtime
from rstray.inference.tokens import Splitter
from rstray.streams import core_count

BUNDLED = Path(__file__).parent / "inference" / "bundled"
_BUNDLED_NAMES = ("fast", "accurate")
_GPU_DOCUMENTS = 32  # in flight at once
_TRAIN_EXTRA = {"torch", "transformers", "peft", "onnx", "onnxscript"}
_TRAIN_EXTRA |= {"deepspeed", "tensorboardX"}


def load(
    model: str | os.PathLike[str] = Runtime.model,
    *,
    device: str = Runtime.device,
    threads: int = Runtime.threads,
    any_language: bool = False,
    corpus: str = Runtime.corpus,
) -> Parser:
    """Load `fast`, `accurate`, a folder, an `s3://` URI or a Hugging Face hub name.

    On the CPU, a model runs in int8 without torch. With `device="auto"`, one that is not exported,
    such as `accurate`, takes a GPU if torch has one. `threads` defaults to all cores.
    `any_language` parses text that is plainly in a language that the model does not know.
    `corpus` picks one of the corpora that a segmenter has learnt from.
    """
    Runtime(threads=threads)  # checks it
    folder = locate(model)
    manifest = Manifest.read(folder)
    if device == "auto":
        device = "cuda" if not manifest.exported and _has_gpu() else "cpu"
    if manifest.has_graphs and device == "cpu":
        with int8.exported(folder, manifest) as export:
            backend = OnnxBackend(export, manifest.graphs)
        return Parser(
            manifest,
            Splitter.read(folder / TOKENIZER, manifest.architecture.window),
            backend,
            threads=threads or core_count(),
            any_language=any_language,
            corpus=corpus,
        )
    with needs_train_extra(f"the model {model}" if device == "cpu" else f"device {device}"):
        import torch

        from rstray.models.model import Model

        loaded = Model.load(folder)
    if threads:
        torch.set_num_threads(threads)
    loaded.network.place(device)
    on_gpu = loaded.device.type == "cuda"
    if on_gpu and manifest.parses:  # decoding takes many small steps, each of which would wait
        loaded.network.pooler.cpu()
        loaded.network.heads.cpu()
    documents = _GPU_DOCUMENTS if on_gpu else 1
    return loaded.parser(any_language=any_language, corpus=corpus, threads=documents)


def _has_gpu() -> bool:
    """Torch takes seconds to import, so it is asked only where NVIDIA's driver is installed."""
    if not (ctypes.util.find_library("cuda") and find_spec("torch")):
        return False
    import torch

    return torch.cuda.is_available()


def locate(model: str | os.PathLike[str]) -> Path:
    """The local folder of a model, which is downloaded if need be."""
    if isinstance(model, str) and model in _BUNDLED_NAMES:
        return BUNDLED / model
    name = os.fspath(model)
    if storage.is_s3(name):
        run = storage.join(name, "model")
        return _fetch(run if storage.has_content(storage.join(run, MANIFEST)) else name)
    path = Path(name).expanduser()
    if path.exists():
        return path / "model" if (path / "model" / MANIFEST).exists() else path  # a training run
    if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) or path.parent.exists():
        raise ModelError(
            f"no model {name!r}: give fast, accurate, a folder, s3://... or a hub name"
        )
    import huggingface_hub

    try:
        huggingface_hub.hf_hub_download(name, MANIFEST)  # so that no other kind of model downloads
        return Path(huggingface_hub.snapshot_download(name))
    except (OSError, ValueError, huggingface_hub.errors.EntryNotFoundError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise ModelError(f"{name} is neither a folder nor an rstray hub model: {reason}") from error


def portable(runtime: Runtime) -> Runtime:
    """The same settings for a Ray worker, which has another working folder and one core."""
    local = runtime.model not in _BUNDLED_NAMES and os.path.exists(
        os.path.expanduser(runtime.model)
    )
    model = str(locate(runtime.model).resolve()) if local else runtime.model
    return replace(runtime, model=model, threads=runtime.threads or 1)


@contextmanager
def needs_train_extra(subject: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in _TRAIN_EXTRA:
            raise
        raise ModelError(
            f"{subject} needs the train extra ({error.name} is missing): "
            "in the rstray checkout, run pip install '.[train]'"
        ) from error


def _fetch(uri: str) -> Path:
    manifest = storage.read(storage.join(uri, MANIFEST))
    names = [MANIFEST]
    with suppress(json.JSONDecodeError, KeyError):  # reading the folder reports these
        names += json.loads(manifest)["checksums"]

    def fill(draft: Path) -> None:
        storage.download(uri, names, draft)
        try:
            Manifest.read(draft)
        except ModelError as error:
            raise ModelError(str(error).replace(str(draft), uri.rstrip("/"))) from error

    return storage.cached(manifest, fill)

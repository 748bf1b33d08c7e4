"""From a model's name to its folder, and from the folder to a parser."""

import ctypes.util
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path

from rstray import storage
from rstray.core.errors import ModelError
from rstray.inference import int8
from rstray.inference.backend import Backend, OnnxBackend
from rstray.inference.manifest import MANIFEST, Manifest
from rstray.inference.parser import Parser
from rstray.inference.routing import AUTO, Router, joint_manifest
from rstray.inference.runtime import Runtime
from rstray.inference.signals import SignalHead
from rstray.inference.tokens import Splitter
from rstray.streams import core_count

BUNDLED = Path(__file__).parent / "inference" / "bundled"
_BUNDLED_NAMES = ("fast", "accurate", "multilingual")
_ROUTED = ("fast", "multilingual")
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
    """Load `fast`, `accurate`, `multilingual`, a folder, an `s3://` URI or a hub name.

    `auto` gives English to `fast` and other languages to `multilingual`.
    On the CPU, a model runs in int8 without torch. With `device="auto"`, one that is not exported,
    such as `accurate`, takes a GPU if torch has one. `threads` defaults to all cores.
    `any_language` parses text that is plainly in a language that the model does not know.
    `corpus` picks one of the corpora that the model has learnt from, with its EDUs and relations.
    """
    runtime = Runtime(
        model=portable_name(model),
        device=device,
        threads=threads,
        any_language=any_language,
        corpus=corpus,
    )
    if model == AUTO:
        return _router(runtime)
    folder = locate(model)
    manifest = Manifest.read(folder)
    if device == "auto":
        device = "cuda" if not manifest.exported and _has_gpu() else "cpu"
    in_int8 = manifest.has_graphs and device == "cpu"
    if in_int8:
        backend: Backend = _onnx_backend(folder, manifest, manifest.graphs)
    else:
        with needs_train_extra(f"the model {model}" if device == "cpu" else f"device {device}"):
            backend = _torch_backend(folder, manifest, device, threads)
    return Parser(
        manifest,
        Splitter.read(folder / manifest.tokenizer, manifest.architecture.window),
        backend,
        threads=(threads or core_count()) if in_int8 else 1,
        batched=device != "cpu",
        any_language=any_language,
        corpus=corpus,
        signal_head=SignalHead.read(folder, manifest),
        reload=partial(_reload, runtime, manifest.fingerprint),
    )


def read_manifest(model: str | os.PathLike[str]) -> Manifest:
    if model == AUTO:
        return joint_manifest(*map(read_manifest, _ROUTED))
    return Manifest.read(locate(model))


def _router(runtime: Runtime) -> Router:
    (manifest := read_manifest(AUTO)).check_corpus(runtime.corpus)
    english, other = (
        partial(load, **vars(replace(runtime, model=name, any_language=True))) for name in _ROUTED
    )
    return Router(manifest, english(), other, partial(_reload, runtime, manifest.fingerprint))


@lru_cache(maxsize=4)
def _reload(runtime: Runtime, fingerprint: str) -> Parser:
    """A pickle names its model. A process loads that once, however many tasks bring the pickle."""
    parser = load(**vars(runtime))
    if parser.manifest.fingerprint != fingerprint:
        raise ModelError(f"{runtime.model} is not the model that this parser was pickled with")
    return parser


def portable_name(model: str | os.PathLike[str]) -> str:
    """The model's name for a process that has another working folder."""
    name = os.fspath(model)
    if model in (*_BUNDLED_NAMES, AUTO) or not os.path.exists(path := os.path.expanduser(name)):
        return name
    return os.path.abspath(path)


def _onnx_backend(folder: Path, manifest: Manifest, graphs: Sequence[str]) -> Backend:
    with int8.exported(folder, manifest) as export:
        return OnnxBackend(export, graphs)


def _torch_backend(folder: Path, manifest: Manifest, device: str, threads: int) -> Backend:
    import torch

    from rstray.models.backend import TorchBackend
    from rstray.models.gpu import GpuBackend
    from rstray.models.model import Model

    if threads:
        torch.set_num_threads(threads)
    network = Model.load(folder).network.eval()
    network.place(device)
    whole = TorchBackend(network, manifest)
    if device == "cpu":
        return whole
    for part in (network.pooler, network.heads) if manifest.parses else ():
        part.cpu()
    heads = _onnx_backend(folder, manifest, manifest.graphs[1:]) if manifest.has_graphs else whole
    return GpuBackend(network.encoder, manifest.architecture.window, heads)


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
    if model == AUTO:
        raise ModelError(f"auto is two models, and one is needed here: use {' or '.join(_ROUTED)}")
    name = os.fspath(model)
    if storage.is_s3(name):
        run = storage.join(name, "model")
        return _fetch(run if storage.has_content(storage.join(run, MANIFEST)) else name)
    path = Path(name).expanduser()
    if path.exists():
        return path / "model" if (path / "model" / MANIFEST).exists() else path  # a training run
    if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) or path.parent.exists():
        raise ModelError(
            f"no model {name!r}: give {', '.join(_BUNDLED_NAMES)}, auto, a folder, s3://... "
            "or a hub name"
        )
    import huggingface_hub

    try:
        huggingface_hub.hf_hub_download(name, MANIFEST)  # so that no other kind of model downloads
        return Path(huggingface_hub.snapshot_download(name))
    except (OSError, ValueError, huggingface_hub.errors.EntryNotFoundError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise ModelError(f"{name} is neither a folder nor an rstray hub model: {reason}") from error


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

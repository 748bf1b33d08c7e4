"""A training run's folder, on a disk or on S3."""

import io
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, Self

from rstray import storage
from rstray.core.errors import ModelError, UsageError
from rstray.inference.folders import replacing
from rstray.inference.manifest import MANIFEST
from rstray.storage.claims import NEW_FOLDER, Claim
from rstray.storage.hashing import checksum

if TYPE_CHECKING:
    from rstray.models.model import Model

SETTINGS, CHECKPOINT, _FINISHED = "settings.json", "checkpoint.pt", "finished"
PRETRAINING = "pretraining.json"  # beside an encoder that we have made
ENCODER_WEIGHTS = "model.safetensors"
CHECKPOINT_VERSION = 1
_DRAFT = "_rstray"  # on S3, marks a model as ours before its manifest has arrived


def begun_with(out: str) -> dict[str, Any] | None:
    """The settings of the run that has begun in this folder, if one has."""
    names = storage.names(out)
    stored = _claim(out).read(names)
    return stored if len(names) > 1 else None


def _claim(out: str) -> Claim:
    return Claim(out, SETTINGS, "a training run")


@dataclass(frozen=True)
class RunFolder:
    location: str
    record: str  # the name of the JSON file that holds the best dev scores

    @classmethod
    def claim(cls, out: str, record: str, *groups: Any, **more: Any) -> Self:
        """Record a run's settings, or make sure that the run to resume had the same."""
        settings = {name: value for group in groups for name, value in asdict(group).items()} | more
        if storage.has_content(made := storage.join(settings["encoder"], PRETRAINING)):
            settings["version of its encoder"] = checksum(storage.read(made))
        if (stored := begun_with(out)) is None:
            _claim(out).write(settings)
        else:
            # A setting that an earlier release lacked was at its default.
            defaults = {field.name: field.default for group in groups for field in fields(group)}
            earlier = settings | defaults | {"task": "parser"} | stored
            del settings["save_every"]  # which is free to change
            _claim(out).require_same(earlier, settings)
        return cls(storage.absolute(out), record)

    def path(self, name: str) -> str:
        return storage.join(self.location, name)

    def has(self, name: str) -> bool:
        return storage.has_content(self.path(name))

    @property
    def finished(self) -> bool:
        return self.has(_FINISHED)

    def finish(self) -> None:
        storage.write(self.path(_FINISHED), b"\n")

    def best_scores(self) -> dict[str, float]:
        """Those of the stored model or encoder, which must be whole."""
        remedy = f"to train again, {NEW_FOLDER}"
        if not self.has(self.record):
            raise ModelError(f"{self.path(self.record)} is missing: {remedy}")
        record = storage.read_json(self.path(self.record), remedy)
        checksums = record.get("checksums") or {ENCODER_WEIGHTS: record.get("weights")}
        for name, expected in checksums.items():
            name = str(PurePosixPath(self.record).with_name(name))
            if not self.has(name) or checksum(storage.read(self.path(name))) != expected:
                raise ModelError(f"{self.path(name)} is missing or damaged: {remedy}")
        return dict(record["scores"]["dev"])

    def write_checkpoint(self, state: dict[str, Any]) -> None:
        import torch

        with storage.writing(self.path(CHECKPOINT)) as stream:
            torch.save({"format_version": CHECKPOINT_VERSION, **state}, stream)

    def checkpoint_step(self) -> int:
        """The checkpoint's step, without reading its weights."""
        import torch

        if not self.has(CHECKPOINT):
            return 0
        with storage.reading(storage.find(self.path(CHECKPOINT))[0][0]) as stream:
            return int(torch.load(stream, "meta", weights_only=True)["progress"]["step"])

    def read_checkpoint(self) -> dict[str, Any] | None:
        import torch

        if CHECKPOINT not in storage.names(self.location):
            return None
        path = self.path(CHECKPOINT)
        stream = io.BytesIO(storage.read(path))
        try:
            # Torch writes a ZIP file with checksums, but does not check them.
            if damaged := zipfile.ZipFile(stream).testzip():
                raise zipfile.BadZipFile(damaged)
            stream.seek(0)
            state: dict[str, Any] = torch.load(stream, map_location="cpu", weights_only=True)
        except Exception as error:  # torch names no narrower kind
            raise UsageError(f"{path} is damaged: remove it to train from the start") from error
        if state["format_version"] != CHECKPOINT_VERSION:
            raise UsageError(f"{path} is from a newer rstray: upgrade rstray to resume it")
        return state


def keep_model(model: "Model", out: str, **changes: Any) -> None:
    """Store a run's best model so far, with these changes to its manifest."""
    with model_draft(storage.join(out, "model")) as draft:
        replace(model, manifest=replace(model.manifest, **changes)).write(draft)


@contextmanager
def uploading(location: str, last: str) -> Iterator[Path]:
    """A scratch folder whose files are then copied to `location`, the one named `last` last."""
    with tempfile.TemporaryDirectory() as scratch:
        yield Path(scratch)
        for path in sorted(Path(scratch).iterdir(), key=lambda path: path.name == last):
            storage.write(storage.join(location, path.name), path.read_bytes())


@contextmanager
def model_draft(location: str) -> Iterator[Path]:
    """A folder that becomes the model at `location`. Only a model is ever replaced."""
    if not storage.is_s3(location):
        with replacing(Path(location)) as draft:
            yield draft
        return
    names = storage.names(location)
    if names and MANIFEST not in names and _DRAFT not in names:
        raise UsageError(f"{location} holds files that are not a model's: choose a new folder")
    with uploading(location, MANIFEST) as draft:
        yield draft
        storage.create(storage.join(location, _DRAFT), b"\n")

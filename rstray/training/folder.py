"""A training run's folder, on a disk or on S3."""

import hashlib
import io
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import torch

from rstray import storage
from rstray.core.errors import UsageError
from rstray.inference.manifest import MANIFEST
from rstray.models.model import Model, replacing

SETTINGS, CHECKPOINT, _FINISHED = "settings.json", "checkpoint.pt", "finished"
PRETRAINING = "pretraining.json"  # beside an encoder that we have made
CHECKPOINT_VERSION = 1
_DRAFT = "_rstray"  # on S3, marks a model as ours before its manifest has arrived
_FREE_TO_CHANGE = ("save_every",)


@dataclass(frozen=True)
class RunFolder:
    location: str
    record: str  # the name of the JSON file that holds the best dev scores

    @classmethod
    def claim(cls, out: str, record: str, *groups: Any, **more: Any) -> Self:
        """Record a run's settings, or make sure that the run to resume had the same."""
        folder = cls(storage.absolute(out), record)
        if os.path.isfile(out):
            raise UsageError(f"{out} is a file, and a run needs a folder")
        storage.check_reachable(out)
        settings = {name: value for group in groups for name, value in asdict(group).items()}
        settings = json.loads(json.dumps(settings | more))
        if storage.has_content(made := storage.join(settings["encoder"], PRETRAINING)):
            settings["version of its encoder"] = hashlib.sha256(storage.read(made)).hexdigest()
        if SETTINGS in (names := storage.names(out)):
            # A setting that an earlier release lacked was at its default.
            earlier = {field.name: field.default for group in groups for field in fields(group)}
            earlier |= {"task": "parser"} | json.loads(storage.read(folder.path(SETTINGS)))
            for name, value in settings.items() if len(names) > 1 else ():  # else it never began
                if earlier.get(name, value) != value and name not in _FREE_TO_CHANGE:
                    raise UsageError(f"{out} holds a run with another {name}: use a new folder")
        elif names:
            raise UsageError(f"{out} is not empty, and is not a training run: use a new folder")
        with storage.writing(folder.path(SETTINGS)) as stream:
            stream.write(json.dumps(settings, indent=1).encode() + b"\n")
        return folder

    def path(self, name: str) -> str:
        return storage.join(self.location, name)

    def has(self, name: str) -> bool:
        return storage.has_content(self.path(name))

    @property
    def finished(self) -> bool:
        return self.has(_FINISHED) and self.has(self.record)

    def finish(self) -> None:
        with storage.writing(self.path(_FINISHED)) as stream:
            stream.write(b"\n")

    def best_scores(self) -> dict[str, float]:
        return dict(json.loads(storage.read(self.path(self.record)))["scores"]["dev"])

    def write_checkpoint(self, state: dict[str, Any]) -> None:
        with storage.writing(self.path(CHECKPOINT)) as stream:
            torch.save({"format_version": CHECKPOINT_VERSION, **state}, stream)

    def read_checkpoint(self) -> dict[str, Any] | None:
        if not self.has(CHECKPOINT):
            return None
        path = self.path(CHECKPOINT)
        stream = io.BytesIO(storage.read(path))
        try:
            state: dict[str, Any] = torch.load(stream, map_location="cpu", weights_only=True)
        except Exception as error:  # torch names no narrower kind
            raise UsageError(f"{path} is damaged: remove it to train from the start") from error
        if state["format_version"] != CHECKPOINT_VERSION:
            raise UsageError(f"{path} is from a newer rstray: upgrade rstray to resume it")
        return state


def keep_model(model: Model, out: str, **changes: Any) -> None:
    """Store a run's best model so far, with these changes to its manifest."""
    with model_draft(storage.join(out, "model")) as draft:
        replace(model, manifest=replace(model.manifest, **changes)).write(draft)


@contextmanager
def uploading(location: str, last: str) -> Iterator[Path]:
    """A scratch folder whose files are then copied to `location`, the one named `last` last."""
    with tempfile.TemporaryDirectory() as scratch:
        yield Path(scratch)
        for path in sorted(Path(scratch).iterdir(), key=lambda path: path.name == last):
            with storage.writing(storage.join(location, path.name)) as stream:
                stream.write(path.read_bytes())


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

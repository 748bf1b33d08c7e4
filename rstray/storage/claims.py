"""Claiming a folder for one piece of work, so that only the same work resumes in it."""

import json
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from rstray import storage
from rstray.core.errors import UsageError

NEW_FOLDER = "use a new folder"


@dataclass(frozen=True)
class Claim:
    """The JSON file `name`, which says what work `folder` holds."""

    folder: str
    name: str
    kind: str  # of work, as messages call it

    @property
    def location(self) -> str:
        return storage.join(self.folder, self.name)

    def read(self, names: Collection[str]) -> dict[str, Any] | None:
        """The claim, given the `names` in the folder; None if there are none."""
        if os.path.isfile(self.folder):
            raise UsageError(f"{self.folder} is a file, and {self.kind} needs a folder")
        if self.name in names:
            return storage.read_json(self.location, NEW_FOLDER)
        if names:
            raise UsageError(f"{self.folder} is not empty, and is not {self.kind}: {NEW_FOLDER}")
        return None

    def require_same(self, stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
        """A setting that is not stored counts as None."""
        for name, value in wanted.items():
            # As it would be stored: JSON has lists for tuples.
            if stored.get(name) not in (value, json.loads(json.dumps(value))):
                raise UsageError(f"{self.folder} holds a run with another `{name}`: {NEW_FOLDER}")

    def create(self, content: Mapping[str, Any]) -> bool:
        """False if another process has claimed the folder first."""
        return storage.create(self.location, _encode(content))

    def write(self, content: Mapping[str, Any]) -> None:
        storage.write(self.location, _encode(content))


def _encode(content: Mapping[str, Any]) -> bytes:
    return json.dumps(content, indent=1).encode() + b"\n"

"""Where a bulk run writes: its output folder, which is also its record of what is done.

`_manifest.json` claims the folder for one model and one set of settings. Each run that brings new
files adds a plan, before any work.
"""

import base64
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from rstray import storage
from rstray.core.errors import StorageError, UsageError
from rstray.core.record import Failure, without_fields
from rstray.distributed.data.inputs import Shard
from rstray.document import Document, Item
from rstray.formats.bulk_folder import (
    MANIFEST,
    PLANS,
    STAGING,
    SUCCESS,
    BulkFolder,
    failures_name,
    part_name,
)
from rstray.formats.catalogue import Style
from rstray.formats.sources import Source
from rstray.formats.tables import parquet
from rstray.formats.writing import Writer
from rstray.inference.manifest import Manifest
from rstray.storage.claims import NEW_FOLDER, Claim

FORMAT_VERSION = 2
_ADDED_IN_2 = ("blocks", "sentence_starts")  # the record's fields that parts of format 1 lack
_UNREAD = "unread"  # stands for a part's name in the failures of files that no plan has


@dataclass(frozen=True)
class PartWriter:
    """What a worker needs of the ledger."""

    out: str
    writer: Writer
    retried: frozenset[str]  # the parts that are there, and are written again
    failed: frozenset[str]  # the parts that have a file of failures

    def write(self, name: str, results: Sequence[Item]) -> None:
        """Whatever marks the part as done goes last: its file, or on a retry its failures."""
        failures = [item for item in results if isinstance(item, Failure)]
        if name not in self.retried:
            _write_failures(self.out, name, failures, replacing=name in self.failed)
        with storage.writing(storage.join(self.out, f"{name}.{self.writer.format}")) as stream:
            self.writer.to_stream((item for item in results if isinstance(item, Document)), stream)
        if name in self.retried:
            _write_failures(self.out, name, failures, replacing=True)


class Ledger:
    """Opening one only reads, and refuses a folder that belongs to something else."""

    def __init__(self, out: str, model: Manifest, settings: dict[str, Any]) -> None:
        self.out, self._model, self._settings = out, model, settings
        self._claim, self._sizes = Claim(out, MANIFEST, "a bulk run's output"), storage.sizes(out)
        own = [name for name in self._sizes if not name.startswith(f"{STAGING}/")]
        self._version = FORMAT_VERSION
        self.device: str | None = None  # that the folder was begun on; format 1 does not say
        if stored := self._claim.read(own):
            self._check(stored)
        folder = BulkFolder(out, self._sizes)
        self.shards: list[Shard] = []
        self.types: parquet.Types = {}
        self._plan_count = len(folder.plans)
        for plan in folder.plans:
            schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(plan["columns"])))
            self.types = dict(zip(schema.names, schema.types, strict=True))
            self.shards += map(Shard.from_json, plan["shards"])
        failures = {part: folder.failures(part) for part in folder.rows}
        written = {
            part: rows for part, rows in folder.rows.items() if folder.is_written(part, rows)
        }
        self._failed = frozenset(part for part in failures if failures[part])
        self._retried = frozenset(p for p in written if any(f.get("retry") for f in failures[p]))
        self._done = {part: rows for part, rows in written.items() if part not in self._retried}
        self.done_rows = sum(self._done.values())
        self.done_failures = sum(len(failures[part]) for part in self._done)

    @property
    def _without(self) -> tuple[str, ...]:
        """All the parts of a folder have one schema, so one of format 1 goes on in that format."""
        return _ADDED_IN_2 if self._version == 1 else ()

    @property
    def is_planned(self) -> bool:
        return self._plan_count > 0

    @property
    def next_shard(self) -> int:
        return self.shards[-1].number + 1 if self.shards else 0

    def new_sources(self, sources: Sequence[Source]) -> list[Source]:
        """The files that no plan has. Planned ones must be there, and unchanged."""
        fresh = {source.file.location: source for source in sources}
        ids = set()
        for file, _, id, extent in (source for shard in self.shards for source in shard.sources):
            if extent and extent.start:  # a later share of a file that has been checked
                continue
            now = fresh.pop(file.location, None)
            if not file.version:  # it was a broken link, and may lead somewhere by now
                fresh.pop(storage.absolute(file.location), None)
            elif not now or (now.file.size, now.file.version) != (file.size, file.version):
                state = "has changed since" if now else "is not among these inputs"
                raise UsageError(
                    f"{self.out} holds a run over {file.location}, which {state}: {NEW_FOLDER}"
                )
            ids.add(id)
        return [s._replace(id=s.file.location) if s.id in ids else s for s in fresh.values()]

    def begin(
        self, shards: Sequence[Shard], types: parquet.Types, unread: list[Failure], device: str
    ) -> None:
        """Mark the folder as unfinished, and add a plan for any new shards."""
        types = without_fields(types, self._without)
        merged = parquet.settled(parquet.merge_types(self.types, types))
        if self.is_planned and merged != self.types:
            name = next(name for name in merged if merged[name] != self.types.get(name))
            raise UsageError(
                f"the new input's column {name!r} does not fit the Parquet files in {self.out}: "
                f"{NEW_FOLDER}"
            )
        settings = {"model": self._model.fingerprint, "device": device, **self._settings}
        if not self._claim.create({"format_version": FORMAT_VERSION, "settings": settings}):
            self._check(self._claim.read([MANIFEST]) or {})
            self.check_device(device)
        if self._sizes.pop(SUCCESS, 0):
            _discard(storage.join(self.out, SUCCESS))
        if shards:
            name = f"{PLANS}/{self._plan_count:05}.json"
            if not storage.create(storage.join(self.out, name), _plan(shards, merged)):
                raise UsageError(f"another run has just started in {self.out}: wait for it")
            self.types = merged
            self.shards += shards
            self._plan_count += 1
        _write_failures(self.out, _UNREAD, unread, replacing=failures_name(_UNREAD) in self._sizes)

    def pending(self) -> list[tuple[Shard, set[str]]]:
        """Each shard that has parts to do, with their names."""
        work = []
        for shard in self.shards:
            parts = (part_name(shard.number, index) for index in range(len(shard.part_rows)))
            if names := {part for part in parts if part not in self._done}:
                work.append((shard, names))
        return work

    def part_writer(self) -> PartWriter:
        writer = Writer(
            format=self._settings["to"], style=Style(types=self.types, without=self._without)
        )
        return PartWriter(self.out, writer, self._retried, self._failed)

    def finish(self) -> None:
        if self.is_planned and not self._sizes.get(SUCCESS):
            sizes = BulkFolder(self.out, storage.sizes(self.out)).part_sizes
            storage.write(storage.join(self.out, SUCCESS), json.dumps(sizes).encode())

    def _check(self, stored: dict[str, Any]) -> None:
        self._version = stored.get("format_version", 0)
        if self._version not in range(1, FORMAT_VERSION + 1):
            raise UsageError(f"{self.out} was not written by this rstray: upgrade, or {NEW_FOLDER}")
        model = self._model.fingerprint_like(stored["settings"].get("model"))
        self._claim.require_same(stored["settings"], {"model": model, **self._settings})
        self.device = stored["settings"].get("device")

    def check_device(self, device: str) -> None:
        """The CPU computes in int8 and a GPU in bf16, and their trees differ a little."""
        if self.device not in (None, device):
            raise UsageError(
                f"{self.out} was begun with --device {self.device}: give that, or {NEW_FOLDER}"
            )


def _plan(shards: Sequence[Shard], types: parquet.Types) -> bytes:
    """It is written as a stream, since a million files' names would take their memory thrice."""
    columns = base64.b64encode(pa.schema(types).serialize()).decode()
    with io.TextIOWrapper(plan := io.BytesIO(), "ascii", write_through=True) as stream:
        json.dump({"columns": columns, "shards": shards}, stream)
        return plan.getvalue()


def _write_failures(out: str, part: str, failures: Sequence[Failure], *, replacing: bool) -> None:
    location = storage.join(out, failures_name(part))
    records = (
        {"id": f.id, "reason": f.reason, "source": f.source}
        | ({"retry": True} if f.transient else {})
        for f in failures
    )
    if failures:
        storage.write(location, "".join(json.dumps(record) + "\n" for record in records).encode())
    elif replacing:
        _discard(location)


def _discard(location: str) -> None:
    """Keys that may not delete can still empty a file, which to us means the same."""
    try:
        storage.remove(location)
    except StorageError:
        storage.write(location, b"")

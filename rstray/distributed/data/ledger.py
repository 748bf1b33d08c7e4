"""Where a bulk run writes: its output folder, which is also its record of what is done.

`_manifest.json` claims the folder for one model and one set of settings. Each run that brings new
files adds a plan, before any work.
"""

import base64
import io
import json
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from rstray import storage
from rstray.core.errors import UsageError
from rstray.core.record import without_fields
from rstray.distributed.data.inputs import Shard, Survey
from rstray.distributed.data.output import PartWriter, discard, write_failures
from rstray.formats.bulk_folder import (
    IDS,
    MANIFEST,
    PLANS,
    STAGING,
    SUCCESS,
    BulkFolder,
    failures_name,
    part_name,
    parts_of,
)
from rstray.formats.catalogue import Style
from rstray.formats.reading import Reader
from rstray.formats.sources import Source, all_sources
from rstray.formats.tables import parquet
from rstray.inference.manifest import Manifest
from rstray.storage.claims import NEW_FOLDER, Claim
from rstray.storage.hashing import ID_BYTES, id_hashes
from rstray.tables import Table

FORMAT_VERSION = 2
# The record's fields that parts of format 1 lack.
_ADDED_IN_2 = ("blocks", "sentence_starts", "signals", "secondary")
_UNREAD = "unread"  # stands for a part's name in the failures of files that no plan has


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
        self._folder = folder = BulkFolder(out, self._sizes)
        self._dropped: list[str] = []  # by this run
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
        self._wanted = folder.rows.keys() - self._done.keys()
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

    def new_sources(self, sources: Sequence[Source], *, increment: bool = False) -> list[Source]:
        """The files that no plan has. Planned ones must be there, and unchanged.

        In an `increment` they need not be, and one that has changed is new.
        """
        fresh = {source.file.location: source for source in sources}
        planned = {s.file.location: s for shard in self.shards for s in shard.sources}
        changed = set()
        for file, _, id, _ in planned.values():
            now = fresh.pop(file.location, None)
            if not file.version:  # it was a broken link, and may lead somewhere by now
                fresh.pop(storage.absolute(file.location), None)
            elif now and (now.file.size, now.file.version) == (file.size, file.version):
                continue
            elif not increment:
                state = "has changed since" if now else "is not among these inputs"
                raise UsageError(
                    f"{self.out} holds a run over {file.location}, which {state}: {NEW_FOLDER}, "
                    "or give --skip-done-ids"
                )
            elif now:
                fresh[file.location] = now._replace(id=id)  # its rows may be named after it
                changed.add(file.location)
        self._drop_parts_of(changed)
        ids = {source.id for source in planned.values() if source.file.location not in changed}
        return [s._replace(id=s.file.location) if s.id in ids else s for s in fresh.values()]

    def _drop_parts_of(self, changed: set[str]) -> None:
        """What a changed file still owed can no longer be read as it was planned."""
        for shard, names in self.pending():
            if changed.intersection(source.file.location for source in shard.sources):
                self._dropped += sorted(names - self._retried)
                self._wanted -= names

    def planned_ids(self) -> bytes:
        """The hashes of the ids that are done, or are still to be done under a plan."""
        found, kept = [], self._folder.rows.keys() - {*self._dropped}
        for number, plan in enumerate(self._folder.plans):
            if not self._sizes.get(name := f"{IDS}/{number:05}"):
                found += [self._ids_in(part) for part, _ in parts_of(plan) if part in self._done]
                continue
            stored, start = storage.read(storage.join(self.out, name)), 0
            for part, rows in parts_of(plan):
                own = stored[start : (start := start + rows * ID_BYTES)]
                found += [own] if part in kept else []
        return b"".join(found)

    def _ids_in(self, part: str) -> bytes:
        """For a plan that has no file of ids, as those of format 1."""
        sources = all_sources([storage.join(self.out, f"{part}.{self._settings['to']}")])
        failed = (failure["id"] for failure in self._folder.failures(part))
        return id_hashes([*(item.id for item in Reader().read(sources)), *failed])

    def begin(self, survey: Survey, device: str) -> None:
        """Mark the folder as unfinished, and add a plan for any new shards."""
        shards, types = survey.shards, without_fields(survey.types, self._without)
        if self._version == 1:  # which did not carry the key column through
            keys = {"input_id", self._settings["id_field"].casefold()}
            types = {n: t for n, t in types.items() if n in self.types or n.casefold() not in keys}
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
            discard(storage.join(self.out, SUCCESS))
        if shards:
            name, plan = f"{PLANS}/{self._plan_count:05}.json", _plan(shards, merged, self._dropped)
            if not storage.create(storage.join(self.out, name), plan):
                raise UsageError(f"another run has just started in {self.out}: wait for it")
            storage.write(storage.join(self.out, f"{IDS}/{self._plan_count:05}"), survey.ids)
            self.types = merged
            self._wanted = self._wanted.union(*map(_parts, shards))
            self.shards += shards
            self._plan_count += 1
        write_failures(
            self.out, _UNREAD, survey.unread, replacing=failures_name(_UNREAD) in self._sizes
        )

    def pending(self) -> list[tuple[Shard, set[str]]]:
        """Each shard that has parts to do, with their names."""
        work = []
        for shard in self.shards:
            if names := _parts(shard) & self._wanted:
                work.append((shard, names))
        return work

    def pending_rows(self) -> int:
        return sum(
            rows
            for shard in self.shards
            for index, rows in enumerate(shard.part_rows)
            if part_name(shard.number, index) in self._wanted
        )

    def part_writer(self, table: Table | None) -> PartWriter:
        style = Style(types=self.types, without=self._without)
        return PartWriter(self.out, self._settings["to"], style, table, self._retried, self._failed)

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


def _parts(shard: Shard) -> set[str]:
    return {part_name(shard.number, index) for index in range(len(shard.part_rows))}


def _plan(shards: Sequence[Shard], types: parquet.Types, dropped: list[str]) -> bytes:
    """It is written as a stream, since a million files' names would take their memory thrice."""
    columns = base64.b64encode(pa.schema(types).serialize()).decode()
    with io.TextIOWrapper(plan := io.BytesIO(), "ascii", write_through=True) as stream:
        json.dump({"columns": columns, "shards": shards, "dropped": dropped}, stream)
        return plan.getvalue()

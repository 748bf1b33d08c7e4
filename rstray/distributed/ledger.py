"""A bulk job's output folder, which is also its record of what is done.

`_manifest.json` claims the folder for one model and one set of settings. Each run that brings new
files adds a plan to `_plans`, before any work. A plan fixes the name and the rows of every part,
and a part appears whole or not at all, so a part is done exactly if it exists.
"""

import base64
import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import pyarrow as pa

from rstray import storage
from rstray.core.document import Document, Failure
from rstray.core.errors import UsageError
from rstray.distributed.job import Shard
from rstray.formats import parquet
from rstray.formats.batches import batches
from rstray.formats.reading import STAGING, Item, Source
from rstray.formats.writing import Writer

FORMAT_VERSION = 1
MANIFEST, FAILED, _PLANS = "_manifest.json", "_failed", "_plans"
# A run has about this many parts, so long as each stays between the two sizes, in characters.
_PARTS, _SMALLEST_PART, _LARGEST_PART = 64, 128 << 10, 16 << 20
_MOST_FILES_A_PART = 2000


def part_name(shard: Shard, index: int) -> str:
    return f"part-{shard.number:05}-{index:05}"


def write_part(out: str, name: str, results: Sequence[Item], writer: Writer) -> None:
    """Failures go first, since the part's own file marks it as done."""
    if failures := [asdict(item) for item in results if isinstance(item, Failure)]:
        with storage.writing(storage.join(out, f"{FAILED}/{name}.jsonl")) as stream:
            stream.write("".join(json.dumps(failure) + "\n" for failure in failures).encode())
    with storage.writing(storage.join(out, f"{name}.{writer.format}")) as stream:
        writer.to_stream((item for item in results if isinstance(item, Document)), stream)


class Ledger:
    """Opening one only reads, and refuses a folder that belongs to something else."""

    def __init__(self, out: str, settings: dict[str, Any]) -> None:
        self.out, self._settings = out, settings
        self.shards: list[Shard] = []
        self.types: parquet.Types = {}
        self._names = storage.names(out)
        if MANIFEST in self._names:
            self._check_manifest()
        elif any(not name.startswith(f"{STAGING}/") for name in self._names):
            raise UsageError(
                f"{out} is not empty, and is not a bulk run's output: use a new folder"
            )
        self._plans = sorted(name for name in self._names if name.startswith(f"{_PLANS}/"))
        for name in self._plans:
            plan = self._read(name)
            schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(plan["columns"])))
            self.types = dict(zip(schema.names, schema.types, strict=True))
            for number, sources, size, rows in plan["shards"]:
                files = tuple(Source(storage.File(*file), *rest) for file, *rest in sources)
                self.shards.append(Shard(number, files, size, tuple(rows)))

    def new_shards(self, sources: Sequence[Source]) -> list[Shard]:
        """Shards for the files that no plan has. Planned ones must be there, and unchanged."""
        fresh = {source.file.location: source for source in sources}
        ids = set()
        for file, _, id in (source for shard in self.shards for source in shard.sources):
            now = fresh.pop(file.location, None)
            if not now or (now.file.size, now.file.version) != (file.size, file.version):
                state = "has changed since" if now else "is not among these inputs"
                raise UsageError(
                    f"{self.out} holds a run over {file.location}, which {state}: use a new folder"
                )
            ids.add(id)
        new = [s._replace(id=s.file.location) if s.id in ids else s for s in fresh.values()]
        total = sum(source.file.size for source in new)
        size = min(max(total // _PARTS, _SMALLEST_PART), _LARGEST_PART)
        groups = batches(new, size, _MOST_FILES_A_PART, lambda source: source.file.size)
        return [Shard(n, tuple(group), size) for n, group in enumerate(groups, len(self.shards))]

    def add_plan(self, shards: Sequence[Shard], types: parquet.Types) -> None:
        merged = parquet.settled(parquet.merge_types(self.types, types))
        if self._plans and merged != self.types:
            name = next(name for name in merged if merged[name] != self.types.get(name))
            raise UsageError(
                f"the new input's column {name!r} does not fit the Parquet files in {self.out}: "
                "use a new folder"
            )
        manifest = {"format_version": FORMAT_VERSION, "settings": self._settings}
        if not self._create(MANIFEST, manifest):
            self._check_manifest()
        columns = base64.b64encode(pa.schema(merged).serialize()).decode()
        name = f"{_PLANS}/{len(self._plans):05}.json"
        if not self._create(name, {"columns": columns, "shards": shards}):
            raise UsageError(f"another run has just started in {self.out}: wait for it")
        self.types = merged
        self.shards += shards
        self._plans.append(name)

    def missing(self, shard: Shard) -> list[int]:
        """The indices of the shard's parts that are not written yet."""
        return [
            index
            for index in range(len(shard.part_rows))
            if f"{part_name(shard, index)}.{self._settings['to']}" not in self._names
        ]

    def earlier_failures(self) -> int:
        """How many documents failed in the parts that were done when the ledger was opened."""
        return sum(
            storage.read(storage.join(self.out, name)).count(b"\n")
            for name in self._names
            if name.startswith(f"{FAILED}/")
            and f"{name[len(FAILED) + 1 : -len('.jsonl')]}.{self._settings['to']}" in self._names
        )

    def _check_manifest(self) -> None:
        manifest = self._read(MANIFEST)
        if manifest.get("format_version") != FORMAT_VERSION:
            raise UsageError(
                f"{self.out} was not written by this rstray: upgrade, or use a new folder"
            )
        for name, value in self._settings.items():
            if manifest["settings"].get(name) != value:
                raise UsageError(f"{self.out} holds a run with another `{name}`: use a new folder")

    def _read(self, name: str) -> Any:
        location = storage.join(self.out, name)
        try:
            return json.loads(storage.read(location))
        except ValueError as error:
            raise UsageError(f"{location} is damaged: use a new folder") from error

    def _create(self, name: str, content: dict[str, Any]) -> bool:
        return storage.create(storage.join(self.out, name), json.dumps(content).encode())

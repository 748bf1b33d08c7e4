"""Which parts a bulk job's output folder should have, and which it lacks.

Each plan in `_plans` fixes the names and the rows of some parts, before any work. A part appears
whole or not at all. When all are there, `_SUCCESS` records their sizes.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

from rstray import storage
from rstray.core.errors import UsageError
from rstray.storage.claims import NEW_FOLDER

MANIFEST, FAILED, PLANS, SUCCESS = "_manifest.json", "_failed", "_plans", "_SUCCESS"
IDS = "_ids"  # for each plan, the hashes of its rows' ids
STAGING = "_articles"  # in a corpus, its articles before segmentation
FIRST_PLAN = f"{PLANS}/00000.json"


def part_name(shard: int, index: int) -> str:
    return f"part-{shard:05}-{index:05}"


def failures_name(part: str) -> str:
    return f"{FAILED}/{part}.jsonl"


def parts_of(plan: Mapping[str, Any]) -> Iterator[tuple[str, int]]:
    """Each part's name, and its number of rows."""
    for number, _, _, counts, *_ in plan["shards"]:
        yield from ((part_name(number, index), count) for index, count in enumerate(counts))


def files_of_run(out: str) -> Callable[[str], bool]:
    """A test for the locations that a bulk run writes in `out`."""
    own = tuple(storage.join(storage.absolute(out), start) for start in ("part-", "_"))
    return lambda location: location.startswith(own)


class BulkFolder:
    """The folder as it was when its files had these `sizes`."""

    def __init__(self, location: str, sizes: Mapping[str, int]) -> None:
        self.location, self._sizes = location, sizes
        self.plans = [self._read(name) for name in sorted(sizes) if name.startswith(f"{PLANS}/")]
        self.part_sizes = {
            name.partition(".")[0]: size for name, size in sizes.items() if name.startswith("part-")
        }
        self._finished_sizes = self._read(SUCCESS) if sizes.get(SUCCESS) else {}

    @cached_property
    def rows(self) -> dict[str, int]:
        """How many documents each planned part has, with those that fail."""
        dropped = {part for plan in self.plans for part in plan.get("dropped", ())}
        parts = (each for plan in self.plans for each in parts_of(plan))
        return {part: count for part, count in parts if part not in dropped}

    def is_written(self, part: str, rows: int) -> bool:
        """A part that has since been emptied or cut short is not."""
        size = self.part_sizes.get(part)
        if size is None or size < self._finished_sizes.get(part, 0):
            return False
        return size > 0 or len(self.failures(part)) == rows

    def failures(self, part: str) -> list[dict[str, Any]]:
        if not self._sizes.get(name := failures_name(part)):
            return []
        location = storage.join(self.location, name)
        try:
            return [json.loads(line) for line in storage.read(location).splitlines()]
        except ValueError as error:
            raise UsageError(f"{location} is damaged: remove it, and its part") from error

    def shortfall(self) -> str | None:
        """What a reader must be told, if the folder is not complete."""
        rows = self.rows
        missing = sum(count for part, count in rows.items() if not self.is_written(part, count))
        if not missing:
            return None
        return (
            f"the bulk run is unfinished: {missing:,} of its {sum(rows.values()):,} documents are "
            "missing; run its command again"
        )

    def _read(self, name: str) -> dict[str, Any]:
        remedy = "remove it" if name == SUCCESS else NEW_FOLDER
        return storage.read_json(storage.join(self.location, name), remedy)

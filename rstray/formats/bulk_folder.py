"""Which parts a bulk job's output folder should have, and which it lacks.

Each plan in `_plans` fixes the names and the rows of some parts, before any work. A part appears
whole or not at all. When all are there, `_SUCCESS` records their sizes.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

from rstray import storage
from rstray.core.errors import UsageError
from rstray.storage.claims import NEW_FOLDER

MANIFEST, FAILED, PLANS, SUCCESS = "_manifest.json", "_failed", "_plans", "_SUCCESS"
STAGING = "_articles"  # in a corpus, its articles before segmentation
FIRST_PLAN = f"{PLANS}/00000.json"


def part_name(shard: int, index: int) -> str:
    return f"part-{shard:05}-{index:05}"


def failures_name(part: str) -> str:
    return f"{FAILED}/{part}.jsonl"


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

    @property
    def rows(self) -> dict[str, int]:
        """How many documents each planned part has, with those that fail."""
        return {
            part_name(number, index): count
            for plan in self.plans
            for number, _, _, counts in plan["shards"]
            for index, count in enumerate(counts)
        }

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

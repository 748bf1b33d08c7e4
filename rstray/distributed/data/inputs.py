"""What a bulk run reads: shards of files, each cut into parts in the same way every time."""

import json
import os
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any, NamedTuple

import pyarrow as pa

from rstray import storage
from rstray.core.errors import StorageError
from rstray.core.record import Failure
from rstray.distributed.data import parts
from rstray.distributed.data.datasets import Row
from rstray.document import Item
from rstray.formats.bulk_folder import part_name
from rstray.formats.reading import Reader
from rstray.formats.sources import Source, printable_name, split
from rstray.formats.tables import jsonl, parquet
from rstray.storage.hashing import id_hashes
from rstray.streams import batches

_PARTS_A_WORKER = 24  # so that the workers finish at nearly the same time
_PART_SECONDS = 4, 180  # the shortest is worth its overhead, and the longest is no great loss
_PARTS_A_SHARD = 8
# However short, a row and a file cost about as much as this many characters.
_ROW_WEIGHT, _FILE_WEIGHT = 64, 512
_MOST_FILES_A_PART = 2000
_FOOTER_THREADS = 16

Carried = Callable[[Item], Mapping[str, Any]]


class Shard(NamedTuple):
    """What one reader reads: some files, or a share of one."""

    number: int
    sources: tuple[Source, ...]
    part_size: int  # in characters
    part_rows: tuple[int, ...] = ()  # known once it is surveyed
    skipped: tuple[int, ...] = ()  # the start and end of each run of rows whose ids were done

    @classmethod
    def from_json(cls, values: Sequence[Any]) -> "Shard":
        number, sources, size, *lists = values
        return cls(number, tuple(map(Source.from_json, sources)), size, *map(tuple, lists))

    @property
    def simple(self) -> bool:
        """One document a file and one part in all, so its rows are known without reading it."""
        return all(source.single for source in self.sources)

    def as_row(self, **more: Any) -> Row:
        return {"name": str(self.number), "shard": json.dumps(self), **more}


class Survey(NamedTuple):
    shards: list[Shard]  # in order, with their rows, and without the files that could not be read
    types: parquet.Types  # of the input's own columns
    unread: list[Failure]
    ids: bytes  # the hash of each row's, in order


def part_size(sources: Sequence[Source], workers: int, characters_a_second: float) -> int:
    shortest, longest = (seconds * characters_a_second for seconds in _PART_SECONDS)
    even = total_weight(sources) / (workers * _PARTS_A_WORKER)
    return int(min(max(even, shortest), longest))


def total_weight(sources: Iterable[Source]) -> int:
    return sum(map(_weight, sources))


def make_shards(sources: Sequence[Source], first: int, size: int, encoding: str) -> list[Shard]:
    """Small files share a shard, and a large table has several."""
    share = size * _PARTS_A_SHARD
    large = [source for source in sources if source.file.size > share and not source.single]
    with ThreadPoolExecutor(_FOOTER_THREADS) as pool:
        shares = dict(zip(large, pool.map(lambda s: split(s, share, encoding), large), strict=True))
    groups: list[list[Source]] = []
    for is_large, run in groupby(sources, shares.__contains__):
        if is_large:
            groups += [[each] for source in run for each in shares[source]]
        else:
            groups += batches(run, size, _MOST_FILES_A_PART, _weight, lone=True)
    return [Shard(number, tuple(group), size) for number, group in enumerate(groups, first)]


def cut_into_parts(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """A long document has a part to itself."""
    return batches(items, size, size // _ROW_WEIGHT, lone=True)


def _weight(source: Source) -> int:
    return source.file.size + _FILE_WEIGHT


@dataclass(frozen=True)
class Inputs:
    reader: Reader
    keep: Callable[[Item], bool] | None = None  # by default, every row

    def survey(self, carried: Carried | None, row: Row) -> Iterator[pa.Table]:
        """Count a shard's rows, note their ids, and type the columns that are `carried` through.

        A file that cannot be read now has no known rows. It is left out, for a later run to plan.
        """
        shard, unread = Shard.from_json(json.loads(row["shard"])), dict[str, Failure]()
        check_visible(shard.sources[0].file.location)
        prefix, by_line = f"{shard.sources[0].id}:", False
        while True:
            known, counts, ids, types = len(unread), [], [], parquet.Types()
            for items in cut_into_parts(self._items(shard), shard.part_size):
                counts.append(len(items))
                unread |= {i.source: i for i in items if isinstance(i, Failure) and i.transient}
                ids.append(id_hashes(item.id for item in items))
                by_line = by_line or any(item.id.startswith(prefix) for item in items)
                if carried:
                    types = parquet.merge_types(types, parquet.column_types([*map(carried, items)]))
            if len(unread) == known:
                break
            shard = without_files(shard, unread)
        found = shard._replace(part_rows=tuple(counts)).as_row(
            ids=b"".join(ids),
            by_line=by_line,
            lines=sum(map(_lines, shard.sources)),
            types=pa.schema(types).serialize().to_pybytes(),
            unread=json.dumps([vars(failure) for failure in unread.values()]),
        )
        yield pa.Table.from_pylist([found])

    def read(self, typed: bool, row: Row) -> Iterator[pa.Table]:
        """The parts of a shard that are `wanted`, as its plan has cut them."""
        shard = Shard.from_json(json.loads(row["shard"]))
        check_visible(first := shard.sources[0].file.location)
        numbered = enumerate(self._items(shard))
        rest = (item for at, item in numbered if bisect_right(shard.skipped, at) % 2 == 0)
        for index, rows in enumerate(shard.part_rows):
            is_last = index == len(shard.part_rows) - 1
            items = list(islice(rest, rows + is_last))
            faults = [i for i in items if isinstance(i, Failure) and i.transient]
            if len(items) != rows or (faults and not shard.simple):
                raise StorageError(str(faults[0]) if faults else f"{first} changed during the run")
            if (name := part_name(shard.number, index)) in row["wanted"]:
                yield parts.pack(name, items, typed=typed)

    def _items(self, shard: Shard) -> Iterator[Item]:
        return filter(self.keep, self.reader.read(shard.sources))


def survey_rows(shards: list[Shard], run: Callable[[list[Shard]], Iterable[Row]]) -> list[Row]:
    """`run` surveys shards. A range of bytes whose rows are named after their lines is surveyed
    again, once the lines before it have been counted."""
    rows = {int(row["name"]): row for row in (run(shards) if shards else ())}
    again = [
        shard
        for shard, _ in _with_lines_counted(rows.values())
        if shard.sources
        if rows[shard.number]["by_line"] and _counts_lines(source := shard.sources[0])
        if source.extent and source.extent.start
    ]
    rows |= {int(row["name"]): row for row in (run(again) if again else ())}
    return list(rows.values())


def _with_lines_counted(rows: Iterable[Row]) -> Iterator[tuple[Shard, Row]]:
    """Each survey's shard, in order, told how many of its file's lines come before it."""
    lines = 0
    for row in sorted(rows, key=lambda row: int(row["name"])):
        shard = Shard.from_json(json.loads(row["shard"]))
        if shard.sources and _counts_lines(source := shard.sources[0]) and source.extent:
            before = lines if source.extent.start else 0
            source = source._replace(extent=source.extent._replace(rows_before=before))
            shard, lines = shard._replace(sources=(source,)), before + row["lines"]
        yield shard, row


def surveyed(rows: Iterable[Row], simple: Sequence[Shard] = ()) -> Survey:
    """What the tables' surveys have found, with the `simple` shards, which need none."""
    found = [
        (s._replace(part_rows=(len(s.sources),)), id_hashes(source.id for source in s.sources))
        for s in simple
    ]
    types, unread = parquet.Types(), dict[str, Failure]()
    for shard, row in _with_lines_counted(rows):
        schema = pa.ipc.read_schema(pa.py_buffer(row["types"]))
        types = parquet.merge_types(types, dict(zip(schema.names, schema.types, strict=True)))
        unread |= {each["source"]: Failure(**each) for each in json.loads(row["unread"])}
        found.append((shard, row["ids"]))
    # Where one share of a file could not be read, the others go too.
    found = sorted(
        (each for each in found if without_files(each[0], unread).sources),
        key=lambda each: each[0].number,
    )
    shards, ids = [shard for shard, _ in found], b"".join(own for _, own in found)
    return Survey(shards, types, list(unread.values()), ids)


def without_files(shard: Shard, locations: Collection[str]) -> Shard:
    rest = (s for s in shard.sources if printable_name(s.file.location) not in locations)
    return shard._replace(sources=tuple(rest))


def _counts_lines(source: Source) -> bool:
    """A row with no id is named after its line, which a range of bytes does not know."""
    return source.format == "jsonl"


def _lines(source: Source) -> int:
    if not (source.extent and _counts_lines(source)):
        return 0
    with storage.reading(source.file) as stream:
        return jsonl.count_lines(stream, source.extent)


def check_visible(location: str) -> None:
    if not storage.is_s3(location) and not os.path.lexists(location):
        raise StorageError(
            f"a worker cannot see {location}: use S3, or a disk that all nodes share"
        )

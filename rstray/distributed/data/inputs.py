"""What a bulk run reads: shards of files, each cut into parts in the same way every time."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from rstray import storage
from rstray.core.errors import StorageError
from rstray.core.record import Failure, set_aside
from rstray.document import Document, Item
from rstray.formats.bulk_folder import part_name
from rstray.formats.reading import Reader
from rstray.formats.sources import Source, group_by_size, printable_name
from rstray.formats.tables import parquet
from rstray.streams import batches

# A run has about this many parts, so long as each stays between the two sizes, in characters.
_PARTS, _SMALLEST_PART, _LARGEST_PART = 64, 128 << 10, 16 << 20
_MOST_FILES_A_PART = 2000
_ROW_WEIGHT = 64  # a row costs about as much as this many characters, however short it is


class Shard(NamedTuple):
    """Files that one reader reads."""

    number: int
    sources: tuple[Source, ...]
    part_size: int  # in characters
    part_rows: tuple[int, ...] = ()  # known once it is surveyed

    @property
    def simple(self) -> bool:
        """One document a file and one part in all, so its rows are known without reading it."""
        return all(source.single for source in self.sources)


class Survey(NamedTuple):
    shard: Shard  # with its rows, and without the files that could not be read
    types: parquet.Types  # of the input's own columns
    unread: list[Failure]


class Part(NamedTuple):
    name: str
    items: list[Item]


def make_shards(sources: Sequence[Source], first_number: int) -> list[Shard]:
    total = sum(source.file.size for source in sources)
    size = min(max(total // _PARTS, _SMALLEST_PART), _LARGEST_PART)
    groups = group_by_size(sources, size, _MOST_FILES_A_PART)
    return [Shard(number, tuple(group), size) for number, group in enumerate(groups, first_number)]


@dataclass(frozen=True)
class Inputs:
    reader: Reader
    keep: Callable[[Item], bool] | None = None  # by default, every row

    def survey(self, added: Collection[str] | None, shard: Shard) -> Iterator[Survey]:
        """Count a shard's rows and, given the fields that will be `added`, type its columns.

        A file that cannot be read now has no known rows. It is left out, for a later run to plan.
        """
        check_visible(shard.sources[0].file.location)
        rows, types, unread = [], parquet.Types(), dict[str, Failure]()
        for items in self._parts(shard):
            rows.append(len(items))
            unread |= {i.source: i for i in items if isinstance(i, Failure) and i.transient}
            if added is not None:
                carried = [set_aside(i.extra, added) for i in items if isinstance(i, Document)]
                types = parquet.merge_types(types, parquet.column_types(carried))
        if not unread:
            yield Survey(shard._replace(part_rows=tuple(rows)), types, [])
            return
        rest = tuple(s for s in shard.sources if printable_name(s.file.location) not in unread)
        again = Survey(shard._replace(sources=()), {}, [])
        if rest:
            [again] = self.survey(added, shard._replace(sources=rest))
        yield again._replace(unread=[*unread.values(), *again.unread])

    def read(self, work: tuple[Shard, Collection[str]]) -> Iterator[Part]:
        """The parts of a shard that have these names."""
        shard, wanted = work
        check_visible(first := shard.sources[0].file.location)
        for index, (rows, items) in enumerate(zip_longest(shard.part_rows, self._parts(shard))):
            if rows != len(items or ()):
                faults = [i for i in items or () if isinstance(i, Failure) and i.transient]
                raise StorageError(str(faults[0]) if faults else f"{first} changed during the run")
            if (name := part_name(shard.number, index)) in wanted:
                yield Part(name, items)

    def _parts(self, shard: Shard) -> Iterator[list[Item]]:
        items = filter(self.keep, self.reader.read(shard.sources))
        if shard.simple:
            return iter([list(items)])
        return batches(items, shard.part_size, shard.part_size // _ROW_WEIGHT)


def check_visible(location: str) -> None:
    if not storage.is_s3(location) and not os.path.lexists(location):
        raise StorageError(
            f"a worker cannot see {location}: use S3, or a disk that all nodes share"
        )

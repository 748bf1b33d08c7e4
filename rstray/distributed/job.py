"""A bulk job's settings, and the work that its readers and workers do."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from rstray.core.document import Document, Edu, set_aside
from rstray.core.errors import UsageError
from rstray.core.runtime import Runtime
from rstray.core.settings import setting
from rstray.core.tree import Node
from rstray.core.views import Views
from rstray.formats.batches import batches
from rstray.formats.reading import Item, Source, read_sources
from rstray.formats.rows import Columns

if TYPE_CHECKING:
    from rstray.inference.parser import Parser

BULK_FORMATS = ("parquet", "jsonl")
_ROW_WEIGHT = 64  # a row costs about as much as this many characters, however short it is
_SAMPLE = Document(
    text="a b", edus=(Edu(0, 1), Edu(2, 3)), nodes=(Node(0, 1, 2, "NS", "sample", 1.0),)
)


class Shard(NamedTuple):
    """Files that one reader reads, and cuts into parts in the same way every time."""

    number: int
    sources: tuple[Source, ...]
    part_size: int  # in characters
    part_rows: tuple[int, ...] = ()  # known once it is surveyed

    @property
    def simple(self) -> bool:
        """One document a file and one part in all, so its rows are known without reading it."""
        return all(source.single for source in self.sources)


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """Which articles go into a corpus."""

    articles: int = setting(0, "sample this many articles (default: all)")
    seed: int = setting(0, "the sample's seed")
    min_words: int = setting(50, "leave out articles with less prose than this")

    def __post_init__(self) -> None:
        if self.articles < 0:
            raise UsageError(f"articles must be positive, not {self.articles}")


@dataclass(frozen=True, kw_only=True)
class Job:
    inputs: Sequence[str]
    out: str
    to: str = BULK_FORMATS[0]
    input_format: str | None = None
    columns: Columns = Columns()
    runtime: Runtime = Runtime()
    views: Views = Views()
    keep_edus: bool = False
    segment_only: bool = False
    workers: int = setting(0, "most model actors (default: as many as the cluster holds)")
    address: str = setting("", "a Ray cluster to join (default: RAY_ADDRESS, else a private one)")

    def __post_init__(self) -> None:
        if self.to not in BULK_FORMATS:
            raise UsageError(f"bulk writes {' or '.join(BULK_FORMATS)}, not {self.to}")
        if self.workers < 0:
            raise UsageError(f"workers must be positive, not {self.workers}")
        if self.segment_only and self.views.added:
            raise UsageError(
                f"--segment-only builds no tree from which to take {self.views.added[0]}"
            )

    def identity(self) -> dict[str, Any]:
        """The settings that change the output, apart from the model."""
        return {
            "to": self.to,
            "from": self.input_format,
            "keep_edus": self.keep_edus,
            "segment_only": self.segment_only,
            "any_language": self.runtime.any_language,
            "corpus": self.runtime.corpus or None,  # as in a manifest from before the setting
            **asdict(self.columns),
            **asdict(self.views),
        }

    def parts(self, shard: Shard) -> Iterator[list[Item]]:
        read = read_sources(shard.sources, self.columns, annotated=self.keep_edus)
        items = filter(self.wanted, read)
        if shard.simple:
            return iter([list(items)])
        return batches(items, shard.part_size, shard.part_size // _ROW_WEIGHT)

    def wanted(self, item: Item) -> bool:
        return True

    def process(self, parser: "Parser", items: Iterable[Item]) -> Iterator[Item]:
        results = parser.attempt(items, tree=not self.segment_only, keep_edus=self.keep_edus)
        return map(self.views.apply, results)

    def added(self) -> dict[str, Any]:
        """An example of each field that `process` adds, from which Parquet gets its type."""
        return replace(self.views, find=self.views.find and "all").fields(_SAMPLE)

    def carried(self, items: Iterable[Item]) -> list[dict[str, Any]]:
        """The input's own columns, under the names that they will have in the output."""
        added = self.added()
        return [set_aside(item.extra, added) for item in items if isinstance(item, Document)]

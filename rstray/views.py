"""What applications take from a tree, as options that add fields to the record."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from rstray.analysis import search, summaries
from rstray.analysis.search import Relation
from rstray.core.errors import DocumentError, UsageError
from rstray.core.inventory import check_names, search_names
from rstray.core.record import Edu, Failure, set_aside
from rstray.core.tree import Node
from rstray.document import Document, Item
from rstray.settings import setting

_MOST_FOUND = 100_000_000  # nodes nest, so their texts can add up to the square of a document's
_MOST_HELD = 1000  # documents, while a name is in doubt: a small input is refused before any output


_EXAMPLE = Document(
    text="# A\n\nSo.", edus=(Edu(0, 3), Edu(5, 8)), nodes=(Node(0, 1, 2, "NS", "example", 1.0),)
)


@dataclass(frozen=True, kw_only=True)
class Views:
    sentences: bool = setting(False, "make sentences the units of the tree")
    dependencies: bool = setting(False, "add each unit's head and relation")
    find: str = setting("", "add the nodes of these relations or classes, comma-separated, or all")
    marker: str = setting("", "find only nodes with one of these markers, comma-separated")
    min_confidence: float = setting(0.0, "find only nodes with at least this confidence")
    chunks: int = setting(0, "add the text in chunks of at most this many words")
    chunk_tokenizer: str = setting("", "count chunks in this model's tokens: a hub name or a path")
    chunk_overlap: int = setting(0, "start each chunk with up to this much of the one before")
    summary: int = setting(0, "add a summary of at most this many words")

    def __post_init__(self) -> None:
        if not 0 <= self.min_confidence <= 1:
            raise UsageError(f"min_confidence must be from 0 to 1, not {self.min_confidence}")
        if min(self.chunks, self.summary) < 0:
            raise UsageError("chunks and summary take a positive number of words")
        if (
            self.chunk_tokenizer or self.chunk_overlap
        ) and not 0 <= self.chunk_overlap < self.chunks:
            raise UsageError(
                "chunk_tokenizer and chunk_overlap need chunks, larger than the overlap"
            )

    @property
    def names(self) -> list[str]:
        names = [name.strip().lower() for name in self.find.split(",") if name.strip()]
        return names or (["all"] if self.marker or self.min_confidence else [])

    @property
    def added(self) -> list[str]:
        """The names of the fields that these options add."""
        return list(self.fields(Document(text="")))

    def example(self) -> dict[str, Any]:
        """A value of each added field, from which Parquet gets its type."""
        finding: Any = {"find": "all" if self.names else "", "marker": "", "min_confidence": 0.0}
        return replace(self, **finding, summary=self.summary and 9).fields(_EXAMPLE)

    def check(self, relations: Iterable[str]) -> None:
        """Refuse to look for what is not among these."""
        check_names([name for name in self.names if name != "all"], relations)

    def checked(self, items: Iterable[Item]) -> Iterator[Item]:
        """Pass stored trees on, but refuse a name that none of their inventories has."""
        unknown, relations, held = set(self.names) - {"all"}, set[str](), []
        for item in items:
            if unknown and isinstance(item, Document):
                relations |= search.known_relations(item)[0]
                unknown -= search_names(relations)
            held.append(item)
            if not unknown or len(held) >= _MOST_HELD:
                yield from held
                held = []
        if relations:
            self.check(relations)
        yield from held

    def matches(self, document: Document) -> list[Relation]:
        found = search.matching(document, self.names, self.marker, self.min_confidence)
        edus = document.edus
        if sum(edus[r.node.end - 1].end - edus[r.node.start].start for r in found) > _MOST_FOUND:
            raise DocumentError(
                f"the relations found hold over {_MOST_FOUND:,} characters: ask for fewer"
            )
        return found

    def fields(self, document: Document) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        if self.dependencies:
            fields["dependencies"] = [arc._asdict() for arc in document.dependencies()]
        if self.names:
            fields["relations"] = [_describe(relation) for relation in self.matches(document)]
        if self.chunks:
            fields["chunks"] = [
                chunk._asdict() | {"headings": list(chunk.headings)}
                for chunk in document.chunks(
                    self.chunks, tokenizer=self.chunk_tokenizer, overlap=self.chunk_overlap
                )
            ]
        if self.summary:
            document.require_tree()
            summary = summaries.summarise(document, self.summary)
            fields["summary"] = summary.text
            fields["summary_spans"] = [span._asdict() for span in summary.spans]
        return fields

    def apply(self, item: Item) -> Item:
        if isinstance(item, Failure):
            return item
        try:
            document = item.sentences() if self.sentences else item
            if not (fields := self.fields(document)):
                return document
        except DocumentError as error:
            return Failure.of(item, error)
        return replace(document, extra=set_aside(document.extra, fields) | fields)


def _describe(relation: Relation) -> dict[str, Any]:
    satellite = relation.satellite
    return {
        "relation": relation.name,
        "marker": relation.marker,
        "confidence": relation.node.confidence,
        "nuclei": [nucleus._asdict() for nucleus in relation.nuclei],
        "satellite": satellite._asdict() if satellite else None,
    }

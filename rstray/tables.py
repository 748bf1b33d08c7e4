"""Flat rows from trees: one for each document, relation, EDU or chunk."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import accumulate, compress
from statistics import fmean
from typing import Any

from rstray.analysis import search
from rstray.analysis.chunks import HEADING_SEPARATOR
from rstray.analysis.lengths import count_words
from rstray.core import tree
from rstray.core.errors import DocumentError, UsageError
from rstray.core.inventory import RATE_EDUS, UNATTACHED, coarse
from rstray.core.record import Failure, Span, set_aside
from rstray.document import Document, Item
from rstray.views import Views

Row = dict[str, Any]
TEXTS = ("text", "nucleus", "satellite", "context")  # the columns that quote the document
_SPAN = {"start": int, "end": int, "text": str}
_COLUMNS: dict[str, dict[str, type]] = {
    "documents": {"error": str}
    | dict.fromkeys(("words", "sentences", "edus", "depth", "n_ns", "n_sn", "n_nn"), int)
    | dict.fromkeys(("mean_depth", "mean_confidence"), float),
    "relations": {"node": int, "relation": str, "class": str, "nuclearity": str, "marker": str}
    | {"confidence": float, "nucleus": str, "satellite": str, "context": str}
    | dict.fromkeys(("nucleus_start", "nucleus_end", "satellite_start", "satellite_end"), int),
    "edus": {"edu": int, **_SPAN, "sentence": int, "block": str, "head": int, "relation": str}
    | {"depth": int},
    "chunks": {"chunk": int, **_SPAN, "words": int, "headings": str},
}
ROWS = tuple(_COLUMNS)


@dataclass(frozen=True)
class Table:
    kind: str
    views: Views = Views()
    # Those that get columns in a table of documents. Stored trees may add to them.
    relations: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        views = self.views
        if self.kind not in ROWS:
            raise UsageError(f"rows must be one of {', '.join(ROWS)}, not {self.kind!r}")
        if (self.kind == "chunks") != bool(views.chunks):
            raise UsageError("--rows chunks and --chunks N go together")
        if views.names and self.kind != "relations":
            raise UsageError("--find, --marker and --min-confidence need --rows relations")
        if views.summary or views.dependencies:
            raise UsageError("a table has no place for --summary or --dependencies")

    @property
    def types(self) -> dict[str, type]:
        """Of the table's own columns, which follow the key and the user's."""
        names = sorted(set(map(_column, self.relations))) if self.kind == "documents" else []
        counts = {f"n_{name}": int for name in names} | {f"rate_{name}": float for name in names}
        return _COLUMNS[self.kind] | counts

    def checked(self, item: Item) -> Item:
        """A failure takes the place of a document that cannot give its rows."""
        try:
            if isinstance(item, Document):
                item.require_tree()
                item = item.sentences() if self.views.sentences else item
                if self.kind == "relations":
                    self._finding.matches(item)
        except DocumentError as error:
            return Failure.of(item, error)
        return item

    def carried(self, item: Item) -> Row:
        """The key and the user's columns. Rows that repeat them leave out lists and objects."""
        columns = dict(item.extra)
        columns = {"id": columns.pop("input_id", item.id), **columns}
        if self.kind != "documents":
            columns = {name: v for name, v in columns.items() if not isinstance(v, list | dict)}
        counts = (name for name in columns if name.startswith(("n_", "rate_")))
        taken = self.types if any(counts) else _COLUMNS[self.kind]
        return set_aside(columns, taken)

    def rows(self, items: Iterable[Item]) -> Iterator[Row]:
        """Of items that have been checked."""
        makers = self._documents, self._relations, self._edus, self._chunks
        make = dict(zip(ROWS, makers, strict=True))[self.kind]
        for item in items:
            if isinstance(item, Document):
                own, carried = make(item), self.carried(item)
                yield from (carried | row for row in own)
            elif self.kind == "documents":
                yield self.carried(item) | {"error": item.reason}

    def completed(self, rows: Iterable[Row]) -> Iterator[Row]:
        """With every column that is known by now. A relation that a tree lacks counts as 0."""
        known, blank, zeros = -1, Row(), Row()
        for row in rows:
            if known != len(self.relations):
                known, types = len(self.relations), self.types
                blank = dict.fromkeys(types)
                counts = types.keys() - _COLUMNS[self.kind].keys()
                zeros = blank | {name: types[name]() for name in counts}
            first = {name: value for name, value in row.items() if name not in blank}
            yield first | (blank if row.get("error") else zeros) | row

    @cached_property
    def _finding(self) -> Views:
        return replace(self.views, find=self.views.find or "all")

    def _documents(self, document: Document) -> Iterable[Row]:
        nodes, edus = document.nodes, len(document.edus)
        if not self.relations or not self.relations.issuperset(node.relation for node in nodes):
            self.relations.update(_relations_of(document))
        counts = Counter(_column(node.relation) for node in nodes)
        roles = Counter(node.nuclearity for node in nodes)
        depths = _depths(document)
        confidences = [node.confidence for node in nodes if node.confidence is not None]
        row = {
            "words": count_words(document.text),
            "sentences": sum(document.sentence_openings()),
            "edus": edus,
            "depth": max(depths, default=0),
            **{f"n_{role.lower()}": roles[role] for role in tree.NUCLEARITIES},
            "mean_depth": round(fmean(depths or [0]), 3),
            "mean_confidence": round(fmean(confidences), 3) if confidences else None,
        }
        for name, count in counts.items():
            row |= {f"n_{name}": count, f"rate_{name}": round(RATE_EDUS * count / edus, 3)}
        return [row]

    def _relations(self, document: Document) -> Iterable[Row]:
        if not (matches := self._finding.matches(document)):
            return
        sentences = [*compress(range(len(document.edus)), document.sentence_openings())]
        edges = [*sentences, len(document.edus)]
        for found in matches:
            node = found.node
            first = edges[bisect_right(sentences, node.split - 1) - 1]
            yield {
                "node": document.node_at_split[node.split],
                "relation": node.relation,
                "class": coarse(node.relation),
                "nuclearity": node.nuclearity,
                "marker": found.marker,
                "confidence": node.confidence,
                **_side("nucleus", found.nucleus),
                **_side("satellite", found.satellite or found.nuclei[1]),
                "context": document.span(first, edges[bisect_right(sentences, node.split)]).text,
            }

    def _edus(self, document: Document) -> Iterable[Row]:
        blocks = document.flat_blocks
        starts = [block.start for block in blocks]
        numbers = accumulate(document.sentence_openings())
        each = zip(document.dependencies(), numbers, _depths(document), strict=True)
        for index, (arc, sentence, depth) in enumerate(each):
            span = document.span(index, index + 1)
            block = blocks[max(0, bisect_right(starts, span.start) - 1)].kind
            place = {"sentence": sentence - 1, "block": block, "head": arc.head}
            yield {
                "edu": index,
                **span._asdict(),
                **place,
                "relation": arc.relation,
                "depth": depth,
            }

    def _chunks(self, document: Document) -> Iterable[Row]:
        for index, chunk in enumerate(self.views.fields(document)["chunks"]):
            words, headings = count_words(chunk["text"]), HEADING_SEPARATOR.join(chunk["headings"])
            yield {"chunk": index, **chunk, "words": words, "headings": headings}


def _relations_of(document: Document) -> set[str]:
    """Its inventory's, as far as that is known."""
    used = {node.relation for node in document.nodes}
    known = search.known_relations(document)[0] - {UNATTACHED}
    return known | used


@lru_cache(maxsize=4096)
def _column(relation: str) -> str:
    return re.sub(r"\W", "_", relation.lower())


def _depths(document: Document) -> list[int]:
    """Of each EDU, where a list of many nuclei is one level."""
    return [branch.depth for branch in document.branches(nary=True) if not branch.node]


def _side(name: str, span: Span) -> Row:
    return {name: span.text, f"{name}_start": span.start, f"{name}_end": span.end}

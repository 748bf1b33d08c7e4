"""The one table of formats: each one's suffixes, reader and writer."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, BinaryIO

from rstray.document import Document
from rstray.formats.tables.rows import Columns, Rows, to_json
from rstray.formats.text import Content
from rstray.viewer import diagram, drawing


@dataclass(frozen=True, kw_only=True)
class Style:
    """The choices that some writers offer."""

    nary: bool | None = None  # by default, rs3 has lists as they were read, and dis is binary
    types: dict[str, Any] | None = None  # of Parquet's carried columns, if known beforehand
    width: int = 100  # of a drawn tree
    views: tuple[str, ...] = ()  # the fields that options have added to each record


@dataclass(frozen=True, kw_only=True)
class Format:
    suffixes: tuple[str, ...]  # the first is the one that is written
    # A format is read into documents or, if it is a table, into rows.
    read: Callable[[Content], Iterable[Document]] | None = None
    read_rows: Callable[[Content, Columns], Rows] | None = None
    # It is written a document at a time or, if it is binary, all at once.
    render: Callable[[Document, Style], str] | None = None
    write: Callable[[Iterable[Document], BinaryIO, Style], None] | None = None
    reads_many: bool = False  # documents from one file
    writes_many: bool = False
    annotated: bool = False  # whether what is read can have EDUs
    needs_tree: bool = False
    holds_views: bool = False
    media_type: str = "text/plain"


def _lazy(name: str) -> Callable[..., Any]:
    """A function that is imported at its first call, since most formats' libraries load slowly."""
    return lambda *args, **options: resolve_name(f"rstray.formats.{name}")(*args, **options)


FORMATS = {
    "text": Format(
        suffixes=("txt", "text", "md", "markdown"),
        read=lambda content: [Document(id=content.id, text=content.text())],
        render=lambda document, style: drawing.report(document, style.width, style.views),
        writes_many=True,
        holds_views=True,
    ),
    "jsonl": Format(
        suffixes=("jsonl", "json", "ndjson"),
        read_rows=_lazy("tables.jsonl:read"),
        render=lambda document, _: to_json(document.to_dict()) + "\n",
        reads_many=True,
        writes_many=True,
        annotated=True,
        holds_views=True,
        media_type="application/json",
    ),
    "parquet": Format(
        suffixes=("parquet",),
        read_rows=_lazy("tables.parquet:read"),
        write=lambda documents, stream, style: _lazy("tables.parquet:write")(
            documents, stream, style.types
        ),
        reads_many=True,
        writes_many=True,
        annotated=True,
        holds_views=True,
        media_type="application/vnd.apache.parquet",
    ),
    "csv": Format(
        suffixes=("csv", "tsv"), read_rows=_lazy("tables.delimited:read"), reads_many=True
    ),
    "rs3": Format(
        suffixes=("rs3", "rs4"),
        read=_lazy("treebanks.rs3:read"),
        render=lambda d, style: _lazy("treebanks.rs3:write")(d, nary=style.nary is not False),
        annotated=True,
        media_type="application/xml",
    ),
    "dis": Format(
        suffixes=("dis",),
        read=_lazy("treebanks.dis:read"),
        render=lambda d, style: _lazy("treebanks.dis:write")(d, nary=bool(style.nary)),
        annotated=True,
        needs_tree=True,
    ),
    "rsd": Format(
        suffixes=("rsd",),
        read=_lazy("treebanks.rsd:read"),
        render=lambda document, _: _lazy("treebanks.rsd:write")(document),
        annotated=True,
        needs_tree=True,
    ),
    "tok": Format(
        suffixes=("tok",),
        read=_lazy("treebanks.disrpt:read"),
        render=lambda document, _: _lazy("treebanks.disrpt:write")(document, sentences=False),
        reads_many=True,
        writes_many=True,
        annotated=True,
    ),
    "conllu": Format(
        suffixes=("conllu",),
        read=_lazy("treebanks.disrpt:read"),
        render=lambda document, _: _lazy("treebanks.disrpt:write")(document, sentences=True),
        reads_many=True,
        writes_many=True,
        annotated=True,
    ),
    "html": Format(
        suffixes=("html", "htm"),
        render=lambda document, _: diagram.page(document),
        media_type="text/html",
    ),
    "svg": Format(
        suffixes=("svg",),
        render=lambda document, _: diagram.svg(document),
        media_type="image/svg+xml",
    ),
}
INPUT_FORMATS = tuple(name for name, each in FORMATS.items() if each.read or each.read_rows)
OUTPUT_FORMATS = tuple(name for name, each in FORMATS.items() if each.render or each.write)
BY_SUFFIX = {suffix: name for name, each in FORMATS.items() for suffix in each.suffixes}

"""The one table of formats: each one's suffixes, reader and writer."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any, BinaryIO

from rstray.core.record import without_fields
from rstray.document import Document
from rstray.formats.documents import plain
from rstray.formats.tables.rows import Columns, Rows, to_json
from rstray.formats.text import Content, Extent
from rstray.viewer import diagram, drawing, page


@dataclass(frozen=True, kw_only=True)
class Style:
    """The choices that some writers offer."""

    nary: bool | None = None  # by default, rs3 has lists as they were read, and dis is binary
    types: dict[str, Any] | None = None  # of Parquet's carried columns, if known beforehand
    without: tuple[str, ...] = ()  # the record's fields that are left out
    width: int = 100  # of a drawn tree
    views: tuple[str, ...] = ()  # the fields that options have added to each record


@dataclass(frozen=True, kw_only=True)
class Format:
    suffixes: tuple[str, ...]  # the first is the one that is written
    # A format is read into documents or, if it is a table, into rows.
    read: Callable[[Content], Iterable[Document]] | None = None
    read_rows: Callable[[Content, Columns], Rows] | None = None
    read_string: Callable[[str], Document] | None = None  # if a table's cell can hold it
    split: Callable[[Content, int], list[Extent]] | None = None  # for several readers
    # It is written a document at a time or, if it is binary, all at once.
    render: Callable[[Document, Style], str] | None = None
    write: Callable[[Iterable[Document], BinaryIO, Style], None] | None = None
    render_all: Callable[[Iterable[Document]], str] | None = None  # several, in a named file
    header: str = ""  # before the first document
    reads_many: bool = False  # documents from one file
    writes_many: bool = False
    annotated: bool = False  # whether what is read can have EDUs
    needs_tree: bool = False
    holds_views: bool = False
    holds_signals: bool = False  # and secondary edges
    media_type: str = "text/plain"


def _lazy(name: str) -> Callable[..., Any]:
    """A function that is imported at its first call, since most formats' libraries load slowly."""
    return lambda *args, **options: resolve_name(f"rstray.formats.{name}")(*args, **options)


def _one(read: Callable[[Content], Document]) -> Callable[[Content], list[Document]]:
    return lambda content: [replace(read(content), id=content.id)]


def _markup(suffixes: tuple[str, ...], module: str, *, media_type: str) -> Format:
    read = _lazy(f"documents.{module}:read")
    return Format(
        suffixes=suffixes,
        read=_one(lambda content: read(content.text())),
        read_string=read,
        media_type=media_type,
    )


def _binary(name: str, media_type: str) -> Format:
    read = _one(lambda content: _lazy(f"documents.{name}:read")(content.data()))
    return Format(suffixes=(name,), read=read, media_type=media_type)


def _subtitles(name: str, media_type: str) -> Format:
    read = _one(lambda content: _lazy("documents.subtitles:read")(content.text(), name))
    return Format(suffixes=(name,), read=read, media_type=media_type)


FORMATS = {
    "text": Format(
        suffixes=("txt", "text"),
        read=_one(lambda content: plain.read(content.text())),
        render=lambda document, style: drawing.report(document, style.width, style.views),
        writes_many=True,
        holds_views=True,
    ),
    "markdown": _markup(("md", "markdown", "mdx"), "markdown", media_type="text/markdown"),
    "rst": _markup(("rst",), "rst", media_type="text/x-rst"),
    "html": replace(
        _markup(("html", "htm", "xhtml"), "html", media_type="text/html"),
        read=_one(lambda content: _lazy("documents.html:read")(content.markup(html=True))),
        render=lambda document, _: page.page([document]),
        render_all=page.page,
    ),
    "pdf": _binary("pdf", "application/pdf"),
    "docx": _binary(
        "docx", "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
    ),
    "epub": _binary("epub", "application/epub+zip"),
    "eml": Format(
        suffixes=("eml",),
        read=_one(lambda content: _lazy("documents.mail:read")(content.data(), content.encoding)),
        media_type="message/rfc822",
    ),
    "srt": _subtitles("srt", "application/x-subrip"),
    "vtt": _subtitles("vtt", "text/vtt"),
    "jsonl": Format(
        suffixes=("jsonl", "json", "ndjson"),
        read_rows=_lazy("tables.jsonl:read"),
        split=_lazy("tables.jsonl:split"),
        render=lambda d, style: to_json(without_fields(d.to_dict(), style.without)) + "\n",
        reads_many=True,
        writes_many=True,
        annotated=True,
        holds_views=True,
        holds_signals=True,
        media_type="application/json",
    ),
    "parquet": Format(
        suffixes=("parquet",),
        read_rows=_lazy("tables.parquet:read"),
        split=_lazy("tables.parquet:split"),
        write=lambda documents, stream, style: _lazy("tables.parquet:write")(
            documents, stream, style.types, style.without
        ),
        reads_many=True,
        writes_many=True,
        annotated=True,
        holds_views=True,
        holds_signals=True,
        media_type="application/vnd.apache.parquet",
    ),
    "csv": Format(
        suffixes=("csv", "tsv"),
        read_rows=_lazy("tables.delimited:read"),
        reads_many=True,
        media_type="text/csv",
    ),
    "rs3": Format(
        suffixes=("rs3",),
        read=_lazy("treebanks.rs3:read"),
        render=lambda d, style: _lazy("treebanks.rs3:write")(d, nary=style.nary is not False),
        annotated=True,
        media_type="application/xml",
    ),
    "rs4": Format(
        suffixes=("rs4",),
        read=_lazy("treebanks.rs3:read"),
        render=lambda d, style: _lazy("treebanks.rs3:write")(
            d, nary=style.nary is not False, signals=True
        ),
        annotated=True,
        holds_signals=True,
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
        holds_signals=True,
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
    "rels": Format(
        suffixes=("rels",),
        render=lambda document, _: _lazy("treebanks.rels:write")(document),
        header="\t".join(
            ["doc", "unit1_toks", "unit2_toks", "unit1_txt", "unit2_txt", "u1_raw", "u2_raw"]
            + ["s1_toks", "s2_toks", "unit1_sent", "unit2_sent", "dir", "rel_type"]
            + ["orig_label", "label\n"]
        ),
        writes_many=True,
        needs_tree=True,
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

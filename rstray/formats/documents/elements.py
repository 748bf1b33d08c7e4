"""From HTML elements to blocks. DOCX, EPUB, e-mail and reStructuredText come this way too."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import lxml.html
from lxml import etree

from rstray.core.errors import DocumentError
from rstray.formats.documents.extraction import Piece
from rstray.formats.text import one_line

_UNSEEN = "head script style noscript template svg iframe object select button annotation rt"
_BLOCK_TAGS = frozenset(
    {"address", "article", "aside", "blockquote", "body", "caption", "center", "details", "div"}
    | {"dd", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "header", "hr"}
    | {"h1", "h2", "h3", "h4", "h5", "h6", "li", "main", "nav", "ol", "p", "pre", "section"}
    | {"summary", "table", "td", "th", "tr", "ul"}
)
_KINDS = {"blockquote": "quote", "figcaption": "caption", "caption": "caption"}
_BREAK = "\u2028"  # stands for <br> while spaces are evened out
_CELL_WORDS = 60  # a table whose cells hold more on average only lays out prose
_HEADING_WORDS = 12
_BOLD_LEVEL = 6  # of a short paragraph in bold, which is how many writers make a heading


class _Context(NamedTuple):
    kind: str = "paragraph"
    depth: int = 0  # in lists


def parse(markup: str) -> Any:
    """The document's root, without what a browser would not show as text."""
    # Browsers ignore the slash of XHTML's <title/>, which would then swallow the page.
    markup = re.sub(r"<(?:title|script|style|iframe|textarea)\b[^<>]*/>", "", markup)
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True)
    root = etree.fromstring(markup.encode(errors="replace"), parser)
    if any(error.type_name == "ERR_RESOURCE_LIMIT" for error in parser.error_log):
        raise DocumentError("its elements nest past the limit of 256 levels, or one is too long")
    if root is None:
        return lxml.html.Element("html")
    etree.strip_elements(root, *_UNSEEN.split(), with_tail=False)
    return root


def pieces(root: Any) -> list[Piece]:
    walker = _Walker()
    walker.visit(root, _Context())
    return walker.pieces


class _Walker:
    def __init__(self) -> None:
        self.pieces: list[Piece] = []
        self._line: list[str] = []
        self._all_bold = True
        self._marker: str | None = None  # of an item whose first block has not come

    def visit(self, element: Any, outer: _Context, bold: bool = False) -> None:
        tag, context = element.tag, outer
        if tag in _BLOCK_TAGS:
            self._flush(outer)
            if whole := _as_one_block(element, outer):
                self.pieces += whole
                return
            depth = outer.depth + (tag == "li")
            context = _Context(_KINDS.get(tag, outer.kind), depth)
            self._marker = _marker(element) if tag == "li" else self._marker
        bold = bold or tag in ("b", "strong")
        self._add(_BREAK if tag == "br" else element.text, bold or tag == "br")
        for child in element:
            if isinstance(child.tag, str):
                self.visit(child, context, bold)
            self._add(child.tail, bold)
        if tag in _BLOCK_TAGS or element.getparent() is None:
            self._flush(context)
            self._marker = None if tag == "li" else self._marker

    def _add(self, text: str | None, bold: bool) -> None:
        if text:
            self._line.append(text)
            self._all_bold &= bold or text.isspace()

    def _flush(self, context: _Context) -> None:
        lines = "\n".join(map(one_line, "".join(self._line).split(_BREAK)))
        for text in filter(None, map(str.strip, lines.split("\n\n"))):
            kind, level = context.kind, context.depth or None
            if self._marker is not None:
                kind, text, self._marker = "item", self._marker + text, None
            elif context == _Context() and self._all_bold and _is_title(text):
                kind, level = "heading", _BOLD_LEVEL
            self.pieces.append(Piece(text, kind, {"level": level}))
        self._line, self._all_bold = [], True


def _as_one_block(element: Any, context: _Context) -> list[Piece]:
    details = {"level": context.depth or None}
    if heading := re.fullmatch(r"h([1-6])", element.tag):
        return [Piece(one_line(_text(element)), "heading", {"level": int(heading[1])})]
    if element.tag == "pre":
        return [Piece(_text(element, between=""), "code", details)]
    if element.tag == "table" and (rows := list(_rows(element))):
        captions = [
            Piece(one_line(_text(c)), "caption", details) for c in element.findall("caption")
        ]
        return [*captions, Piece("\n".join(rows), "table", details)]
    return []


def _rows(table: Any) -> Iterator[str]:
    """A table of data, a row a line. One that only lays out a page gives nothing."""
    rows = [row.xpath("td|th") for row in table.xpath("tr|*/tr")]
    if max(map(len, rows), default=0) < 2 or table.xpath(".//pre|.//h1|.//h2"):
        return
    texts = [[one_line(_text(cell)) for cell in row] for row in rows]
    sizes = [len(text.split()) for row in texts for text in row if text]
    if sum(sizes) <= _CELL_WORDS * len(sizes):
        yield from (" | ".join(row).strip(" |") for row in texts if any(row))


def _text(element: Any, between: str = " ") -> str:
    parts = []
    for event, inner in etree.iterwalk(element, events=("start", "end")):
        gap = between if inner.tag in _BLOCK_TAGS else ""
        if event == "start":
            parts += ["\n" if inner.tag == "br" else gap, inner.text or ""]
        elif inner is not element:
            parts += [gap, inner.tail or ""]
    return "".join(parts)


def _marker(item: Any) -> str:
    """A number stays in the text, since the text may refer to it. A bullet does not."""
    parent = item.getparent()
    if parent.tag != "ol":
        return ""
    before = item.getprevious()
    last = before.get("value", "") if before is not None else ""
    number = item.get("value") or (
        str(int(last) + 1) if last.isdecimal() else parent.get("start", "1")
    )
    item.set("value", number[:9])
    return f"{number[:9]}. "


def _is_title(text: str) -> bool:
    return len(text.split()) <= _HEADING_WORDS and text[-1] not in ".,;!" and "\n" not in text

"""A web page's main content, without its menus, comments and other surroundings."""

import re
import warnings
from typing import Any

from rstray.document import Document
from rstray.formats.documents import elements
from rstray.formats.documents.extraction import Piece, join

_SURROUNDINGS = (
    "//nav | //aside | //footer | //dialog | //*[@hidden or @aria-hidden='true' or @role or @style "
    "or @class or @id]"
)
_TAGS = ("nav", "aside", "footer", "dialog")
_ROLES = ("navigation", "banner", "contentinfo", "complementary", "search", "dialog", "menu")
_NAMES = re.compile(
    r"(?i)(?<![a-z])(?:nav|navbar|navbox|navigation|menu|breadcrumbs?|sidebar|footer|comments|share"
    r"|sharing|social|related|cookies?|ads?|advert\w*|toc|editsection|noprint|sr-only|headerlink"
    r"|pagination|catlinks|printfooter|skip|jump-link|dropdown|portlet|toolbar|newsletter)(?![a-z])"
)
_HIDDEN = re.compile(r"display:\s*none|visibility:\s*hidden")
_MAIN = ("//article", "//main | //*[@role='main']")
_LEAST_SELECTED = 1500  # characters; a smaller page has too little for a selector to judge by


def read(markup: str) -> Document:
    root = elements.parse(markup)
    _drop_surroundings(root)
    size = _size(root)
    for path in _MAIN:
        largest = max(root.xpath(path), key=_size, default=None)
        if largest is not None and _size(largest) > size / 2:
            return join(_with_title(largest))
    pieces = elements.pieces(root)
    is_page = re.search(r"(?i)<(?:html|body)\b", markup)
    return join(_selected(pieces, markup) if is_page and size > _LEAST_SELECTED else pieces)


def _drop_surroundings(root: Any) -> None:
    """A name such as `has-sidebar` also stands on what holds the content, which is always kept."""
    half = _size(root) / 2
    for element in root.xpath(_SURROUNDINGS):
        if element.getparent() is None or not _is_surrounding(element):
            continue
        holds_content = element.xpath("descendant-or-self::*[self::main or self::h1 or self::math]")
        if element.tag == "nav" or not (holds_content or _size(element) > half):
            element.drop_tree()


def _is_surrounding(element: Any) -> bool:
    if element.tag in _TAGS or element.get("role") in _ROLES:
        return True
    if "hidden" in element.attrib or element.get("aria-hidden") == "true":
        return True
    # An id is often made from a heading's words, and so says nothing of what the element is.
    own_id = element.get("id", "") if element.tag in ("div", "ul") else ""
    named = _NAMES.search(element.get("class", "")) or _NAMES.fullmatch(own_id)
    return bool(named or _HIDDEN.search(element.get("style", "")))


def _with_title(main: Any) -> list[Piece]:
    """The page's title may stand before its main element."""
    titles = [] if main.xpath(".//h1") else main.xpath("preceding::h1")[-1:]
    return [piece for element in (*titles, main) for piece in elements.pieces(element)]


def _selected(pieces: list[Piece], markup: str) -> list[Piece]:
    """For a page that does not mark its content, trafilatura says where that starts and ends.

    Its own output would lose headings, formulas and some spaces.
    """
    with warnings.catch_warnings(
        action="ignore"
    ):  # of a proxy library, for downloads we never make
        import trafilatura

    chosen = "".join((trafilatura.extract(markup, include_comments=False, fast=True) or "").split())
    probes = ("".join(piece.text.split())[-40:] for piece in pieces)
    found = [at for at, probe in enumerate(probes) if len(probe) > 25 and probe in chosen]
    if not found:
        return pieces
    first, last = found[0], found[-1]
    while first and pieces[first - 1].kind == "heading":
        first -= 1
    while last + 1 < len(pieces) and "".join(pieces[last + 1].text.split())[-40:] in chosen:
        last += 1
    titles = [p for p in pieces[:first] if p.kind == "heading" and p.details["level"] == 1]
    return titles[-1:] + pieces[first : last + 1]


def _size(element: Any) -> int:
    return len("".join(element.text_content().split()))

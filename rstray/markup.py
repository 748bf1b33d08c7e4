"""Markdown's syntax, by pulldown-cmark: its events, and the marks that a reader would not see."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pyromark
from pyromark import Options

from rstray.core.blocks import Block

Offsets = tuple[int, int]

_OPTIONS = (
    Options.ENABLE_TABLES
    | Options.ENABLE_FOOTNOTES
    | Options.ENABLE_STRIKETHROUGH
    | Options.ENABLE_TASKLISTS
    | Options.ENABLE_GFM
)
_HAS_MARKS = re.compile(r"[*_`<>\\~]|\][(\[]")
_OPENING_MARKS = re.compile(r"\ufeff?(?:\s*>)*\s*(?:#{1,6}|[-*+•])?[^\S\r\n]*(?:\[[ xX]\] )?")
_QUOTE_MARKS = re.compile(r"(?<=[\r\n])[ \t]*(>(?:[ \t]*>)*)")
_CLOSING_MARKS = re.compile(r"(?<=\s)(?:[=-]{2,}|#+|\{#[\w-]+\})$")


class Event(NamedTuple):
    name: str
    opens: bool | None  # None for one that has no end
    value: Any
    start: int
    end: int


def inline_marks(text: str, blocks: Sequence[Block]) -> tuple[list[Offsets], list[Offsets]]:
    """Where blocks of prose have marks that a reader would not see, and where they have code.

    Plain text is read in this way too, since it so often has some Markdown in it.
    """
    hidden, code = list[Offsets](), list[Offsets]()
    for block in blocks:
        if block.kind in ("heading", "item") or _HAS_MARKS.search(text, block.start, block.end):
            own = _marks(text[block.start : block.end], heading=block.kind == "heading")
            for found, extents in zip((hidden, code), own, strict=True):
                found += [(block.start + start, block.start + end) for start, end in extents]
    return hidden, code


def without_marks(text: str, *, heading: bool = False) -> str:
    shown = list(text)
    for start, end in _marks(text, heading=heading)[0]:
        shown[start:end] = [""] * (end - start)
    return " ".join("".join(shown).split())


def _marks(source: str, *, heading: bool) -> tuple[list[Offsets], list[Offsets]]:
    opening = _OPENING_MARKS.match(source)
    marked = opening and (opening[0][-1:].isspace() or opening[0].endswith(">"))
    hidden = [opening.span()] if opening and marked and opening.end() < len(source) else []
    if source.startswith(">"):
        hidden += [found.span(1) for found in _QUOTE_MARKS.finditer(source)]
    if heading and (closing := _CLOSING_MARKS.search(source, max(0, len(source) - 300))):
        hidden.append(closing.span())
    # As one line that starts with a word, it is a paragraph whatever it holds.
    line = list(re.sub(r"[\r\n]", " ", source))
    for start, end in hidden:
        line[start:end] = " " * (end - start)
    code, shown_to, in_image = list[Offsets](), 0, 0
    for event in events(f"a {''.join(line)}", _any_reference):
        start, end = max(0, event.start - 2), event.end - 2
        if event.name == "Image":
            in_image += 1 if event.opens else -1
        elif event.name in ("Text", "Code") and not in_image:
            if event.name == "Code":
                code.append((start, end))
                ticks = end - start - len(source[start:end].lstrip("`"))
                start, end = start + ticks, end - ticks
            hidden.append((shown_to, start))
            shown_to = end
    hidden.append((shown_to, len(source)))
    return [(a, b) for a, b in hidden if source[a:b].strip()], code


def _any_reference(link: Any) -> Any:
    """A block is read without the definitions of its links. `[2][3]` and `[sic]` are no links."""
    is_link = link["link_type"] == "Reference" and not link["reference"].isdecimal()
    return ("", "") if is_link or link["link_type"] == "Collapsed" else None


def events(text: str, on_broken_link: Any = None) -> Iterator[Event]:
    """The parser counts bytes, and we count code points."""
    text = re.sub("[\ud800-\udfff]", "\ufffd", text)
    continuations = (
        []
        if text.isascii()
        else [found.start() for found in re.finditer(b"[\x80-\xbf]", text.encode())]
    )
    parsed: Any = pyromark.events_with_range(
        text, options=_OPTIONS, broken_link_callback=on_broken_link
    )
    for event, extent in parsed:
        name, value = _tagged(event)
        opens = {"Start": True, "End": False}.get(name)
        if opens is not None:
            name, value = _tagged(value)
        start, end = (
            at - bisect_left(continuations, at) for at in (extent["start"], extent["end"])
        )
        yield Event(name, opens, value, start, end)


def _tagged(value: Any) -> tuple[str, Any]:
    """The name and the content of one of Rust's enums."""
    return (value, None) if isinstance(value, str) else next(iter(value.items()))

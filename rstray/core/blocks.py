"""A text's blocks: its headings, paragraphs, list items, speakers' turns and so on."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from rstray.core.errors import DocumentError

KINDS = ("heading", "paragraph", "item", "quote", "caption", "turn", "code", "table", "other")
VERBATIM = ("code", "table", "other")  # not prose: each is one EDU, which the encoder does not read
_NON_SPACE = re.compile(r"\S")


class Block(NamedTuple):
    """A stretch of the text, with half-open offsets in code points."""

    start: int
    end: int
    kind: str
    level: int | None = None  # from 1: a heading's rank, or how deep in lists anything else is
    page: int | None = None  # on which it starts, from 1
    speaker: str | None = None
    start_time: float | None = None  # in seconds
    end_time: float | None = None

    @property
    def list_depth(self) -> int:
        return 0 if self.kind == "heading" else self.level or int(self.kind == "item")


class Section(NamedTuple):
    """From a heading to the next one of the same or a higher level."""

    start: int
    end: int
    heading: Block


def check_blocks(blocks: Sequence[Block], length: int) -> None:
    position = 0
    for number, block in enumerate(blocks, 1):
        whole = all(type(value) is int for value in (block.start, block.end, block.level or 0))
        if not (whole and position <= block.start < block.end <= length):
            raise DocumentError(f"block {number} is empty, out of order or outside the text")
        if block.kind not in KINDS:
            raise DocumentError(f"block {number} needs one of the kinds {', '.join(KINDS)}")
        position = block.start


def insets(blocks: Sequence[Block]) -> list[Block]:
    """What interrupts a paragraph without ending it, such as a page's running head."""
    found, outer = [], None
    for block in blocks:
        if outer and outer.start < block.start and block.end < outer.end:
            if block.kind == "other" and outer.kind not in VERBATIM:
                found.append(block)
        else:
            outer = block
    return found


def flatten(text: str, blocks: Sequence[Block]) -> list[Block]:
    """Blocks that do not nest, and that cover all but the text's spaces.

    A paragraph takes the kind of what holds it. Insets, and quotes inside a line, are dropped.
    """
    if len(blocks) == 1 and blocks[0].end - blocks[0].start == len(text) == len(text.strip()):
        return list(blocks)  # as most rows of a table are
    skipped = set(insets(blocks))
    blocks = [b for b in blocks if b not in skipped and not _is_inline_quote(text, b)]
    edges = sorted({0, len(text), *(b.start for b in blocks), *(b.end for b in blocks)})
    flat, waiting, around = [], blocks[::-1], list[Block]()
    for start, end in pairwise(edges):
        while around and around[-1].end <= start:
            around.pop()
        while waiting and waiting[-1].start <= start:
            block = waiting.pop()
            inherits = around and block.kind == "paragraph"
            around.append(around[-1]._replace(end=block.end) if inherits else block)
        if first := _NON_SPACE.search(text, start, end):
            block = around[-1] if around else Block(start, end, "paragraph")
            last = start + len(text[start:end].rstrip())
            flat.append(block._replace(start=first.start(), end=last))
    return flat


def sections(flat: Sequence[Block]) -> list[Section]:
    """In the text's order, outer ones first."""
    found, unclosed = list[Section](), list[int]()
    for index, block in enumerate(flat):
        if block.kind == "heading":
            while unclosed and (found[unclosed[-1]].heading.level or 1) >= (block.level or 1):
                closed = unclosed.pop()
                found[closed] = found[closed]._replace(end=flat[index - 1].end)
            unclosed.append(len(found))
            found.append(Section(block.start, flat[-1].end, block))
    return found


def lists(text: str, flat: Sequence[Block]) -> Iterator[tuple[int, int]]:
    """The offsets of each list: alone, and with its lead-in if it has one.

    A paragraph leads in if it does not end a sentence, and an item leads in to the list inside it.
    """
    firsts: list[int] = []  # of each list that is open, the outermost first
    for index, block in enumerate([*flat, Block(0, 0, "paragraph")]):
        while firsts and flat[firsts[-1]].list_depth > block.list_depth:
            first, end = firsts.pop(), flat[index - 1].end
            yield flat[first].start, end
            lead = flat[first - 1]
            if first and lead.kind not in ("heading", *VERBATIM):
                inside = bool(firsts) and lead.list_depth > 0
                if inside or (not lead.list_depth and leads_in(text, lead)):
                    yield lead.start, end
        if block.list_depth > (flat[firsts[-1]].list_depth if firsts else 0):
            firsts.append(index)


def leads_in(text: str, block: Block) -> bool:
    ending = text[max(block.start, block.end - 8) : block.end].rstrip("*_ ")
    return ending.endswith((":", "：", ",", "—")) or ending[-1:].isalnum()


def _is_inline_quote(text: str, block: Block) -> bool:
    before = text[max(0, block.start - 40) : block.start].rstrip(" \t")
    return block.kind == "quote" and before[-1:] not in ("", "\n", "\r")

"""Paragraphs and sentences, as the text's own layout and punctuation show them."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from rstray.core import speakers
from rstray.core.blocks import Block

# Zero-width characters and controls that editors leave behind. They are not spaces to Python.
INVISIBLE = "\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff"

_SENTENCE_END = re.compile(rf"""[.!?…。！？؟][\s*_`"'”’»«“)\]」』）{INVISIBLE}]*$""")
_SENTENCE_GAP = re.compile(
    r"""(?:(?<=(?:[^\W\d_A-Z]{3}|\s[a-z]{2}|..[^A-Za-z\s.])[.!?])|(?<=[.!?]["”)]))\s+(?=[^a-z\s])"""
)
_VISIBLE = re.compile(rf"[^\s{INVISIBLE}]")
_HEADING = re.compile(r"(#{1,6})\s+\S")
_ITEM = re.compile(r"(?:[-*+•]|\d{1,2}[.)])\s+\S")
# A page number: alone, or beside a title and a wide gap.
_RUNNING_HEAD = re.compile(
    r"(?i)(?:page |- ?)?\d{1,4}(?: of \d{1,4}| ?-)?|\d{1,4}(?: {3}|\t)[^\n]{1,150}"
    r"|[^\n]{1,150}(?: {3}|\t)(?:page )?\d{1,4}(?: of \d{1,4})?"
)
_MOST_ACCENTS = 256
_UNSPACED_RUN = re.compile(rf"(?<![^\x00-\u02ff])[^\x00-\u02ff]{{{_MOST_ACCENTS},}}")
_WRAP_WIDTHS = range(30, 161)
_RAGGED = 0.8  # in a proportional font, a full line has this share of the longest one's characters
_RAGGED_INSIDE = 0.6  # the same, for a line that neither opens its paragraph nor ends a sentence


class _Line(NamedTuple):
    start: int
    text: str  # composed, and with single spaces
    width: int  # as typed
    after_blank: bool


def paragraph_starts(text: str) -> list[int]:
    """The offset of each paragraph's first non-space character.

    A blank line always ends a paragraph. So does a lone line break, unless it only wraps the line.
    """
    lines = _lines(text)
    first = [len(text) - len(text.lstrip())] if text.strip() else []
    pairs = [(a, b) for a, b in zip(lines, lines[1:], strict=False) if not b.after_blank]
    width = _wrap_width(pairs)
    spaced = len(pairs) < len(lines) - 1
    openers = lines[:1]
    for line, following in zip(lines, lines[1:], strict=False):
        if following.after_blank or not _wraps(line, following, openers[-1], width, spaced):
            openers.append(following)
    return first + [line.start for line in openers[1:]]


def find_blocks(text: str) -> tuple[Block, ...]:
    """Plain text's paragraphs, of which some are marked as headings, list items or turns."""
    starts, blocks = paragraph_starts(text), list[Block]()
    for start, limit in zip(starts, [*starts[1:], None], strict=False):
        end = start + len(text[start:limit].rstrip())
        visible = _VISIBLE.search(text, start, end)
        first = visible.start() if visible else start
        if heading := _HEADING.match(text, first, end):
            blocks.append(Block(start, end, "heading", level=len(heading[1])))
        elif _ITEM.match(text, first, end):
            blocks.append(Block(start, end, "item", level=1))
        else:
            blocks.append(Block(start, end, "paragraph"))
    return speakers.with_turns(text, _across_pages(text, blocks))


def _across_pages(text: str, blocks: list[Block]) -> list[Block]:
    """Text from a PDF has running heads in mid-sentence. Each becomes an inset of its paragraph."""
    joined: list[Block] = []
    last = -1  # where the last paragraph is in `joined`
    for before, block, after in zip([None, *blocks], blocks, [*blocks[1:], None], strict=False):
        if joined and joined[-1].kind == "other" and joined[last].end < joined[-1].start:
            joined[last] = joined[last]._replace(end=block.end)
        elif before and after and _is_running_head(text, before, block, after):
            joined.append(block._replace(kind="other"))
        else:
            last = len(joined)
            joined.append(block)
    return joined


def _is_running_head(text: str, before: Block, block: Block, after: Block) -> bool:
    if {before.kind, block.kind, after.kind} != {"paragraph"}:
        return False
    if not _RUNNING_HEAD.fullmatch(text, block.start, block.end):
        return False
    broken = text[before.start : before.end]
    return "\n" in broken and (broken[-1].islower() or broken[-1] in ",-")


def openings(
    text: str, edus: Sequence[tuple[int, int]], blocks: Sequence[Block]
) -> tuple[list[bool], list[bool]]:
    """For each EDU, whether it opens a sentence and whether it opens a paragraph."""
    starts = {block.start for block in blocks}
    paragraphs = [start in starts for start, _ in edus]
    closed = [True, *(ends_sentence(text[max(start, end - 12) : end]) for start, end in edus)]
    return [a or b for a, b in zip(paragraphs, closed, strict=False)], paragraphs


def split_sentences(paragraph: str) -> list[str]:
    """A rough cut, for text that has no EDUs yet. It leaves initials and short titles alone."""
    return _SENTENCE_GAP.split(paragraph)


def compose(text: str) -> str:
    """NFC. That takes quadratic time on a pile of accents, so text with one is left as it is."""
    runs = () if text.isascii() else _UNSPACED_RUN.findall(text)
    for run in runs:
        marks = bytes(unicodedata.category(char)[0] == "M" for char in run)
        if b"\1" * _MOST_ACCENTS in marks:
            return text
    return unicodedata.normalize("NFC", text)


def ends_sentence(text: str) -> bool:
    return bool(_SENTENCE_END.search(text[-12:]))


def _lines(text: str) -> list[_Line]:
    lines, position, after_blank = [], 0, True
    for line in text.splitlines(keepends=True):
        visible = _VISIBLE.search(line)
        if visible:
            composed = compose(line[visible.start() :].rstrip())
            indent = len(line) - len(line.lstrip())
            words = " ".join(composed.split())
            lines.append(_Line(position + indent, words, indent + len(composed), after_blank))
        after_blank = not visible or line.endswith("\u2029")
        position += len(line)
    return lines


def _needed(line: _Line, following: _Line) -> int:
    """The width that `line` would need to take the next word too."""
    return line.width + 1 + len(following.text.partition(" ")[0])


def _is_open(line: _Line) -> bool:
    return not ends_sentence(line.text)


def _wrap_width(pairs: list[tuple[_Line, _Line]]) -> int | None:
    """The margin of hard-wrapped text, which shows in full lines that stop in mid-sentence."""
    widths = sorted(line.width for line, _ in pairs if " " in line.text)
    if not widths or (width := widths[len(widths) * 95 // 100]) not in _WRAP_WIDTHS:
        return None
    full = [line for line, following in pairs if _needed(line, following) > _RAGGED * width]
    return width if 2 * sum(map(_is_open, full)) >= len(full) else None


def _wraps(line: _Line, following: _Line, opener: _Line, width: int | None, spaced: bool) -> bool:
    if _HEADING.match(opener.text) or _HEADING.match(following.text):
        return False
    if speakers.speaker_at(opener.text, 0) and speakers.speaker_at(f"{following.text} .", 0):
        return False
    # Where no blank line marks paragraphs, a sentence end short of the margin is all there is.
    slack = _RAGGED if spaced or _is_open(line) else 1
    if line is not opener and _is_open(line) and line.text[-1] != ":":
        slack = _RAGGED_INSIDE
    full = width is not None and _needed(line, following) > slack * width
    if _ITEM.match(following.text):
        return full and line.text[-1] != ":" and _is_open(line) and not _ITEM.match(opener.text)
    return full or (
        following.text[0].islower() and (line.text[-1].isalnum() or line.text[-1] in ",-")
    )

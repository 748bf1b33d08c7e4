"""A text's blocks: its headings, paragraphs, list items, speakers' turns and so on."""

from typing import NamedTuple


class Block(NamedTuple):
    """A stretch of the text, with half-open offsets in code points."""

    start: int
    end: int
    kind: str
    level: int | None = None  # of a heading, from 1
    speaker: str | None = None

"""Markdown's blocks, as offsets into the source."""

import re
from collections.abc import Iterator

from rstray.core import layout, speakers
from rstray.core.blocks import Block
from rstray.document import Document
from rstray.markup import Event, events, without_marks

_LEAVES = {
    "Paragraph": "paragraph",
    "Heading": "heading",
    "CodeBlock": "code",
    "Table": "table",
    "HtmlBlock": "paragraph",
    "Rule": "other",
}
_CONTAINERS = ("List", "Item", "BlockQuote", "FootnoteDefinition")
_FRONT_MATTER = re.compile(
    r"\ufeff?(---|\+\+\+)[ \t]*\r?\n\S(?s:.*?)\n(?:\1|\.\.\.)[ \t]*(?=\r?\n|$)"
)
_MDX_STATEMENT = re.compile(r"import .{0,300}['\"]|export (?:const|default|function|let) ")
_TAG = re.compile(r"<!--(?s:.*?)(?:-->|$)|</?[A-Za-z][^<>]*>")
_HTML_BLOCK = re.compile(r"<(?:h(?P<level>[1-6])|(?P<code>pre|script|style)|(?P<table>table))\b")
_LONGEST_WRAPPED_LINE = 200


def read(text: str) -> Document:
    blocks, start = [], 0
    if found := _FRONT_MATTER.match(text):
        blocks.append(Block(0, start := found.end(), "other"))
    blocks += _blocks(text, start)
    return Document(text=text, blocks=speakers.with_turns(text, _with_gaps(text, blocks)))


def _blocks(text: str, offset: int) -> Iterator[Block]:
    around: list[Event] = []  # the open containers
    marker = None  # the start of an item whose first block has not come
    loose = None  # the extent of text that stands in an item without a paragraph
    leaf = None  # the open block

    def place(kind: str, start: int, end: int, level: int | None = None) -> Iterator[Block]:
        nonlocal marker
        names = [event.name for event in around]
        if kind == "paragraph" and (marker is not None or "BlockQuote" in names):
            kind = "quote" if marker is None else "item"
        start, end = offset + (start if marker is None else marker), offset + end
        while start > offset and text[start - 1] in "> \t":
            start -= 1
        marker, level = None, level if kind == "heading" else names.count("List") or None
        yield from _split(text, _trimmed(text, Block(start, end, kind, level)))

    # A BOM would hide the first line's marks.
    for event in events(text[offset:].replace("\ufeff", " ", 1)):
        if leaf:
            leaf = None if event.name == leaf.name and not event.opens else leaf
            continue
        if event.name not in _LEAVES and event.name not in _CONTAINERS:
            loose = loose[0] if loose else event.start, event.end
            continue
        if loose:
            yield from place("paragraph", *loose)
            loose = None
        if event.name in _LEAVES:
            leaf = event if event.opens else None
            yield from place(*_describe(event, text[offset + event.start : offset + event.end]))
        elif event.opens:
            around.append(event)
            if event.name in ("Item", "FootnoteDefinition") and marker is None:
                marker = event.start
        else:
            around.pop()
            marker = None


def _describe(event: Event, source: str) -> tuple[str, int, int, int | None]:
    """A block's kind, extent and level."""
    kind, level = _LEAVES[event.name], None
    if kind == "heading":
        level = int(event.value["level"][1])
    elif event.name == "HtmlBlock" and (tag := _HTML_BLOCK.match(source.lstrip())):
        kind = "heading" if tag["level"] else "code" if tag["code"] else "table"
        level = int(tag["level"] or 0) or None
    elif kind == "paragraph":
        # Pictures, badges and tags alone have no words.
        words = without_marks(source) if source.lstrip()[:1] in "![<" else source
        if _MDX_STATEMENT.match(source) or not any(map(str.isalnum, _TAG.sub("", words))):
            kind = "other"
    return kind, event.start, event.end, level


def _split(text: str, block: Block) -> Iterator[Block]:
    """Markdown joins lines, but people also write a turn or a long paragraph on each."""
    start = line_start = block.start
    if block.kind == "paragraph":
        spoken = speakers.speaker_at(text, start)
        for found in re.compile(r"\n\s*").finditer(text, block.start, block.end):
            line = text[line_start : found.start()].rstrip()
            line_start = found.end()
            long = len(line) > _LONGEST_WRAPPED_LINE and layout.ends_sentence(line)
            if long or (spoken and speakers.speaker_at(text, line_start)):
                yield _trimmed(text, block._replace(start=start, end=found.start()))
                start = line_start
    yield block._replace(start=start)


def _with_gaps(text: str, blocks: list[Block]) -> list[Block]:
    """What lies between blocks, such as links' definitions, is a block too.

    The marks of a quotation's blank lines go with the block before them.
    """
    filled: list[Block] = []
    for block in [*blocks, Block(len(text), len(text), "other")]:
        start = filled[-1].end if filled else 0
        gap = _trimmed(text, Block(start, max(start, block.start), "other"))
        if gap.start < gap.end:
            if text[gap.start : gap.end].strip("> \t\r\n\ufeff\x1a"):
                filled.append(gap)
            elif filled:
                filled[-1] = filled[-1]._replace(end=gap.end)
            else:
                block = block._replace(start=gap.start)
        block = _trimmed(text, block._replace(start=max(start, block.start)))
        if block.start < block.end:
            filled.append(block)
    return filled


def _trimmed(text: str, block: Block) -> Block:
    source = text[block.start : block.end]
    start = block.end - len(source.lstrip())
    return block._replace(start=start, end=start + len(source.strip()))

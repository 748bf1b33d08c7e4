"""The parts of a text that can be quoted alone without changing what it says.

A clause alone can reverse a sentence, so a passage is one whole sentence or more. It also knows
what it depends on: its speaker's name, and the lead-in of its list.
"""

import re
from bisect import bisect_left, bisect_right
from typing import NamedTuple

from rstray.core import blocks, layout, speakers, tree
from rstray.core.record import Record, Span

# Without the other half, these leave a broken clause, or a claim that the text does not make.
_INSEPARABLE = ("same-unit", "attribution-negative", "contingency-condition")
_QUOTE_MARK = re.compile(r'(?<!\d)"|[“”«»„]')
_ENDS_IN_MARKS = re.compile(r"(?:\s?\[[^][]{1,12}\]|[^\w.!?…。！？؟])+$")


class Label(NamedTuple):
    """A speaker's name with its colon, and where it stands if the text has it."""

    text: str
    span: Span | None


class Passage(NamedTuple):
    first: int  # its first EDU
    spans: list[Span]  # several if an inset interrupts it
    block: blocks.Block
    label: Label | None
    lead_in: int | None  # the index of the passage that leads in to its list or quotation

    @property
    def text(self) -> str:
        return " ".join(span.text for span in self.spans)

    @property
    def is_prose(self) -> bool:
        return self.block.kind not in ("heading", *blocks.VERBATIM)

    @property
    def is_complete(self) -> bool:
        """Whether it ends as a sentence does, which titles and lead-ins do not."""
        return layout.ends_sentence(_ENDS_IN_MARKS.sub("", self.spans[-1].text[-60:]))


def find_passages(record: Record) -> list[Passage]:
    flat = record.flat_blocks
    block_starts = [block.start for block in flat]
    block_of = [flat[max(0, bisect_right(block_starts, edu.start) - 1)] for edu in record.edus]
    starts, insets = _starts(record, block_of), blocks.insets(record.blocks)
    passages: list[Passage] = []
    for first, last in zip(starts, [*starts[1:], len(record.edus)], strict=True):
        block, before = block_of[first], passages[-1] if passages else None
        lead_in = None
        if before and (block.list_depth or block.kind == "quote"):
            leads = before.text.rstrip("*_").endswith(":") and before.is_prose
            inside = before.block.list_depth or before.block.kind == "quote"
            lead_in = len(passages) - 1 if leads else before.lead_in if inside else None
        spans = _around(record.span(first, last), insets)
        passages.append(Passage(first, spans, block, _label(record, block, before), lead_in))
    return passages


def _starts(record: Record, block_of: list[blocks.Block]) -> list[int]:
    opens, joints = record.sentence_openings(), tree.joints(record.nodes)
    starts, quoted = [0], False
    for index, text in enumerate(record.edu_texts):
        if index and block_of[index] != block_of[index - 1]:
            starts.append(index)
            quoted = False
        elif index and opens[index] and not quoted:
            node, edu = joints[index].node, record.edus[index - 1]
            # GUM's sentences also end at a colon or a semicolon, where a reader's go on.
            goes_on = record.text[edu.end - 1] in ":;,—–-"
            if node and node.relation.lower() not in _INSEPARABLE and not goes_on:
                starts.append(index)
        quoted ^= len(_QUOTE_MARK.findall(text)) % 2 == 1
    return starts


def _label(record: Record, block: blocks.Block, before: Passage | None) -> Label | None:
    if before and before.block == block:
        return before.label
    if block.kind not in ("heading", *blocks.VERBATIM) and (
        found := speakers.label_at(record.text, block.start)
    ):
        text = record.text[block.start : found[1]]
        return Label(text, Span(block.start, found[1], text))
    if block.speaker and before and before.block.speaker == block.speaker:
        return before.label
    return Label(f"{block.speaker}:", None) if block.speaker else None


def _around(span: Span, insets: list[blocks.Block]) -> list[Span]:
    inside = insets[bisect_left(insets, (span.start,)) : bisect_left(insets, (span.end,))]
    edges = [span.start, *(edge for inset in inside for edge in (inset.start, inset.end)), span.end]
    parts = []
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        piece = span.text[start - span.start : end - span.start]
        start += len(piece) - len(piece.lstrip())
        parts += [Span(start, start + len(piece.strip()), piece.strip())] if piece.strip() else []
    return parts or [span]

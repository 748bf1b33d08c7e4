"""Extractive summaries that say only what the text says.

A clause alone can reverse a sentence, so a summary is made of whole sentences. Each comes with what
it depends on: its speaker's name, the rest of its quotation, and the lead-in of its list.
"""

import re
from bisect import bisect_right
from typing import NamedTuple

from rstray.core import layout, speakers, tree
from rstray.core.blocks import Block
from rstray.core.record import Record, Span

# Without the other half, these leave a broken clause, or a claim that the text does not make.
_INSEPARABLE = ("same-unit", "attribution-negative", "contingency-condition")
_QUOTE_MARK = re.compile(r'(?<!\d)"|[“”«»„]')


class Summary(NamedTuple):
    text: str
    spans: list[Span]


class _Passage(NamedTuple):
    """One sentence, or several that cannot be parted."""

    first: int  # its first EDU
    span: Span
    block: Block


def summarise(record: Record, max_words: int) -> Summary:
    if not record.edus:
        return Summary("", [])
    passages = _passages(record)
    labels, lead_ins = _labels(record, passages), _lead_ins(passages)
    ranks = _ranks(record, passages)
    chosen: set[int] = set()
    summary = Summary("", [])
    for index in sorted(range(len(passages)), key=ranks.__getitem__):
        wanted = {index, lead_ins.get(index, index)} - chosen
        size = sum(len(passages[each].span.text.split()) for each in wanted)
        if size + len(summary.text.split()) <= max_words:
            longer = _spell(passages, labels, sorted(chosen | wanted))
            if len(longer.text.split()) <= max_words:
                chosen, summary = chosen | wanted, longer
    return summary


def _passages(record: Record) -> list[_Passage]:
    blocks, opens = layout.find_blocks(record.text), record.openings()[0]
    block_starts, joints = [block.start for block in blocks], tree.joints(record.nodes)
    block_of = [blocks[bisect_right(block_starts, edu.start) - 1] for edu in record.edus]
    starts, quoted = [0], False
    for index, text in enumerate(record.edu_texts):
        if index and block_of[index] != block_of[index - 1]:
            starts.append(index)
            quoted = False
        elif index and opens[index] and not quoted and not text[0].islower():
            node = joints[index].node
            if node and node.relation.lower() not in _INSEPARABLE:
                starts.append(index)
        quoted ^= len(_QUOTE_MARK.findall(text)) % 2 == 1
    ends = [*starts[1:], len(record.edus)]
    return [_Passage(a, record.span(a, b), block_of[a]) for a, b in zip(starts, ends, strict=True)]


def _labels(record: Record, passages: list[_Passage]) -> list[Span | None]:
    """The name, with its colon, under which each passage stands."""
    labels: list[Span | None] = []
    for passage in passages:
        block = passage.block
        if found := speakers.label_at(record.text, block.start):
            labels.append(Span(block.start, found[1], record.text[block.start : found[1]]))
        else:
            labels.append(labels[-1] if block.speaker and labels else None)
    return labels


def _lead_ins(passages: list[_Passage]) -> dict[int, int]:
    """For each passage of a list, the one before the list that ends in a colon."""
    found, lead_in = {}, None
    for index, passage in enumerate(passages):
        if passage.block.kind != "item":
            lead_in = index if passage.span.text.endswith(":") else None
        elif lead_in is not None:
            found[index] = lead_in
    return found


def _ranks(record: Record, passages: list[_Passage]) -> list[tuple[int, int]]:
    """How many satellites lie above each passage, and how high in the tree it is a head."""
    nodes = tree.over_units(record.nodes, [passage.first for passage in passages[1:]])
    arcs, head_of = tree.dependencies(nodes), tree.heads(nodes)
    ranks: dict[int, tuple[int, int]] = {}
    for branch in tree.branches(nodes):
        if (unit := head_of[branch.extent]) not in ranks:
            head, _, multinuclear, _ = arcs[unit]
            ranks[unit] = 0 if head is None else ranks[head][0] + (not multinuclear), branch.depth
    return [ranks[unit] for unit in range(len(passages))]


def _spell(passages: list[_Passage], labels: list[Span | None], chosen: list[int]) -> Summary:
    spans: list[Span] = []
    text, current = "", None
    for index in chosen:
        span, label = passages[index].span, labels[index]
        # A blank line ends the last speaker's turn where no new name does.
        gap = "\n\n" if current and not label else " "
        parts = [label, span] if label and label != current and label.start < span.start else [span]
        text += gap + " ".join(word for part in parts for word in part.text.split())
        spans += parts
        current = label
    return Summary(text.lstrip(), spans)

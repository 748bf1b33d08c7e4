"""Cutting a text into chunks for retrieval."""

import re
from collections.abc import Sequence
from itertools import accumulate

from rstray.core import tree
from rstray.core.record import Record, Span, edus_from_starts
from rstray.core.tree import Node


def chunk(record: Record, max_words: int) -> list[Span]:
    """The whole text, cut at its weakest joints. Only an EDU over the limit is cut inside."""
    starts = _starts(record.nodes, [len(text.split()) for text in record.edu_texts], max_words)
    words = re.compile(rf"\S+(?:\s+\S+){{0,{min(max_words - 1, len(record.text))}}}")
    return [
        Span(*found.span(), found[0])
        for run in edus_from_starts(record.text, (record.edus[index].start for index in starts))
        for found in words.finditer(record.text, *run)
    ]


def _starts(nodes: Sequence[Node], sizes: Sequence[int], limit: int) -> list[int]:
    """The first EDU of each run. Joints close from the strongest on, while the run fits."""
    total = [0, *accumulate(sizes)]
    before, after = (list(range(step, len(total) + step)) for step in (-1, 1))
    starts = set(range(len(sizes)))
    for cut, _ in sorted(tree.joints(nodes).items(), key=lambda joint: -joint[1].depth):
        start, end = before[cut], after[cut]
        if total[end] - total[start] <= limit:
            starts.remove(cut)
            after[start], before[end] = end, start
    return sorted(starts)

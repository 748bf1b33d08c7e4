"""What a document's blocks settle, whatever the model says: some cuts, and some subtrees."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rstray.core import blocks
from rstray.core.inventory import Label
from rstray.core.record import Edu, edus_from_starts
from rstray.core.tree import Extent, Node
from rstray.document import Document
from rstray.inference.backend import Array
from rstray.inference.tokens import Joint, Tokens

_NON_SPACE = re.compile(r"\S")
_EMOJI = "\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff"
# What follows a full stop and still belongs to its sentence: footnote marks, and emoji.
TRAILER = re.compile(
    rf"""[.!?…]["”’)]?(?P<marks>(?P<notes>(?: ?\[\^?(?:\d[\d, –-]*|[a-z]|note \d+)\])++)"""
    rf"""|(?: ?[{_EMOJI}][\ufe0f\u200d]*)++)\s+(?=["“(*_\[]*[^\W\d_a-z])"""
)


class Constraints(NamedTuple):
    subtrees: Sequence[Extent] = ()
    satellites: Sequence[int] = ()  # EDUs that are never a nucleus beside prose
    labels: Mapping[Extent, Label] = {}  # of the node whose left child this is, if the model has it


NO_CONSTRAINTS = Constraints()
_HEADING, _SAME_UNIT = Label("SN", "organization-heading"), Label("NN", "same-unit")


def find_edus(document: Document, tokens: Tokens, boundaries: Array) -> tuple[Edu, ...]:
    """Each block starts an EDU. One that is not prose is a single EDU."""
    text = document.text
    starts = set(tokens.starts[(boundaries > 0) & (tokens.joints != Joint.INSIDE)].tolist())
    for found in TRAILER.finditer(text):
        if starts & (inside := set(range(found.start("marks"), found.end() + 1))):
            starts -= inside - {text.index("[", found.start())} if found["notes"] else inside
            starts.add(found.end())
    if document.tokens:
        starts &= {token.start for token in document.tokens}
    insets = blocks.insets(document.blocks)
    forced = [*document.flat_blocks, *insets]
    if whole := sorted(
        edge for b in forced if b.kind in blocks.VERBATIM for edge in (b.start, b.end)
    ):
        starts = {start for start in starts if bisect_right(whole, start) % 2 == 0}
    starts.update(block.start for block in forced)
    starts.update(rest.start() for b in insets if (rest := _NON_SPACE.search(text, b.end)))
    return edus_from_starts(text, sorted(starts))


def constraints(document: Document) -> Constraints:
    flat, starts = document.flat_blocks, [edu.start for edu in document.edus]
    if len(flat) < 2 and len(document.blocks) < 2:
        return NO_CONSTRAINTS

    def edus_of(start: int, end: int) -> Extent:
        return bisect_left(starts, start), bisect_left(starts, end)

    subtrees, labels = [edus_of(*each) for each in blocks.lists(document.text, flat)], {}
    for section in blocks.sections(flat):
        (start, split), (_, end) = (
            edus_of(section.start, section.heading.end),
            edus_of(0, section.end),
        )
        subtrees += [(start, end), (start, split)]
        labels[start, split] = _HEADING
    # An inset joins the EDU before it, and the sentence that it interrupts is one subtree.
    insets = [edus_of(b.start, b.end)[0] for b in blocks.insets(document.blocks)]
    opens = [*document.sentence_openings(), True] if insets else []
    for inset in (edu for edu in insets if 0 < edu < len(starts) - 1):
        first = next(edu for edu in range(inset - 1, -1, -1) if opens[edu])
        subtrees += [
            (first, opens.index(True, inset + 2)),
            (inset - 1, inset + 2),
            (inset - 1, inset + 1),
        ]
        labels[inset - 1, inset + 1] = _SAME_UNIT
    others = [edus_of(b.start, b.end) for b in flat if b.kind == "other"]
    satellites = insets + [start for start, end in others if end - start == 1]
    return Constraints(_uncrossed(subtrees), satellites, labels)


def with_fixed(own: Constraints, nodes: Sequence[Node]) -> Constraints:
    """A person's nodes come before what the blocks ask for."""
    fixed = [extent for node in nodes for extent in (node.extent, *node.children)]
    starts, ends = np.array(fixed).T

    def crosses(start: int, end: int) -> bool:
        left, right = (starts < start) & (start < ends), (starts < end) & (end < ends)
        return bool(np.any((left & (ends < end)) | (right & (start < starts))))

    subtrees = [extent for extent in own.subtrees if not crosses(*extent)]
    return own._replace(subtrees=_uncrossed([*subtrees, *fixed]))


def _uncrossed(extents: Sequence[Extent]) -> list[Extent]:
    """Of two that cross, as a user's own blocks may, the later is dropped."""
    kept, ends = [], list[int]()
    for start, end in sorted(set(extents), key=lambda extent: (extent[0], -extent[1])):
        while ends and ends[-1] <= start:
            ends.pop()
        if end - start > 1 and (not ends or end <= ends[-1]):
            kept.append((start, end))
            ends.append(end)
    return kept

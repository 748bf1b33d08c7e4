"""Correcting a tree. A node with no confidence is a person's, and a new parse keeps it."""

from bisect import bisect_right
from dataclasses import replace
from typing import TypeVar

from rstray.core import tree
from rstray.core.errors import UsageError
from rstray.core.inventory import UNATTACHED
from rstray.core.record import Edu, Record, edus_from_starts
from rstray.core.tree import NUCLEARITIES, Node

R = TypeVar("R", bound=Record)


def relabel(record: R, node: Node, relation: str | None, nuclearity: str | None) -> R:
    if not (found := [own for own in record.nodes if own[:3] == node[:3]]):
        raise UsageError(f"the tree has no node over the EDUs {node.start} to {node.end}")
    relation, nuclearity = relation or found[0].relation, nuclearity or found[0].nuclearity
    if nuclearity not in NUCLEARITIES:
        raise UsageError(f"nuclearity must be NS, SN or NN, not {nuclearity!r}")
    known = {own for own, name in record.inventory.labels if name == relation}
    if known and (nuclearity == "NN") not in {own == "NN" for own in known}:
        wanted = "NN" if "NN" in known else "NS or SN"
        raise UsageError(f"{relation} takes the nuclearity {wanted}: change the two together")
    new = Node(*node[:3], nuclearity, relation)
    return replace(record, nodes=tuple(new if own is found[0] else own for own in record.nodes))


def split_edu(record: R, offset: int) -> R:
    """The halves are joined by `unattached`, with no confidence at all in it."""
    record.require_tree()
    index = bisect_right(record.edus, (offset, len(record.text))) - 1
    edu = record.edus[index] if index >= 0 else Edu(0, 0)
    if not edu.start < offset < edu.end:
        raise UsageError(f"the offset {offset} is not inside an EDU")
    offset = edu.end - len(record.text[offset : edu.end].lstrip())
    starts = sorted([offset, *(own.start for own in record.edus)])
    nodes = [Node(index, index + 1, index + 2, "NN", UNATTACHED, 0.0)]
    for node in record.nodes:
        start, split, end = (edge + (edge > index) for edge in node[:3])
        nodes.append(node._replace(start=start, split=split, end=end))
    nested = {(start + (start > index), end + (end > index)) for start, end in record.nested}
    edus = edus_from_starts(record.text, starts)
    return record.with_tree(edus, nodes, nested=frozenset(nested))


def merge_edus(record: R, index: int) -> R:
    """The node that joined the two goes, whatever it spanned."""
    record.require_tree()
    if index not in range(len(record.edus) - 1):
        raise UsageError(f"EDU {index} has no next one to merge with")
    cuts = [cut for cut in range(1, len(record.edus)) if cut != index + 1]
    starts = [record.edus[cut].start for cut in [0, *cuts]]
    gone = record.edus[index + 1].start
    nested = {(start - (start > index), end - (end > index)) for start, end in record.nested}
    return record.with_tree(
        edus_from_starts(record.text, starts),
        tree.over_units(record.nodes, cuts),
        sentence_starts=tuple(start for start in record.sentence_starts if start != gone),
        nested=frozenset(nested),
    )

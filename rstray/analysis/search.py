"""Finding nodes by their relation."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from rstray.analysis.markers import SUBORDINATORS, connectives
from rstray.core import gum
from rstray.core.inventory import UNATTACHED, coarse
from rstray.core.record import Record, Span
from rstray.core.signals import MARKER_TYPES, Signal
from rstray.core.tree import Extent, Node


@dataclass(frozen=True)
class Relation:
    """A node with the text that it joins. The text is cut out only when it is asked for."""

    document: Record = field(repr=False)
    node: Node

    @property
    def name(self) -> str:
        return self.node.relation

    @property
    def text(self) -> str:
        return self.document.span(self.node.start, self.node.end).text

    @property
    def nuclei(self) -> list[Span]:
        return self._children("N")

    @property
    def nucleus(self) -> Span:
        """The nucleus; of two, the first."""
        return self.nuclei[0]

    @property
    def satellite(self) -> Span | None:
        return next(iter(self._children("S")), None)

    @property
    def signals(self) -> Sequence[Signal]:
        return self.document.signals_by_split.get(self.node.split, ())

    @property
    def markers(self) -> list[str]:
        """Its discourse markers, such as `although`, in lower case."""
        if not self.document.signals:
            return list(filter(None, [self._listed_marker()]))
        text, own = self.document.text, (s for s in self.signals if s.type in MARKER_TYPES)
        spelt = (" ".join(text[start:end] for start, end in signal.spans) for signal in own)
        return [" ".join(marker.lower().split()) for marker in spelt if marker]

    @property
    def marker(self) -> str | None:
        """The first of them."""
        return next(iter(self.markers), None)

    def _listed_marker(self) -> str | None:
        """For a tree without signals: the English connective that opens one of its parts."""
        node = self.node
        for edu in (node.start, node.split) if node.nuclearity == "SN" else (node.split,):
            if marker := connectives().opening(self.document.span(edu, edu + 1).text):
                # A word such as `if` belongs to the smallest satellite that it opens.
                owner = _lowest_sn(self.document.nodes, edu) if marker in SUBORDINATORS else None
                if owner == node or (owner is None and edu == node.split):
                    return marker
        return None

    def _children(self, role: str) -> list[Span]:
        halves = zip(self.node.nuclearity, self.node.children, strict=True)
        return [self.document.span(*half) for status, half in halves if status == role]


def _lowest_sn(nodes: Sequence[Node], edu: int) -> Node | None:
    first, last = (bisect_left(nodes, at, key=lambda node: node.start) for at in (edu, edu + 1))
    return next((node for node in reversed(nodes[first:last]) if node.nuclearity == "SN"), None)


def shown_markers(record: Record) -> dict[Extent, str]:
    """The markers of each node that a drawing shows, which may stand for a whole list."""
    found: dict[Extent, list[str]] = {}
    for branch in record.branches(nary=True) if record.signals else ():
        if branch.parent and branch.start > branch.parent.start:
            node = record.nodes[record.node_at_split[branch.start]]
            found.setdefault(branch.parent.extent, []).extend(Relation(record, node).markers)
    return {extent: ", ".join(dict.fromkeys(own)) for extent, own in found.items() if own}


def matching(
    record: Record, names: Iterable[str], marker: str = "", min_confidence: float = 0
) -> list[Relation]:
    """The nodes of these relations or classes, in any letter case; of any, for `all`.

    `marker` may list several, with commas. A node with no confidence is an annotator's, and sure.
    """
    wanted = {name.lower() for name in names}
    markers = {" ".join(each.lower().split()) for each in marker.split(",")} - {""}
    found = (
        Relation(record, node)
        for node in record.nodes
        if {"all", node.relation.lower(), coarse(node.relation).lower()} & wanted
        and (node.confidence is None or node.confidence >= min_confidence)
    )
    return [relation for relation in found if not markers or markers & {*relation.markers}]


def known_relations(record: Record) -> tuple[set[str], bool]:
    """The relations that a record's inventory is known to have, and whether those are all.

    A file may declare only the relations that it uses, or none, and then a tree shows only a part.
    """
    used = {node.relation for node in record.nodes} - {UNATTACHED}
    known = used | record.inventory.relations
    if known and known <= {*gum.MEANINGS, UNATTACHED}:
        return {*gum.MEANINGS, UNATTACHED}, True
    return known | {UNATTACHED}, bool(known - used - {UNATTACHED})

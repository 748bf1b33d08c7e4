"""Finding nodes by their relation."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from rstray.core import gum
from rstray.core.inventory import UNATTACHED, coarse
from rstray.core.record import Record, Span
from rstray.core.tree import Node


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

    def _children(self, role: str) -> list[Span]:
        halves = zip(self.node.nuclearity, self.node.children, strict=True)
        return [self.document.span(*half) for status, half in halves if status == role]


def matching(record: Record, names: Iterable[str]) -> list[Relation]:
    """The nodes of these relations or classes, in any letter case."""
    wanted = {name.lower() for name in names}
    return [
        Relation(record, node)
        for node in record.nodes
        if node.relation.lower() in wanted or coarse(node.relation).lower() in wanted
    ]


def known_relations(record: Record) -> tuple[set[str], bool]:
    """The relations that a record's inventory is known to have, and whether those are all.

    A file may declare only the relations that it uses, or none, and then a tree shows only a part.
    """
    used = {node.relation for node in record.nodes} - {UNATTACHED}
    known = used | record.inventory.relations
    if known and known <= {*gum.MEANINGS, UNATTACHED}:
        return {*gum.MEANINGS, UNATTACHED}, True
    return known | {UNATTACHED}, bool(known - used - {UNATTACHED})

"""Binary discourse trees as flat tuples of nodes in pre-order. Nothing here recurses."""

from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from rstray.core.errors import DocumentError

NUCLEARITIES = ("NS", "SN", "NN")
Extent = tuple[int, int]  # half-open EDU indices


class Node(NamedTuple):
    """Joins the EDUs `[start, split)` to the EDUs `[split, end)`."""

    start: int
    split: int
    end: int
    nuclearity: str
    relation: str
    confidence: float | None = None

    @property
    def extent(self) -> Extent:
        return self.start, self.end

    @property
    def children(self) -> tuple[Extent, Extent]:
        return (self.start, self.split), (self.split, self.end)


class Dependency(NamedTuple):
    """The EDU that an EDU depends on. Later nuclei of a list depend on the first."""

    head: int | None  # None at the root
    relation: str
    multinuclear: bool
    height: int  # the order in which a head takes its dependents; a list's nuclei share one


class Branch(NamedTuple):
    """The EDUs `[start, end)`, seen from their parent."""

    start: int
    end: int
    depth: int
    nucleus: bool
    parent: Node | None
    node: Node | None  # None for one EDU

    @property
    def extent(self) -> Extent:
        return self.start, self.end


def in_preorder(nodes: Iterable[Node]) -> tuple[Node, ...]:
    return tuple(sorted(nodes, key=lambda node: (node.start, -node.end)))


def check(nodes: Sequence[Node], edu_count: int) -> None:
    if len(nodes) != edu_count - 1:
        raise DocumentError(f"{len(nodes)} nodes do not make a binary tree of {edu_count} EDUs")
    expected = [(0, edu_count)]
    for start, split, end, nuclearity, relation, _ in nodes:
        if expected.pop() != (start, end) or split not in range(start + 1, end):
            raise DocumentError(f"the node over EDUs {start} to {end} does not fit the tree")
        if nuclearity not in NUCLEARITIES or not (relation and isinstance(relation, str)):
            raise DocumentError(
                f"the node over EDUs {start} to {end} needs a relation, and NS, SN or NN"
            )
        expected += [(a, b) for a, b in ((split, end), (start, split)) if b - a > 1]


def branches(
    nodes: Sequence[Node], *, nary: bool = False, nested: Container[tuple[int, int]] = ()
) -> Iterator[Branch]:
    """The root, every node and every EDU, in pre-order.

    With `nary`, a right-branching chain of one multinuclear relation is one node of many children.
    The spans in `nested` are lists of their own, and break such a chain.
    """
    remaining = iter(nodes)
    pending: list[tuple[int, int, int, bool, Node | None]] = [(0, len(nodes) + 1, 0, True, None)]
    while pending:
        start, end, depth, nucleus, parent = pending.pop()
        node = next(remaining) if end - start > 1 else None
        chained = (
            nary
            and node
            and parent
            and end == parent.end
            and node.nuclearity == parent.nuclearity == "NN"
            and node.relation == parent.relation
            and (start, end) not in nested
        )
        if not chained:
            yield Branch(start, end, depth, nucleus, parent, node)
            depth, parent = depth + 1, node
        if node:
            pending.append((node.split, end, depth, node.nuclearity[1] == "N", parent))
            pending.append((start, node.split, depth, node.nuclearity[0] == "N", parent))


def heads(nodes: Sequence[Node]) -> dict[tuple[int, int], int]:
    """The most nuclear EDU of each span: the first, where there are several."""
    found = {(edu, edu + 1): edu for edu in range(len(nodes) + 1)}
    for start, split, end, nuclearity, *_ in reversed(nodes):
        found[start, end] = found[split, end] if nuclearity == "SN" else found[start, split]
    return found


def dependencies(
    nodes: Sequence[Node], nested: Container[tuple[int, int]] = ()
) -> list[Dependency]:
    head_of = heads(nodes)
    arcs = [Dependency(None, "root", False, 0)] * (len(nodes) + 1)
    tree = list(branches(nodes, nary=True, nested=nested))
    leaf_depths = [branch.depth for branch in tree if not branch.node]
    for start, end, depth, _, parent, _ in tree:
        if parent and (head := head_of[parent.start, parent.end]) != head_of[start, end]:
            arcs[head_of[start, end]] = Dependency(
                head, parent.relation, parent.nuclearity == "NN", leaf_depths[head] - depth
            )
    return arcs


def joints(nodes: Sequence[Node]) -> dict[int, Branch]:
    """The node at each boundary between EDUs. The shallower it is, the weaker the joint."""
    return {branch.node.split: branch for branch in branches(nodes) if branch.node}


def over_units(nodes: Sequence[Node], cuts: Sequence[int]) -> tuple[Node, ...]:
    """The tree over larger units, which begin at EDU 0 and at `cuts`.

    Each cut keeps its node and its rank in depth, so a unit that is no subtree does no harm.
    """
    at = joints(nodes)
    result = []
    unclosed: list[tuple[int, int, Branch]] = []  # start, split and joint of nodes without an end
    for unit, cut in enumerate([*cuts, None], 1):
        start = unit - 1
        while unclosed and (cut is None or unclosed[-1][2].depth > at[cut].depth):
            start, split, joint = unclosed.pop()
            assert joint.node
            result.append(joint.node._replace(start=start, split=split, end=unit))
        if cut is not None:
            unclosed.append((start, unit, at[cut]))
    return in_preorder(result)

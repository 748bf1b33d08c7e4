"""What eRST (Zeldes et al. 2025) adds to a tree: signals, and secondary edges."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from rstray.core.errors import DocumentError
from rstray.core.tree import Node

MARKER_TYPES = ("dm", "orphan")  # a discourse marker of a node, and of a secondary edge


class Range(NamedTuple):
    """Half-open: of code points in a signal, and of EDUs in an edge."""

    start: int
    end: int


class Signal(NamedTuple):
    """What shows that a relation holds. It belongs to a `node` or to an `edge`, by index."""

    type: str
    subtype: str
    spans: tuple[Range, ...] = ()  # its words; a signal such as layout has none
    node: int | None = None
    edge: int | None = None
    first: bool | None = None  # of two nuclei it is the first's, and not as usual the second's
    status: str | None = None  # as its file had it


class Edge(NamedTuple):
    """A relation that the tree has no place for. The source is its satellite."""

    source: Range
    target: Range
    relation: str
    confidence: float | None = None


def check_signals(
    signals: Sequence[Signal], edges: Sequence[Edge], nodes: Sequence[Node], length: int
) -> None:
    if edges:
        spans = {child for node in nodes for child in (node.extent, *node.children)}
        if not all({edge.source, edge.target} <= spans and edge.relation for edge in edges):
            raise DocumentError("a secondary edge needs a relation, and two spans of the tree")
    for kind, subtype, ranges, node, edge, *_ in signals:
        owned = node in range(len(nodes)) if edge is None else edge in range(len(edges))
        if not (owned and isinstance(kind, str) and isinstance(subtype, str)):
            raise DocumentError("a signal needs a type, a subtype, and one of the nodes or edges")
        for start, end in ranges:
            if not 0 <= start < end <= length:
                raise DocumentError("a signal's span is empty, or outside the text")


def carried_over(
    signals: Iterable[Signal],
    edges: Sequence[Edge],
    nodes: Sequence[Node],
    node_of: Callable[[int], int | None],
    boundary_of: Callable[[int], int | None],
) -> tuple[tuple[Signal, ...], tuple[Edge, ...]]:
    """Those that a changed tree of `nodes` still has a place for.

    The functions give the new index of each old node, and of each old boundary between EDUs.
    """
    spans = {child for node in nodes for child in (node.extent, *node.children)}
    kept_edges: dict[int, Edge] = {}
    for index, edge in enumerate(edges):
        source, target = (tuple(map(boundary_of, end)) for end in (edge.source, edge.target))
        if source != target and {source, target} <= spans:
            kept_edges[index] = edge._replace(
                source=Range._make(source), target=Range._make(target)
            )
    edge_of, kept = {old: new for new, old in enumerate(kept_edges)}, []
    for signal in signals:
        if signal.edge in edge_of:
            kept.append(signal._replace(edge=edge_of[signal.edge]))
        elif signal.node is not None and (node := node_of(signal.node)) is not None:
            kept.append(signal._replace(node=node))
    return tuple(kept), tuple(kept_edges.values())

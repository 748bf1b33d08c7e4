"""GUM's discourse dependencies: one EDU a line, in ten columns."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from rstray.core import tree
from rstray.core.errors import DocumentError
from rstray.core.signals import MARKER_TYPES, Edge, Range, Signal
from rstray.core.tree import Extent
from rstray.document import Document
from rstray.formats.text import Content, one_line
from rstray.formats.treebanks.assembly import Assembly
from rstray.formats.treebanks.rs4 import own_lists
from rstray.formats.treebanks.words import Words, spell, unspell

_SIGNAL = re.compile(r"(\w+)-(.*?)-(_|\d[\d,-]*?)(?:-([^\W\d]\w*))?")
_EDGE = re.compile(r"([^:]+):([^:]+):(\d{1,4}):(\d{1,4})(?::(.*))?")


class Arc(NamedTuple):
    """An EDU and its link to its head, as the file spells them."""

    id: str
    text: str
    height: str
    head: str  # 0 at the root
    label: str
    secondary: str = "_"
    signals: str = "_"


def read(content: Content) -> list[Document]:
    arcs = []
    for number, line in enumerate(re.split(r"\r\n?|\n", content.text()), 1):
        if line.strip() and not line.startswith("#"):
            if len(cells := line.split("\t")) < 8:
                raise DocumentError(f"line {number} has {len(cells)} tab-separated columns, not 10")
            id, text, height, _, _, _, head, label, *more = cells
            arcs.append(Arc(id, text, height, head, label, *more[:2]))
    return [_with_signals(assemble(arcs, content.id), arcs)]


def _with_signals(document: Document, arcs: Sequence[Arc]) -> Document:
    words, signals, edges = Words(document), list[Signal](), list[Edge]()
    node_of, index = _nodes_by_dependent(document), {arc.id: at for at, arc in enumerate(arcs)}
    spans = {place: extent for extent, place in _places(document).items()}

    def read_signals(cell: str, **owner: Any) -> Iterator[Signal]:
        for each in cell.split(";") if cell.strip("_ ") else ():
            if not (found := _SIGNAL.fullmatch(each.strip())):
                raise DocumentError(f"the signal {each[:60]!r} needs a type, a subtype and words")
            kind, subtype, numbers, status = found.groups()
            subtype = kind if kind in MARKER_TYPES else subtype  # there it spells the marker
            status = None if status in (None, "_") else status
            yield Signal(kind, subtype, words.spans(unspell(numbers)), **owner, status=status)

    for edu, arc in enumerate(arcs):
        if edu in node_of:
            signals += read_signals(arc.signals, node=node_of[edu])
        for each in arc.secondary.split("|") if arc.secondary.strip("_ ") else ():
            if not (found := _EDGE.fullmatch(each.strip())) or found[1] not in index:
                raise DocumentError(f"EDU {arc.id} has a secondary edge that cannot be read")
            ends = (edu, int(found[3])), (index[found[1]], int(found[4]))
            source, target = (Range(*_highest(spans, *end)) for end in ends)
            signals += read_signals(found[5] or "_", edge=len(edges))
            edges.append(Edge(source, target, found[2]))
    return replace(document, signals=tuple(signals), secondary=tuple(edges))


def _highest(spans: Mapping[tuple[int, int], Extent], head: int, height: int) -> Extent:
    """The file's tree may have had groups that add a level and no EDU."""
    return next(spans[head, h] for h in range(height, -1, -1) if (head, h) in spans)


def _nodes_by_dependent(document: Document) -> dict[int, int]:
    """For each EDU but the root, the index of the node that its row's relation stands for."""
    heads = tree.heads(document.nodes)
    return {heads[n.children[n.nuclearity != "SN"]]: at for at, n in enumerate(document.nodes)}


def _places(document: Document) -> dict[Extent, tuple[int, int]]:
    """Each span's head EDU, and how many levels it stands above that."""
    heads, branches = tree.heads(document.nodes), document.branches(nary=True)
    depths = [branch.depth for branch in branches if not branch.node]
    return {b.extent: (heads[b.extent], depths[heads[b.extent]] - b.depth) for b in branches}


def assemble(rows: Sequence[Arc], id: str) -> Document:
    index = {row.id: at for at, row in enumerate(rows)} | {"0": -1}
    dependents = defaultdict(list)
    for at, row in enumerate(rows):
        if row.head not in index:
            raise DocumentError(f"the head {row.head!r} of EDU {row.id} does not exist")
        dependents[index[row.head]].append(at)
    order = list(dependents[-1])
    for edu in order:  # grows, heads first
        order += dependents[edu]
    if len(order) < len(rows):
        raise DocumentError("some EDUs depend on themselves")

    def rank(edu: int) -> tuple[int, bool, str]:
        """The height, and at one height a list's nuclei before satellites."""
        height, label = rows[edu].height, rows[edu].label
        listed = label.endswith("_m")
        return int(height) if height.isdecimal() else 0, not listed, label if listed else ""

    assembly, extents = Assembly([row.text for row in rows]), dict[int, Extent]()
    for head in reversed(order):
        extent = (head, head + 1)
        # On each side the nearest must come first. Heights decide between the sides.
        left = [edu for edu in dependents[head] if edu < head]
        right = [edu for edu in reversed(dependents[head]) if edu > head]
        while left or right:
            leftward = not right or (left and rank(left[-1]) < rank(right[-1]))
            edu = (left if leftward else right).pop()
            relation = re.sub("_[rm]$", "", label := rows[edu].label)
            if not label.endswith("_m"):
                extent = assembly.attach(extent, [(extents[edu], relation)])
                continue
            nuclei = [extent, extents[edu]]
            while not leftward and right and rank(right[-1]) == rank(edu):
                nuclei.append(extents[right.pop()])
            extent = assembly.list(nuclei, relation)
        extents[head] = extent
    return assembly.document([extents[root] for root in dependents[-1]], id)


def write(document: Document) -> str:
    lines, more = [], _signal_columns(document := own_lists(document))
    arcs = zip(document.edu_texts, document.dependencies(), strict=True)
    for number, (text, (head, relation, multinuclear, height)) in enumerate(arcs, 1):
        link = "0\tROOT"
        if head is not None:
            link = f"{head + 1}\t{one_line(relation)}_{'m' if multinuclear else 'r'}"
        lines.append(f"{number}\t{one_line(text)}\t{height}\t_\t_\t_\t{link}\t{more[number - 1]}\n")
    return "".join(lines)


def _signal_columns(document: Document) -> list[str]:
    """Each EDU's last two cells."""
    words, places = Words(document), _places(document) if document.secondary else {}
    spelt: dict[tuple[int | None, int | None], list[str]] = defaultdict(list)
    for signal in document.signals:
        name = signal.subtype
        if signal.type in MARKER_TYPES:
            name = " ".join(document.text[start:end] for start, end in signal.spans).lower()
        name, numbers = re.sub(r"[;|\d]", "", one_line(name)), spell(words.numbers(signal.spans))
        parts = signal.type, name, numbers or "_", signal.status or "_"
        spelt[signal.node, signal.edge].append(one_line("-".join(parts)))
    edges = defaultdict(list)
    for index, edge in enumerate(document.secondary):
        (source, source_height), (target, target_height) = places[edge.source], places[edge.target]
        ends = f"{target + 1}:{one_line(edge.relation)}:{source_height}:{target_height}"
        edges[source].append(f"{ends}:{';'.join(spelt[None, index]) or '_'}")
    node_of = _nodes_by_dependent(document)
    return [
        f"{'|'.join(edges[edu]) or '_'}\t{';'.join(spelt[node_of.get(edu), None]) or '_'}"
        for edu in range(len(document.edus))
    ]

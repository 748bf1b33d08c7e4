"""What rs4 adds to rs3: signals and secondary edges, which name the tree's elements."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from lxml import etree

from rstray.core.errors import DocumentError
from rstray.core.signals import Edge, Range, Signal
from rstray.core.tree import Extent
from rstray.document import Document
from rstray.formats.treebanks.words import Words, unspell


def read(
    root: Any, document: Document, own: Mapping[str, Extent], whole: Mapping[str, Extent]
) -> Document:
    """For each element's id, `own` has its EDUs, and `whole` those with its satellites'."""

    def extent(extents: Mapping[str, Extent], element: Any, attribute: str) -> Range:
        if (id := element.get(attribute)) not in extents:
            raise DocumentError(f"line {element.sourceline}: its {attribute} {id} does not exist")
        return Range(*extents[id])

    edges = {
        each.get("id"): Edge(
            extent(own, each, "source"), extent(own, each, "target"), each.get("relname")
        )
        for each in root.iter("secedge")
    }
    if not edges and root.find(".//signal") is None:
        return document
    edge_of, words, signals = {id: at for at, id in enumerate(edges)}, Words(document), []
    owners = _owners(document)
    for element in root.iter("signal"):
        place: dict[str, Any] = {"edge": edge_of.get(element.get("source"))}
        if place["edge"] is None and not (
            place := owners.get(extent(whole, element, "source"), {})
        ):
            raise DocumentError(f"line {element.sourceline}: the signal's source has no relation")
        kinds = element.get("type", ""), element.get("subtype", "")
        spans = words.spans(unspell(element.get("tokens", "")))
        signals.append(Signal(*kinds, spans, **place, status=element.get("status")))
    return replace(document, signals=tuple(signals), secondary=tuple(edges.values()))


def _owners(document: Document) -> dict[Extent, dict[str, Any]]:
    """The node to which a signal on each span belongs. In a list, it is the one before the span."""
    at_split = document.node_at_split
    owners: dict[Extent, dict[str, Any]] = {}
    for branch in document.branches(nary=True):
        if (parent := branch.parent) and parent.nuclearity != "NN":
            owners[branch.extent] = {"node": at_split[parent.split]}
        elif parent and branch.start == parent.start:
            owners[branch.extent] = {"node": at_split[parent.split], "first": True}
        elif parent:
            owners[branch.extent] = {"node": at_split[branch.start]}
    return owners


def write(
    root: Any, document: Document, elements: Mapping[Extent, Any], clean: Callable[[str], str]
) -> None:
    """`clean` makes a name fit for rstWeb."""
    body, words = root.find("body"), Words(document)
    kinds: dict[str, set[str]] = {}
    for signal in document.signals:
        kinds.setdefault(clean(signal.type), set()).add(clean(signal.subtype))
    declared = etree.SubElement(root.find("header"), "sigtypes")
    for kind, subtypes in sorted(kinds.items()):
        etree.SubElement(declared, "sig", type=kind, subtypes=";".join(sorted(subtypes)))
    listed, edge_ids = etree.SubElement(body, "secedges"), []
    for edge in document.secondary:
        source, target = (elements[end].get("id") for end in (edge.source, edge.target))
        edge_ids.append(id := f"{source}-{target}")
        ends = {"source": source, "target": target}
        etree.SubElement(listed, "secedge", id=id, **ends, relname=clean(edge.relation))
    listed = etree.SubElement(body, "signals")
    for signal in document.signals:
        if signal.node is None:
            source = edge_ids[signal.edge or 0]
        else:
            node = document.nodes[signal.node]
            on_left = node.nuclearity == "SN" or (node.nuclearity == "NN" and signal.first)
            start, end = node.children[not on_left]
            if (start, end) not in elements:  # the rest of a list, whose next nucleus is meant
                end = document.nodes[signal.node + node.split - node.start].split
            source = elements[start, end].get("id")
        attributes = {
            "source": source,
            "type": clean(signal.type),
            "subtype": clean(signal.subtype),
        }
        attributes["tokens"] = ",".join(map(str, words.numbers(signal.spans)))
        status = {"status": clean(signal.status)} if signal.status else {}
        etree.SubElement(listed, "signal", attributes | status)


def own_lists(document: Document) -> Document:
    """Where an edge or a signal names a list inside a list, the two must not be written as one."""
    ends = (end for edge in document.secondary for end in (edge.source, edge.target))
    nodes = (document.nodes[s.node] for s in document.signals if s.first and s.node is not None)
    return replace(document, nested=document.nested.union(ends, (node.extent for node in nodes)))

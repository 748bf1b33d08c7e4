"""The XML of rstWeb and RSTTool: rs3, and rs4 without its signals and secondary edges."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import count
from typing import Any, BinaryIO

from lxml import etree

from rstray.core.document import Document
from rstray.core.errors import DocumentError
from rstray.formats.assembly import Assembly, Extent
from rstray.formats.text import one_line, read_text

_NOT_XML = re.compile("[\x00-\x08\x0e-\x1b\ud800-\udfff\ufffe\uffff]")
_Child = tuple[Extent, str]  # and its relation to the parent


def read(stream: BinaryIO, id: str) -> Document:
    root = _parse_xml(read_text(stream))
    declared = {(rel.get("name"), rel.get("type")) for rel in root.iter("rel")}
    elements: dict[str, Any] = {}
    children = defaultdict(list)
    for element in root.iter("segment", "group"):
        if elements.setdefault(element.get("id"), element) is not element:
            raise DocumentError(f"line {element.sourceline}: the id {element.get('id')} is taken")
        children[element.get("parent") or None].append(element)
    for parent, [child, *_] in children.items():
        if parent is not None and parent not in elements:
            raise DocumentError(f"line {child.sourceline}: its parent {parent} does not exist")
    order = list(children[None])
    for element in order:  # grows, parents first
        order += children[element.get("id", "")]
    if len(order) < len(elements):
        raise DocumentError("some segments or groups are their own ancestors")

    texts = {segment: "".join(segment.itertext()) for segment in root.iter("segment")}
    texts = {segment: text for segment, text in texts.items() if text.strip()}
    extents: dict[Any, Extent] = {segment: (at, at + 1) for at, segment in enumerate(texts)}
    assembly = Assembly(list(texts.values()))
    for element in reversed(order):
        below = [
            (extents[child], child.get("relname") or "")
            for child in children[element.get("id", "")]
            if child in extents  # blank segments and empty groups are left out
        ]
        if below:
            try:
                extents[element] = _assemble(
                    element, extents.get(element), below, declared, assembly
                )
            except DocumentError as error:
                raise DocumentError(f"{element.tag} {element.get('id')}: {error}") from error
    return assembly.document([extents[top] for top in children[None] if top in extents], id)


def _parse_xml(text: str) -> Any:
    parser = etree.XMLParser(
        encoding="utf-8", resolve_entities=False, no_network=True, load_dtd=False
    )
    try:
        root = etree.fromstring(text.lstrip().encode(), parser)
    except etree.XMLSyntaxError as error:
        raise DocumentError(f"not well-formed XML: {error.msg}") from error
    if root.tag != "rst":
        raise DocumentError(f"its root element is <{root.tag}>, not <rst>")
    dtd = root.getroottree().docinfo.internalDTD
    if next(root.iter(etree.Entity), None) is not None or (dtd is not None and dtd.entities()):
        raise DocumentError("it uses XML entities, which are never resolved: spell them out")
    return root


def _assemble(
    element: Any,
    own: Extent | None,
    below: list[_Child],
    declared: set[tuple[str, str]],
    assembly: Assembly,
) -> Extent:
    """One element's nucleus or nuclei, with its satellites."""
    if not all(name for _, name in below):
        raise DocumentError("a child has no relname")
    relation = "span"
    if element.get("type") == "multinuc":
        # A name can be declared as both kinds. The nuclei then have the one that comes most often.
        names = Counter(name for _, name in below if (name, "multinuc") in declared)
        names = names or Counter(name for _, name in below if (name, "rst") not in declared)
        relation = max(names, key=lambda n: ((n, "rst") not in declared, names[n]), default="span")
    nuclear = {relation}
    if relation != "span":  # a name that is only ever multinuclear marks no satellite
        nuclear |= {name for name in names if (name, "rst") not in declared}
    nuclei = [extent for extent, name in below if name in nuclear] + ([own] if own else [])
    satellites = [(extent, name) for extent, name in below if name not in nuclear]
    if not nuclei and len(below) == 1:
        return below[0][0]
    if not nuclei or (relation == "span" and len(nuclei) > 1):
        raise DocumentError(f"it has {len(nuclei)} nuclei, and needs one")
    return assembly.attach(assembly.list(nuclei, relation), satellites)


def write(document: Document, *, nary: bool, labels: Iterable[tuple[str, str]]) -> str:
    """`labels` are declared with the relations used, so that an editor offers them all."""
    root = etree.Element("rst")
    relations = etree.SubElement(etree.SubElement(root, "header"), "relations")
    inventory = {*labels, *((node.nuclearity, node.relation) for node in document.nodes)}
    kinds = {(_name(name), "multinuc" if role == "NN" else "rst") for role, name in inventory}
    for name, kind in sorted(kinds):
        etree.SubElement(relations, "rel", name=name, type=kind)
    body = etree.SubElement(root, "body")
    elements = {}
    for index, text in enumerate(document.edu_texts):
        segment = elements[index, index + 1] = etree.SubElement(body, "segment", id=str(index + 1))
        segment.text = _NOT_XML.sub("\ufffd", one_line(text))
    ids = count(len(elements) + 1)

    def group(kind: str) -> Any:
        return etree.SubElement(body, "group", id=str(next(ids)), type=kind)

    def link(child: Any, parent: Any, relation: str) -> None:
        child.attrib.update({"parent": parent.get("id"), "relname": relation})

    branches = document.branches(nary=nary)
    elements |= {
        branch[:2]: group("multinuc" if branch.node.nuclearity == "NN" else "span")
        for branch in branches
        if branch.node
    }
    for branch in branches:
        if not (parent := branch.parent):
            continue
        element, above = elements[branch[:2]], elements[parent.start, parent.end]
        if parent.nuclearity == "NN":
            link(element, above, _name(parent.relation))
        elif branch.nucleus:
            nucleus = element
            satellite = elements[parent[1:3] if parent.nuclearity == "NS" else parent[:2]]
            if element.get("type") == "multinuc" and ("NN", parent.relation) in inventory:
                # Directly under this group, the satellite would read as one more nucleus.
                link(element, nucleus := group("span"), "span")
            link(nucleus, above, "span")
            link(satellite, nucleus, _name(parent.relation))
    etree.indent(root, "\t")
    return str(etree.tostring(root, encoding="unicode")) + "\n"


def _name(relation: str) -> str:
    """rstWeb keeps these marks for its own use."""
    return _NOT_XML.sub("_", re.sub("[:;,]", "_", relation))

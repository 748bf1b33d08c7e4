"""The XML of rstWeb and RSTTool: rs3, and with `rs4.py` its extension rs4."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from html import escape
from itertools import count
from typing import Any

from lxml import etree

from rstray.core.errors import DocumentError
from rstray.core.inventory import Inventory, Label
from rstray.core.tree import Extent
from rstray.document import Document
from rstray.formats.text import Content, one_line
from rstray.formats.treebanks import rs4
from rstray.formats.treebanks.assembly import Assembly

_NOT_XML = re.compile("[\x00-\x08\x0e-\x1b\ud800-\udfff\ufffe\uffff]")
# RSTTool writes `&` and `<` as they stand.
_BARE_MARK = re.compile(
    r"(?P<cdata><!\[CDATA\[(?s:.*?)(?:\]\]>|\Z))|&(?!#?\w+;)|<(?![^\W\d]|[/!?])"
)
_Child = tuple[Extent, str]  # and its relation to the parent


def read(content: Content) -> list[Document]:
    root = _parse_xml(content.markup())
    declared = {(rel.get("name"), rel.get("type")) for rel in root.iter("rel")}
    elements: dict[str, Any] = {}
    children = defaultdict(list)
    for element in root.iter("segment", "group"):
        if (first := elements.setdefault(element.get("id"), element)) is element:
            children[element.get("parent") or None].append(element)
        elif (first.tag, first.attrib, first.text) != (element.tag, element.attrib, element.text):
            raise DocumentError(f"line {element.sourceline}: the id {element.get('id')} is taken")
    for parent, [child, *_] in children.items():
        if parent is not None and parent not in elements:
            raise DocumentError(f"line {child.sourceline}: its parent {parent} does not exist")
    order = list(children[None])
    for element in order:  # grows, parents first
        order += children[element.get("id", "")]
    if len(order) < len(elements):
        raise DocumentError("some segments or groups are their own ancestors")

    texts = {each: "".join(each.itertext()) for each in elements.values() if each.tag == "segment"}
    texts = {segment: text for segment, text in texts.items() if text.strip()}
    extents: dict[Any, Extent] = {segment: (at, at + 1) for at, segment in enumerate(texts)}
    assembly, own = Assembly(list(texts.values())), dict(extents)
    for element in reversed(order):
        below = [
            (extents[child], child.get("relname") or "")
            for child in children[element.get("id", "")]
            if child in extents  # blank segments and empty groups are left out
        ]
        if below:
            try:
                own[element], extents[element] = _assemble(
                    element, extents.get(element), below, declared, assembly
                )
            except DocumentError as error:
                raise DocumentError(f"{element.tag} {element.get('id')}: {error}") from error
    roots = [extents[top] for top in children[None] if top in extents]
    labels = {Label("NS" if kind == "rst" else "NN", name) for name, kind in declared if name}
    inventory = Inventory(tuple(sorted(labels)))
    document = replace(assembly.document(roots, content.id), inventory=inventory)
    by_id = ({each.get("id"): extent for each, extent in table.items()} for table in (own, extents))
    return [rs4.read(root, document, *by_id)]


def _parse_xml(text: str) -> Any:
    parser = etree.XMLParser(
        encoding="utf-8", resolve_entities=False, no_network=True, load_dtd=False
    )
    try:
        root = etree.fromstring(_BARE_MARK.sub(_escaped, text).lstrip().encode(), parser)
    except etree.XMLSyntaxError as error:
        raise DocumentError(f"not well-formed XML: {error.msg}") from error
    if root.tag != "rst":
        raise DocumentError(f"its root element is <{root.tag}>, not <rst>")
    dtd = root.getroottree().docinfo.internalDTD
    if next(root.iter(etree.Entity), None) is not None or (dtd is not None and dtd.entities()):
        raise DocumentError("it uses XML entities, which are never resolved: spell them out")
    return root


def _escaped(found: re.Match[str]) -> str:
    return found["cdata"] or escape(found[0])


def _assemble(
    element: Any,
    own: Extent | None,
    below: list[_Child],
    declared: set[tuple[str, str]],
    assembly: Assembly,
) -> tuple[Extent, Extent]:
    """One element's nucleus or nuclei, and the same with its satellites."""
    if not all(name for _, name in below):
        raise DocumentError("a child has no relname")
    relation = "span"
    # A group that has no span is a list, whatever type its tool has given it.
    spanless = element.tag == "group" and all(name != "span" for _, name in below)
    if element.get("type") == "multinuc" or spanless:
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
        return below[0][0], below[0][0]
    if not nuclei or (relation == "span" and len(nuclei) > 1):
        raise DocumentError(f"it has {len(nuclei)} nuclei, and needs one")
    nucleus = assembly.list(nuclei, relation)
    return nucleus, assembly.attach(nucleus, satellites)


def write(document: Document, *, nary: bool, signals: bool = False) -> str:
    """The document's whole inventory is declared, so that an editor offers it all."""
    document = rs4.own_lists(document) if signals else document
    root = etree.Element("rst")
    relations = etree.SubElement(etree.SubElement(root, "header"), "relations")
    inventory = document.inventory.extended(Inventory.of(document.nodes)).labels
    kinds = {(_name(name), "multinuc" if role == "NN" else "rst") for role, name in inventory}
    others = {_name(edge.relation) for edge in document.secondary} - {name for name, _ in kinds}
    kinds |= {(name, "rst") for name in others if signals}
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
        branch.extent: group("multinuc" if branch.node.nuclearity == "NN" else "span")
        for branch in branches
        if branch.node
    }
    for branch in branches:
        if not (parent := branch.parent):
            continue
        element, above = elements[branch.extent], elements[parent.extent]
        if parent.nuclearity == "NN":
            link(element, above, _name(parent.relation))
        elif branch.nucleus:
            nucleus = element
            satellite = elements[parent.children[parent.nuclearity.index("S")]]
            if element.get("type") == "multinuc" and ("NN", parent.relation) in inventory:
                # Directly under this group, the satellite would read as one more nucleus.
                link(element, nucleus := group("span"), "span")
            link(nucleus, above, "span")
            link(satellite, nucleus, _name(parent.relation))
    if signals:
        rs4.write(root, document, elements, _name)
    etree.indent(root, "\t")
    return str(etree.tostring(root, encoding="unicode")) + "\n"


def _name(relation: str) -> str:
    """rstWeb keeps these marks for its own use."""
    return _NOT_XML.sub("_", re.sub("[:;,]", "_", relation))

"""The bracketed trees of the RST Discourse Treebank."""

import re
from dataclasses import dataclass, field, replace
from itertools import pairwise

from rstray.core.errors import DocumentError
from rstray.core.tree import Extent
from rstray.document import Document
from rstray.formats.text import Content, one_line
from rstray.formats.treebanks.assembly import Assembly

_DEEPEST_INDENT = 40  # beyond it, a deep tree's file would grow with the square of its size
_ROLE = r"\(\s*(?P<role>Root|Nucleus|Satellite)\b"
_PIECE = re.compile(
    rf"\s*(?:{_ROLE}|\(\s*span[\s\d]+\)|\(\s*leaf\s+(?P<leaf>\d{{1,9}})\s*\)"
    r"|\(\s*rel2par\s(?P<relation>[^()]*)\)"
    # Text may hold brackets and fences. Its true end is followed by the next node, or by nothing.
    r"|\(\s*text\s+_!(?P<text>.*?)_!\s*\)(?=\s*\)[\s)]*(?:\(\s*(?:Nucleus|Satellite)\s*\(|//|\Z))"
    r"|(?P<close>\))|//TT_ERR)",
    re.DOTALL,
)


@dataclass
class _Open:
    role: str
    relation: str = ""
    nuclei: list[tuple[Extent, str]] = field(default_factory=list)
    satellites: list[tuple[Extent, str]] = field(default_factory=list)


def read(content: Content) -> list[Document]:
    text, position, pieces = content.text().rstrip(), 0, []
    while position < len(text):
        if not (piece := _PIECE.match(text, position)):
            rest = text[position:].lstrip()
            line = text.count("\n", 0, len(text) - len(rest)) + 1
            raise DocumentError(f"line {line}: cannot read {rest[:30]!r}")
        pieces.append(piece)
        position = piece.end()
    for before, leaf in pairwise(int(piece["leaf"]) for piece in pieces if piece["leaf"]):
        if leaf != before + 1:
            raise DocumentError(f"leaf {leaf} follows leaf {before}: check its text's _! fences")
    assembly = Assembly([piece["text"] for piece in pieces if piece["text"] is not None])
    stack, edus, binary = [_Open("file")], 0, True
    for piece in pieces:
        if piece["role"]:
            stack.append(_Open(piece["role"]))
        elif piece["relation"]:
            stack[-1].relation = piece["relation"].strip()
        elif piece["text"] is not None:
            stack[-1].nuclei.append(((edus, edus + 1), "span"))
            edus += 1
        elif piece["close"]:
            if len(stack) == 1:
                raise DocumentError("it closes more brackets than it opens")
            node = stack.pop()
            if not node.nuclei:
                raise DocumentError(f"the node that ends at EDU {edus} has no nucleus")
            binary &= len(node.nuclei) < 3
            extents, relations = zip(*node.nuclei, strict=True)
            extent = assembly.attach(assembly.list(extents, relations[0]), node.satellites)
            siblings = stack[-1].satellites if node.role == "Satellite" else stack[-1].nuclei
            siblings.append((extent, node.relation))
    if len(stack) > 1:
        raise DocumentError("it ends before its brackets close")
    document = assembly.document([extent for extent, _ in stack[0].nuclei], content.id)
    # In a binary file, a list at the end of a list is only how a long list is spelt.
    return [replace(document, nested=frozenset()) if binary else document]


def write(document: Document, *, nary: bool) -> str:
    document.require_tree()
    lines: list[str] = []
    texts, depth = document.edu_texts, 0

    def indent(level: int) -> str:
        return "  " * min(level, _DEEPEST_INDENT)

    def close(down_to: int) -> None:
        lines.extend(f"{indent(level)})" for level in reversed(range(down_to, depth)))

    for branch in document.branches(nary=nary):
        close(branch.depth)
        depth, role, link = branch.depth + bool(branch.node), "Root", ""
        if parent := branch.parent:
            role = "Nucleus" if branch.nucleus else "Satellite"
            relation = "span" if branch.nucleus and parent.nuclearity != "NN" else parent.relation
            link = f" (rel2par {re.sub(r'[()]', '_', one_line(relation))})"
        if branch.node:
            rest = f"(span {branch.start + 1} {branch.end}){link}"
        else:
            rest = f"(leaf {branch.end}){link} (text _!{one_line(texts[branch.start])}_!) )"
        lines.append(f"{indent(branch.depth)}( {role} {rest}")
    close(0)
    return "".join(f"{line}\n" for line in lines)

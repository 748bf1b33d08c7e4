"""The DISRPT shared tasks' segmentation files: `tok`, and `conllu`, which also has sentences."""

import re
from collections.abc import Iterator
from dataclasses import replace

from rstray.core.errors import DocumentError
from rstray.core.record import Token, edus_from_starts
from rstray.document import Document
from rstray.formats.text import Content, one_line
from rstray.formats.treebanks import rsd

_NEW_DOCUMENT = re.compile(r"#\s*newdoc(?:[ _]id\s*=\s*(.*))?")
_OLD_BEGIN, _BEGIN, _INSIDE = "BeginSeg=Yes", "Seg=B-seg", "Seg=O"  # the last two since 2025
_MARKS = {_OLD_BEGIN, _BEGIN, _INSIDE, "_"}
# GUM's own files give each EDU's dependency at its first token.
_ARC = re.compile(
    r"Discourse=(?P<label>[^:]+):(?P<id>\d+)(?:->(?P<head>\d+))?(?::(?P<height>\d+))?"
)
_BLANK = ("_",) * 8


def read(content: Content) -> Iterator[Document]:
    id = content.id
    forms: list[str] = []
    tokens: list[Token] = []
    name, opens, multiword = None, True, None
    for number, line in enumerate(re.split(r"\r\n?|\n", content.text()), 1):
        if found := _NEW_DOCUMENT.match(line):
            if tokens or name is not None:
                yield _document(name or id, forms, tokens)
            name, forms, tokens = (found[1] or "").strip(), [], []
        elif not line.strip():
            opens = True
        elif not line.startswith("#"):
            index, *cells = line.split("\t")
            if len(cells) != 9 or not cells[0].strip():
                raise DocumentError(f"line {number} needs a form and 10 tab-separated columns")
            if span := re.fullmatch(r"(\d+)-(\d+)", index):
                multiword = cells[0], int(span[2]) - int(span[1]) + 1
            elif "." not in index:  # an empty node is not in the text
                start = tokens[-1].end + 1 if tokens else 0
                forms.append(form := cells[0].strip())
                tokens.append(Token(start, start + len(form), tuple(cells[1:]), opens, multiword))
                opens, multiword = False, None
    if tokens or name is not None:
        yield _document(name or id, forms, tokens)


def _document(id: str, forms: list[str], tokens: list[Token]) -> Document:
    """A file with no marks at all, such as a plain treebank of syntax, has no EDUs."""
    bare = Document(id=id, text=" ".join(forms), tokens=tuple(tokens))
    starts = [token.start for token in tokens if {_OLD_BEGIN, _BEGIN} & {*_notes(token)}]
    if not starts and not any(_INSIDE in _notes(token) for token in tokens):
        return _with_gum_tree(bare)
    segmented = replace(bare, edus=edus_from_starts(bare.text, sorted({0, *starts})))
    parsed = _with_gum_tree(bare)
    return parsed if parsed.edus == segmented.edus else segmented


def _with_gum_tree(document: Document) -> Document:
    found = {
        token.start: arc
        for token in document.tokens
        for arc in map(_ARC.match, _notes(token))
        if arc
    }
    if not found:
        return document.bare(edus=())
    edus = edus_from_starts(document.text, [0, *list(found)[1:]])
    arcs = [
        rsd.Arc(
            arc["id"],
            document.text[start:end],
            arc["height"] or "",
            arc["head"] or "0",
            arc["label"],
        )
        for arc, (start, end) in zip(found.values(), edus, strict=True)
    ]
    tree = rsd.assemble(arcs, document.id)
    return replace(document.bare(), edus=edus, nodes=tree.nodes, nested=tree.nested)


def _notes(token: Token) -> list[str]:
    return token.columns[-1].strip().split("|")


def write(document: Document, *, sentences: bool) -> str:
    """Tokens that were read are kept, and so is the style of their marks. Otherwise tokens are
    what stands between spaces."""
    old_style = any(_OLD_BEGIN in _notes(token) for token in document.tokens)
    begin, inside = ([_OLD_BEGIN], []) if old_style else ([_BEGIN], [_INSIDE])
    as_read = _with_gum_tree(document)
    outdated = (as_read.edus, as_read.nodes) != (document.edus, document.nodes)
    lines, number = [f"# newdoc_id = {one_line(document.id)}"], 0
    starts = {edu.start for edu in document.edus}
    for token in document.tokens or _words(document):
        if sentences and token.opens_sentence and number:
            lines.append("")
            number = 0
        number += 1
        if token.multiword:
            form, length = token.multiword
            lines.append("\t".join([f"{number}-{number + length - 1}", form, *_BLANK]))
        *columns, misc = token.columns if sentences else _BLANK
        others = [note for note in misc.strip().split("|") if note not in _MARKS]
        notes = (begin if token.start in starts else inside) + [
            note for note in others if not (outdated and _ARC.match(note))
        ]
        form = document.text[token.start : token.end]
        lines.append("\t".join([str(number), form, *columns, "|".join(notes) or "_"]))
    return "\n".join(lines) + "\n\n"


def _words(document: Document) -> Iterator[Token]:
    word = re.compile(r"\S+")
    for edu, opens in zip(document.edus, document.sentence_openings(), strict=True):
        for found in word.finditer(document.text, *edu):
            yield Token(*found.span(), _BLANK, opens and found.start() == edu.start)

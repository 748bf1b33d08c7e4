"""The DISRPT shared tasks' segmentation files: `tok`, and `conllu`, which also has sentences."""

import re
from collections.abc import Iterator
from typing import BinaryIO

from rstray.core.document import Document, Token, edus_from_starts
from rstray.core.errors import DocumentError
from rstray.formats.text import one_line, read_text

_NEW_DOCUMENT = re.compile(r"#\s*newdoc(?:[ _]id\s*=\s*(.*))?")
_BEGINS = {"BeginSeg=Yes", "Seg=B-seg"}  # the second since 2025
_MARKS = {*_BEGINS, "Seg=O", "_"}
_BLANK = ("_",) * 8


def read(stream: BinaryIO, id: str) -> Iterator[Document]:
    forms: list[str] = []
    tokens: list[Token] = []
    name, opens, multiword = None, True, None
    for number, line in enumerate(re.split(r"\r\n?|\n", read_text(stream)), 1):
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
    text = " ".join(forms)
    starts = [
        t.start for t in tokens if not t.start or _BEGINS & {*t.columns[-1].strip().split("|")}
    ]
    return Document(id=id, text=text, edus=edus_from_starts(text, starts), tokens=tuple(tokens))


def write(document: Document, *, sentences: bool) -> str:
    """Tokens that were read are kept. Otherwise they are what stands between spaces."""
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
        notes = ["BeginSeg=Yes"] * (token.start in starts)
        notes += [note for note in misc.strip().split("|") if note not in _MARKS]
        form = document.text[token.start : token.end]
        lines.append("\t".join([str(number), form, *columns, "|".join(notes) or "_"]))
    return "\n".join(lines) + "\n\n"


def _words(document: Document) -> Iterator[Token]:
    word = re.compile(r"\S+")
    for edu, opens in zip(document.edus, document.openings()[0], strict=True):
        for found in word.finditer(document.text, *edu):
            yield Token(*found.span(), _BLANK, opens and found.start() == edu.start)

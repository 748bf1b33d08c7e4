"""Treebanks are tokenised, and users' text is not."""

import re
from dataclasses import replace

from rstray.document import Document

_ESCAPES = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_ESCAPE = re.compile("|".join(_ESCAPES))
_HAN = re.compile("[\u4e00-\u9fff]")
_GAP = re.compile(r""" (?=[,.;:!?…%)\]}»”،؛؟](?!\w))|(?<=[(\[{«„]) """)
_CHINESE_GAP = re.compile(r"(?<![A-Za-z0-9]) | (?![A-Za-z0-9])")
_QUOTED = re.compile(r'(?<!\S)"( )[^"]*?( )"(?!\S)')


def detokenised(document: Document) -> Document:
    """With its punctuation closed up and its brackets unescaped; Chinese loses its spaces."""
    if document.blocks or document.signals or "\n" in document.text:  # it was never tokenised
        return document
    edus = [_ESCAPE.sub(lambda found: _ESCAPES[found[0]], edu) for edu in document.edu_texts]
    spaced = Document.from_edus(edus)
    text = spaced.text
    gap = _CHINESE_GAP if len(_HAN.findall(text)) > len(text) / 4 else _GAP
    gone = {found.start() for found in gap.finditer(text)}
    gone |= {found.start(side) for found in _QUOTED.finditer(text) for side in (1, 2)}

    def closed(start: int, end: int) -> str:
        return "".join(text[at] for at in range(start, end) if at not in gone)

    found = Document.from_edus([closed(*edu) for edu in spaced.edus], text=closed(0, len(text)))
    return replace(document, text=found.text, edus=found.edus, tokens=(), sentence_starts=())

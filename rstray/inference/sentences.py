"""Which EDUs open a sentence: a linear head on the encoder's vectors, within the blocks."""

import re
from collections.abc import Sequence

import numpy as np

from rstray.core import blocks
from rstray.document import Document
from rstray.inference.backend import Array
from rstray.inference.structure import TRAILER
from rstray.inference.tokens import Joint, Tokens, edu_token_ranges

_CLOSERS = r"""[\s*_"'”’»)\]]*$"""
_ENDINGS = [
    re.compile(pattern + _CLOSERS)
    for pattern in (
        r"(?<!\.)[.。]",
        r"[!?！？]",
        r"(?:…|\.\.)",
        ";",
        ":",
        "[—–-]",
        ",",
        r"\w",
        r"\b(?:al|etc|[A-Z])\.",
    )
]
_SPELLING_SCALE = 10  # beside the vectors, so that the ridge penalty holds these back less
_OPENINGS = [
    re.compile(r"""[*_"'“‘]*""" + pattern) for pattern in (r"[^\W\d_a-z]", "[a-z]", r"\d", r"[(\[]")
]


def features(document: Document, tokens: Tokens, vectors: Array) -> Array:
    """A row for each EDU but the first: the tokens on both sides, and how the text is spelt."""
    ranges, text = edu_token_ranges(document, tokens), document.text
    firsts, lasts = ranges[1:, 0], ranges[:-1, 1]
    before = [text[max(start, end - 12) : end] for start, end in document.edus[:-1]]
    endings = np.array([[bool(p.search(tail)) for p in _ENDINGS] for tail in before], np.float32)
    openings = np.array(
        [[bool(p.match(text, edu.start)) for p in _OPENINGS] for edu in document.edus[1:]],
        np.float32,
    )
    both = (endings[:, :, None] * openings[:, None, :]).reshape(len(firsts), -1)
    stops = np.cumsum(tokens.joints == Joint.STOP)
    # Where no punctuation is near, its absence says nothing.
    bare = stops[np.minimum(firsts + 60, len(stops) - 1)] == stops[np.maximum(firsts - 60, 0)]
    spelling = np.column_stack([endings, openings, both, bare, np.ones(len(firsts))])
    return np.hstack(
        [vectors[lasts], vectors[firsts], _SPELLING_SCALE * spelling], dtype=np.float32
    )


def find_starts(
    document: Document, tokens: Tokens, vectors: Array, head: Sequence[float]
) -> tuple[int, ...]:
    """Without a `head`, punctuation decides."""
    edus = document.edus
    if head and len(edus) > 1:
        opens = (features(document, tokens, vectors) @ np.array(head, np.float32) > 0).tolist()
    else:
        opens = document.sentence_openings()[1:]
    known = settled(document)
    later = zip(edus[1:], opens, strict=True)
    return edus[0].start, *(edu.start for edu, found in later if known.get(edu.start, found))


def settled(document: Document) -> dict[int, bool]:
    """The offsets at which the text's structure says whether a sentence starts."""
    text, known = document.text, dict[int, bool]()
    for found in TRAILER.finditer(text):
        known |= dict.fromkeys(range(found.start("marks"), found.end()), False)
        known[found.end()] = True
    starts = [edu.start for edu in document.edus]
    for inset in blocks.insets(document.blocks):
        after = int(np.searchsorted(starts, inset.end))
        known |= dict.fromkeys([inset.start, *starts[after : after + 1]], False)
    return known | {block.start: True for block in document.flat_blocks}

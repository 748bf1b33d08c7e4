"""Which EDUs open a sentence: a linear head on the encoder's vectors, within the blocks."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from rstray.core import blocks
from rstray.document import Document
from rstray.inference.algebra import product
from rstray.inference.backend import Array
from rstray.inference.structure import TRAILER
from rstray.inference.tokens import Joint, Tokens, edu_token_ranges

_CLOSERS, _OPENERS = " \t\r\n*_\"'”’»)]」』）", "*_\"'“‘"
_ENDINGS = [
    re.compile(f"{pattern}$")
    for pattern in (
        r"(?<!\.)[.。]",
        r"[!?！？؟]",
        r"(?:…|\.\.)",
        "[;；؛]",
        "[:：]",
        "[—–-]",
        "[,，،]",
        r"\w",
        r"\b(?:al|etc|[A-Z])\.",
    )
]
_OPENINGS = [re.compile(pattern) for pattern in (r"[^\W\d_a-z]", "[a-z]", r"\d", r"[(\[]")]
_SPELLING_SCALE = 10  # beside the vectors, so that the ridge penalty holds these back less


def features(document: Document, tokens: Tokens, vectors: Array) -> Array:
    """A row for each EDU but the first: the tokens on both sides, and how the text is spelt."""
    ranges, text = edu_token_ranges(document, tokens), document.text
    firsts, lasts = ranges[1:, 0], ranges[:-1, 1]
    spelling = np.array(
        [
            _spelling(text[max(start, end - 12) : end], text[following : following + 4])
            for (start, end), (following, _) in pairwise(document.edus)
        ]
    )
    stops = np.cumsum(tokens.joints == Joint.STOP)
    # Where no punctuation is near, its absence says nothing.
    bare = stops[np.minimum(firsts + 60, len(stops) - 1)] == stops[np.maximum(firsts - 60, 0)]
    spelling = np.column_stack([spelling, bare, np.ones(len(firsts))])
    return np.hstack(
        [vectors[lasts], vectors[firsts], _SPELLING_SCALE * spelling], dtype=np.float32
    )


def _spelling(before: str, after: str) -> Array:
    """How one EDU ends and the next opens, each alone and in every pair."""
    tail, head = before.rstrip(_CLOSERS), after.lstrip(_OPENERS)[:1]
    return _flags(tail[-5:] if tail.endswith(".") else tail[-1:], "a" if head.islower() else head)


@lru_cache(maxsize=1 << 14)
def _flags(tail: str, head: str) -> Array:
    endings = [bool(pattern.search(tail)) for pattern in _ENDINGS]
    openings = [bool(pattern.match(head)) for pattern in _OPENINGS]
    return np.concatenate([endings, openings, np.outer(endings, openings).ravel()])


def find_starts(
    document: Document, tokens: Tokens, vectors: Array, head: Sequence[float]
) -> tuple[int, ...]:
    """Without a `head`, punctuation decides."""
    edus = document.edus
    if head and len(edus) > 1:
        scores = product(features(document, tokens, vectors), np.array(head, np.float32))
        opens = (scores > 0).tolist()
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

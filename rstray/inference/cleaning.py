"""The text as the model reads it: however a file was saved, the same characters come out."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from rstray.core.layout import INVISIBLE, compose, paragraph_starts

Ints = NDArray[np.int64]

_INVISIBLE = re.compile(f"[{INVISIBLE}]")
_MARKUP = re.compile(rf"[{INVISIBLE}]*(?:#{{1,6}}|[-*+•])[^\S\r\n]+(?=[^\s{INVISIBLE}])")
_HAN = "\u3000-\u30ff\u4e00-\u9fff\uff00-\uffef"
# Spaces that only pre-tokenised text has, as treebanks often are.
_LOOSE = re.compile(
    rf" (?:(?=[,.;:!?)\]%](?:\s|$))|(?=(?:n't|'(?:s|re|ve|ll|d|m))(?:\s|$))"
    rf"|(?<=[(\[] )|(?<=[{_HAN}] )(?=[{_HAN}]))"
)
_LOOSE_QUOTES = re.compile(r'(?<!\S)"( )[^"\n]*[^"\s]( )"(?!\S)')
_STRAIGHT = dict(zip("“”„‟‘’‚‛", "\"\"\"\"''''", strict=True))
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")


class Kind:
    """Bits that say what a character is. Plain integers, which NumPy takes fastest."""

    SPACE = 1
    HIDDEN = 2
    LETTER = 4  # or digit, in a script that spaces its words
    BOUND = 8  # an accent or joiner, which belongs to the character before it
    UPPER = 16
    STOP = 32
    PAUSE = 64


@dataclass(frozen=True)
class CleanText:
    """Composed text with straight quotes, single spaces and one newline between paragraphs."""

    text: str
    kinds: Ints  # each character's `Kind`
    source: Ints  # each character's offset in the user's text
    paragraphs: Ints  # the paragraphs' offsets in the user's text


def clean(text: str) -> CleanText:
    paragraphs = paragraph_starts(text)
    composed, source = _compose(text)
    codes = np.frombuffer(composed.encode("utf-32-le", "surrogatepass"), "<u4")
    distinct, index = np.unique(codes, return_inverse=True)
    table = np.array([_describe(code) for code in distinct.tolist()], np.int64).reshape(-1, 2)
    codes, kinds = table[index].T

    shown = kinds & Kind.HIDDEN == 0
    for start in paragraphs:
        if markup := _MARKUP.match(text, start):
            shown[slice(*np.searchsorted(source, markup.span()))] = False
    codes, kinds, source = codes[shown], kinds[shown], source[shown]

    solid = kinds & Kind.SPACE == 0
    keep = solid.copy()
    keep[:-1] |= solid[1:] & (np.cumsum(solid[:-1]) > 0)  # the last space of each inner run
    codes, kinds, source = codes[keep], kinds[keep], source[keep]
    gaps = np.flatnonzero(kinds & Kind.SPACE)
    before, after = (np.searchsorted(paragraphs, source[gaps + step], "right") for step in (-1, 1))
    codes[gaps[before != after]] = ord("\n")
    cleaned = _spell(codes)
    loose = [found.start() for found in _LOOSE.finditer(cleaned)]
    loose += [found.start(side) for found in _LOOSE_QUOTES.finditer(cleaned) for side in (1, 2)]
    if loose:
        codes, kinds, source = (np.delete(array, loose) for array in (codes, kinds, source))
        cleaned = _spell(codes)
    return CleanText(cleaned, kinds, source, np.array(paragraphs, np.int64))


def _spell(codes: Ints) -> str:
    return codes.astype("<u4").tobytes().decode("utf-32-le")


def _compose(text: str) -> tuple[str, Ints]:
    """NFC, and where each of its characters began. Both spellings decompose to the same string."""
    if (composed := compose(text)) == text:
        return text, np.arange(len(text))
    old, new = (
        np.cumsum([0, *(len(unicodedata.normalize("NFD", char)) for char in spelling)])[:-1]
        for spelling in (text, composed)
    )
    return composed, np.searchsorted(old, new, "right") - 1


@lru_cache(maxsize=1 << 16)
def _describe(code: int) -> tuple[int, int]:
    """The code point that stands in for a character, and its kind."""
    char = chr(code)
    category = unicodedata.category(char)
    if char.isspace():
        return ord(" "), Kind.SPACE
    if category == "Cs":
        return 0xFFFD, 0
    unspaced = unicodedata.name(char, "").startswith(_UNSPACED_SCRIPTS)
    bound = category.startswith("M") or char in "\u200c\u200d"
    return ord(_STRAIGHT.get(char, char)), (
        Kind.HIDDEN * bool(_INVISIBLE.match(char))
        | Kind.LETTER * ((char.isalnum() or bound) and not unspaced)
        | Kind.BOUND * bound
        | Kind.UPPER * char.isupper()
        | Kind.STOP * (char in ".!?…。！？؟")
        | Kind.PAUSE * (char in ",;:—，；：")
    )

"""The text as the model reads it: however a file was saved, the same characters come out."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from rstray.core.blocks import VERBATIM, Block, flatten, insets
from rstray.core.layout import INVISIBLE, compose
from rstray.markup import inline_marks

Ints = NDArray[np.int64]

_INVISIBLE = re.compile(f"[{INVISIBLE}]")
# A URL, a path, an address or a dotted name.
_NAME = re.compile(
    r"(?:(?<![a-zA-Z])[a-zA-Z]{2,8}://|www\.)[!#-;=?-~]*[\w/=]"
    r"|(?<![\w~-])[\w~-]*+(?:(?:[.@]|:?[/\\]{1,2}\.?)[\w~-]++)+",
    re.ASCII,
)
_NAME_HINT = re.compile(r"[./\\@]\w", re.ASCII)
_BROKEN_WORD = re.compile(r"-(?<=[a-z]-)(\r?\n[ \t]*)(?=[a-z])")
_STAND_IN = "\u2026"  # is all that the model sees of code or a table
_NON_SPACE = re.compile(r"\S")
_HAN = "\u3000-\u30ff\u4e00-\u9fff\uff00-\uffef"
# Spaces that only pre-tokenised text has, as treebanks often are.
_LOOSE = re.compile(
    rf" (?:(?=[,.;:!?)\]%»،؛؟](?:\s|$))|(?=(?:n't|'(?:s|re|ve|ll|d|m))(?:\s|$))"
    rf"|(?<=[(\[{_HAN}] )|(?<=(?<!\S)« )|(?=[{_HAN}]))"
)
_LOOSE_QUOTES = re.compile(r'(?<!\S)"( )[^"\n]*[^"\s]( )"(?!\S)')
_STRAIGHT = dict(zip("“”„‟‘’‚‛", "\"\"\"\"''''", strict=True))
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")


class Kind:
    """Bits that say what a character is. Plain integers, which NumPy takes fastest."""

    SPACE = 1
    HIDDEN = 2
    LETTER = 4  # or digit, in a script that spaces its words
    BOUND = 8  # it belongs to the character before it, as an accent or the rest of a URL does
    UPPER = 16
    STOP = 32
    PAUSE = 64
    UNSPACED = 128  # of a script that puts no spaces between words, or after stops


@dataclass(frozen=True)
class CleanText:
    """Composed text with straight quotes, single spaces and one newline between paragraphs."""

    text: str
    kinds: Ints  # each character's `Kind`
    source: Ints  # each character's offset in the user's text
    paragraphs: Ints  # the paragraphs' offsets in the user's text


def clean(text: str, blocks: Sequence[Block]) -> CleanText:
    """Marks are hidden, and so are insets. A block that is not prose becomes one character."""
    flat = flatten(text, blocks)
    paragraphs = [block.start for block in flat]
    composed, source = _compose(text)
    codes = np.frombuffer(composed.encode("utf-32-le", "surrogatepass"), "<u4")
    distinct = sorted(map(ord, set(composed)))
    table = np.array([_describe(code) for code in distinct], np.int64).reshape(-1, 2)
    codes, kinds = table[np.searchsorted(distinct, codes)].T

    def within(extents: Sequence[tuple[int, int]]) -> Iterator[slice]:
        edges = np.searchsorted(source, np.array(extents, np.int64)).tolist() if extents else []
        return (slice(start, end) for start, end in edges)

    hidden, whole = inline_marks(text, [b for b in flat if b.kind not in VERBATIM])
    hidden += [(block.start, block.end) for block in insets(blocks)]
    hidden += [found.span(1) for found in _BROKEN_WORD.finditer(text)]
    if _NAME_HINT.search(text):
        whole += [found.span() for found in _NAME.finditer(text)]
    for part in within([(start + 1, end) for start, end in whole]):
        kinds[part] |= Kind.BOUND
    for part in within(hidden):
        kinds[part] |= Kind.HIDDEN
    for part in within([(b.start, b.end) for b in flat if b.kind in VERBATIM]):
        kinds[part] = Kind.HIDDEN
        codes[part][:1], kinds[part][:1] = _describe(ord(_STAND_IN))
    shown = kinds & Kind.HIDDEN == 0
    codes, kinds, source = codes[shown], kinds[shown], source[shown]

    solid = kinds & Kind.SPACE == 0
    keep = solid.copy()
    keep[:-1] |= solid[1:] & (np.cumsum(solid[:-1]) > 0)  # the last space of each inner run
    codes, kinds, source = codes[keep], kinds[keep], source[keep]
    gaps = np.flatnonzero(kinds & Kind.SPACE)
    before, after = (np.searchsorted(paragraphs, source[gaps + step], "right") for step in (-1, 1))
    codes[gaps[before != after]] = ord("\n")
    # An EDU starts at the marks that open its first word, such as `**` or `[`.
    for gap in gaps[source[gaps + 1] > source[gaps] + 1].tolist():
        if opening := _NON_SPACE.search(text, source[gap] + 1, source[gap + 1]):
            source[gap + 1] = opening.start()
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
    unspaced = unicodedata.name(char, "").startswith(_UNSPACED_SCRIPTS) or char in "。！？"
    bound = category.startswith("M") or char in "\u200c\u200d"
    return ord(_STRAIGHT.get(char, char)), (
        Kind.HIDDEN * bool(_INVISIBLE.match(char))
        | Kind.LETTER * ((char.isalnum() or bound) and not unspaced)
        | Kind.BOUND * bound
        | Kind.UPPER * char.isupper()
        | Kind.STOP * (char in ".!?…。！？؟")
        | Kind.PAUSE * (char in ",;:—，；：،؛")
        | Kind.UNSPACED * unspaced
    )

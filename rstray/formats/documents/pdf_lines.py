"""The lines of a PDF's text layer, by PDFium, in reading order and without the pages' margins."""

import ctypes
import math
import re
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import pypdfium2
from pypdfium2 import raw

from rstray.core.errors import DocumentError

MAX_PAGES = 3000
MAX_WORDS = 1_500_000
HYPHEN = "\ufffe"  # PDFium's mark for a hyphen at the end of a line
_WORD = re.compile(rf"[^\s{HYPHEN}\x02]+[{HYPHEN}\x02]?")
_MARGIN = 0.13  # of a page's height, at its top and at its bottom
_PAGE_NUMBER = re.compile(r"(?i)[-–]? ?(?:page )?(?:#|[ivx]{1,5})(?: ?(?:of|/) ?#)? ?[-–]?")
_lock = threading.Lock()  # PDFium is not thread-safe


class Word(NamedTuple):
    text: str
    left: float
    right: float
    bottom: float
    top: float
    size: float
    font: str


class Line(NamedTuple):
    words: list[Word]
    page: int

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    @property
    def left(self) -> float:
        return self.words[0].left

    @property
    def right(self) -> float:
        return self.words[-1].right

    @property
    def main(self) -> Word:
        """The word whose size and height stand for the line's."""
        return max(self.words, key=lambda word: len(word.text))


def read_pages(data: bytes) -> list[list[Line]]:
    with _lock:
        try:
            document = pypdfium2.PdfDocument(data)
        except pypdfium2.PdfiumError as error:
            if "password" in str(error):
                raise DocumentError("it is encrypted: save a copy without its password") from error
            raise
        with document:
            pages, heights = _read(document)
    return [_in_order(lines) for lines in _without_running_heads(pages, heights)]


def _read(document: Any) -> tuple[list[list[Line]], list[float]]:
    if len(document) > MAX_PAGES:
        raise DocumentError(f"it has {len(document):,} pages, over the limit of {MAX_PAGES:,}")
    pages, heights, scans, count = [], [], 0, 0
    for number, page in enumerate(document, 1):
        words = list(_words(page.get_textpage()))
        if (count := count + len(words)) > MAX_WORDS:
            raise DocumentError(f"it is over the limit of {MAX_WORDS:,} words: split it")
        scans += len(words) < 5 and any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
        pages.append(_without_line_numbers(_lines(words, number)))
        heights.append(page.get_cropbox()[3])
        page.close()
    if not count or scans > len(pages) / 2:
        raise DocumentError("it has no text layer, as a scan has none: run OCR on it first")
    return pages, heights


def _words(layer: Any) -> Iterator[Word]:
    """Text that runs in another direction than most, as a watermark does, is left out."""
    count = layer.count_chars()
    text = layer.get_text_range()
    if len(text) != count:  # a character is outside the BMP, or has no text
        text = "".join(chr(raw.FPDFText_GetUnicode(layer, at) or 0x20) for at in range(count))
    first, last, matrix, name = (
        raw.FS_RECTF(),
        raw.FS_RECTF(),
        raw.FS_MATRIX(),
        ctypes.create_string_buffer(128),
    )
    handle, words = layer.raw, []
    for found in _WORD.finditer(text):
        start = found.start()
        raw.FPDFText_GetLooseCharBox(handle, start, first)
        raw.FPDFText_GetLooseCharBox(handle, found.end() - 1, last)
        raw.FPDFText_GetMatrix(handle, start, matrix)
        name.value = b""
        raw.FPDFText_GetFontInfo(handle, start, name, len(name), None)
        size = abs(raw.FPDFText_GetFontSize(handle, start)) * math.hypot(matrix.c, matrix.d)
        turn = round(math.atan2(matrix.b, matrix.a), 1)
        box = _upright(first, last, turn)
        spelt = found[0].replace("\x02", HYPHEN)
        words.append((turn, Word(spelt, *box, size or 1.0, name.value.decode("latin-1"))))
    usual = Counter(turn for turn, _ in words).most_common(1)
    return (word for turn, word in words if turn == usual[0][0])


def _upright(first: Any, last: Any, turn: float) -> tuple[float, float, float, float]:
    """A word's left, right, bottom and top, on a page that is turned so that it reads across."""
    quarters = round(turn / (math.pi / 2)) % 4
    xs, ys = (first.left, first.right, last.left, last.right), (first.bottom, first.top)
    if quarters % 2:
        xs, ys = (first.bottom, first.top, last.bottom, last.top), (-first.left, -first.right)
    if quarters > 1:
        return -max(xs), -min(xs), -max(ys), -min(ys)
    return min(xs), max(xs), min(ys), max(ys)


def _lines(words: Sequence[Word], page: int) -> list[Line]:
    lines: list[Line] = []
    for word in words:
        line = lines[-1].words if lines else None
        if line and _level(line[0], word) and word.left > line[-1].left - line[0].size:
            line.append(word)
        else:
            lines.append(Line([word], page))
    return lines


def _level(one: Word, other: Word) -> bool:
    overlap = min(one.top, other.top) - max(one.bottom, other.bottom)
    return overlap > 0.4 * min(one.top - one.bottom, other.top - other.bottom)


def _without_line_numbers(lines: list[Line]) -> list[Line]:
    """They stand outside all of the text, and count up evenly."""
    for side in (0, -1):
        numbered = [line for line in lines if re.fullmatch(r"[0-9]{1,5}", line.words[side].text)]
        if len(numbered) < 4:
            continue
        marks = {id(line.words[side]): line.words[side] for line in numbered}
        edges = Counter(round((w.right if side else w.left) / 12) for w in marks.values())
        usual = edges.most_common(1)[0][0]
        marks = {
            k: w for k, w in marks.items() if abs((w.right if side else w.left) / 12 - usual) < 1.5
        }
        steps = Counter(int(b.text) - int(a.text) for a, b in pairwise(marks.values()))
        left, right = min(w.left for w in marks.values()), max(w.right for w in marks.values())
        rest = [w for line in lines for w in line.words if id(w) not in marks]
        crossing = sum(w.right > left if side else w.left < right for w in rest)
        if len(marks) > 3 and max(steps[1], steps[5]) >= 0.8 * (len(marks) - 1) and crossing < 4:
            kept = (Line([w for w in x.words if id(w) not in marks], x.page) for x in lines)
            lines = [line for line in kept if line.words]
    return lines


def _without_running_heads(pages: list[list[Line]], heights: list[float]) -> list[list[Line]]:
    """A line in the top or bottom margin that other pages repeat there, but for its numbers."""

    def key(line: Line) -> tuple[str, int] | None:
        height = line.main.bottom / (heights[line.page - 1] or 1)
        if not _MARGIN < height < 1 - _MARGIN:
            return re.sub(r"\d+", "#", line.text), round(height * 50)
        return None

    keys = [[key(line) for line in lines] for lines in pages]
    counts = Counter(found for own in keys for found in set(own))
    least = 2 if len(pages) < 6 else 3

    def is_head(found: tuple[str, int] | None) -> bool:
        if found is None:
            return False
        repeated = counts[found] >= least and not re.fullmatch(r"(?i)(?:chapter|part) #", found[0])
        return repeated or bool(_PAGE_NUMBER.fullmatch(found[0]))

    return [
        [line for line, found in zip(lines, own, strict=True) if not is_head(found)]
        for lines, own in zip(pages, keys, strict=True)
    ]


def _in_order(lines: list[Line]) -> list[Line]:
    """Columns one after the other, between the lines that run across them."""
    downwards = sorted(lines, key=lambda line: -line.main.top)
    if (gutter := _gutter(lines)) is None:
        beside = any(_level(a.main, b.main) for a, b in pairwise(downwards))
        return lines if beside else downwards  # the file's own order knows boxes and cells
    ordered: list[Line] = []
    left, right = list[Line](), list[Line]()
    place = {id(line): at for at, line in enumerate(lines)}

    def flush() -> None:
        for column in (left, right):
            ordered.extend(_in_order(column))
            column.clear()

    band: list[Line] = []
    for line in [*downwards, None]:
        if line is None or _crosses(line, gutter):
            for each in sorted(band, key=lambda each: place[id(each)]):
                for column, words in zip((left, right), _halves(each, gutter), strict=True):
                    column += [Line(words, each.page)] if words else []
            flush()
            ordered += [line] if line else []
            band = []
        else:
            band.append(line)
    return ordered


def _gutter(lines: Sequence[Line]) -> float | None:
    """A gap near the middle that few lines cross, with full lines of prose on both sides."""
    if len(lines) < 4:
        return None
    left, right = min(line.left for line in lines), max(line.right for line in lines)
    best, found = 3, None
    for step in range(28, 73):
        at = left + (right - left) * step / 100
        clear = [line for line in lines if not _crosses(line, at)]
        if len(clear) > best:
            sides = zip(*(_halves(line, at) for line in clear), strict=True)
            prose = min(sum(map(_is_prose, side)) for side in sides)
            if prose > best and prose > len(lines) / 8:
                best, found = prose, at
    return found


def _crosses(line: Line, at: float) -> bool:
    if not line.left < at < line.right:
        return False
    before, after = _halves(line, at)
    return (
        not before
        or not after
        or before[-1].right > at
        or after[0].left - before[-1].right < after[0].size
    )


def _halves(line: Line, at: float) -> tuple[list[Word], list[Word]]:
    if not line.left < at < line.right:
        return (line.words, []) if line.left < at else ([], line.words)
    return [w for w in line.words if w.left < at], [w for w in line.words if w.left >= at]


def _is_prose(words: list[Word]) -> bool:
    return len(words) > 3 and sum(word.text.isalpha() for word in words) > len(words) / 2

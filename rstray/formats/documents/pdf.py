"""A PDF's lines, joined into headings, paragraphs, list items, tables and code."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from rstray.core import layout
from rstray.document import Document
from rstray.formats.documents.extraction import Piece, join, reading_as
from rstray.formats.documents.pdf_lines import HYPHEN, Line, read_pages

_BULLET = re.compile(r"[•●○◦▪■‣·\uf000-\uf0ff]\s*|[-–*o]\s+")
_NUMBER = re.compile(r"(?:\(?\d{1,2}[.)]|\(?[a-z]\)|[a-z]\.)\s")
_CAPTION = re.compile(r"(?:Figure|Fig\.|Table) \d+[.:]")
_SECTION_NUMBER = re.compile(r"\d+((?:\.\d+)*)")
_BOLD = re.compile(r"(?i)bold|black|heavy|medi$|medi-|cmbx|sfbx|ssbx|demi")
_MONOSPACED = re.compile(r"(?i)mono|courier|consol|cmtt|sftt|menlo|monl")
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_HEADING_WORDS = 20


@dataclass
class _Paragraph:
    kind: str
    size: float
    lines: list[Line]


def read(data: bytes) -> Document:
    with reading_as("PDF"):
        lines = [line for page in read_pages(data) for line in page]
    if not lines:
        return Document(text="")
    sizes: Counter[float] = Counter()
    for line in lines:
        sizes[_size(line)] += len(line.words)
    body = sizes.most_common(1)[0][0]
    lines = [line for line in lines if not _is_note_mark(line, body)]
    paragraphs = _paragraphs(lines, body)
    known = _whole_words(lines)
    texts = [_text(paragraph, known) for paragraph in paragraphs]
    for paragraph, text in zip(paragraphs, texts, strict=True):
        if paragraph.kind == "heading" and not _is_title(text):
            paragraph.kind = "paragraph"
    ranks = sorted({p.size for p in paragraphs if p.kind == "heading"}, reverse=True)
    return join(
        Piece(text, p.kind, {"page": p.lines[0].page, "level": _level(p, text, ranks)})
        for p, text in zip(paragraphs, texts, strict=True)
    )


def _is_note_mark(line: Line, body: float) -> bool:
    """A footnote's small number that is drawn apart from its line would split the sentence."""
    return len(line.words) < 3 and all(
        w.text.isdecimal() and w.size < 0.9 * body for w in line.words
    )


def _paragraphs(lines: Sequence[Line], body: float) -> list[_Paragraph]:
    steps = Counter(
        round((a.main.bottom - b.main.bottom) / body, 1)
        for a, b in pairwise(lines)
        if _size(a) == _size(b) == body and not layout.ends_sentence(a.text)
    )
    leading = next((step for step, _ in steps.most_common() if 0.8 < step < 3), 1.2)
    paragraphs: list[_Paragraph] = []
    for index, line in enumerate(lines):
        kind, size = _kind(line, body), _size(line)
        nearby = lines[max(0, index - 5) : index + 5]
        if paragraphs and _continues(paragraphs[-1], line, kind, leading, nearby):
            paragraphs[-1].lines.append(line)
        elif kind == "paragraph" and size == body and (broken := _interrupted(paragraphs, line)):
            # Footnotes and captions stay where they are, and the paragraph moves past them.
            paragraphs.append(paragraphs.pop(broken))
            paragraphs[-1].lines.append(line)
        else:
            paragraphs.append(_Paragraph(kind, size, [line]))
    return paragraphs


def _kind(line: Line, body: float) -> str:
    text, words = line.text, line.words
    if _BULLET.match(text):
        return "item"
    if _CAPTION.match(text):
        return "caption"
    if all(_MONOSPACED.search(word.font) for word in words) and _size(line) < body:
        return "code"
    if sum(b.left - a.right > 1.5 * a.size for a, b in pairwise(words)) > 1:
        return "table"
    bold = all(_BOLD.search(word.font) for word in words) and _size(line) >= body
    if bold or _size(line) > 1.07 * body:
        return "heading"
    return "item" if _NUMBER.match(text) else "paragraph"


def _continues(
    paragraph: _Paragraph, line: Line, kind: str, leading: float, nearby: Sequence[Line]
) -> bool:
    last, size = paragraph.lines[-1], paragraph.size
    if paragraph.kind in ("table", "code") or kind in ("table", "code", "caption"):
        return kind == paragraph.kind != "caption"
    closed = layout.ends_sentence(last.text) or last.text.endswith(":")
    goes_on = not closed and (line.text[0].islower() or last.text.endswith((HYPHEN, ",")))
    if abs(_size(line) - size) > 0.08 * size and not (goes_on and len(line.words) < 4):
        return False
    step = (last.main.bottom - line.main.bottom) / size
    turned = line.page != last.page or step < -1  # to another page or column
    margin = max(each.right for each in (last, *nearby) if abs(each.left - last.left) < 8 * size)
    word = line.words[0]
    full = last.right + (word.right - word.left) + 2 * size > margin
    if kind == "item" and (
        _BULLET.match(line.text) or closed or not full or paragraph.kind == kind
    ):
        return False
    if not turned and step > max(1.25 * leading, 1.5 * (paragraph.kind == "heading")):
        return False
    if (kind == "heading") != (paragraph.kind == "heading"):  # or a bold phrase fills a line
        if not (goes_on and (full or kind == "heading")):
            return False
        paragraph.kind = "paragraph" if paragraph.kind == "heading" else paragraph.kind
    if goes_on:
        return True
    if turned:
        return full and not closed and paragraph.kind != "heading"
    hanging = paragraph.kind == "item" and len(paragraph.lines) == 1
    indented = abs(line.left - last.left) > 0.7 * size and len(paragraph.lines) > 1
    return full and not (closed and indented and not hanging)


def _interrupted(paragraphs: list[_Paragraph], line: Line) -> int | None:
    """The index, from the end, of a paragraph that this line takes up after notes or floats."""
    for back, earlier in enumerate(paragraphs[:-30:-1], 1):
        if earlier.size == _size(line) and earlier.kind in ("paragraph", "item"):
            last = earlier.lines[-1]
            turned = last.page != line.page or last.main.bottom < line.main.bottom
            broken = len(earlier.lines) > 1 and back > 1 and last.text[-1].islower()
            goes_on = broken or (line.text[0].islower() and not layout.ends_sentence(last.text))
            return -back if turned and goes_on else None
        if earlier.kind == "heading":
            break
    return None


def _text(paragraph: _Paragraph, known: set[str]) -> str:
    lines = [line.text for line in paragraph.lines]
    if paragraph.kind in ("table", "code"):
        text = "\n".join(lines).replace(HYPHEN, "-")
    else:
        # PDFium marks most hyphens at the end of a line, but not those before a turn of the page.
        text = " ".join(re.sub(r"(?<=[^\W\d])[-\xad]$", HYPHEN, line) for line in lines)
        text = re.sub(rf"(?<!\w)(\w*){HYPHEN} ?(\w*)", lambda found: _rejoin(found, known), text)
    if paragraph.kind == "item" and (bullet := _BULLET.match(text)):
        text = text[bullet.end() :]
    text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    # A character outside the BMP comes as two halves.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\0", "")


def _whole_words(lines: list[Line]) -> set[str]:
    """What follows a hyphen at the end of a line may be only the end of a word."""
    words = ["", *(word.text.lower() for line in lines for word in line.words)]
    whole = (word for before, word in pairwise(words) if not before.endswith((HYPHEN, "-")))
    return {word.strip(".,;:()") for word in whole}


def _rejoin(found: re.Match[str], known: set[str]) -> str:
    """The hyphen stays where the document's other words suggest a compound."""
    first, second = found[1], found[2]
    one, other = first.lower(), second.lower()
    words = one in known and other in known and len(one) > 3
    compound = f"{one}-{other}" in known or words or not second[:1].islower()
    return f"{first}-{second}" if compound and one + other not in known else first + second


def _is_title(text: str) -> bool:
    return (
        len(text.split()) <= _HEADING_WORDS
        and text[-1:] not in ".,;"
        and any(map(str.isalpha, text))
    )


def _level(paragraph: _Paragraph, text: str, ranks: list[float]) -> int | None:
    if paragraph.kind != "heading":
        return 1 if paragraph.kind == "item" else None
    number = _SECTION_NUMBER.match(text)
    return 1 + ranks.index(paragraph.size) + (number[1].count(".") if number else 0)


def _size(line: Line) -> float:
    return max(0.5, round(line.main.size * 2) / 2)

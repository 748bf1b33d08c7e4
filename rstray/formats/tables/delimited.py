"""Rows of CSV and TSV. The `csv` module splits them; a stray quote costs only its own row."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from typing import Any

from rstray.core.errors import DocumentError
from rstray.formats.tables.rows import Columns, Rows, find_column
from rstray.formats.text import MAX_BYTES, Content

_DELIMITERS = ",;\t|"
_HEADER_SEARCH = 10  # rows; spreadsheets often have a title above the header
_MOST_REREADS = 20  # of the whole file, after quotes that never close

Cells = list[str] | DocumentError


def read(content: Content, columns: Columns) -> Rows:
    lines = io.StringIO(content.text(), newline="").readlines()
    if not any(map(str.strip, lines)):
        return
    csv.field_size_limit(max(MAX_BYTES, csv.field_size_limit()))
    header, delimiter, skipped, first = _find_header(lines, columns)
    if twice := [name for name, count in Counter(header).items() if name and count > 1]:
        raise DocumentError(f"two columns are named {min(twice)!r}: rename one")
    table = _Table(lines, delimiter, len(header))
    for number, cells in enumerate(table.rows(first), skipped + 1):
        if isinstance(cells, DocumentError):
            yield number, cells
        elif any(cells[len(header) :]):
            cause = f"it has more cells than the header: quote text that holds {delimiter!r}"
            yield number, DocumentError(cause)
        elif any(map(str.strip, cells)):
            named = enumerate(zip_longest(header, cells[: len(header)]), 1)
            yield number, {n or f"column_{i}": cell for i, (n, cell) in named if n or cell}


def _find_header(lines: Sequence[str], columns: Columns) -> tuple[list[str], str, int, int]:
    """The first row that names the text column: its names, delimiter, number and last line.

    Sniffers guess from the data, and so take the punctuation of prose for delimiters and quotes.
    """
    readers = {mark: _reader(iter(lines), mark) for mark in _DELIMITERS}
    top: list[str] = []
    for number in range(1, _HEADER_SEARCH + 1):
        for mark, reader in readers.items():
            names = [name.strip() for name in next(reader, [])]
            if find_column(names, columns.text_field) is not None:
                return names, mark, number, reader.line_num
            if number == 1:
                top = max(top, names, key=len)
    columns.require_text(top)
    raise DocumentError("a CSV file cannot hold EDUs alone: use JSON Lines")


class _Table:
    def __init__(self, lines: Sequence[str], delimiter: str, width: int) -> None:
        self._lines, self._delimiter, self._width = lines, delimiter, width

    def rows(self, first: int) -> Iterator[Cells]:
        """Tab-separated files are seldom quoted, so there a quote that makes no sense is text,
        unless some cell needs its quotes to hold a line break."""
        if self._delimiter != "\t":
            return self._quoted(first)
        rows = list(self._quoted(first))
        sound = [row for row in rows if isinstance(row, list)]
        if len(sound) == len(rows) or any("\n" in cell for row in sound for cell in row):
            return iter(rows)
        return self._unquoted(first)

    def _quoted(self, start: int) -> Iterator[Cells]:
        lines, budget = self._lines, _MOST_REREADS * len(self._lines)
        while start < len(lines):
            reader = self._reader_from(start, strict=True)
            try:
                cells: Cells = next(reader)
                end = start + reader.line_num
                if self._swallows_rows(start, end):
                    raise csv.Error
            except csv.Error:
                cells, end = self._alone(start), start + 1
                if (budget := budget - reader.line_num) < 0:
                    raise DocumentError(f"its quoting is broken from line {end} on") from None
            yield cells
            start = end

    def _alone(self, index: int) -> Cells:
        """A line whose quoting is broken. Its quotes are text if it is a whole row that way."""
        cells = next(self._unquoted(index))
        whole = len(cells) == self._width and all(cell.count('"') % 2 == 0 for cell in cells)
        if whole and self._delimiter != "\t":
            return cells
        return DocumentError(
            f'line {index + 1} has a stray quote: enclose its cell in quotes, and write it as ""'
        )

    def _swallows_rows(self, start: int, end: int) -> bool:
        """Whether each line of a quoted cell is a row by itself, with a key like the first's."""
        if end - start < 2 or self._width < 2:
            return False
        rows = [row for row in islice(self._unquoted(start), end - start) if row]
        if any(len(row) != self._width for row in rows):
            return False
        keys = [column for column in zip(*rows, strict=True) if all(map(_is_key, column))]
        return any(self._delimiter == "\t" or len(set(map(_shape, key))) == 1 for key in keys)

    def _unquoted(self, start: int) -> Iterator[list[str]]:
        rows: Iterator[list[str]] = self._reader_from(start, quoting=csv.QUOTE_NONE)
        return rows

    def _reader_from(self, start: int, **options: Any) -> Any:
        rest = map(self._lines.__getitem__, range(start, len(self._lines)))
        return _reader(rest, self._delimiter, **options)


def _is_key(cell: str) -> bool:
    return bool(cell.strip()) and '"' not in cell


def _shape(cell: str) -> str:
    """The same for `9` and `10`, for `doc-a7` and `doc-b8`, and for two hashes."""
    return re.sub(r"[^\W_]*\d[^\W_]*", "0", cell)


def _reader(lines: Iterator[str], delimiter: str, **options: Any) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != "\t", **options)

"""Rows of JSON Lines, JSON and CSV. A row that is broken comes as the error that says why."""

import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any, BinaryIO

from rstray.core.errors import DocumentError
from rstray.formats.rows import Columns, find_column
from rstray.formats.text import MAX_BYTES, read_text

Rows = Iterator[tuple[int, Any]]  # each row's number, as its user would count, and the row

_SURROGATE = re.compile(r"[\ud800-\udfff]")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_HEADER_SEARCH = 10  # rows; spreadsheets often have a title above the header


def json_rows(stream: BinaryIO, columns: Columns) -> Rows:
    """JSON Lines, a list of objects, or one: each is found under the other's suffix."""
    head = stream.read(256)
    stream.seek(0)
    encoding = json.detect_encoding(head)
    if re.match(r"\s*(\[\s*\{|\{\s*\n|\[\s*\]\s*$)", head.decode(encoding, "replace")):
        value = _parse_json(read_text(stream))
        yield from enumerate(value if isinstance(value, list) else [value], 1)
        return
    lines = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
    for number, line in enumerate(iter(lambda: lines.readline(MAX_BYTES), ""), 1):
        if len(line) == MAX_BYTES:
            raise DocumentError(f"line {number} is over the limit of {MAX_BYTES >> 20} MiB")
        if line.strip():
            yield number, _parse_json(line.lstrip("\ufeff"))  # joined files keep their BOMs


def starts_json_lines(stream: BinaryIO) -> bool:
    line = stream.readline(MAX_BYTES).strip()
    stream.seek(0)
    return line.endswith(b"}") and isinstance(
        _parse_json(line.decode("utf-8-sig", "replace")), dict
    )


def csv_rows(stream: BinaryIO, columns: Columns) -> Rows:
    text = read_text(stream)
    if not text.strip():
        return
    csv.field_size_limit(max(MAX_BYTES, csv.field_size_limit()))
    delimiter, skip = _find_header(text, columns)
    # Tab-separated files are seldom quoted, so there a quote may be part of the text.
    quoted = delimiter != "\t" or _quotes_pair_up(text)
    reader = _reader(text, delimiter, strict=True, quoting=0 if quoted else csv.QUOTE_NONE)
    number = skip
    try:
        header = [name.strip() for name in next(islice(reader, skip, None))]
        if twice := {name for name in header if name and header.count(name) > 1}:
            raise DocumentError(f"two columns are named {min(twice)!r}: rename one")
        for number, cells in enumerate(reader, skip + 2):
            if any(cells[len(header) :]):
                cause = f"it has more cells than the header: quote text that holds {delimiter!r}"
                yield number, DocumentError(cause)
            elif any(map(str.strip, cells)):
                named = enumerate(zip_longest(header, cells[: len(header)]), 1)
                yield number, {n or f"column_{i}": cell for i, (n, cell) in named if n or cell}
    except csv.Error as error:
        raise DocumentError(f"broken quoting after row {number}: {error}") from error


def _reader(text: str, delimiter: str, **options: Any) -> Iterator[list[str]]:
    lines = (found[0] for found in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != "\t", **options)


def _find_header(text: str, columns: Columns) -> tuple[str, int]:
    """The separator under which a row names the text column, and that row's index."""
    tops = {mark: list(islice(_reader(text, mark), _HEADER_SEARCH)) for mark in ",;\t|"}
    for index in range(_HEADER_SEARCH):
        for mark, rows in tops.items():
            if index < len(rows) and find_column(rows[index], columns.text_field) is not None:
                return mark, index
    widest = max((rows[0] for rows in tops.values()), key=len)
    columns.require_text(widest)
    raise DocumentError("a CSV file cannot hold EDUs alone: use JSON Lines")


def _quotes_pair_up(text: str) -> bool:
    try:
        return all(True for _ in _reader(text, "\t", strict=True))
    except csv.Error:
        return False


def _parse_json(text: str) -> Any:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        return DocumentError(f"not valid JSON: {error}")
    if _ESCAPED_SURROGATE.search(text):
        text = json.dumps(value, ensure_ascii=False)
    if _SURROGATE.search(text):
        return DocumentError("not valid Unicode: save the file as UTF-8")
    return value

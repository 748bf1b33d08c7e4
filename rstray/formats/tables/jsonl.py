"""Rows of JSON Lines and JSON. A row that is broken comes as the error that says why."""

import io
import json
import re
from typing import Any, BinaryIO

from rstray.core.errors import DocumentError
from rstray.formats.tables.rows import Columns, Rows
from rstray.formats.text import MAX_BYTES, Content, Extent, decode, refuse_binary

MAX_VALUES = 20_000_000  # in one line or list; each can take a hundred bytes of memory
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def read(content: Content, columns: Columns) -> Rows:
    """JSON Lines, a list of objects, or one: each is found under the other's suffix."""
    encoding, is_one_value = _form(content)
    if is_one_value:
        value = _parse(content.text())
        yield from enumerate(value if isinstance(value, list) else [value], 1)
        return
    stream = (
        io.BytesIO(_lines_in(content.stream, own)) if (own := content.extent) else content.stream
    )
    lines = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
    first = own.rows_before + 1 if own else 1
    for number, line in enumerate(iter(lambda: lines.readline(MAX_BYTES), ""), first):
        if len(line) == MAX_BYTES:
            raise DocumentError(f"line {number} is over the limit of {MAX_BYTES >> 20} MiB")
        if not line.strip():
            continue
        try:
            if encoding.startswith("utf-8") and _SURROGATE.search(line):  # it was not UTF-8
                line = decode(line.encode(errors="surrogateescape"), content.encoding)
        except DocumentError as error:
            yield number, DocumentError(str(error).replace(" in line 1 ", " "))
        else:
            yield number, _parse(line.lstrip("\ufeff"))  # joined files keep their BOMs


def split(content: Content, size: int) -> list[Extent]:
    """Ranges of about `size` bytes, whose `rows_before` are still to be counted."""
    encoding, is_one_value = _form(content)
    if is_one_value or not encoding.startswith("utf-8"):
        return []
    total = content.stream.seek(0, io.SEEK_END)
    return [Extent(start, min(start + size, total)) for start in range(0, total, size)]


def count_lines(stream: BinaryIO, extent: Extent) -> int:
    return len(_lines_in(stream, extent).splitlines())


def _lines_in(stream: BinaryIO, extent: Extent) -> bytes:
    """A line belongs to the range in which it starts."""
    size = extent.end - stream.seek(max(0, extent.start - 1))
    if extent.start:
        size -= len(stream.readline(size))
    data = stream.read(size)
    return data + stream.readline(MAX_BYTES) if data and not data.endswith(b"\n") else data


def _form(content: Content) -> tuple[str, bool]:
    """The file's encoding, and whether it is one JSON value."""
    refuse_binary(head := content.stream.read(256))
    content.stream.seek(0)
    encoding = content.encoding or json.detect_encoding(head)
    opening = head.decode(encoding, "replace").lstrip("\ufeff")
    return encoding, bool(re.match(r"\s*(\[\s*\{|\{\s*\n|\[\s*\]\s*$)", opening))


def starts_json_lines(stream: BinaryIO) -> bool:
    line = stream.readline(MAX_BYTES).strip()
    stream.seek(0)
    return line.endswith(b"}") and isinstance(_parse(line.decode("utf-8-sig", "replace")), dict)


def _parse(text: str) -> Any:
    if len(text) > MAX_VALUES and sum(map(text.count, "[{,")) > MAX_VALUES:
        return DocumentError(
            f"it is over the limit of {MAX_VALUES:,} values: use JSON Lines, a document a line"
        )
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        return DocumentError(f"not valid JSON: {error}")
    if _ESCAPED_SURROGATE.search(text):
        text = json.dumps(value, ensure_ascii=False)
    if _SURROGATE.search(text):
        return DocumentError("not valid Unicode: save the file as UTF-8, or give --encoding")
    return value

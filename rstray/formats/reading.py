"""From files to a stream of documents."""

import io
import lzma
import os
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice
from typing import BinaryIO

from rstray import storage
from rstray.core.errors import DocumentError, UsageError
from rstray.core.record import Failure
from rstray.document import Document, Item
from rstray.formats.catalogue import FORMATS, INPUT_FORMATS
from rstray.formats.sources import (
    DECOMPRESSORS,
    Source,
    find_sources,
    format_of,
    printable_name,
    split_name,
)
from rstray.formats.tables.jsonl import starts_json_lines
from rstray.formats.tables.rows import NO_COLUMN, Columns, Rows
from rstray.formats.text import Content, check_encoding, read_bytes
from rstray.settings import setting
from rstray.streams import ordered_map

_S3_THREADS = 16
_PROBED_FILES, _PROBED_ROWS = 3, 100


def read(
    *inputs: str | os.PathLike[str],
    text_field: str = Columns.text_field,
    id_field: str = Columns.id_field,
    encoding: str = "",
    format: str | None = None,
) -> Iterator[Document]:
    """The documents in files, folders, globs or `s3://` URIs, with any EDUs and trees they have.

    A bad document raises `DocumentError`. So does an unfinished bulk folder, after what it has.
    """
    columns = Columns(text_field=text_field, id_field=id_field)
    reader = Reader(columns=columns, encoding=encoding, format=format, annotated=True)
    listing = find_sources([os.fspath(location) for location in inputs], format)
    return strictly(chain(reader.read(listing.sources), listing.unfinished))


def strictly(items: Iterable[Item]) -> Iterator[Document]:
    for item in items:
        if isinstance(item, Failure):
            raise DocumentError(str(item))
        yield item


@dataclass(frozen=True, kw_only=True)
class Reader:
    columns: Columns = Columns()
    encoding: str = setting("", "of text files (default: by a BOM, else UTF-8 or Windows-1252)")
    format: str | None = None  # if the user has named one; markup applies to a table's text too
    annotated: bool = False  # whether a table's EDUs and nodes are read too

    def __post_init__(self) -> None:
        check_encoding(self.encoding)
        if self.format not in (None, *INPUT_FORMATS):
            raise UsageError(f"unknown format {self.format!r}: use {', '.join(INPUT_FORMATS)}")

    def read(self, sources: Iterable[Source]) -> Iterator[Item]:
        """A bad document, or the unreadable rest of a file, comes as a `Failure`."""

        def fetch(source: Source) -> list[Item]:
            return list(self._read_file(source))

        for small, group in groupby(sources, lambda s: s.single and storage.is_s3(s.file.location)):
            if small:  # the wait for each object would take longer than parsing it
                with ThreadPoolExecutor(_S3_THREADS) as pool:
                    yield from chain.from_iterable(ordered_map(pool, 2 * _S3_THREADS, fetch, group))
            else:
                for source in group:
                    yield from self._read_file(source)

    def check_columns(self, sources: Sequence[Source]) -> None:
        """Refuse at once a column name that no row fits, rather than fail every row in turn."""
        first: list[Item] = []
        for source in sources[:_PROBED_FILES]:
            # A pipe, whose size is 0, can be read only once.
            if not (source.format and FORMATS[source.format].read_rows and source.file.size):
                return
            first += islice(replace(self, annotated=False)._read_file(source), _PROBED_ROWS)
        if first and all(isinstance(item, Failure) and NO_COLUMN in item.reason for item in first):
            raise UsageError(str(first[0]))

    def read_data(self, data: bytes, name: str) -> Iterator[Item]:
        """The documents of a file that is in memory."""
        file = storage.File(name, name, len(data), "")
        source = Source(
            file, format_of(name, self.format) or self.format or "", split_name(name)[0]
        )
        return self._read_file(source, io.BytesIO(data))

    def with_markup(self, item: Item) -> Item:
        """A row's text, read as the markup that the user has named, if any."""
        read = FORMATS[self.format].read_string if self.format else None
        if not read or isinstance(item, Failure) or item.edus:
            return item
        try:
            return replace(read(item.text), id=item.id, extra=item.extra, source=item.source)
        except DocumentError as error:
            return Failure.of(item, error)

    def _read_file(self, source: Source, stream: BinaryIO | None = None) -> Iterator[Item]:
        file, name, id, extent = source
        try:
            with ExitStack() as stack:
                if file.location == "-":
                    stream = stream or io.BytesIO(read_bytes(sys.stdin.buffer))
                stream = stream or stack.enter_context(storage.reading(file))
                if not stream.seekable():
                    stream = io.BytesIO(read_bytes(stream))
                if decompress := DECOMPRESSORS.get(split_name(file.name)[2]):
                    stream = stack.enter_context(decompress(stream))
                format = FORMATS[
                    name or ("jsonl" if starts_json_lines(stream) else self.format or "text")
                ]
                content = Content(stream, id, self.encoding, extent)
                if format.read_rows:
                    yield from self._documents(format.read_rows(content, self.columns), source)
                elif format.read:
                    where = "" if file.location == "-" else printable_name(file.location)
                    yield from (replace(each, source=where) for each in format.read(content))
        except (
            DocumentError,
            OSError,
            EOFError,
            UnicodeError,
            zlib.error,
            lzma.LZMAError,
        ) as error:
            reason = getattr(error, "strerror", None) or " ".join(str(error).split())
            # Only the system sets errno: the fault is then the disk's, and not the content's.
            transient = getattr(error, "errno", None) is not None
            yield Failure(id, reason, printable_name(file.location), transient)

    def _documents(self, rows: Rows, source: Source) -> Iterator[Item]:
        location = printable_name(source.file.location)
        for number, row in rows:
            id, where = self.columns.row_id(row) or f"{source.id}:{number}", f"{location}:{number}"
            try:
                if isinstance(row, DocumentError):
                    raise row
                document = self.columns.document(row, id, where, annotated=self.annotated)
                yield self.with_markup(document)
            except DocumentError as error:
                yield Failure(id, str(error), where, extra=self.columns.of_bad_row(row))

"""From the inputs that users name to a stream of documents."""

import bz2
import gzip
import io
import lzma
import os
import sys
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain, groupby, islice
from pathlib import PurePosixPath
from typing import Any, BinaryIO, NamedTuple

from rstray import storage
from rstray.core.document import Document, Failure
from rstray.core.errors import DocumentError, UsageError
from rstray.core.threads import ordered_map
from rstray.formats import dis, disrpt, rsd, tables
from rstray.formats.rows import NO_COLUMN, Columns
from rstray.formats.text import read_bytes, read_text

Item = Document | Failure

TABLES = ("jsonl", "csv", "parquet")
TREES = ("rs3", "dis", "rsd")
INPUT_FORMATS = ("text", *TABLES, *TREES, "tok", "conllu")
ANNOTATED = ("jsonl", "parquet", *TREES, "tok", "conllu")
SPLITS = "splits.tsv"
STAGING = "_articles"  # in a corpus, its articles before segmentation
_SUFFIXES = {name: name for name in INPUT_FORMATS} | {
    "txt": "text",
    "md": "text",
    "markdown": "text",
    "json": "jsonl",
    "ndjson": "jsonl",
    "tsv": "csv",
    "rs4": "rs3",
}
_NOT_TEXT = {"pdf", "doc", "docx", "odt", "rtf", "xls", "xlsx", "ods", "epub", "zip", "tar", "zst"}
_NOT_TEXT |= {"png", "jpg", "jpeg", "html", "htm", "xml"}
_DECOMPRESSORS: dict[str, Any] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open}
_NOT_DOCUMENTS = {"_manifest.json", "_failed", "_plans", "_SUCCESS", STAGING, SPLITS}
_S3_THREADS = 16
_PROBED_FILES, _PROBED_ROWS = 3, 100


class Source(NamedTuple):
    """A file to read."""

    file: storage.File
    format: str
    id: str  # of its document, or the stem of its rows' ids

    @property
    def single(self) -> bool:
        """Whether it holds one document."""
        return self.format in ("text", *TREES)


def read(
    *inputs: str | os.PathLike[str], text_field: str = "text", id_field: str = "id"
) -> Iterator[Document]:
    """The documents in files, folders, globs or `s3://` URIs, with any EDUs and trees they have."""
    sources, _ = find_sources([os.fspath(location) for location in inputs])
    columns = Columns(text_field=text_field, id_field=id_field)
    return strictly(read_sources(sources, columns, annotated=True))


def strictly(items: Iterable[Item]) -> Iterator[Document]:
    for item in items:
        if isinstance(item, Failure):
            raise DocumentError(str(item))
        yield item


def find_sources(
    inputs: Sequence[str],
    format: str | None = None,
    *,
    formats: Collection[str] = INPUT_FORMATS,
    out: str | None = None,
) -> tuple[list[Source], list[str]]:
    """The files to read, each once, and the names of those that folders hold in other formats.

    What lies in the folder `out` is not input, even where an input folder holds it.
    """
    found: dict[str, tuple[storage.File, str]] = {}
    skipped = []
    inside = f"{storage.absolute(out)}/" if out else "\0"
    for pattern in inputs:
        if pattern == "-":
            found["-"] = storage.File("-", "stdin", 0, ""), format or ""
            continue
        files, named = storage.find(pattern)
        if named:
            if (suffix := _split_name(files[0].name)[1]) in _NOT_TEXT and not format:
                raise UsageError(f"{pattern}: cannot read .{suffix} files: save it as plain text")
            found[files[0].location] = files[0], format or _SUFFIXES.get(suffix, "")
            continue
        usable = 0
        others = [f for f in files if not f.location.startswith(inside)]
        for file in others or files:  # unless the output is written beside the input
            if _NOT_DOCUMENTS.isdisjoint(file.name.split("/")):
                if (kind := format or _SUFFIXES.get(_split_name(file.name)[1], "")) in formats:
                    found.setdefault(file.location, (file, kind))
                    usable += 1
                else:
                    skipped.append(file.name)
        if not usable:
            raise UsageError(f"{pattern}: no files in a format that fits ({', '.join(formats)})")
    ids = _unique_ids([file for file, _ in found.values()])
    return [Source(*pair, id) for pair, id in zip(found.values(), ids, strict=True)], skipped


def check_columns(sources: Sequence[Source], columns: Columns) -> None:
    """Refuse at once a column name that no row fits, rather than fail every row in turn."""
    first: list[Item] = []
    for source in sources[:_PROBED_FILES]:
        if source.format not in TABLES or not source.file.size:  # a pipe can be read only once
            return
        first += islice(_read_source(source, columns, False), _PROBED_ROWS)
    if first and all(isinstance(item, Failure) and NO_COLUMN in item.reason for item in first):
        raise UsageError(str(first[0]))


def read_sources(sources: Iterable[Source], columns: Columns, *, annotated: bool) -> Iterator[Item]:
    """A bad document, or the unreadable rest of a file, comes as a `Failure`."""

    def fetch(source: Source) -> list[Item]:
        return list(_read_source(source, columns, annotated))

    for small, group in groupby(sources, lambda s: s.single and storage.is_s3(s.file.location)):
        if small:  # the wait for each object would take longer than parsing it
            with ThreadPoolExecutor(_S3_THREADS) as pool:
                yield from chain.from_iterable(ordered_map(pool, 2 * _S3_THREADS, fetch, group))
        else:
            for source in group:
                yield from _read_source(source, columns, annotated)


def _read_source(source: Source, columns: Columns, annotated: bool) -> Iterator[Item]:
    file, format, id = source
    try:
        with ExitStack() as stack:
            stream = sys.stdin.buffer
            if file.location != "-":
                stream = stack.enter_context(storage.reading(file))
            if file.location == "-" or not stream.seekable():
                stream = io.BytesIO(read_bytes(stream))
            if decompress := _DECOMPRESSORS.get(_split_name(file.name)[2]):
                stream = stack.enter_context(decompress(stream))
            format = format or ("jsonl" if tables.starts_json_lines(stream) else "text")
            if format in TABLES:
                yield from _read_table(stream, source._replace(format=format), columns, annotated)
            else:
                yield from _read_documents(stream, format, id)
    except (DocumentError, OSError, EOFError, UnicodeError, zlib.error, lzma.LZMAError) as error:
        reason = getattr(error, "strerror", None) or " ".join(str(error).split())
        yield Failure(id, reason, _printable(file.location))


def _read_documents(stream: BinaryIO, format: str, id: str) -> Iterable[Document]:
    if format == "text":
        return [Document(id=id, text=read_text(stream))]
    if format == "rs3":
        from rstray.formats import rs3

        return [rs3.read(stream, id)]
    if format in TREES:
        return [(dis if format == "dis" else rsd).read(stream, id)]
    return disrpt.read(stream, id)


def _read_table(
    stream: BinaryIO, source: Source, columns: Columns, annotated: bool
) -> Iterator[Item]:
    if source.format == "parquet":
        from rstray.formats.parquet import parquet_rows as rows  # pyarrow is slow to import
    else:
        rows = tables.csv_rows if source.format == "csv" else tables.json_rows
    for number, row in rows(stream, columns):
        id = columns.row_id(row) or f"{source.id}:{number}"
        try:
            if isinstance(row, DocumentError):
                raise row
            yield columns.document(row, id, annotated=annotated)
        except DocumentError as error:
            yield Failure(id, str(error), f"{_printable(source.file.location)}:{number}")


def _split_name(name: str) -> tuple[str, str, str]:
    """The stem, the format's suffix and the compression's."""
    path, compression = PurePosixPath(name), ""
    if path.suffix[1:].lower() in _DECOMPRESSORS:
        compression, name = path.suffix[1:].lower(), name.removesuffix(path.suffix)
    suffix = PurePosixPath(name).suffix
    known = suffix[1:].lower() in _SUFFIXES
    return name.removesuffix(suffix) if known else name, suffix[1:].lower(), compression


def _unique_ids(files: list[storage.File]) -> list[str]:
    """Each file's name without its suffix; where those clash, as much of its path as it takes."""
    ids = [_split_name(file.name)[0] for file in files]
    deepest = max((file.location.count("/") for file in files), default=0)
    for depth in range(1, deepest + 2):
        counts = Counter(ids)
        if len(counts) == len(ids):
            break
        ids = [
            "/".join(file.location.split("/")[-depth - file.name.count("/") :])
            if counts[id] > 1
            else id
            for file, id in zip(files, ids, strict=True)
        ]
    return list(map(_printable, ids))


def _printable(name: str) -> str:
    """A file's name need not be Unicode."""
    return name.encode(errors="backslashreplace").decode()

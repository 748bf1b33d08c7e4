"""From documents to a stream, a file or a folder of files."""

import io
import os
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from typing import BinaryIO

from rstray import storage
from rstray.core.errors import UsageError
from rstray.document import Document
from rstray.formats.catalogue import BY_SUFFIX, FORMATS, OUTPUT_FORMATS, Style
from rstray.formats.sources import DECOMPRESSORS


@dataclass(frozen=True, kw_only=True)
class Writer:
    format: str = "jsonl"
    style: Style = Style()

    def __post_init__(self) -> None:
        if self.format not in OUTPUT_FORMATS:
            raise UsageError(f"unknown format {self.format!r}: use {', '.join(OUTPUT_FORMATS)}")
        if self.style.views and not FORMATS[self.format].holds_views:
            fitting = ", ".join(name for name, each in FORMATS.items() if each.holds_views)
            raise UsageError(f"{self.format} cannot hold {self.style.views[0]}: use {fitting}")

    def to_bytes(self, document: Document) -> bytes:
        self.to_stream([document], stream := io.BytesIO())
        return stream.getvalue()

    def to_stream(self, documents: Iterable[Document], stream: BinaryIO) -> None:
        format = FORMATS[self.format]
        if format.render_all:
            stream.write(format.render_all(documents).encode(errors="backslashreplace"))
            return
        if not format.writes_many:
            documents = list(islice(documents, 2))
            if len(documents) > 1:
                raise UsageError(f"{self.format} holds one document a file: give -o a folder")
        if self.style.nary:
            documents = (replace(document, nested=frozenset()) for document in documents)
        if format.write:
            format.write(documents, stream, self.style)
        elif format.render:
            stream.write(format.header.encode())
            for document in documents:
                stream.write(format.render(document, self.style).encode(errors="backslashreplace"))
                stream.flush()

    def outputs_in(self, out: str) -> Callable[[str], bool]:
        """A test for the files that an earlier run may have written, if `out` is a folder."""
        format, folder = FORMATS[self.format], storage.absolute(out)
        stem = "documents" if format.writes_many else "[^/]+"
        pattern = re.compile(rf"{re.escape(folder)}/{stem}\.{format.suffixes[0]}")
        return lambda location: bool(pattern.fullmatch(location))

    def to_location(
        self, documents: Iterable[Document], out: str, inputs: Collection[str] = ()
    ) -> None:
        """Write to a file, or into a folder. None of `inputs` is ever overwritten."""

        def save(batch: Iterable[Document], location: str) -> None:
            if storage.absolute(location) in inputs:
                raise UsageError(f"{location} is among the inputs: write somewhere else")
            if not (first := list(islice(batch := iter(batch), 1))) and storage.has_content(
                location
            ):
                raise UsageError(f"no documents to write, so {location} is left as it was")
            with storage.writing(location) as stream:
                self.to_stream(chain(first, batch), stream)

        folder = out.endswith("/") or os.path.isdir(out)
        suffix = FORMATS[self.format].suffixes[0]
        if FORMATS[self.format].writes_many:
            save(documents, storage.join(out, f"documents.{suffix}") if folder else out)
        elif not folder and (format_of(out) or os.path.exists(out)):
            save(documents, out)
        else:
            taken: dict[str, int] = {}
            for document in documents:
                name = _file_name(document.id, taken)
                save([document], storage.join(out, f"{name}.{suffix}"))


def write(
    documents: Document | Iterable[Document],
    out: str | os.PathLike[str],
    format: str | None = None,
    *,
    nary: bool | None = None,
) -> None:
    """Save documents to a file, a folder or an `s3://` URI. The suffix gives the default format."""
    out = os.fspath(out)
    writer = Writer(format=choose_format(out, format), style=Style(nary=nary))
    writer.to_location([documents] if isinstance(documents, Document) else documents, out)


def format_of(location: str) -> str | None:
    name = BY_SUFFIX.get(os.path.splitext(location)[1][1:].lower())
    return name if name in OUTPUT_FORMATS else None


def choose_format(out: str, format: str | None) -> str:
    suffix = os.path.splitext(out)[1][1:].lower()
    only_read = suffix in BY_SUFFIX and not format_of(out)
    if suffix in (*DECOMPRESSORS, "zst") or (only_read and not format):
        raise UsageError(f"cannot write .{suffix} files: use {', '.join(OUTPUT_FORMATS)}")
    return format or format_of(out) or "jsonl"


def _file_name(id: str, taken: dict[str, int]) -> str:
    """A name that stays in its folder, and is new even on a disk that ignores case."""
    safe = re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", unicodedata.normalize("NFC", id)).strip(". ")
    stem = name = safe.encode(errors="replace")[:200].decode(errors="ignore") or "document"
    numbers = count(taken.get(stem.casefold(), 1) + 1)
    while name.casefold() in taken:
        taken[stem.casefold()] = number = next(numbers)
        name = f"{stem}~{number}"
    taken[name.casefold()] = 1
    return name

"""From documents to a stream, a file or a folder of files."""

import os
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from typing import Any, BinaryIO

from rstray import storage
from rstray.core import diagram, drawing
from rstray.core.document import Document
from rstray.core.errors import UsageError
from rstray.formats import dis, disrpt, rsd
from rstray.formats.rows import to_json

ONE_A_FILE = ("rs3", "dis", "rsd", "html", "svg")
OUTPUT_FORMATS = ("jsonl", "parquet", *ONE_A_FILE, "tok", "conllu", "text")
NEED_TREES = ("dis", "rsd")
_SUFFIXES = {name: name for name in OUTPUT_FORMATS} | {"txt": "text", "json": "jsonl"}


@dataclass(frozen=True, kw_only=True)
class Writer:
    format: str = "jsonl"
    nary: bool | None = None  # by default, rs3 has lists as they were read, and dis is binary
    labels: Collection[tuple[str, str]] = ()  # relations that rs3 declares, used or not
    types: dict[str, Any] | None = None  # of Parquet's carried columns, if known beforehand
    width: int = 100  # of a drawn tree
    views: Sequence[str] = ()  # the added fields that a drawn tree shows

    def __post_init__(self) -> None:
        if self.format not in OUTPUT_FORMATS:
            raise UsageError(f"unknown format {self.format!r}: use {', '.join(OUTPUT_FORMATS)}")
        if self.views and self.format not in ("jsonl", "parquet", "text"):
            raise UsageError(
                f"{self.format} cannot hold {self.views[0]}: use jsonl, parquet or text"
            )

    def render(self, document: Document) -> str:
        """One document in any format but Parquet."""
        if self.nary:
            document = replace(document, nested=frozenset())
        if self.format == "rs3":
            from rstray.formats import rs3  # lxml is slow to import

            return rs3.write(document, nary=self.nary is not False, labels=self.labels)
        renderers: dict[str, Callable[[Document], str]] = {
            "jsonl": lambda d: to_json(d.to_dict()) + "\n",
            "dis": lambda d: dis.write(d, nary=bool(self.nary)),
            "rsd": rsd.write,
            "tok": lambda d: disrpt.write(d, sentences=False),
            "conllu": lambda d: disrpt.write(d, sentences=True),
            "text": lambda d: drawing.report(d, self.width, self.views),
            "html": diagram.page,
            "svg": diagram.svg,
        }
        return renderers[self.format](document)

    def to_stream(self, documents: Iterable[Document], stream: BinaryIO) -> None:
        if self.format == "parquet":
            from rstray.formats.parquet import write_parquet  # pyarrow is slow to import

            write_parquet(documents, stream, self.types)
            return
        if self.format in ONE_A_FILE:
            documents = list(islice(documents, 2))
            if len(documents) > 1:
                raise UsageError(f"{self.format} holds one document a file: give -o a folder")
        for document in documents:
            stream.write(self.render(document).encode(errors="backslashreplace"))
            stream.flush()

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
        if self.format not in ONE_A_FILE:
            suffix = "txt" if self.format == "text" else self.format
            save(documents, storage.join(out, f"documents.{suffix}") if folder else out)
        elif not folder and (format_of(out) or os.path.exists(out)):
            save(documents, out)
        else:
            taken: dict[str, int] = {}
            for document in documents:
                name = _file_name(document.id, taken)
                save([document], storage.join(out, f"{name}.{self.format}"))


def write(
    documents: Document | Iterable[Document],
    out: str | os.PathLike[str],
    format: str | None = None,
    *,
    nary: bool | None = None,
) -> None:
    """Save documents to a file, a folder or an `s3://` URI. The suffix gives the default format."""
    out = os.fspath(out)
    writer = Writer(format=choose_format(out, format), nary=nary)
    writer.to_location([documents] if isinstance(documents, Document) else documents, out)


def format_of(location: str) -> str | None:
    return _SUFFIXES.get(os.path.splitext(location)[1][1:].lower())


def choose_format(out: str, format: str | None) -> str:
    suffix = os.path.splitext(out)[1].lower()
    if suffix in (".gz", ".bz2", ".xz", ".zst") or (
        not format and suffix in (".csv", ".tsv", ".rs4")
    ):
        raise UsageError(f"cannot write {suffix} files: use {', '.join(OUTPUT_FORMATS)}")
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

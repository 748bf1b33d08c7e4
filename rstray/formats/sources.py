"""From the inputs that users name to the files to read, each with its format and its id."""

import bz2
import gzip
import lzma
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from rstray import storage
from rstray.core.errors import DocumentError, UsageError
from rstray.core.record import Failure
from rstray.formats import bulk_folder
from rstray.formats.catalogue import BY_SUFFIX, FORMATS, INPUT_FORMATS
from rstray.formats.text import Content, Extent
from rstray.streams import batches

SPLITS = "splits.tsv"
DECOMPRESSORS: dict[str, Any] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open}
_NOT_TEXT = {"doc", "odt", "rtf", "xls", "xlsx", "ods", "ppt", "pptx", "zip", "tar", "zst", "xml"}
_NOT_TEXT |= {"png", "jpg", "jpeg", "svg"}
_OURS = [bulk_folder.MANIFEST, bulk_folder.FAILED, bulk_folder.PLANS, bulk_folder.IDS]
_OURS += [bulk_folder.STAGING, SPLITS]
# What Spark, Hadoop and Word keep beside their data.
_THEIRS = r"_SUCCESS|_temporary|_(?:common_|spark_)?metadata|_(?:started|committed)_\w+|~\$[^/]*"
_NOT_DOCUMENTS = re.compile(rf"(?:^|/)(?:{'|'.join(map(re.escape, _OURS))}|{_THEIRS})(?:/|$)")


class Source(NamedTuple):
    """A file to read."""

    file: storage.File
    format: str  # empty if only its content can tell
    id: str  # of its document, or the stem of its rows' ids
    extent: Extent | None = None

    @classmethod
    def from_json(cls, values: Sequence[Any]) -> "Source":
        file, format, id, *rest = values
        extent = Extent(*rest[0]) if rest and rest[0] else None
        return cls(storage.File(*file), sys.intern(format), id, extent)

    @property
    def single(self) -> bool:
        """Whether it holds one document."""
        return bool(self.format) and not FORMATS[self.format].reads_many


class Listing(NamedTuple):
    sources: list[Source]
    skipped: list[str]  # the names of files in other formats
    outputs: list[str]  # the names of files that an earlier run has written
    unfinished: list[Failure]  # for each bulk folder that lacks parts

    def require_finished(self) -> None:
        if self.unfinished:
            raise UsageError(str(self.unfinished[0]))


def find_sources(
    inputs: Sequence[str],
    format: str | None = None,
    *,
    annotated: bool = False,
    is_output: Callable[[str], bool] = lambda location: False,
) -> Listing:
    """The files to read, each once. With `annotated`, folders give only those that can have EDUs.

    Files in subfolders for which `is_output` holds are left out. A folder's own are always input.
    """
    formats = [name for name in INPUT_FORMATS if FORMATS[name].annotated or not annotated]
    found: dict[str, tuple[storage.File, str]] = {}
    listing = Listing([], [], [], [])
    for pattern in inputs:
        if pattern == "-":
            found["-"] = storage.File("-", "stdin", 0, ""), format_of("", format)
            continue
        files, named = storage.find(pattern)
        if named:
            refuse_unreadable(files[0], format)
            found[files[0].location] = files[0], format_of(files[0].name, format)
            continue
        outputs = {file for file in files if "/" in file.name and is_output(file.location)}
        listing.outputs.extend(sorted(file.name for file in outputs))
        files = [file for file in files if file not in outputs]
        listing.unfinished.extend(unfinished := list(_unfinished(files)))
        usable = 0
        for file in files:
            if _NOT_DOCUMENTS.search(file.name):
                continue
            kind = format_of(file.name, format) or format
            if kind in formats and not storage.is_pipe(file):
                found.setdefault(file.location, (file, kind))
                usable += 1
            else:
                listing.skipped.append(file.name)
        if not usable and not unfinished:
            raise UsageError(f"{pattern}: no files in a format that fits ({', '.join(formats)})")
    ids = _unique_ids([file for file, _ in found.values()])
    listing.sources.extend(Source(*pair, id) for pair, id in zip(found.values(), ids, strict=True))
    return listing


def format_of(name: str, given: str | None) -> str:
    """A file's format, or nothing if only its content can tell.

    Where markup is given for a table, it is that of the table's text column.
    """
    own = BY_SUFFIX.get(split_name(name)[1], "")
    if given and FORMATS[given].read_string and (not own or FORMATS[own].read_rows):
        return own
    return given or own


def refuse_unreadable(file: storage.File, given: str | None) -> None:
    if (suffix := split_name(file.name)[1]) in _NOT_TEXT and not given:
        name = printable_name(file.name)
        raise UsageError(f"{name}: cannot read .{suffix} files: save it as DOCX, CSV or plain text")


def all_sources(inputs: Sequence[str], *, annotated: bool = False) -> list[Source]:
    """The same, for work that must not start on a part of its data."""
    listing = find_sources(inputs, annotated=annotated)
    listing.require_finished()
    return listing.sources


def group_by_size(sources: Sequence[Source], size: int, most: int = 0) -> list[list[Source]]:
    """Runs of files. One ends when it reaches `size` bytes, or has the `most` files."""
    return list(batches(sources, size, most or len(sources), lambda source: source.file.size))


def split(source: Source, size: int, encoding: str = "") -> list[Source]:
    """A large table in shares of about `size` bytes, if its format allows that."""
    divide = FORMATS[source.format].split if source.format else None
    if divide and source.file.size > size and not split_name(source.file.name)[2]:
        # Its reader will report what is wrong with it.
        with suppress(DocumentError, OSError), storage.reading(source.file) as stream:
            extents = divide(Content(stream, encoding=encoding), size)
            return [source._replace(extent=extent) for extent in extents] or [source]
    return [source]


def _unfinished(files: Sequence[storage.File]) -> Iterator[Failure]:
    for plan in files:
        if f"/{plan.name}".endswith(f"/{bulk_folder.FIRST_PLAN}"):
            prefix = plan.name.removesuffix(bulk_folder.FIRST_PLAN)
            sizes = {
                f.name.removeprefix(prefix): f.size for f in files if f.name.startswith(prefix)
            }
            location = plan.location.removesuffix(f"/{bulk_folder.FIRST_PLAN}")
            if shortfall := bulk_folder.BulkFolder(location, sizes).shortfall():
                yield Failure("", shortfall, printable_name(location))


def split_name(name: str) -> tuple[str, str, str]:
    """The stem, the format's suffix and the compression's."""
    path, compression = PurePosixPath(name), ""
    if path.suffix[1:].lower() in DECOMPRESSORS:
        compression, name = path.suffix[1:].lower(), name.removesuffix(path.suffix)
    suffix = PurePosixPath(name).suffix
    known = suffix[1:].lower() in BY_SUFFIX
    return name.removesuffix(suffix) if known else name, suffix[1:].lower(), compression


def _unique_ids(files: list[storage.File]) -> list[str]:
    """Each file's name without its suffix; where those clash, as much of its path as it takes."""
    ids = [split_name(file.name)[0] for file in files]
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
    return list(map(printable_name, ids))


def printable_name(name: str) -> str:
    """A file's name need not be Unicode."""
    return name.encode(errors="backslashreplace").decode()

"""Parsing, segmenting and converting in one process: documents in, documents out."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from rstray import storage
from rstray.core.errors import UsageError
from rstray.core.record import Failure
from rstray.document import Document, Item
from rstray.formats.catalogue import FORMATS, Style
from rstray.formats.reading import Reader
from rstray.formats.sources import Listing, find_sources
from rstray.formats.writing import Writer, choose_format
from rstray.inference.runtime import Runtime
from rstray.views import Views


@dataclass(frozen=True, kw_only=True)
class Conversion:
    inputs: Sequence[str]
    reader: Reader = Reader()
    runtime: Runtime | None = Runtime()  # without one, the inputs' own trees are written
    tree: bool = True
    keep_edus: bool = False
    views: Views = Views()
    out: str | None = None  # by default, standard output
    to: str | None = None
    style: Style = Style()


@dataclass
class Counts:
    written: int = 0
    failed: int = 0


def run(
    job: Conversion,
    say: Callable[[str], None] = lambda _: None,
    report: Callable[[Item], None] = lambda _: None,
) -> Counts:
    """`report` sees each result before it is written. A run that only fails leaves no file."""
    format = choose_format(job.out or "", job.to)
    if FORMATS[format].needs_tree and not job.tree:
        raise UsageError(f"{format} needs a tree: use `rstray parse`, or another format")
    writer = Writer(format=format, style=replace(job.style, views=tuple(job.views.added)))
    reader = replace(job.reader, annotated=job.keep_edus or not job.runtime)
    is_output = writer.outputs_in(job.out) if job.out else None
    listing = list_inputs(job.inputs, reader, say, is_output, annotated=reader.annotated)
    if job.out:
        storage.check_reachable(job.out)
    items = _analysed(job, chain(reader.read(listing.sources), listing.unfinished))
    counts = Counts()

    def successes() -> Iterator[Document]:
        holds_signals = FORMATS[format].holds_signals or not FORMATS[format].annotated
        for item in items:
            if (
                not holds_signals
                and isinstance(item, Document)
                and (item.signals or item.secondary)
            ):
                say(f"{format} cannot hold signals or secondary edges: rs4 and rsd keep them")
                holds_signals = True  # it has been said
            report(item := job.views.apply(_writable(item, format)))
            if isinstance(item, Failure):
                counts.failed += 1
            else:
                counts.written += 1
                yield item

    first = next(rest := successes(), None)
    if first or not counts.failed:
        documents = chain([first] if first else [], rest)
        if job.out:
            writer.to_location(documents, job.out, {s.file.location for s in listing.sources})
        else:
            writer.to_stream(documents, sys.stdout.buffer)
    return counts


def list_inputs(
    inputs: Sequence[str],
    reader: Reader,
    say: Callable[[str], None],
    is_output: Callable[[str], bool] | None = None,
    *,
    annotated: bool = False,
) -> Listing:
    is_output = is_output or (lambda _: False)
    listing = find_sources(inputs, reader.format, annotated=annotated, is_output=is_output)
    for names, kind in (listing.skipped, "of other formats"), (listing.outputs, "of the output"):
        if names:
            say(f"left out {len(names)} file(s) {kind}, such as {names[0]}")
    reader.check_columns(listing.sources)
    return listing


def _analysed(job: Conversion, items: Iterable[Item]) -> Iterator[Item]:
    if not job.runtime:
        return job.views.checked(items)
    from rstray.inference.parser import NO_TREES  # converting needs no NumPy
    from rstray.loading import load

    parser = load(**vars(job.runtime))
    if job.tree and not parser.manifest.parses:
        raise UsageError(NO_TREES)
    job.views.check(parser.inventory.relations)
    return parser.attempt(items, tree=job.tree, keep_edus=job.keep_edus)


def _writable(item: Item, format: str) -> Item:
    """What `convert` reads may lack what the output needs."""
    if isinstance(item, Document) and item.text.strip():
        if not item.edus:
            return Failure.of(item, "it has no EDUs: parse or segment it first")
        if FORMATS[format].needs_tree and not item.has_tree:
            return Failure.of(item, f"it has no tree, which {format} needs: parse it first")
    return item

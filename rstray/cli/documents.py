"""`parse`, `segment` and `convert`: documents in, documents out, in one process."""

import shutil
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from rstray import storage
from rstray.cli import options
from rstray.core.document import Document, Failure
from rstray.core.errors import UsageError
from rstray.core.runtime import Runtime
from rstray.core.views import Views
from rstray.formats import reading, writing
from rstray.formats.rows import Columns


def register(commands: Any) -> None:
    for name, run in {"parse": parse, "segment": segment, "convert": convert}.items():
        parser = options.command(commands, name, run)
        options.add_inputs(parser)
        _add_output(parser)
        if name != "convert":
            options.add_settings(parser, Runtime)
        if name == "parse":
            options.add_keep_edus(parser)
        if name != "segment":
            options.add_settings(parser, Views)


def parse(arguments: Namespace) -> int:
    """Build the discourse tree of each document."""
    return _run(arguments, model=True, tree=True, annotated=arguments.keep_edus)


def segment(arguments: Namespace) -> int:
    """Cut each document into elementary discourse units (EDUs)."""
    return _run(arguments, model=True, tree=False, annotated=False)


def convert(arguments: Namespace) -> int:
    """Rewrite trees or segmentations in another format."""
    return _run(arguments, model=False, tree=True, annotated=True)


def _add_output(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--out", help="file, folder or s3:// URI (default: standard output)")
    parser.add_argument(
        "--to",
        choices=writing.OUTPUT_FORMATS,
        help="default: by OUT's suffix; text on a terminal; else jsonl",
    )
    lists = parser.add_mutually_exclusive_group()
    lists.add_argument(
        "--nary", action="store_true", default=None, help="flatten lists in rs3, dis"
    )
    lists.add_argument("--binary", dest="nary", action="store_false", help="two children a node")


def _run(arguments: Namespace, *, model: bool, tree: bool, annotated: bool) -> int:
    out = None if arguments.out == "-" else arguments.out
    terminal = not out and sys.stdout.isatty()
    format = writing.choose_format(out or "", arguments.to or ("text" if terminal else None))
    if format in writing.NEED_TREES and not tree:
        raise UsageError(f"{format} needs a tree: use `rstray parse`, or another format")
    if format == "parquet" and terminal:
        raise UsageError("parquet is binary: give -o FILE")
    formats = reading.ANNOTATED if annotated else reading.INPUT_FORMATS
    sources, skipped = reading.find_sources(
        arguments.inputs, arguments.input_format, formats=formats, out=out
    )
    if skipped:
        options.say(f"left out {len(skipped)} file(s) of other formats, such as {skipped[0]}")
    if out:
        storage.check_reachable(out)
    views = options.get_settings(arguments, Views)
    columns = options.get_settings(arguments, Columns)
    reading.check_columns(sources, columns)
    items = reading.read_sources(sources, columns, annotated=annotated)
    labels: tuple[tuple[str, str], ...] = ()
    if model:
        from rstray.inference.parser import NO_TREES
        from rstray.loading import load

        parser = load(**vars(options.get_settings(arguments, Runtime)))
        if tree and not parser.labels:
            raise UsageError(NO_TREES)
        views.check(labels := parser.labels)
        items = parser.attempt(items, tree=tree, keep_edus=annotated)
    writer = writing.Writer(
        format=format,
        nary=arguments.nary,
        labels=labels,
        width=shutil.get_terminal_size((100, 24)).columns if terminal else 100,
        views=views.added,
    )
    tally = _Tally(quiet=terminal)
    documents = tally.sift(views.apply(_checked(item, format)) for item in items)
    first = next(documents, None)
    if first or not tally.failed:  # a run that only failed leaves no file
        documents = chain([first] if first else [], documents)
        if out:
            writer.to_location(documents, out, {source.file.location for source in sources})
        else:
            writer.to_stream(documents, sys.stdout.buffer)
    if tally.failed and tally.failed + tally.done > 1:
        options.say(f"{tally.done:,} documents written, {tally.failed:,} failed")
    return 1 if tally.failed else 0


def _checked(item: reading.Item, format: str) -> reading.Item:
    """What `convert` reads may lack what the output needs."""
    if isinstance(item, Document) and item.text.strip():
        if not item.edus:
            return Failure(item.id, "it has no EDUs: parse or segment it first")
        if format in writing.NEED_TREES and not item.has_tree:
            return Failure(item.id, f"it has no tree, which {format} needs: parse it first")
    return item


class _Tally:
    """Reports failures as they come, and on a terminal shows progress."""

    def __init__(self, *, quiet: bool) -> None:
        self.done = self.failed = 0
        self._bar: Any = None
        if sys.stderr.isatty() and not quiet:
            from tqdm import tqdm

            self._bar = tqdm(unit=" documents", delay=2, leave=False)

    def sift(self, items: Iterable[reading.Item]) -> Iterator[Document]:
        for item in items:
            if self._bar is not None:
                self._bar.clear() if isinstance(item, Failure) else self._bar.update()
            if isinstance(item, Failure):
                self.failed += 1
                options.say(f"rstray: {item}")
            else:
                self.done += 1
                yield item
        if self._bar is not None:
            self._bar.close()

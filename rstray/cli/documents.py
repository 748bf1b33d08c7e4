"""`parse`, `segment` and `convert`: documents in, documents out, in one process."""

import shutil
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from rstray.cli import options
from rstray.core.errors import UsageError
from rstray.core.record import Failure
from rstray.document import Item
from rstray.formats.catalogue import FORMATS, OUTPUT_FORMATS
from rstray.inference.runtime import Runtime
from rstray.operations import documents
from rstray.operations.documents import Conversion
from rstray.views import Views


def register(commands: Any) -> None:
    for name, run in {"parse": parse, "segment": segment, "convert": convert}.items():
        parser = options.command(commands, name, run)
        options.add_inputs(parser)
        _add_output(parser)
        if name != "convert":
            options.add_settings(parser, Runtime())
        if name == "parse":
            options.add_keep_edus(parser)
        if name != "segment":
            options.add_settings(parser, Views())


def parse(arguments: Namespace) -> int:
    """Build the discourse tree of each document."""
    return _run(Conversion(inputs=()), arguments)


def segment(arguments: Namespace) -> int:
    """Cut each document into elementary discourse units (EDUs)."""
    return _run(Conversion(inputs=(), tree=False), arguments)


def convert(arguments: Namespace) -> int:
    """Rewrite trees or segmentations in another format."""
    return _run(Conversion(inputs=(), runtime=None), arguments)


def _add_output(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--out", help="file, folder or s3:// URI (default: standard output)")
    parser.add_argument(
        "--to",
        choices=OUTPUT_FORMATS,
        help="default: by OUT's suffix; text on a terminal; else jsonl",
    )
    lists = parser.add_mutually_exclusive_group()
    lists.add_argument(
        "--nary", action="store_true", default=None, help="flatten lists in rs3, dis"
    )
    lists.add_argument("--binary", dest="nary", action="store_false", help="two children a node")


def _run(defaults: Conversion, arguments: Namespace) -> int:
    job = options.filled(defaults, arguments)
    job = replace(job, out=None if job.out == "-" else job.out)
    if terminal := not job.out and sys.stdout.isatty():
        style = replace(job.style, width=shutil.get_terminal_size((100, 24)).columns)
        job = replace(job, to=job.to or "text", style=style)
        if not FORMATS[job.to or ""].render:
            raise UsageError(f"{job.to} is binary: give -o FILE")
    with progress(shown=sys.stderr.isatty() and not terminal) as report:
        counts = documents.run(job, options.say, report)
    return exit_status(counts)


def exit_status(counts: documents.Counts) -> int:
    if counts.failed and counts.failed + counts.written > 1:
        options.say(f"{counts.written:,} documents written, {counts.failed:,} failed")
    return 1 if counts.failed else 0


@contextmanager
def progress(*, shown: bool) -> Iterator[Callable[[Item], None]]:
    """Reports failures as they come, and if `shown` counts the documents in a bar."""
    bar: Any = None
    if shown:
        from tqdm import tqdm

        bar = tqdm(unit=" documents", delay=2, leave=False)

    def report(item: Item) -> None:
        if isinstance(item, Failure):
            if shown:
                bar.clear()
            options.say(f"rstray: {item}")
        elif shown:
            bar.update()

    try:
        yield report
    finally:
        if shown:
            bar.close()

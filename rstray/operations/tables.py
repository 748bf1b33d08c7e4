"""Tables and statistics, of stored trees or of text that is parsed first."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.util import find_spec
from itertools import chain, groupby
from typing import TYPE_CHECKING, Any

from rstray import storage
from rstray.core.errors import UsageError
from rstray.core.record import Failure
from rstray.document import Document, Item
from rstray.formats.catalogue import BY_SUFFIX
from rstray.formats.reading import Reader
from rstray.formats.sources import Listing
from rstray.inference.runtime import Runtime
from rstray.operations.documents import Counts, list_inputs
from rstray.settings import setting
from rstray.tables import ROWS, Table
from rstray.views import Views

if TYPE_CHECKING:
    from rstray.inference.parser import Parser

TABLE_FORMATS = ("csv", "parquet", "jsonl")
_PLOT_FORMATS = ("png", "svg", "pdf")
Say = Callable[[str], None]
Report = Callable[[Item], None]


@dataclass(frozen=True, kw_only=True)
class Trees:
    inputs: Sequence[str]
    reader: Reader = Reader()
    runtime: Runtime = Runtime()


@dataclass(frozen=True, kw_only=True)
class Tabulation(Trees):
    rows: str = setting("documents", "what each row is", ROWS)
    views: Views = Views()
    out: str | None = None  # by default, standard output
    to: str | None = None


@dataclass(frozen=True, kw_only=True)
class Statistics(Trees):
    by: str = setting("", "compare the groups that this column makes")
    classes: bool = setting(False, "count the relations' classes")
    plot: str = setting("", "also draw them in this .png, .svg or .pdf file")


def table(job: Tabulation, say: Say = lambda _: None, report: Report = lambda _: None) -> Counts:
    from rstray.formats.tables import flat  # Arrow is slow to import

    own, format, counts = Table(job.rows, job.views), _table_format(job), Counts()
    listing = list_inputs(job.inputs, job.reader, say)
    _check_output(job.out, listing)
    trees = job.views.checked(_trees(job, listing, own.relations))
    items = _counted(map(own.checked, trees), counts, report)
    items = chain(items, _counted(listing.unfinished, counts, report, kept=False))
    with storage.writing(job.out) if job.out else nullcontext(sys.stdout.buffer) as stream:
        flat.write(own, items, stream, format, None)
    return counts


def stats(
    job: Statistics, say: Say = lambda _: None, report: Report = lambda _: None
) -> tuple[dict[str, Any], Counts]:
    from rstray.analysis.frequencies import frequencies  # NumPy is slow to import

    kind, counts = os.path.splitext(job.plot)[1][1:].lower(), Counts()
    if job.plot and kind not in _PLOT_FORMATS:
        raise UsageError(f"a plot's name must end in .{', .'.join(_PLOT_FORMATS)}")
    if job.plot and not find_spec("matplotlib"):
        raise UsageError("--plot needs matplotlib: in the checkout, run pip install '.[plot]'")
    listing = list_inputs(job.inputs, job.reader, say)
    _check_output(job.plot, listing)
    items = _counted(chain(_trees(job, listing, set()), listing.unfinished), counts, report)
    found = frequencies((item for item in items if isinstance(item, Document)), job.by, job.classes)
    if not found["groups"]:
        raise UsageError("there are no trees to count")
    if job.plot:
        from rstray.viewer.plot import plot

        storage.write(job.plot, plot(found, kind))
    return found, counts


def _table_format(job: Tabulation) -> str:
    suffix = os.path.splitext(job.out or "")[1][1:].lower()
    format = job.to or (BY_SUFFIX.get(suffix) if suffix else TABLE_FORMATS[0])
    if format not in TABLE_FORMATS or (suffix == "tsv" and not job.to):
        raise UsageError(f"cannot write a table as .{suffix}: use {', '.join(TABLE_FORMATS)}")
    return format


def _check_output(out: str | None, listing: Listing) -> None:
    if out:
        storage.check_reachable(out)
        if storage.absolute(out) in {source.file.location for source in listing.sources}:
            raise UsageError(f"{out} is among the inputs: write somewhere else")


def _trees(job: Trees, listing: Listing, relations: set[str]) -> Iterator[Item]:
    """What has no tree is parsed, with any EDUs that it has. The model's relations are noted."""

    @cache
    def parser() -> "Parser":
        from rstray.inference.parser import NO_TREES  # stored trees need no model
        from rstray.loading import load

        if not (loaded := load(**vars(job.runtime))).manifest.parses:
            raise UsageError(NO_TREES)
        relations.update(loaded.inventory.relations)
        return loaded

    def lack(item: Item) -> str:
        if isinstance(item, Failure) or item.has_tree:
            return ""
        return "tree" if item.edus else "EDUs"

    for lacking, run in groupby(replace(job.reader, annotated=True).read(listing.sources), lack):
        parse: Any = partial(parser().attempt, keep_edus=lacking == "tree") if lacking else iter
        yield from parse(run)


def _counted(
    items: Iterable[Item], counts: Counts, report: Report, *, kept: bool = True
) -> Iterator[Item]:
    for item in items:
        report(item)
        counts.failed += isinstance(item, Failure)
        counts.written += isinstance(item, Document)
        if kept:
            yield item

"""Bulk parsing on Ray Data. The driver lists files and counts; workers read, parse and write."""

import os
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from rstray import storage
from rstray.core.errors import UsageError
from rstray.core.record import Failure
from rstray.distributed.cluster import connected, model_resources
from rstray.distributed.data.deaths import watched
from rstray.distributed.data.flow import Flow
from rstray.distributed.data.inputs import Inputs, Part, Shard, Survey, check_visible
from rstray.distributed.data.ledger import Ledger, PartWriter
from rstray.distributed.data.work import Parsing, Work
from rstray.distributed.job import Job
from rstray.document import Document, Item
from rstray.formats.bulk_folder import MANIFEST, files_of_run
from rstray.formats.sources import Listing, find_sources
from rstray.formats.tables import parquet
from rstray.inference.manifest import Manifest
from rstray.inference.parser import Parser
from rstray.inference.runtime import Runtime
from rstray.loading import load, locate, portable

_RETRIES = 100  # of one part. `watched` gives up sooner, unless its documents are the cause


@dataclass
class Progress:
    """Counts of documents. The last three leave out what earlier runs did."""

    total: int = 0
    parsed: int = 0
    failed: int = 0
    kept: int = 0  # of the parsed and the failed, those that an earlier run did
    skipped_files: int = 0  # in formats that cannot be read
    newly_failed: int = 0
    words: int = 0
    seconds: float = 0.0

    def add(self, parsed: int, failed: int, words: int) -> None:
        self.parsed += parsed
        self.failed += failed
        self.newly_failed += failed
        self.words += words


Report = Callable[[Progress], None]


def run(
    job: Job,
    report: Report = lambda _: None,
    *,
    keep: Callable[[Item], bool] | None = None,
    work: Work | None = None,
) -> Progress:
    """Parse what `job.out` does not have yet. `report` is called as parts are finished.

    `keep` picks the rows to read, and `work` takes the place of parsing.
    """
    started = time.monotonic()
    listing = _list(job)
    manifest = check(job)
    job = replace(job, segment_only=job.segment_only or not manifest.parses)
    inputs = Inputs(replace(job.reader, annotated=job.keep_edus), keep)
    work = work or Parsing(tree=not job.segment_only, keep_edus=job.keep_edus, views=job.views)
    ledger = Ledger(storage.absolute(job.out), manifest, job.identity())
    new = ledger.new_shards(listing.sources)
    progress = Progress(
        total=ledger.done_rows,
        parsed=ledger.done_rows - ledger.done_failures,
        failed=ledger.done_failures,
        kept=ledger.done_rows,
        skipped_files=len(listing.skipped),
    )
    if new or ledger.pending():
        with connected(job.address) as embedded:
            unread = _plan(new, inputs, work, ledger, typed=job.to == "parquet")
            progress.total = len(unread) + sum(sum(shard.part_rows) for shard in ledger.shards)
            progress.add(0, len(unread), 0)
            report(progress)
            for counts in _parse(job, inputs, work, ledger, embedded):
                progress.add(*counts)
                report(progress)
    ledger.finish()
    progress.seconds = time.monotonic() - started
    return progress


def check(job: Job) -> Manifest:
    """Refuse an output or a model that cannot work."""
    if os.path.isfile(job.out):
        raise UsageError(f"{job.out} is a file, and the output is a folder")
    storage.check_reachable(job.out)
    manifest = Manifest.read(locate(job.runtime.model))
    job.views.check(manifest.inventory.relations)
    manifest.check_corpus(job.runtime.corpus)
    return manifest


def _list(job: Job) -> Listing:
    listing = find_sources(
        job.inputs, job.reader.format, annotated=job.keep_edus, is_output=files_of_run(job.out)
    )
    listing.require_finished()
    if any(storage.is_pipe(s.file) or s.file.location.startswith("/dev/") for s in listing.sources):
        raise UsageError("workers cannot read a pipe: save it to a file, or use `rstray parse`")
    job.reader.check_columns(listing.sources)
    return listing


def _plan(
    shards: list[Shard], inputs: Inputs, work: Work, ledger: Ledger, *, typed: bool
) -> list[Failure]:
    """Read the tables once, to fix their parts and one set of column types for all of them."""
    added = work.added()
    surveys = [Survey(s._replace(part_rows=(len(s.sources),)), {}, []) for s in shards if s.simple]
    if tables := [shard for shard in shards if not shard.simple]:
        survey = partial(inputs.survey, list(added) if typed else None)
        surveys += Flow(tables).expand(survey).results()
    surveys.sort(key=lambda survey: survey.shard.number)
    types: parquet.Types = {}
    for each in surveys:
        types = parquet.merge_types(types, each.types)
    if typed and not ledger.is_planned:
        types = parquet.merge_types(types, parquet.column_types([added]))
    unread = [failure for survey in surveys for failure in survey.unread]
    ledger.begin([survey.shard for survey in surveys if survey.shard.sources], types, unread)
    return unread


def _parse(
    job: Job, inputs: Inputs, work: Work, ledger: Ledger, embedded: bool
) -> Iterator[tuple[int, int, int]]:
    pending, runtime = ledger.pending(), portable(job.runtime)
    if parts := sum(len(names) for _, names in pending):
        resources, capacity = model_resources(runtime)
        most = min(parts, job.workers or (capacity if embedded else parts))
        worker = _Worker(runtime, work, ledger.part_writer())
        flow = Flow(pending).expand(inputs.read)
        flow.on_actors(worker, resources, first=min(most, capacity), most=most, retries=_RETRIES)
        yield from flow.results()


class _Worker:
    """Holds the model, from its first part on."""

    def __init__(self, runtime: Runtime, work: Work, output: PartWriter) -> None:
        self._runtime, self._work, self._output = runtime, work, output
        self._run = uuid.uuid4().hex
        self._parser: Parser | None = None

    def __call__(self, part: Part) -> Iterator[tuple[int, int, int]]:
        """Yields how many documents were parsed, how many failed, and their words."""
        with watched(f"rstray/{self._run}/{part.name}") as run:
            if self._parser is None:
                # Else its parts would be lost on a disk of its own.
                check_visible(storage.join(self._output.out, MANIFEST))
                self._parser = load(**vars(self._runtime))
            results = run(partial(self._work.process, self._parser), part.items)
            self._output.write(part.name, results)
        texts = [result.text for result in results if isinstance(result, Document)]
        yield len(texts), len(results) - len(texts), sum(len(text.split()) for text in texts)

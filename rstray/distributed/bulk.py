"""Bulk parsing on Ray Data. The driver lists files and counts; workers read, parse and write."""

import os
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest

from rstray import storage
from rstray.core.document import Document
from rstray.core.errors import StorageError, UsageError
from rstray.distributed import ledger
from rstray.distributed.cluster import connected
from rstray.distributed.deaths import watched
from rstray.distributed.flow import Flow, model_resources
from rstray.distributed.job import Job, Shard
from rstray.formats import parquet, reading
from rstray.formats.writing import Writer
from rstray.inference.manifest import Manifest
from rstray.inference.parser import Parser
from rstray.loading import load, locate, portable

_RETRIES = 100  # of one part. `watched` gives up sooner, unless its documents are the cause


@dataclass
class Progress:
    """Counts of documents. Only `words` and `seconds` leave out what earlier runs did."""

    total: int = 0
    parsed: int = 0
    failed: int = 0
    kept: int = 0  # of the parsed and the failed, those that an earlier run did
    skipped_files: int = 0  # in formats that cannot be read
    words: int = 0
    seconds: float = 0.0


def run(job: Job, report: Callable[[Progress], None] = lambda _: None) -> Progress:
    """Parse what `job.out` does not have yet. `report` is called as parts are finished."""
    started = time.monotonic()
    job, book, shards, progress = _prepare(job)
    if shards or any(map(book.missing, book.shards)):
        with connected(job.address) as embedded:
            if shards:
                book.add_plan(*_survey(job, shards))
            _count(book, progress)
            report(progress)
            for parsed, failed, words in _parse(job, book, embedded):
                progress.parsed += parsed
                progress.failed += failed
                progress.words += words
                report(progress)
    else:
        _count(book, progress)
    progress.seconds = time.monotonic() - started
    return progress


def check(job: Job) -> Manifest:
    """Refuse an output or a model that cannot work."""
    if os.path.isfile(job.out):
        raise UsageError(f"{job.out} is a file, and the output is a folder")
    storage.check_reachable(job.out)
    manifest = Manifest.read(locate(job.runtime.model))
    job.views.check(manifest.labels)
    manifest.check_corpus(job.runtime.corpus)
    return manifest


def _prepare(job: Job) -> tuple[Job, ledger.Ledger, list[Shard], Progress]:
    """Every check that needs neither Ray nor a loaded model."""
    formats = reading.ANNOTATED if job.keep_edus else reading.INPUT_FORMATS
    sources, skipped = reading.find_sources(
        job.inputs, job.input_format, formats=formats, out=job.out
    )
    if any(
        source.file.location == "-" or source.file.location.startswith("/dev/")
        for source in sources
    ):
        raise UsageError("workers cannot read a pipe: save it to a file, or use `rstray parse`")
    reading.check_columns(sources, job.columns)
    manifest = check(job)
    job = replace(job, out=storage.absolute(job.out), runtime=portable(job.runtime))
    job = replace(job, segment_only=job.segment_only or not manifest.labels)
    book = ledger.Ledger(job.out, {"model": manifest.fingerprint, **job.identity()})
    return job, book, book.new_shards(sources), Progress(skipped_files=len(skipped))


def _count(book: ledger.Ledger, progress: Progress) -> None:
    progress.total = sum(sum(shard.part_rows) for shard in book.shards)
    left = sum(shard.part_rows[index] for shard in book.shards for index in book.missing(shard))
    progress.kept, progress.failed = progress.total - left, book.earlier_failures()
    progress.parsed = progress.kept - progress.failed


def _survey(job: Job, shards: list[Shard]) -> tuple[list[Shard], parquet.Types]:
    """Read the tables once, to fix their parts and one set of column types for all of them."""
    surveyed = [
        (s._replace(part_rows=(len(s.sources),)), parquet.Types()) for s in shards if s.simple
    ]
    if tables := [shard for shard in shards if not shard.simple]:
        surveyed += Flow(tables).expand(partial(_survey_shard, job)).results()
    surveyed.sort(key=lambda pair: pair[0].number)
    types: parquet.Types = {}
    if job.to == "parquet":
        for found in [*(found for _, found in surveyed), parquet.column_types([job.added()])]:
            types = parquet.merge_types(types, found)
    return [shard for shard, _ in surveyed], types


def _survey_shard(job: Job, shard: Shard) -> Iterator[tuple[Shard, parquet.Types]]:
    _check_visible(shard.sources[0].file.location)
    rows, types = [], parquet.Types()
    for items in job.parts(shard):
        rows.append(len(items))
        if job.to == "parquet":
            types = parquet.merge_types(types, parquet.column_types(job.carried(items)))
    yield shard._replace(part_rows=tuple(rows)), types


def _parse(job: Job, book: ledger.Ledger, embedded: bool) -> Iterator[tuple[int, int, int]]:
    work = [(shard, set(missing)) for shard in book.shards if (missing := book.missing(shard))]
    if parts := sum(len(missing) for _, missing in work):
        resources, room = model_resources(job.runtime)
        most = min(parts, job.workers or (room if embedded else parts))
        worker = _Worker(job, Writer(format=job.to, types=book.types))
        flow = Flow(work).expand(partial(_read_parts, job))
        flow.on_actors(worker, resources, first=min(most, room), most=most, retries=_RETRIES)
        yield from flow.results()


def _read_parts(job: Job, work: tuple[Shard, set[int]]) -> Iterator[tuple[str, list[reading.Item]]]:
    shard, wanted = work
    _check_visible(shard.sources[0].file.location)
    for index, (rows, items) in enumerate(zip_longest(shard.part_rows, job.parts(shard))):
        if rows != len(items or ()):
            raise StorageError(f"{shard.sources[0].file.location} changed while it was being read")
        if index in wanted:
            yield ledger.part_name(shard, index), items


def _check_visible(location: str) -> None:
    if not storage.is_s3(location) and not os.path.lexists(location):
        raise StorageError(
            f"a worker cannot see {location}: use S3, or a disk that all nodes share"
        )


class _Worker:
    """Holds the model, from its first part on."""

    def __init__(self, job: Job, writer: Writer) -> None:
        self._job, self._writer, self._run = job, writer, uuid.uuid4().hex
        self._parser: Parser | None = None

    def __call__(self, part: tuple[str, list[reading.Item]]) -> Iterator[tuple[int, int, int]]:
        job, (name, items) = self._job, part
        with watched(f"rstray/{self._run}/{name}") as run:
            if self._parser is None:
                # Else its parts would be lost on a disk of its own.
                _check_visible(storage.join(job.out, ledger.MANIFEST))
                self._parser = load(**vars(job.runtime))
            results = run(partial(job.process, self._parser), items)
            ledger.write_part(job.out, name, results, self._writer)
        texts = [result.text for result in results if isinstance(result, Document)]
        yield len(texts), len(results) - len(texts), sum(len(text.split()) for text in texts)

"""Bulk parsing on Ray Data. The driver lists files and counts; workers read, parse and write."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa

from rstray import storage
from rstray.core.errors import UsageError
from rstray.core.record import set_aside
from rstray.distributed import placement
from rstray.distributed.cluster import capacity_is_known, connected, present
from rstray.distributed.data import datasets, ids, inputs
from rstray.distributed.data.inputs import Inputs, Shard, Survey
from rstray.distributed.data.ledger import Ledger
from rstray.distributed.data.models import Load, Pool, parse_parts
from rstray.distributed.data.output import PartWriter
from rstray.distributed.data.work import Parsing, Tabulating, Work
from rstray.distributed.job import Job
from rstray.document import Document, Item
from rstray.formats.bulk_folder import MANIFEST, files_of_run
from rstray.formats.sources import Listing, Source, find_sources
from rstray.formats.tables import parquet
from rstray.inference.manifest import Manifest
from rstray.inference.routing import added_columns
from rstray.inference.runtime import Runtime
from rstray.loading import read_manifest
from rstray.tables import Table

_GPU_PART = 512 << 10  # characters, whose vectors take 70 MB between two stages
_WORKERS_A_READER = 4
_SECONDS_A_NEW_WORKER = 60  # less work than this is not worth a node's start


@dataclass
class Progress:
    """Counts of documents. The last four leave out what earlier runs did."""

    total: int = 0
    parsed: int = 0
    failed: int = 0
    kept: int = 0  # of the parsed and the failed, those that an earlier run did
    skipped_files: int = 0  # in formats that cannot be read
    repeated_ids: int = 0  # among the new documents; they are skipped if the job says so
    newly_failed: int = 0
    words: int = 0
    seconds: float = 0.0

    def add(self, parsed: int, failed: int, words: int) -> None:
        self.parsed += parsed
        self.failed += failed
        self.newly_failed += failed
        self.words += words


Report = Callable[[Progress], None]
Pending = Sequence[tuple[Shard, set[str]]]


def run(
    job: Job,
    report: Report = lambda _: None,
    *,
    keep: Callable[[Item], bool] | None = None,
    work: Work | None = None,
    load: Load = placement.load_on_worker,
) -> Progress:
    """Parse what `job.out` does not have yet. `report` is called as parts are finished.

    `keep` picks the rows to read, `work` takes the place of parsing, and `load` makes the model.
    """
    started = time.monotonic()
    listing = _list(job)
    manifest = check(job)
    job = replace(job, segment_only=job.segment_only or not manifest.parses)
    reading = Inputs(replace(job.reader, annotated=job.keep_edus), keep)
    relations = manifest.inventory_of(job.runtime.corpus).relations
    table = Table(job.rows, job.views, {*relations}) if job.rows else None
    if table:
        work = Tabulating(table=table, keep_edus=job.keep_edus)
    work = work or Parsing(tree=not job.segment_only, keep_edus=job.keep_edus, views=job.views)
    ledger = Ledger(storage.absolute(job.out), manifest, job.identity())
    new = ledger.new_sources(listing.sources, increment=job.skip_done_ids)
    progress = Progress(
        total=ledger.done_rows,
        parsed=ledger.done_rows - ledger.done_failures,
        failed=ledger.done_failures,
        kept=ledger.done_rows,
        skipped_files=len(listing.skipped),
    )
    if new or ledger.pending():
        with connected(job.address, variables=placement.gpu_variables(job.runtime)) as embedded:
            runtime = _runtime(job, manifest, ledger, embedded)
            speed = placement.characters_a_second(runtime, manifest)
            shards = _shards(job, runtime, new, ledger, speed)
            survey = _survey(job, shards, reading, work, table, ledger.is_planned)
            survey, progress.repeated_ids = _with_ids_checked(survey, ledger, job.skip_done_ids)
            ledger.begin(survey, runtime.device)
            progress.total += len(survey.unread) + ledger.pending_rows()
            progress.add(0, len(survey.unread), 0)
            report(progress)
            if pending := ledger.pending():
                workers = _workers(job, runtime, pending, speed)
                pool = Pool.of(runtime, manifest, first=workers, most=workers, load=load)
                pool, output = replace(pool, share=job.share), ledger.part_writer(table)
                for counts in _parse(pending, reading, work, pool, output):
                    progress.add(**counts)
                    report(progress)
    ledger.finish()
    progress.seconds = time.monotonic() - started
    return progress


def check(job: Job) -> Manifest:
    """Refuse an output or a model that cannot work."""
    if os.path.isfile(job.out):
        raise UsageError(f"{job.out} is a file, and the output is a folder")
    storage.check_reachable(job.out)
    manifest = read_manifest(job.runtime.model)
    job.views.check(manifest.inventory_of(job.runtime.corpus).relations)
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


def _runtime(job: Job, manifest: Manifest, ledger: Ledger, embedded: bool) -> Runtime:
    """With `auto`, a run goes on where it began."""
    runtime = job.runtime
    if runtime.device == "auto" and ledger.device:
        runtime = replace(runtime, device=ledger.device)
    runtime = placement.for_workers(runtime, manifest, embedded=embedded)
    ledger.check_device(runtime.device)
    return runtime


def _shards(
    job: Job, runtime: Runtime, new: Sequence[Source], ledger: Ledger, speed: float
) -> list[Shard]:
    size = inputs.part_size(new, job.workers or placement.most_workers(runtime), speed)
    size = _GPU_PART if runtime.device == "cuda" else size
    return inputs.make_shards(new, ledger.next_shard, size, job.reader.encoding)


def _survey(
    job: Job,
    shards: list[Shard],
    reading: Inputs,
    work: Work,
    table: Table | None,
    is_planned: bool,
) -> Survey:
    """Read the tables once, to fix their parts and one set of column types for all of them."""
    noted = added_columns(job.runtime)
    added, typed = noted | work.added(), job.to != "jsonl"

    def carried(item: Item) -> dict[str, Any]:
        if table:
            return set_aside(table.carried(item), noted)
        return set_aside(item.extra, added) if isinstance(item, Document) else {}

    def survey_tables(tables: list[Shard]) -> Iterable[datasets.Row]:
        step = partial(reading.survey, carried if typed else None)
        dataset = datasets.from_rows([shard.as_row() for shard in tables])
        return datasets.results(datasets.on_tasks(dataset, step))

    rows = inputs.survey_rows([shard for shard in shards if not shard.simple], survey_tables)
    survey = inputs.surveyed(rows, simple := [shard for shard in shards if shard.simple])
    # A folder's first plan has settled the types of what is added, and files' ids are strings.
    own = ({} if is_planned else added) | ({"id": ""} if table and simple else {})
    types = parquet.merge_types(survey.types, parquet.column_types([own] if typed else []))
    return survey._replace(types=types)


def _with_ids_checked(survey: Survey, ledger: Ledger, skip: bool) -> tuple[Survey, int]:
    """Also gives the number of ids that are repeats."""
    repeated = ids.repeats(ledger.planned_ids() if survey.ids else b"", survey.ids)
    if skip:
        shards, kept = ids.without(survey.shards, survey.ids, repeated)
        survey = survey._replace(shards=shards, ids=kept)
    return survey, int(repeated.sum())


def _workers(job: Job, runtime: Runtime, pending: Pending, speed: float) -> int:
    """Those that the cluster has now, and as many more as the work is worth and it can grow to."""
    parts = sum(len(names) for _, names in pending)
    seconds = sum(shard.part_size * len(names) for shard, names in pending) / speed
    worth = max(placement.fitting(runtime, present()), int(seconds / _SECONDS_A_NEW_WORKER))
    most = placement.most_workers(runtime) if capacity_is_known() else parts
    return min(parts, most, job.workers or worth)


def _parse(
    pending: Pending, reading: Inputs, work: Work, pool: Pool, output: PartWriter
) -> Iterator[datasets.Row]:
    rows = [shard.as_row(wanted=sorted(names)) for shard, names in pending]
    readers = 1 + pool.most * pool.cores_a_worker // _WORKERS_A_READER
    read = partial(reading.read, output.format == "parquet")
    dataset = datasets.on_tasks(
        datasets.from_rows(rows), read, cpus=datasets.LIGHT_CPU, most=readers
    )
    return datasets.results(parse_parts(dataset, pool, work, partial(_write, output)))


def _write(output: PartWriter, part: pa.Table, results: list[Item]) -> pa.Table:
    inputs.check_visible(storage.join(output.out, MANIFEST))  # or it would go to a disk of its own
    output.write(str(part["name"][0]), results)
    texts = [result.text for result in results if isinstance(result, Document)]
    words = sum(len(text.split()) for text in texts)
    return pa.table(
        {"parsed": [len(texts)], "failed": [len(results) - len(texts)], "words": [words]}
    )

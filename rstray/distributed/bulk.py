"""Bulk parsing on Ray Data. The driver lists files and counts; workers read, parse and write."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa

from rstray import storage
from rstray.core.errors import UsageError
from rstray.distributed import placement
from rstray.distributed.cluster import capacity_is_known, connected, present
from rstray.distributed.data import datasets, inputs
from rstray.distributed.data.inputs import Inputs, Shard
from rstray.distributed.data.ledger import Ledger, PartWriter
from rstray.distributed.data.models import Load, Pool, parse_parts
from rstray.distributed.data.work import Parsing, Work
from rstray.distributed.job import Job
from rstray.document import Document, Item
from rstray.formats.bulk_folder import MANIFEST, files_of_run
from rstray.formats.sources import Listing, Source, find_sources
from rstray.formats.tables import parquet
from rstray.inference.manifest import Manifest
from rstray.inference.runtime import Runtime
from rstray.loading import locate

_GPU_PART = 512 << 10  # characters, whose vectors take 70 MB between two stages
_WORKERS_A_READER = 4
_SECONDS_A_NEW_WORKER = 60  # less work than this is not worth a node's start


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
    work = work or Parsing(tree=not job.segment_only, keep_edus=job.keep_edus, views=job.views)
    ledger = Ledger(storage.absolute(job.out), manifest, job.identity())
    new = ledger.new_sources(listing.sources)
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
            unread = _plan(shards, reading, work, ledger, runtime, typed=job.to == "parquet")
            progress.total = unread + sum(sum(shard.part_rows) for shard in ledger.shards)
            progress.add(0, unread, 0)
            report(progress)
            if pending := ledger.pending():
                workers = _workers(job, runtime, pending, speed)
                pool = Pool.of(runtime, manifest, first=workers, most=workers, load=load)
                for counts in _parse(job, reading, work, ledger, replace(pool, share=job.share)):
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


def _plan(
    shards: list[Shard], reading: Inputs, work: Work, ledger: Ledger, runtime: Runtime, typed: bool
) -> int:
    """Fix the tables' parts and their columns' types, and count those that cannot be read."""
    added = work.added()
    tables, rows = [shard.as_row() for shard in shards if not shard.simple], []
    if tables:
        survey = partial(reading.survey, list(added) if typed else None)
        rows = list(datasets.results(datasets.on_tasks(datasets.from_rows(tables), survey)))
    planned, types, unread = inputs.surveyed(rows)
    planned += [s._replace(part_rows=(len(s.sources),)) for s in shards if s.simple]
    if typed and not ledger.is_planned:
        types = parquet.merge_types(types, parquet.column_types([added]))
    ledger.begin(sorted(planned, key=lambda shard: shard.number), types, unread, runtime.device)
    return len(unread)


def _workers(
    job: Job, runtime: Runtime, pending: Sequence[tuple[Shard, set[str]]], speed: float
) -> int:
    """Those that the cluster has now, and as many more as the work is worth and it can grow to."""
    parts = sum(len(names) for _, names in pending)
    seconds = sum(shard.part_size * len(names) for shard, names in pending) / speed
    worth = max(placement.fitting(runtime, present()), int(seconds / _SECONDS_A_NEW_WORKER))
    most = placement.most_workers(runtime) if capacity_is_known() else parts
    return min(parts, most, job.workers or worth)


def _parse(
    job: Job, reading: Inputs, work: Work, ledger: Ledger, pool: Pool
) -> Iterator[datasets.Row]:
    rows = [shard.as_row(wanted=sorted(names)) for shard, names in ledger.pending()]
    readers = 1 + pool.most * pool.cores_a_worker // _WORKERS_A_READER
    read = partial(reading.read, job.to == "parquet")
    dataset = datasets.on_tasks(
        datasets.from_rows(rows), read, cpus=datasets.LIGHT_CPU, most=readers
    )
    return datasets.results(parse_parts(dataset, pool, work, partial(_write, ledger.part_writer())))


def _write(output: PartWriter, part: pa.Table, results: list[Item]) -> pa.Table:
    inputs.check_visible(storage.join(output.out, MANIFEST))  # or it would go to a disk of its own
    output.write(str(part["name"][0]), results)
    texts = [result.text for result in results if isinstance(result, Document)]
    words = sum(len(text.split()) for text in texts)
    return pa.table(
        {"parsed": [len(texts)], "failed": [len(results) - len(texts)], "words": [words]}
    )

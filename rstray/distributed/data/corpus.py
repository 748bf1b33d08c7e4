"""From Wikipedia to a segmented corpus: sample, clean, then run a bulk job over the result.

An article's place in the sample is a hash of the seed and its id, so the sample does not depend on
how the work is divided. The hashes are read first, so that only likely articles are cleaned.
"""

import hashlib
import heapq
import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import pyarrow as pa

from rstray import storage
from rstray.core.errors import UsageError
from rstray.core.record import Failure
from rstray.distributed import bulk
from rstray.distributed.cluster import capacity, connected
from rstray.distributed.data import datasets, parts
from rstray.distributed.data.datasets import Row
from rstray.distributed.job import Job, Sampling
from rstray.distributed.placement import gpu_variables
from rstray.document import Document, Item
from rstray.formats import reading, writing
from rstray.formats.bulk_folder import MANIFEST, STAGING, files_of_run
from rstray.formats.sources import Source, find_sources
from rstray.formats.wikipedia import mediawiki
from rstray.formats.wikipedia.wikitext import prose
from rstray.storage.claims import Claim
from rstray.streams import batches

_STRETCH_BYTES = 8 << 20
_BATCH_CHARACTERS = 4 << 20
_CLEANERS_A_READER = 8
_EVERYTHING = 2**64


class _Piece(NamedTuple):
    """What one reader reads."""

    number: int
    source: Source
    stretch: mediawiki.Stretch | None

    @property
    def is_dump(self) -> bool:
        return mediawiki.is_dump(self.source.file.name)

    def as_row(self) -> Row:
        return {"name": str(self.number), "piece": json.dumps(self)}

    @classmethod
    def from_row(cls, row: Row) -> "_Piece":
        number, source, stretch = json.loads(row["piece"])
        return cls(number, Source.from_json(source), stretch and (stretch[0], stretch[1]))


def build(job: Job, sampling: Sampling, report: bulk.Report = lambda _: None) -> bulk.Progress:
    """Cleaned articles wait in `job.out`'s staging folder, so a rerun starts from them."""
    job = replace(job, segment_only=True)
    pieces, staging = _pieces(job), storage.join(storage.absolute(job.out), STAGING)
    bulk.check(job)
    identity = {
        **vars(sampling),
        **vars(job.reader.columns),
        "encoding": job.reader.encoding or None,
        "inputs": sorted({piece.source.file for piece in pieces}),
    }
    claim = Claim(job.out, f"{STAGING}/{MANIFEST}", "a corpus")
    state = claim.read(storage.names(job.out)) or {"identity": identity, "highest": None}
    claim.require_same(state["identity"], identity)
    with connected(job.address, variables=gpu_variables(job.runtime)):
        if state["highest"] is None:
            claim.write(state)
            state["highest"] = _stage(job, sampling, pieces, staging)
            claim.write(state)
        staged = replace(job, inputs=[staging], reader=reading.Reader())
        return bulk.run(staged, report, keep=partial(_in_sample, sampling.seed, state["highest"]))


def _in_sample(seed: int, highest: int, item: Item) -> bool:
    return isinstance(item, Failure) or _place(seed, item) <= highest


def _pieces(job: Job) -> list[_Piece]:
    dumps: dict[str, storage.File] = {}
    others: list[str] = []
    for pattern in job.inputs:
        found = {f.location: f for f in storage.find(pattern)[0] if mediawiki.is_dump(f.name)}
        dumps |= found
        others += [] if found else [pattern]
    listing = find_sources(others, job.reader.format, is_output=files_of_run(job.out))
    listing.require_finished()
    job.reader.check_columns(sources := listing.sources)
    parts: list[tuple[Source, mediawiki.Stretch | None]] = [(s, None) for s in sources]
    for file in dumps.values():
        index, source = mediawiki.index_name(file.location), Source(file, "", file.name)
        cuts = []
        if index != file.location and storage.has_content(index):
            cuts = mediawiki.stretches(file, storage.find(index)[0][0], _STRETCH_BYTES)
        parts += [(source, cut) for cut in cuts]
        if not cuts:
            parts.append((source, None))
    return [_Piece(number, *part) for number, part in enumerate(parts)]


def _stage(job: Job, sampling: Sampling, pieces: list[_Piece], staging: str) -> int:
    """Write the cleaned articles, and return the highest place that is in the sample."""
    size = sampling.articles
    candidates = 2 * size + 100  # since some articles have too little prose
    rows = [piece.as_row() for piece in pieces]
    readers = 1 + int(job.workers or capacity()["CPU"]) // _CLEANERS_A_READER
    while True:
        threshold = _EVERYTHING
        if size:
            step = partial(_lowest, job, sampling, candidates)
            places = datasets.on_tasks(datasets.from_rows(rows), step, most=job.workers)
            lowest = _smallest(candidates, places)
            threshold = lowest[-1] if len(lowest) == candidates else threshold
        step = partial(_read, job, sampling, threshold)
        read = datasets.on_tasks(
            datasets.from_rows(rows), step, cpus=datasets.LIGHT_CPU, most=readers
        )
        step = partial(_clean, sampling, staging)
        cleaned = datasets.on_tasks(read, step, cpus=1 - datasets.LIGHT_CPU, most=job.workers)
        kept = _smallest(size or 1, cleaned)
        if len(kept) >= size or threshold == _EVERYTHING:
            break
        candidates *= 4  # each batch is then written again, under its own name
    if not kept:
        raise UsageError(f"the input has no article of at least {sampling.min_words} words")
    return int(kept[-1]) if size else _EVERYTHING


def _place(seed: int, article: Document) -> int:
    return int.from_bytes(hashlib.blake2b(f"{seed}:{article.id}".encode(), digest_size=8).digest())


def _articles(job: Job, piece: _Piece) -> Iterator[Item]:
    if piece.is_dump:
        return mediawiki.articles(piece.source.file, piece.stretch)
    return job.reader.read([piece.source])


def _smallest(count: int, dataset: Any) -> list[int]:
    places = (row["places"] for row in datasets.results(dataset))
    return heapq.nsmallest(count, chain.from_iterable(places))


def _as_table(places: list[int]) -> pa.Table:
    return pa.table({"places": pa.array([places], pa.list_(pa.uint64()))})


def _lowest(job: Job, sampling: Sampling, count: int, row: Row) -> Iterator[pa.Table]:
    items = _articles(job, _Piece.from_row(row))
    places = (_place(sampling.seed, item) for item in items if isinstance(item, Document))
    yield _as_table(heapq.nsmallest(count, places))


def _read(job: Job, sampling: Sampling, threshold: int, row: Row) -> Iterator[pa.Table]:
    articles = reading.strictly(_articles(job, piece := _Piece.from_row(row)))
    chosen = (article for article in articles if _place(sampling.seed, article) <= threshold)
    for index, batch in enumerate(batches(chosen, _BATCH_CHARACTERS, 10_000)):
        part = parts.pack(f"{piece.number:05}-{index:05}.jsonl", batch)
        yield part.append_column("is_wikitext", [[piece.is_dump]])


def _clean(sampling: Sampling, staging: str, row: Row) -> Iterator[pa.Table]:
    items = parts.unpack(pa.Table.from_pylist([row]))
    articles = [item for item in items if isinstance(item, Document)]
    if row["is_wikitext"]:
        articles = [replace(article, text=prose(article.text), blocks=()) for article in articles]
    articles = [a for a in articles if len(a.text.split()) >= max(1, sampling.min_words)]
    with storage.writing(storage.join(staging, row["name"])) as stream:
        writing.Writer().to_stream(articles, stream)
    yield _as_table([_place(sampling.seed, article) for article in articles])

"""From Wikipedia to a segmented corpus: sample, clean, then run a bulk job over the result.

An article's place in the sample is a hash of the seed and its id, so the sample does not depend on
how the work is divided. The hashes are read first, so that only likely articles are cleaned.
"""

import hashlib
import heapq
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from rstray import storage
from rstray.core.document import Document, Failure
from rstray.core.errors import UsageError
from rstray.distributed import bulk, ledger
from rstray.distributed.cluster import connected
from rstray.distributed.flow import Flow, model_resources
from rstray.distributed.job import Job, Sampling
from rstray.formats import mediawiki, reading, writing
from rstray.formats.batches import batches
from rstray.formats.rows import Columns
from rstray.formats.wikitext import prose

_STRETCH_BYTES = 8 << 20
_BATCH_CHARACTERS = 4 << 20
_EVERYTHING = 2**64
_STATE = ledger.MANIFEST  # a name that readers of the folder skip


class _Piece(NamedTuple):
    """What one reader reads."""

    number: int
    source: reading.Source
    stretch: mediawiki.Stretch | None

    @property
    def is_dump(self) -> bool:
        return mediawiki.is_dump(self.source.file.name)


@dataclass(frozen=True, kw_only=True)
class _Sampled(Job):
    """A bulk job over those staged articles that made the sample."""

    seed: int
    highest: int

    def wanted(self, item: reading.Item) -> bool:
        return isinstance(item, Failure) or _place(self.seed, item) <= self.highest


def build(job: Job, sampling: Sampling, report: Callable[[bulk.Progress], None]) -> bulk.Progress:
    """Cleaned articles wait in `job.out`'s staging folder, so a rerun starts from them."""
    pieces, staging = _pieces(job), storage.join(storage.absolute(job.out), reading.STAGING)
    bulk.check(job)
    files = [piece.source.file for piece in pieces]
    identity = {**vars(sampling), **vars(job.columns), "inputs": sorted(map(list, set(files)))}
    state: dict[str, Any] = {"identity": identity, "highest": None}
    if f"{reading.STAGING}/{_STATE}" in (names := storage.names(job.out)):
        state = json.loads(storage.read(storage.join(staging, _STATE)))
    elif names:
        raise UsageError(f"{job.out} is not empty, and is not a corpus: use a new folder")
    if state["identity"] != identity:
        raise UsageError(f"{job.out} holds another sample, or other inputs: use a new folder")
    with connected(job.address):
        if state["highest"] is None:
            _save(state, staging)
            state["highest"] = _stage(job, sampling, pieces, staging)
            _save(state, staging)
        settings = {field.name: getattr(job, field.name) for field in fields(job)}
        settings |= {"inputs": [staging], "columns": Columns(), "input_format": None}
        sampled = _Sampled(**settings, seed=sampling.seed, highest=state["highest"])
        return bulk.run(sampled, report)


def _pieces(job: Job) -> list[_Piece]:
    dumps: dict[str, storage.File] = {}
    others: list[str] = []
    for pattern in job.inputs:
        found = {f.location: f for f in storage.find(pattern)[0] if mediawiki.is_dump(f.name)}
        dumps |= found
        others += [] if found else [pattern]
    sources, _ = reading.find_sources(others, job.input_format, out=job.out)
    reading.check_columns(sources, job.columns)
    parts: list[tuple[reading.Source, mediawiki.Stretch | None]] = [(s, None) for s in sources]
    for file in dumps.values():
        index, source = mediawiki.index_name(file.location), reading.Source(file, "", file.name)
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
    resources, room = model_resources(replace(job.runtime, threads=1, device="cpu"))
    while True:
        bar = _EVERYTHING
        if size:
            places = Flow(pieces).expand(partial(_lowest, job, sampling, candidates)).results()
            lowest = heapq.nsmallest(candidates, chain.from_iterable(places))
            bar = lowest[-1] if len(lowest) == candidates else bar
        flow = Flow(pieces).expand(partial(_read, job, sampling, bar))
        most = job.workers or max(room, 1)
        flow.on_actors(
            partial(_clean, sampling, staging), resources, first=min(most, room), most=most
        )
        kept = heapq.nsmallest(size or 1, chain.from_iterable(flow.results()))
        if len(kept) >= size or bar == _EVERYTHING:
            break
        candidates *= 4  # each batch is then written again, under its own name
    if not kept:
        raise UsageError(f"the input has no article of at least {sampling.min_words} words")
    return int(kept[-1]) if size else _EVERYTHING


def _place(seed: int, article: Document) -> int:
    return int.from_bytes(hashlib.blake2b(f"{seed}:{article.id}".encode(), digest_size=8).digest())


def _articles(job: Job, piece: _Piece) -> Iterator[reading.Item]:
    if piece.is_dump:
        return mediawiki.articles(piece.source.file, piece.stretch)
    return reading.read_sources([piece.source], job.columns, annotated=False)


def _lowest(job: Job, sampling: Sampling, count: int, piece: _Piece) -> Iterator[list[int]]:
    articles = (item for item in _articles(job, piece) if isinstance(item, Document))
    yield heapq.nsmallest(count, (_place(sampling.seed, article) for article in articles))


def _read(job: Job, sampling: Sampling, bar: int, piece: _Piece) -> Iterator[tuple[Any, ...]]:
    articles = reading.strictly(_articles(job, piece))
    chosen = (article for article in articles if _place(sampling.seed, article) <= bar)
    for index, batch in enumerate(batches(chosen, _BATCH_CHARACTERS, 10_000)):
        yield f"{piece.number:05}-{index:05}.jsonl", piece.is_dump, batch


def _clean(sampling: Sampling, staging: str, work: tuple[Any, ...]) -> Iterator[list[int]]:
    name, is_wikitext, articles = work
    if is_wikitext:
        articles = [replace(article, text=prose(article.text)) for article in articles]
    articles = [a for a in articles if len(a.text.split()) >= max(1, sampling.min_words)]
    with storage.writing(storage.join(staging, name)) as stream:
        writing.Writer().to_stream(articles, stream)
    yield [_place(sampling.seed, article) for article in articles]


def _save(state: dict[str, Any], staging: str) -> None:
    with storage.writing(storage.join(staging, _STATE)) as stream:
        stream.write(json.dumps(state).encode())

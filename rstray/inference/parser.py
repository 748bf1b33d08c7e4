"""The pipeline from text to tree, above any backend."""

import copy
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from rstray.core.errors import DocumentError
from rstray.core.record import Failure
from rstray.core.tree import Node
from rstray.document import Document
from rstray.formats.documents import plain
from rstray.inference import sentences, structure
from rstray.inference.backend import Array, Backend, CancellableBackend, Spread
from rstray.inference.decoding import decode
from rstray.inference.language import foreign_language, main_language
from rstray.inference.manifest import Manifest
from rstray.inference.signals import SignalHead, Words
from rstray.inference.stages import Encoded, Staged, Tokenised, unstaged, with_outputs
from rstray.inference.tokens import (
    Joint,
    Splitter,
    Tokens,
    Window,
    edu_counts,
    edu_token_ranges,
)
from rstray.streams import batches, ordered_map

MAX_CHARACTERS = 5_000_000
MAX_TOKENS = 1_500_000
MAX_EDUS = 200_000
NO_TREES = "this model only segments: use `segment`, or a model that parses"
_BATCH_CHARACTERS, _BATCH_DOCUMENTS = 256 << 10, 2048  # that a GPU encodes at once
_POOL_BATCH = 256  # EDUs; few enough that float32 prefix sums over their tokens stay exact


@dataclass(frozen=True)
class Scan:
    """A segmented document, and what the encoder made of its tokens."""

    document: Document
    tokens: Tokens
    boundaries: Array  # each token's log-odds of starting an EDU
    vectors: Array


@dataclass(frozen=True)
class Reading:
    """The same, with a vector for each EDU in place of each token's."""

    document: Document
    tokens: Tokens
    boundaries: Array
    edus: Array
    words: Words | None  # for a model that finds signals


class Parser:
    """Segments and parses text. `rstray.load` makes one. Threads may share it."""

    def __init__(
        self,
        manifest: Manifest,
        splitter: Splitter,
        backend: Backend,
        *,
        threads: int = 1,
        batched: bool = False,
        any_language: bool = False,
        corpus: str = "",
        signal_head: SignalHead | None = None,
        reload: Callable[[], "Parser"] | None = None,
    ) -> None:
        self._signal_head = signal_head
        self._reload = reload  # makes the same parser in another process
        self.inventory = manifest.inventory_of(corpus)
        self.manifest, self._corpus = manifest, corpus
        self._splitter, self._backend, self._threads = splitter, backend, threads
        self.batched = batched  # whether its encoder is faster with many documents at once
        self.languages = () if any_language else manifest.languages  # text in any other is refused

    @property
    def labels(self) -> tuple[tuple[str, str], ...]:
        """Every pair of nuclearity and relation that the model can give."""
        return self.inventory.labels

    def __reduce__(self) -> tuple[Any, ...]:
        if not self._reload:
            raise TypeError("only a parser from `rstray.load` can be pickled")
        return self._reload, ()

    def __copy__(self) -> Self:
        parser = object.__new__(type(self))
        vars(parser).update(vars(self))
        return parser

    def __call__(self, text: str | Document) -> Document:
        """Segment and parse one text."""
        return self._one(text, tree=True, keep_edus=False)

    def segment(self, text: str | Document) -> Document:
        """Find the EDUs of one text, and build no tree."""
        return self._one(text, tree=False, keep_edus=False)

    def from_edus(self, edus: Sequence[str]) -> Document:
        """Parse text that is already segmented. The EDUs are joined by spaces."""
        return self._one(Document.from_edus(edus), tree=True, keep_edus=True)

    def reparse(self, document: Document) -> Document:
        """Parse again, keeping the EDUs and the nodes that a person has fixed."""
        fixed = [node for node in document.nodes if node.confidence is None]
        if not fixed or not self.manifest.parses:
            return self._one(document, tree=True, keep_edus=bool(document.edus))
        parsed = self.build(self.read(document, keep_edus=True), fixed)
        return replace(parsed, nested=document.nested)

    def pipe(
        self, texts: Iterable[str | Document], *, tree: bool = True, keep_edus: bool = False
    ) -> Iterator[Document]:
        """Parse a stream, lazily and in order. A bad document raises `DocumentError`."""
        for result in self.attempt(texts, tree=tree, keep_edus=keep_edus):
            if isinstance(result, Failure):
                raise DocumentError(str(result) if result.id else result.reason)
            yield result

    def attempt(
        self,
        items: Iterable[str | Staged],
        *,
        tree: bool = True,
        keep_edus: bool = False,
    ) -> Iterator[Document | Failure]:
        """Like `pipe`, but a bad document gives a `Failure` in its place."""
        if isinstance(items, str):
            raise TypeError("give a list of texts, or call the parser itself on one text")

        def process(item: str | Staged, spread: Spread = map) -> Document | Failure:
            if isinstance(item, Failure):
                return item
            try:
                return self._process(item, tree, keep_edus, spread)
            except DocumentError as error:
                return _failure(item, error)

        if self.batched:
            groups = batches(items, _BATCH_CHARACTERS, _BATCH_DOCUMENTS, _characters)
            items = (item for group in groups for item in self.encode(map(self.tokenise, group)))
        if self._threads == 1:
            yield from map(process, items)
            return
        # Documents wait for their windows, so the two cannot share a pool.
        with self._pool() as windows, self._pool() as documents:
            work = partial(process, spread=self._spread(windows))
            yield from ordered_map(documents, 4 * self._threads, work, items)

    def cancellable(self, cancelled: threading.Event) -> Self:
        """A copy whose work ends with `CancelledError` soon after the event is set."""
        parser = copy.copy(self)
        parser._backend = CancellableBackend(self._backend, cancelled)
        return parser

    def following(self, corpus: str) -> Self:
        """A copy that keeps to the EDUs and relations of one of the model's corpora."""
        parser = copy.copy(self)
        parser._corpus, parser.inventory = corpus, self.manifest.inventory_of(corpus)
        parser._reload = None
        return parser

    def prepare(self) -> None:
        """Load now what would otherwise be loaded for the first text that needs it."""

    def tokenise(self, item: str | Staged) -> Staged:
        """The first of three stages. `encode` is the second, and `attempt` does what is left."""
        if isinstance(item, Failure | Tokenised):
            return item
        try:
            document = item if isinstance(item, Document) else Document(text=item)
            return self._tokenise(document) if document.text.strip() else document
        except DocumentError as error:
            return _failure(item, error)

    def encode(self, items: Iterable[Staged]) -> list[Staged]:
        """Run the encoder once, over the windows of all these documents."""
        items = list(items)
        if any(isinstance(item, Encoded) for item in items) or not (windows := self.windows(items)):
            return items
        return list(with_outputs(items, *self.encode_windows(windows)))

    def windows(self, items: Iterable[Staged]) -> list[Window]:
        tokens = (item.tokens for item in items if isinstance(item, Tokenised))
        return [window for own in tokens for window in self._splitter.windows(own)]

    def encode_windows(self, windows: Sequence[Window], spread: Spread = map) -> list[Array]:
        """The vectors and boundary log-odds of the windows' own tokens, end to end."""
        return self._backend.encode(windows, spread)

    def scan(
        self, item: Document | Tokenised, *, keep_edus: bool = False, spread: Spread = map
    ) -> Scan:
        """Run the encoder over a document that is not blank, and segment it."""
        item = self._tokenise(item) if isinstance(item, Document) else item
        document, tokens = item.document, item.tokens
        if isinstance(item, Encoded):
            vectors, boundaries = item.vectors, item.boundaries
        else:
            vectors, boundaries = self.encode_windows(self._splitter.windows(tokens), spread)
        vectors = vectors.astype(np.float32, copy=False)
        if self.manifest.corpora:
            boundaries = boundaries[:, self._outputs(document.text)].mean(1)
        edus = document.edus if keep_edus else structure.find_edus(document, tokens, boundaries)
        _check_size(len(edus), MAX_EDUS, "EDUs")
        document = document.bare(edus=edus, sentence_starts=())
        starts = sentences.find_starts(document, tokens, vectors, self.manifest.sentence_head)
        document = replace(document, sentence_starts=starts, inventory=self.inventory)
        return Scan(document, tokens, boundaries, vectors)

    def read(
        self, item: Document | Tokenised | Scan, *, keep_edus: bool = False, spread: Spread = map
    ) -> Reading:
        """Scan a document, unless that is done, and give each EDU its vector."""
        scan = (
            item if isinstance(item, Scan) else self.scan(item, keep_edus=keep_edus, spread=spread)
        )
        windows, ranges = self._splitter.edu_windows(
            scan.tokens,
            edu_token_ranges(scan.document, scan.tokens),
            self.manifest.architecture.encoding,
        )
        vectors = self.encode_windows(windows, spread)[0] if windows else scan.vectors
        vectors = vectors.astype(np.float32, copy=False)
        pool, pooled = self._backend.bind("pooler"), []
        for start in range(0, len(ranges), _POOL_BATCH):
            batch = ranges[start : start + _POOL_BATCH]
            first = batch.min()
            pooled += pool(vectors[first : batch.max() + 1], batch - first)
        words = None
        if self._signal_head and len(scan.document.edus) > 1:
            words = self._signal_head.with_states(
                Words.of(scan.document, scan.tokens, scan.vectors)
            )
        return Reading(scan.document, scan.tokens, scan.boundaries, np.concatenate(pooled), words)

    def build(self, reading: Reading, fixed: Sequence[Node] = ()) -> Document:
        """Build the tree over a reading's EDUs. It has the `fixed` nodes as they are."""
        document, bind = reading.document, self._backend.bind
        if len(document.edus) < 2:
            return document
        counts = edu_counts(self._as_learnt(document))
        tables = bind("context")(reading.edus, counts)
        scorers = {
            name: bind(name, *tables[2 * index : 2 * index + 2], counts)
            for index, name in enumerate(self.manifest.scorers)
        }
        constraints = structure.constraints(document)
        constraints = structure.with_fixed(constraints, fixed) if fixed else constraints
        nodes = decode(len(document.edus), scorers, self.manifest, constraints, self._corpus)
        kept = {node[:3]: node for node in fixed}
        document = replace(document, nodes=tuple(kept.get(node[:3], node) for node in nodes))
        if self._signal_head and reading.words:
            return self._signal_head.predict(document, reading.words)
        return document

    def _tokenise(self, document: Document) -> Tokenised:
        _check_size(len(document.text), MAX_CHARACTERS, "characters")
        if language := foreign_language(document.text, self.languages):
            raise DocumentError(
                f"the text seems to be in the language '{language}', and the model knows "
                f"{', '.join(self.languages)}: use --model multilingual or --model auto, or "
                "override with --any-language (any_language=True)"
            )
        if not document.blocks:
            document = replace(document, blocks=plain.read(document.text).blocks)
        seen = self._as_learnt(document)
        tokens = self._splitter.tokens(seen.text, document.tokens, seen.blocks)
        _check_size(len(tokens.ids), MAX_TOKENS, "tokens")
        _check_size(int(np.sum(tokens.joints == Joint.PARAGRAPH)), MAX_EDUS, "paragraphs")
        return Tokenised(document, tokens)

    def _as_learnt(self, document: Document) -> Document:
        """Paragraph breaks only mislead a model whose treebank had none."""
        if self.manifest.paragraphs:
            return document
        return replace(document, text=re.sub(r"\s", " ", document.text), blocks=())

    def _one(self, item: str | Document, *, tree: bool, keep_edus: bool) -> Document:
        with self._pool() as windows:  # it starts no thread for a text of one window
            return self._process(item, tree, keep_edus, self._spread(windows))

    def _process(
        self, item: str | Document | Tokenised, tree: bool, keep_edus: bool, spread: Spread
    ) -> Document:
        item = item if isinstance(item, Document | Tokenised) else Document(text=item)
        document = item.document if isinstance(item, Tokenised) else item
        if not document.text.strip():
            return replace(document, inventory=self.inventory)
        if keep_edus and not document.edus:
            raise DocumentError("it has no EDUs to keep: give an `edus` column, or a treebank file")
        if not tree:
            return self.scan(item, keep_edus=keep_edus, spread=spread).document
        if not self.manifest.parses:
            raise DocumentError(NO_TREES)
        return self.build(self.read(item, keep_edus=keep_edus, spread=spread))

    def _outputs(self, text: str) -> list[int]:
        has_choice = not self._corpus and len(self.manifest.corpora) > 1
        return self.manifest.boundary_outputs(
            self._corpus, main_language(text) if has_choice else ""
        )

    def _pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self._threads, thread_name_prefix="rstray")

    def _spread(self, pool: ThreadPoolExecutor) -> Spread:
        return partial(ordered_map, pool, 2 * self._threads) if self._threads > 1 else map


def _failure(item: object, error: DocumentError) -> Failure:
    if isinstance(item, Document | Tokenised):
        return Failure.of(unstaged(item), error)
    return Failure("", str(error))


def _characters(item: object) -> int:
    return len(item if isinstance(item, str) else getattr(item, "text", ""))


def _check_size(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise DocumentError(f"it has {size:,} {unit}, over the limit of {limit:,}: split it")

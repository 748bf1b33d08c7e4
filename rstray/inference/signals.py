"""Predicting signals: a small network over the encoder's word vectors and the finished tree.

Each node is paired with the words of a few of its EDUs, and each pair is scored for every subtype.
The arithmetic takes NumPy's arrays here, and torch's in training.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from rstray.core import tree
from rstray.core.signals import Edge, Range, Signal
from rstray.document import Document
from rstray.inference.algebra import product, read_head, write_head
from rstray.inference.backend import Array
from rstray.inference.edges import Candidates, EdgeHead
from rstray.inference.manifest import EDGES, SIGNALS, Manifest
from rstray.inference.tokens import Joint, Tokens

# A pair's role has a bit for the first, the head and the last EDU of each child, and one for a
# word that the other child has too. Role 0 pairs a node with no word, for signals such as layout.
ROLES, SIZES = 128, 36
MARKER, BEGINS = range(2)  # a word's own scores: that it is in a marker, and that it begins one
DM = 0  # the subtype of a discourse marker
_THRESHOLD = -0.2  # log-odds; the best F1 lies a little under even
_NODES_AT_ONCE = 1024
_WORD = re.compile(r"\w(?:[\w'’]*\w)?")


class Words(NamedTuple):
    """A document's words, each standing for its first token."""

    starts: Array  # their offsets, and then the text's length
    ids: Array
    states: Any  # the encoder's vectors, or after `with_states` the head's own

    @classmethod
    def of(cls, document: Document, tokens: Tokens, vectors: Array) -> "Words":
        firsts = np.flatnonzero(tokens.joints != Joint.INSIDE)
        starts = np.concatenate([tokens.starts[firsts], [len(document.text)]])
        return cls(starts, tokens.ids[firsts], vectors[firsts])

    def within(self, spans: Iterable[Range]) -> list[int]:
        ranges = (self.starts[:-1].searchsorted(span) for span in spans)
        return [word for first, last in ranges for word in range(first, last)]


class Pairs(NamedTuple):
    nodes: Array
    words: Array  # -1 for none
    roles: Array
    labels: Array
    sizes: Array


@dataclass(frozen=True)
class SignalHead:
    weights: Mapping[str, Any]
    vocabulary: Array  # the ascending token ids that have a row of their own, after row 0
    subtypes: list[tuple[str, str]]  # each with its type
    labels: list[tuple[str, str]]  # of nodes, likewise after row 0
    edges: EdgeHead | None = None  # if the treebank had any

    @classmethod
    def read(cls, folder: Path, manifest: Manifest) -> Self | None:
        if SIGNALS not in manifest.checksums:
            return None
        weights, (subtypes, labels) = read_head(folder / SIGNALS)
        vocabulary = weights.pop("vocabulary")
        edges = EdgeHead.read(folder / EDGES) if EDGES in manifest.checksums else None
        return cls(weights, vocabulary, [*map(tuple, subtypes)], [*map(tuple, labels)], edges)

    def write(self, folder: Path) -> None:
        arrays = {**self.weights, "vocabulary": self.vocabulary}
        write_head(folder / SIGNALS, arrays, [self.subtypes, self.labels])
        if self.edges:
            self.edges.write(folder / EDGES)

    def with_states(self, words: Words) -> Words:
        at = np.minimum(self.vocabulary.searchsorted(words.ids), len(self.vocabulary) - 1)
        rows = (at + 1) * (self.vocabulary[at] == words.ids)
        states = product(words.states, self.weights["in"]) + self.weights["word"][rows]
        return words._replace(states=states)

    def word_scores(self, states: Any) -> Any:
        return product(states.clip(min=0), self.weights["word out"]) + self.weights["word bias"]

    def pair_states(self, states: Any, pairs: Pairs) -> Any:
        own = self.weights
        hidden = states[pairs.words] + own["role"][pairs.roles]
        hidden[pairs.words < 0] = own["role"][0]
        hidden = hidden + (own["label"][pairs.labels] + own["size"][pairs.sizes])[pairs.nodes]
        return hidden.clip(min=0)

    def pair_scores(self, hidden: Any) -> Any:
        return product(hidden, self.weights["pair out"]) + self.weights["pair bias"]

    def pairs(self, document: Document, words: Words) -> Iterator[tuple[int, Pairs]]:
        """For some nodes at a time, after the index of the first."""
        heads = tree.heads(document.nodes)
        firsts = words.starts.searchsorted([edu.start for edu in document.edus]).tolist()
        firsts.append(len(words.ids))
        for offset in range(0, len(document.nodes), _NODES_AT_ONCE):
            nodes, runs, details = document.nodes[offset : offset + _NODES_AT_ONCE], [], []
            for index, (start, split, end, *label, _) in enumerate(nodes):
                edus = start, heads[start, split], split - 1, split, heads[split, end], end - 1
                roles = dict.fromkeys(edus, 0)
                for bit, edu in enumerate(edus):
                    roles[edu] |= 1 << bit
                runs.append((index, -1, 1, 0))
                runs += [(index, firsts[e], firsts[e + 1] - firsts[e], roles[e]) for e in roles]
                left, right = (min(6, n.bit_length()) - 1 for n in (split - start, end - split))
                details.append((self._label_rows.get(tuple(label), 0), 6 * left + right))
            table = np.array(runs)
            counts = table[:, 2]
            owners, positions, _, roles_of = table.repeat(counts, 0).T
            positions = (
                positions + np.arange(len(owners)) - (counts.cumsum() - counts).repeat(counts)
            )
            keys = (owners << 32 | words.ids[positions]) << 1 | (roles_of >= 8)
            known = np.sort(np.where(roles_of > 0, keys, -1))
            shared = known.take(known.searchsorted(keys ^ 1), mode="clip") == keys ^ 1
            roles_of = roles_of + 64 * (shared & (roles_of > 0))
            yield offset, Pairs(owners, positions, roles_of, *np.array(details).T)

    def score(
        self, document: Document, words: Words
    ) -> tuple[list[tuple[int, int, int]], Candidates, Array]:
        """Each other signal's node, subtype and word; the markers' pairs; the words' own scores."""
        scores = self.word_scores(words.states)
        is_marker = scores[:, MARKER] > _THRESHOLD
        found, markers = list[tuple[int, int, int]](), []
        for offset, pairs in self.pairs(document, words):
            own = self.pair_scores(hidden := self.pair_states(words.states, pairs))
            rows = np.flatnonzero(is_marker[pairs.words] & (pairs.words >= 0))
            states = np.hstack([hidden[rows], words.states[pairs.words[rows]].clip(min=0)])
            markers.append((pairs.nodes[rows] + offset, pairs.words[rows], own[rows, DM], states))
            own[:, DM] = -np.inf
            rows, kinds = np.nonzero(own > _THRESHOLD)
            columns = pairs.nodes[rows] + offset, kinds, pairs.words[rows]
            found += zip(*(each.tolist() for each in columns), strict=True)
        return found, Candidates._make(map(np.concatenate, zip(*markers, strict=True))), scores

    def predict(self, document: Document, words: Words) -> Document:
        """The document with its signals and secondary edges. `words` must have their states."""
        found, markers, scores = self.score(document, words)
        owners: dict[int, tuple[float, int]] = {}  # of each marker's word, the likeliest node
        for node, word, fit in zip(*(each.tolist() for each in markers[:3]), strict=True):
            owners[word] = max(owners.get(word, (fit, node)), (fit, node))
        edges = self.edges.predict(document.nodes, markers) if self.edges and owners else {}
        signals, orphans, secondary = [], [], list[Edge]()
        for marker in _markers_among(sorted(owners), scores):
            spans = _spans(document.text, words, marker)
            if shown := [edges[word] for word in marker if word in edges]:
                orphans.append(Signal("orphan", "orphan", spans, edge=len(secondary)))
                secondary.append(shown[0])
            else:
                signals.append(Signal("dm", "dm", spans, owners[marker[0]][1]))
        for (node, kind), members in groupby(sorted(found), lambda each: each[:2]):
            spans = _spans(document.text, words, [word for _, _, word in members if word >= 0])
            type, subtype = self.subtypes[kind]
            signals.append(Signal(type, subtype, spans, node))
        signals.sort(key=lambda own: own.node or 0)
        return replace(document, signals=(*signals, *orphans), secondary=tuple(secondary))

    @cached_property
    def _label_rows(self) -> dict[tuple[Any, ...], int]:
        return {label: row for row, label in enumerate(self.labels, 1)}


def _markers_among(words: list[int], scores: Array) -> list[list[int]]:
    """Neighbours are one marker, such as `so that`, unless the second begins its own."""
    markers: list[list[int]] = []
    for word in words:
        if markers and markers[-1][-1] == word - 1 and scores[word, BEGINS] < 0:
            markers[-1].append(word)
        else:
            markers.append([word])
    return markers


def _spans(text: str, words: Words, indices: list[int]) -> tuple[Range, ...]:
    """Neighbours share a span. Marks such as `**` around a word are left out."""
    spans: list[Range] = []
    for before, index in zip([-2, *indices], indices, strict=False):
        start, limit = words.starts[index : index + 2].tolist()
        found = _WORD.search(text, start, limit)
        start, end = found.span() if found else (start, start + 1)
        spans.append(Range(spans.pop().start if before == index - 1 else start, end))
    return tuple(spans)

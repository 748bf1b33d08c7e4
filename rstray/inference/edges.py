"""Predicting secondary edges: a marker that does not fit its node's relation may show a second.

Such an edge joins the node's two children, as over half of GUM's do.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from rstray.core.signals import Edge, Range
from rstray.core.tree import Node
from rstray.inference.algebra import product, read_head, write_head
from rstray.inference.backend import Array

Kind = tuple[str, bool]  # a relation, and whether its source is the right child
_LEAST_CONFIDENCE = 0.15
# The head learns from trees that the parser has been trained on. Edges over others are less sure.
_UNSEEN_ODDS = 0.6
_FLOOR = -8.0  # log-odds below this are all alike


class Candidates(NamedTuple):
    """Pairs of a node and a word of a marker."""

    nodes: Array
    words: Array
    fits: Array  # the log-odds that the word marks the node's own relation
    states: Array

    def features(self, tree: Sequence[Node]) -> Array:
        """Beside the states: the word's fit, that of the node's best marker, and its confidence."""
        fits, best = np.maximum(self.fits, _FLOOR), np.full(len(tree), _FLOOR)
        np.maximum.at(best, self.nodes, fits)
        sure = [2 * (tree[node].confidence or 0.7) for node in self.nodes.tolist()]
        columns = [self.states, fits / 3, best[self.nodes] / 3, sure]
        return np.column_stack(columns).astype(np.float32)


@dataclass(frozen=True)
class EdgeHead:
    weights: Mapping[str, Any]
    kinds: Sequence[Kind]

    @classmethod
    def read(cls, path: Path) -> Self:
        weights, kinds = read_head(path)
        return cls(weights, [*map(tuple, kinds)])

    def write(self, path: Path) -> None:
        write_head(path, self.weights, self.kinds)

    def hidden(self, features: Any) -> Any:
        return (product(features, self.weights["in"]) + self.weights["in bias"]).clip(min=0)

    def scores(self, hidden: Any) -> Any:
        """The log-odds of each kind of edge against none."""
        return product(hidden, self.weights["out"]) + self.weights["out bias"]

    def predict(self, tree: Sequence[Node], found: Candidates) -> dict[int, Edge]:
        """At most one edge for a node, under the word that shows it."""
        odds = _UNSEEN_ODDS * np.exp(self.scores(self.hidden(found.features(tree))))
        chances = odds.max(1) / (1 + odds.sum(1))
        best: dict[Node, tuple[int, Edge]] = {}
        for row in sorted(np.flatnonzero(chances >= _LEAST_CONFIDENCE), key=chances.__getitem__):
            node, (relation, from_right) = tree[found.nodes[row]], self.kinds[odds[row].argmax()]
            if relation != node.relation:
                source, target = map(Range._make, node.children[:: -1 if from_right else 1])
                edge = Edge(source, target, relation, round(float(chances[row]), 3))
                best[node] = int(found.words[row]), edge
        return dict(best.values())

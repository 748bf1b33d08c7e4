"""From the heads' scores to a tree.

Departure from Yu et al. 2022, who take the best move at each step: we draw several trees from the
model and keep the one, among all that their nodes can form, with the most expected
correct nodes (minimum Bayes risk). That share of the vote also gives each node its confidence.
"""

import operator
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import chain, cycle

import numpy as np

from rstray.core.inventory import Label
from rstray.core.transitions import Bracket, Stack, shift_reduce, top_down, view
from rstray.core.tree import Extent, Node
from rstray.inference.backend import Array
from rstray.inference.manifest import Manifest
from rstray.inference.structure import NO_CONSTRAINTS, Constraints
from rstray.inference.tokens import changes

Scorer = Callable[[Array], list[Array]]
_BATCH = 512


def decode(
    edu_count: int,
    scorers: Mapping[str, Scorer],
    manifest: Manifest,
    constraints: Constraints = NO_CONSTRAINTS,
    corpus: str = "",
) -> tuple[Node, ...]:
    samples = manifest.decoding.samples if edu_count > 2 else 1  # two EDUs have only one tree
    trees = [
        tree
        for name, sample in {"move": _sample_moves, "split": _sample_splits}.items()
        if name in scorers
        for tree in sample(edu_count, scorers[name], samples, constraints.subtrees)
    ]
    votes = Counter(chain.from_iterable(trees))
    brackets = sorted(votes, key=lambda b: (b[2] - b[0], b))  # children first, and spans together
    table = np.array(brackets, np.int64)
    shares = np.array([votes[bracket] / len(trees) for bracket in brackets], np.float32)
    chances, inventory = _score(scorers["label"], table), manifest.inventory_of(corpus)
    if manifest.inventories:  # the head's softmax is over them all
        chances = chances[:, manifest.label_rows(corpus)] + 1e-30
        chances /= chances.sum(1, keepdims=True)
    if constraints.satellites or constraints.labels:
        chances = _constrained(chances, table, inventory.labels, constraints)
    # The chance that a span is in the tree with a label, however it is split.
    new_span = changes(table[:, 0]) | changes(table[:, 2])
    chances = np.add.reduceat(chances * shares[:, None], np.flatnonzero(new_span))
    span_of = (np.cumsum(new_span) - 1).tolist()
    labels, gains = chances.argmax(1).tolist(), chances.max(1).astype(float)
    confidences = calibrate(gains, *inventory.calibration).round(3).tolist()

    best = {(edu, edu + 1): (0.0, 0, 0) for edu in range(edu_count)}  # total, split, span's row
    for (start, split, end), row, gain in zip(
        brackets, span_of, gains[span_of].tolist(), strict=True
    ):
        total = gain + best[start, split][0] + best[split, end][0]
        if total > best.get((start, end), (-1.0,))[0]:
            best[start, end] = total, split, row
    nodes, pending = [], [(0, edu_count)]
    while pending:
        start, end = pending.pop()
        if end - start > 1:
            _, split, row = best[start, end]
            nuclearity, relation = inventory.labels[labels[row]]
            nodes.append(Node(start, split, end, nuclearity, relation, confidences[row]))
            pending += [(split, end), (start, split)]
    return tuple(nodes)


def _constrained(
    chances: Array, brackets: Array, labels: Sequence[Label], constraints: Constraints
) -> Array:
    """The labels' chances, once the document's structure has ruled some out."""
    starts, splits, ends = brackets.T
    left = (splits - starts == 1) & np.isin(starts, constraints.satellites)
    right = (ends - splits == 1) & np.isin(splits, constraints.satellites)
    nuclearities = np.array([label.nuclearity for label in labels])
    for rows, wanted in ((left & ~right, "SN"), (right & ~left, "NS")):
        if wanted in nuclearities:
            chances[rows] = (chances[rows] + 1e-9) * (nuclearities == wanted)
    for row, (start, split, _) in enumerate(brackets.tolist()):
        if (label := constraints.labels.get((start, split))) in labels:
            chances[row] = np.arange(len(labels)) == labels.index(label)
    return chances


def log_odds(chances: Array) -> Array:
    chances = np.clip(chances, 5e-4, 1 - 5e-4)
    return np.asarray(np.log(chances / (1 - chances)))


def calibrate(chances: Array, slope: float, intercept: float) -> Array:
    return np.asarray(1 / (1 + np.exp(-slope * log_odds(chances) - intercept)))


def _score(scorer: Scorer, runs: Array) -> Array:
    return np.concatenate([scorer(runs[at : at + _BATCH])[0] for at in range(0, len(runs), _BATCH)])


def _sample_moves(
    edu_count: int, move: Scorer, samples: int, subtrees: Sequence[Extent]
) -> list[list[Bracket]]:
    scores: dict[tuple[int, ...], float] = {}  # the runs mostly meet the same states
    thresholds = cycle(_thresholds(samples))

    def choose(stacks: list[Stack]) -> list[bool]:
        views = list(map(view, stacks))
        if new := [state for state in dict.fromkeys(views) if state not in scores]:
            scores.update(zip(new, move(np.array(new, np.int64))[0][:, 0].tolist(), strict=True))
        return list(map(operator.gt, map(scores.__getitem__, views), next(thresholds)))

    return shift_reduce(edu_count, choose, samples, subtrees)


def _sample_splits(
    edu_count: int, split: Scorer, samples: int, subtrees: Sequence[Extent]
) -> list[list[Bracket]]:
    running_totals: dict[tuple[int, int], Array] = {}  # of the chances of each span's splits
    random = np.random.RandomState(0)
    depths = np.zeros(edu_count + 1)  # how many of the subtrees each boundary is inside
    for start, end in subtrees:
        depths[start + 1 : end] += 1

    def choose(spans: list[tuple[int, int]]) -> list[int]:
        if new := [span for span in dict.fromkeys(spans) if span not in running_totals]:
            starts, ends = np.array(new, np.int64).T
            sizes = ends - starts - 1
            cuts = np.concatenate([np.arange(start + 1, end) for start, end in new])
            table = np.stack([starts.repeat(sizes), cuts, ends.repeat(sizes)], 1)
            scores = np.split(_score(split, table)[:, 0], sizes.cumsum()[:-1])
            for span, odds in zip(new, scores, strict=True):
                inside = depths[span[0] + 1 : span[1]]
                odds = np.where(inside == inside.min(), odds, -np.inf)
                weights = np.exp(odds - odds.max()) if samples > 1 else odds == odds.max()
                running_totals[span] = weights.cumsum()
        picks = {}
        for span, runs in Counter(spans).items():  # the runs that ask take even quantiles
            draws = (random.permutation(runs) + 1 - random.random_sample()) / runs
            totals = running_totals[span]
            picks[span] = iter((span[0] + 1 + totals.searchsorted(draws * totals[-1])).tolist())
        return [next(picks[span]) for span in spans]

    return top_down(edu_count, choose, samples)


@cache
def _thresholds(samples: int) -> list[list[float]]:
    """Rows of logistic quantiles in fixed shuffled orders: the draws are even, and repeatable.

    One sample gets the threshold 0, which is the paper's greedy decoder.
    """
    quantiles = log_odds((np.arange(samples) + 0.5) / samples)
    shuffler = np.random.RandomState(0)  # whose stream, unlike a Generator's, never changes
    return [shuffler.permutation(quantiles).tolist() for _ in range(509)]

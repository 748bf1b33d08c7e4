"""Fitting the head that finds signals, on a frozen model and a treebank that has them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from rstray.core.signals import MARKER_TYPES
from rstray.document import Document
from rstray.inference import signals
from rstray.inference.parser import Parser
from rstray.inference.signals import BEGINS, DM, MARKER, Pairs, SignalHead, Words
from rstray.training.edge_head import fit_edge_head

_HIDDEN, _VOCABULARY = 96, 800
_EPOCHS, _LEAST_STEPS, _RATE, _DROPOUT = 12, 300, 5e-3, 0.15


class _Example(NamedTuple):
    words: Words
    word_targets: Tensor
    pairs: list[tuple[Pairs, Tensor]]


def fit_signal_head(parser: Parser, train: Sequence[Document]) -> SignalHead | None:
    """Without signals in the treebank, there is no head."""
    if not (train := [document for document in train if document.signals]):
        return None
    has_edges = any(document.secondary for document in train)
    words, own_trees = [], []
    for document in train:
        scan = parser.scan(document, keep_edus=True)
        words.append(Words.of(document, scan.tokens, scan.vectors))
        if has_edges:
            own_trees.append(parser.build(parser.read(scan)))
    head = _fitted(_blank(train, words), train, words)
    if not has_edges:
        return head
    examples = (
        (gold, tree, head.with_states(own))
        for gold, parsed, own in zip(train, own_trees, words, strict=True)
        for tree in (gold, parsed)
    )
    return replace(head, edges=fit_edge_head(head, examples))


def _blank(train: Sequence[Document], words: Sequence[Words]) -> SignalHead:
    kinds = {s[:2] for d in train for s in d.signals if s.type not in MARKER_TYPES}
    labels = sorted({(node.nuclearity, node.relation) for d in train for node in d.nodes})
    ids = Counter(np.concatenate([own.ids for own in words]).tolist())
    vocabulary = np.array(sorted(id for id, _ in ids.most_common(_VOCABULARY)), np.int32)
    subtypes, generator = [("dm", "dm"), *sorted(kinds)], torch.Generator().manual_seed(0)
    shapes = {
        "in": (words[0].states.shape[1], _HIDDEN),
        "word": (1 + len(vocabulary), _HIDDEN),
        "role": (signals.ROLES, _HIDDEN),
        "label": (1 + len(labels), _HIDDEN),
        "size": (signals.SIZES, _HIDDEN),
        "word out": (_HIDDEN, 2),
        "pair out": (_HIDDEN, len(subtypes)),
    }
    weights = {
        name: 0.05 * torch.randn(shape, generator=generator) for name, shape in shapes.items()
    }
    weights |= {
        f"{name} bias": torch.full(shapes[f"{name} out"][1:], -4.0) for name in ("word", "pair")
    }
    return SignalHead(weights, vocabulary, subtypes, labels)


def _example(head: SignalHead, document: Document, words: Words) -> _Example:
    targets, wanted = torch.zeros(len(words.ids), 2), dict[tuple[int, int], list[int]]()
    for signal in document.signals:
        own = words.within(signal.spans)
        if is_marker := signal.type in MARKER_TYPES:
            targets[own, MARKER], targets[own[:1], BEGINS] = 1, 1
        if signal.node is not None:
            column = DM if is_marker else head.subtypes.index(signal[:2])
            for word in own if signal.spans else [-1]:
                wanted.setdefault((signal.node, word), []).append(column)
    pairs = []
    for offset, found in head.pairs(document, words):
        answers = np.zeros((len(found.nodes), len(head.subtypes)), bool)
        for row, key in enumerate(
            zip((found.nodes + offset).tolist(), found.words.tolist(), strict=True)
        ):
            if key in wanted:
                answers[row, wanted[key]] = True
        pairs.append((found, torch.from_numpy(answers)))
    return _Example(words._replace(states=torch.from_numpy(words.states)), targets, pairs)


@torch.enable_grad()
def _fitted(head: SignalHead, train: Sequence[Document], words: Sequence[Words]) -> SignalHead:
    examples = [_example(head, *both) for both in zip(train, words, strict=True)]
    steps, random = max(_LEAST_STEPS, _EPOCHS * len(examples)), np.random.default_rng(0)
    optimiser = torch.optim.AdamW(
        [w.requires_grad_() for w in head.weights.values()], _RATE, weight_decay=0.1
    )
    order = np.concatenate(
        [random.permutation(len(examples)) for _ in range(-(-steps // len(examples)))]
    )
    for step, index in enumerate(order):
        optimiser.param_groups[0]["lr"] = _RATE * (1 - step / len(order))
        _loss(head, examples[index], random).backward()
        optimiser.step()
        optimiser.zero_grad()
    return replace(head, weights={name: w.detach().numpy() for name, w in head.weights.items()})


def _loss(head: SignalHead, example: _Example, random: np.random.Generator) -> Tensor:
    vectors = example.words.states
    kept = torch.from_numpy(random.random(vectors.shape, np.float32) > _DROPOUT)
    states = head.with_states(example.words._replace(states=vectors * kept / (1 - _DROPOUT))).states
    scores, targets = head.word_scores(states), example.word_targets
    losses = F.binary_cross_entropy_with_logits(scores, targets, reduction="none")
    loss = 3 * losses[:, MARKER].sum() + (losses[:, BEGINS] * targets[:, MARKER]).sum()
    for pairs, answers in example.pairs:
        found = head.pair_scores(head.pair_states(states, pairs))
        loss = loss + F.binary_cross_entropy_with_logits(found, answers.float(), reduction="sum")
    return loss / 1000

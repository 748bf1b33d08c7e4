"""The parsing task: segmentation, moves, labels and top-down splits, learnt together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from rstray.analysis import metrics
from rstray.core.transitions import Oracle, Stack, shift_reduce, view
from rstray.document import Document
from rstray.inference.backend import Array
from rstray.inference.tokens import Joint, Tokens, edu_counts, edu_token_ranges
from rstray.models.heads import Heads
from rstray.models.model import Model
from rstray.training.calibration import calibrated
from rstray.training.deferred import Deferred
from rstray.training.folder import keep_model
from rstray.training.loop import Scores
from rstray.training.recipes import Optimisation
from rstray.training.sentence_head import fit_sentence_head
from rstray.training.signal_head import fit_signal_head

DocumentOutputs = tuple[Tokens, Tensor, Tensor]  # tokens, EDU vectors and boundary log-odds

_DETOUR_RATE = 0.12  # the share of a detour's moves that go against the oracle
_SENTENCE_DOCUMENTS = 30  # on which the sentence head is fitted
_SIGNAL_DOCUMENTS = 200
_BOUNDARY_WEIGHT = 5.0  # most tokens are easy, so their mean loss is small


@dataclass(frozen=True)
class Decisions:
    """The questions that a tree puts to the heads, with its own answers."""

    views: Tensor  # [V, 4] stacks
    reduces: Tensor  # [V] 1 to reduce, 0 to shift
    brackets: Tensor  # [B, 3] nodes to label
    labels: Tensor  # [B]
    splits: Tensor  # [S, 3] every way to split each node's span
    split_nodes: Tensor  # [S] the node that each belongs to
    true_splits: Tensor  # [S] whether it is the node's own
    label_rows: slice  # the label head's outputs for the tree's inventory

    def answers(self, heads: Heads, edus: Tensor, counts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The log-odds of each reduce, and the log-probabilities of each label and split."""
        edus = heads.context(edus, counts)
        splits = heads.split.score(edus, counts, self.splits)[:, 0]
        blank = splits.new_zeros(len(edus))
        peaks = blank.scatter_reduce(0, self.split_nodes, splits, "amax", include_self=False)
        splits = splits - peaks.detach()[self.split_nodes]
        totals = blank.index_add(0, self.split_nodes, splits.exp())
        return (
            heads.move.score(edus, counts, self.views)[:, 0],
            heads.label.score(edus, counts, self.brackets)[:, self.label_rows].log_softmax(1),
            splits - totals[self.split_nodes].log(),
        )


class ParsingTask:
    def __init__(
        self,
        model: Model,
        train: Sequence[Document],
        dev: Sequence[Document],
        settings: Optimisation,
    ) -> None:
        self._sentence_sample = train[:: 1 + len(train) // _SENTENCE_DOCUMENTS]
        self._signal_sample = train[:: 1 + len(train) // _SIGNAL_DOCUMENTS]
        self.model, self.network = model, model.network
        self.dev, self.settings = dev, settings
        self.tensor = model.network.encoder.tensor
        self._predictions: list[metrics.Pair] = []

    def loss(self, example: Any, random: np.random.Generator) -> Deferred[Tensor]:
        return self.gold_loss(example, random)

    def gold_loss(
        self, example: Document, random: np.random.Generator, corpus: str = ""
    ) -> Deferred[Tensor]:
        def finish(encoded: DocumentOutputs) -> Tensor:
            tokens, edus, logits = encoded
            if corpus:
                logits = logits[:, list(self.model.manifest.corpora).index(corpus)]
            loss = boundary_loss(logits, tokens.joints, edu_starts(example, tokens))
            if not example.nodes:
                return loss
            asked = self.decisions(example, random, corpus)
            counts = self.tensor(edu_counts(example))
            moves, labels, splits = asked.answers(self.network.heads, edus, counts)
            return loss + tree_loss(
                (moves, labels, splits),
                (asked.reduces, F.one_hot(asked.labels, labels.shape[1]), asked.true_splits),
                len(example.nodes),
            )

        return self.encode(example, random).then(finish)

    def score(self) -> tuple[float, Scores]:
        self._predictions = list(zip(self.dev, self.model.parser().pipe(self.dev), strict=True))
        scores = metrics.score(self._predictions)
        return scores["full_fine"], scores

    def keep(self, scores: Scores, out: str, *, trained: bool) -> None:
        changes: dict[str, Any] = {"scores": {"dev": scores}}
        model = self.model
        if trained:  # what was fitted to other weights no longer holds
            changes |= self.calibrations()
            changes["sentence_head"] = fit_sentence_head(self.model.parser(), self._sentence_sample)
            head = fit_signal_head(model.parser(), self._signal_sample)
            model = replace(model, signal_head=head)
        keep_model(model, out, **changes)

    def calibrations(self) -> dict[str, Any]:
        """The manifest's inventories, calibrated on the predictions that were last scored."""
        return {"inventory": calibrated(self.model.manifest.inventory, self._predictions)}

    def label_indices(self, document: Document, corpus: str = "") -> list[int]:
        """Of each node's label, within the corpus's inventory."""
        labels = self.model.manifest.inventory_of(corpus).labels
        return [labels.index((node.nuclearity, node.relation)) for node in document.nodes]

    def encode(self, document: Document, random: np.random.Generator) -> Deferred[DocumentOutputs]:
        splitter = self.model.splitter
        tokens = splitter.tokens(document.text, blocks=document.blocks)
        own, ranges = splitter.edu_windows(
            tokens, edu_token_ranges(document, tokens), self.model.manifest.architecture.encoding
        )

        def finish(vectors: Tensor, logits: Tensor) -> DocumentOutputs:
            running = len(tokens.ids)
            edus = self.network.pooler(vectors[running:] if own else vectors, self.tensor(ranges))
            return tokens, edus, logits[:running]

        return Deferred([*splitter.windows(tokens, random), *own], finish)

    def decisions(
        self, document: Document, random: np.random.Generator, corpus: str = ""
    ) -> Decisions:
        """Replay the tree, once faithfully and then with wrong moves, and record the oracle."""
        oracle, nodes = Oracle(document.nodes), document.nodes
        views, reduces, brackets = [], [], []

        def choose(stacks: list[Stack]) -> list[bool]:
            [stack] = stacks
            if (best := oracle(stack)) is None:
                return [random.random() < 0.5]
            views.append(view(stack))
            reduces.append(best)
            return [best != (random.random() < error_rate)]

        label_of = dict(
            zip((n.extent for n in nodes), self.label_indices(document, corpus), strict=True)
        )
        for error_rate in [0, *[_DETOUR_RATE] * self.settings.detours]:  # noqa: B007
            [tree] = shift_reduce(len(document.edus), choose)
            brackets += [(a, split, b) for a, split, b in tree if (a, b) in label_of]
        splits = [
            (node.start, split, node.end, index, split == node.split)
            for index, node in enumerate(nodes)
            for split in range(node.start + 1, node.end)
        ]
        table = self.tensor(splits)
        return Decisions(
            views=self.tensor(views).reshape(-1, 4),
            reduces=self.tensor(reduces, torch.float32),
            brackets=self.tensor(brackets),
            labels=self.tensor([label_of[start, end] for start, _, end in brackets]),
            splits=table[:, :3],
            split_nodes=table[:, 3],
            true_splits=table[:, 4],
            label_rows=self.model.manifest.label_rows(corpus),
        )


def edu_starts(document: Document, tokens: Tokens) -> Array:
    """Whether each token starts an EDU."""
    return np.isin(tokens.starts, [edu.start for edu in document.edus])


def boundary_loss(logits: Tensor, joints: Array, targets: Array) -> Tensor:
    """Only where there is a choice: not inside a word, nor at a paragraph's start."""
    free = torch.from_numpy((joints != Joint.INSIDE) & (joints != Joint.PARAGRAPH))
    wanted = torch.from_numpy(targets).to(logits)
    losses = F.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    return _BOUNDARY_WEIGHT * _mean(losses[free])


def tree_loss(answers: Sequence[Tensor], targets: Sequence[Tensor], node_count: int) -> Tensor:
    """Cross-entropy of `Decisions.answers` against target probabilities, hard or soft."""
    (moves, labels, splits), (reduces, true_labels, true_splits) = answers, targets
    return (
        2 * _mean(F.binary_cross_entropy_with_logits(moves, reduces, reduction="none"))
        - (labels * true_labels).sum(1).mean()
        - (splits * true_splits).sum() / node_count
    )


def _mean(losses: Tensor) -> Tensor:
    return losses.sum() / max(1, len(losses))

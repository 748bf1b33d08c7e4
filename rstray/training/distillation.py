"""The distillation task: a student learns from a treebank and from its teacher's notes.

The student starts with its teacher's heads. It learns to give the teacher's EDU vectors, and the
teacher's probabilities for every boundary, move, label and split, even when the text that it sees
has been perturbed.
"""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from rstray.core.document import Document
from rstray.formats.batches import batches
from rstray.inference.tokens import edu_counts
from rstray.models.model import Model
from rstray.training.parsing import ParsingTask, tree_loss
from rstray.training.perturbation import perturb
from rstray.training.settings import Optimisation
from rstray.training.teaching import recall

_STEP_CHARACTERS = 2500  # short passages share a step
_VECTOR_WEIGHT = 4.0


class DistillationTask(ParsingTask):
    def __init__(
        self,
        student: Model,
        gold: Sequence[Document],
        taught: Sequence[Document],
        dev: Sequence[Document],
        settings: Optimisation,
    ) -> None:
        """`student` must hold the teacher's heads, of which a frozen copy is kept."""
        super().__init__(student, gold, dev, settings)
        self._steps = list(batches(taught, _STEP_CHARACTERS, len(taught)))
        self._teacher = copy.deepcopy(student.network.heads).eval().requires_grad_(False)

    def epoch(self, number: int) -> Sequence[Any]:
        return [*self._steps, *self.train]

    def loss(self, example: Any, random: np.random.Generator) -> Tensor:
        if isinstance(example, Document):
            return super().loss(perturb(example, random), random)
        total = sum(len(passage.edus) for passage in example)
        return torch.stack([self._imitate(p, random) * len(p.edus) / total for p in example]).sum()

    def _imitate(self, passage: Document, random: np.random.Generator) -> Tensor:
        vectors, offsets, log_odds = recall(passage)
        wanted = self.tensor(vectors, torch.float32)
        seen = perturb(passage, random)
        tokens, edus, logits = self.encode(seen, random)
        # Each of the teacher's gaps falls to the student's first token at or after it.
        solid = tokens.solid
        at = solid[np.minimum(np.searchsorted(tokens.starts[solid], offsets), len(solid) - 1)]
        boundaries = np.zeros(len(tokens.ids))
        np.maximum.at(boundaries, at, 1 / (1 + np.exp(-log_odds)))
        loss = self.boundary_loss(tokens, logits, boundaries)
        loss = loss + _VECTOR_WEIGHT * F.mse_loss(edus, wanted)
        if passage.nodes:
            asked = self.decisions(passage, random)
            moves, labels, splits = asked.answers(
                self._teacher, wanted, self.tensor(edu_counts(passage))
            )
            answers = asked.answers(self.network.heads, edus, self.tensor(edu_counts(seen)))
            targets = moves.sigmoid(), labels.exp(), splits.exp()
            loss = loss + tree_loss(answers, targets, len(passage.nodes))
        return loss

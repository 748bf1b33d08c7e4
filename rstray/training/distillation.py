"""The distillation task: a student learns from a treebank and from its teacher's notes.

The student starts with its teacher's heads. It learns to give the teacher's EDU vectors, and the
teacher's probabilities for every boundary, move, label and split, even when the text that it sees
has been perturbed.
"""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from rstray.core.document import Document
from rstray.core.errors import UsageError
from rstray.formats import reading
from rstray.formats.batches import batches
from rstray.inference.manifest import Manifest
from rstray.inference.tokens import edu_counts
from rstray.loading import locate
from rstray.models.model import Model
from rstray.training import runs
from rstray.training.course import Block, Stream
from rstray.training.loop import Run
from rstray.training.parsing import ParsingTask, boundary_loss, tree_loss
from rstray.training.perturbation import perturb
from rstray.training.settings import Distillation, Optimisation, ParserRecipe
from rstray.training.teaching import LABELS, lessons, recall

_BLOCK_BYTES = 8 << 20
_VECTOR_WEIGHT = 4.0


class DistillationTask(ParsingTask):
    def __init__(self, student: Model, dev: Sequence[Document], settings: Optimisation) -> None:
        """`student` must hold the teacher's heads, of which a frozen copy is kept."""
        super().__init__(student, dev, settings)
        self._teacher = copy.deepcopy(student.network.heads).eval().requires_grad_(False)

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
        loss = boundary_loss(logits, tokens.joints, boundaries)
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


def student_run(recipe: ParserRecipe, settings: Distillation, **identity: Any) -> Run:
    """The run can start once the teacher's notes are in its folder, under `LABELS`."""
    train, dev = runs.read_trees(recipe)
    teacher = Manifest.read(locate(settings.teacher))
    if strange := set(runs.labels_of(train)) - set(teacher.labels):
        raise UsageError(f"the teacher does not know the treebank's label {min(strange)}")
    manifest = runs.describe(recipe, train, teacher.labels)

    def task(device: str) -> DistillationTask:
        model = runs.initial_model(recipe, manifest, device)
        for name in ("width", "linear_heads"):
            if getattr(model.manifest.architecture, name) != (
                wanted := getattr(teacher.architecture, name)
            ):
                raise UsageError(f"the student needs its teacher's {name}, {wanted}")
        model.adopt_heads(locate(settings.teacher))
        return DistillationTask(model, dev, recipe.optimisation)

    def blocks(stream: Stream) -> list[Block]:
        """Each has some of the notes, and its share of the treebank."""
        sources, _ = reading.find_sources([folder.path(LABELS)])
        groups = list(batches(sources, _BLOCK_BYTES, len(sources), lambda s: s.file.size))
        gold = [(train * settings.gold_repeats)[i :: len(groups)] for i in range(len(groups))]
        sizes = stream(lambda group: len(lessons(group, [])), groups)
        return [
            Block(size + len(own), partial(lessons, group, own))
            for group, own, size in zip(groups, gold, sizes, strict=True)
        ]

    identity = vars(replace(settings, teacher=teacher.fingerprint)) | identity
    folder = runs.claim_parser(recipe, [*train, *dev], **identity)
    return Run(folder, recipe.optimisation, task, blocks)

"""The distillation task: a student learns from a treebank and from its teacher's targets.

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

from rstray.core.errors import UsageError
from rstray.core.inventory import Inventory
from rstray.document import Document
from rstray.formats.sources import all_sources, group_by_size
from rstray.inference.manifest import Kind, Manifest
from rstray.inference.tokens import edu_counts
from rstray.loading import locate
from rstray.models.model import Model
from rstray.training.deferred import Deferred, weighted_sum
from rstray.training.examples.perturbation import perturb
from rstray.training.examples.targets import LABELS, read_examples, read_targets
from rstray.training.folder import begun_with
from rstray.training.loop import Run
from rstray.training.recipes import DistillationRecipe, Optimisation
from rstray.training.sampler import Partition, Stream
from rstray.training.tasks import setup
from rstray.training.tasks.parsing import DocumentOutputs, ParsingTask, boundary_loss, tree_loss

_PARTITION_BYTES = 8 << 20
_VECTOR_WEIGHT = 4.0


class DistillationTask(ParsingTask):
    def __init__(
        self,
        student: Model,
        train: Sequence[Document],
        dev: Sequence[Document],
        settings: Optimisation,
    ) -> None:
        """`student` must hold the teacher's heads, of which a frozen copy is kept."""
        super().__init__(student, train, dev, settings)
        self._teacher = copy.deepcopy(student.network.heads).eval().requires_grad_(False)

    def loss(self, example: Any, random: np.random.Generator) -> Deferred[Tensor]:
        if isinstance(example, Document):
            return super().loss(perturb(example, random), random)
        total = sum(len(passage.edus) for passage in example)
        losses = []
        for passage in example:
            seen = perturb(passage, random)
            losses.append(
                self.encode(seen, random).then(partial(self._imitate, passage, seen, random))
            )
        return weighted_sum(losses, [len(passage.edus) / total for passage in example])

    def _imitate(
        self,
        passage: Document,
        seen: Document,
        random: np.random.Generator,
        encoded: DocumentOutputs,
    ) -> Tensor:
        vectors, offsets, log_odds = read_targets(passage)
        wanted = self.tensor(vectors, torch.float32)
        tokens, edus, logits = encoded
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


def student_run(recipe: DistillationRecipe) -> Run:
    """The run can start once the teacher's targets are in its folder, under `LABELS`."""
    train, dev = setup.read_trees(recipe)
    settings = recipe.distillation
    teacher = Manifest.read(locate(settings.teacher))
    if strange := set(setup.inventory_of(train).labels) - set(teacher.inventory.labels):
        raise UsageError(f"the teacher does not know the treebank's label {tuple(min(strange))}")
    inventory = Inventory(teacher.inventory.labels)
    manifest = replace(setup.describe(recipe, train, Kind.PARSER), inventory=inventory)

    def task(device: str) -> DistillationTask:
        model = setup.initial_parser(recipe, manifest)
        setup.prepare(model.network, recipe, device)
        for name in ("width", "linear_heads"):
            wanted = getattr(teacher.architecture, name)
            if getattr(model.manifest.architecture, name) != wanted:
                raise UsageError(f"the student needs its teacher's {name}, {wanted}")
        model.adopt_heads(locate(settings.teacher))
        return DistillationTask(model, train, dev, recipe.optimisation)

    def partitions(stream: Stream) -> list[Partition]:
        """Each has some of the targets, and its share of the treebank."""
        sources = all_sources([folder.path(LABELS)])
        groups = group_by_size(sources, _PARTITION_BYTES)
        gold = [(train * settings.gold_repeats)[i :: len(groups)] for i in range(len(groups))]
        sizes = stream(lambda group: len(read_examples(group, [])), groups)
        return [
            Partition(size + len(own), partial(read_examples, group, own))
            for group, own, size in zip(groups, gold, sizes, strict=True)
        ]

    fingerprint = teacher.fingerprint_like((begun_with(recipe.out) or {}).get("teacher"))
    text = sorted(f"{source.id}:{source.file.size}" for source in all_sources(recipe.text))
    identity = vars(replace(settings, teacher=fingerprint))
    folder = setup.claim_parser(recipe, [*train, *dev], **identity, text=text)
    return Run(folder, recipe.resolved, task, partitions)

"""From a recipe to a run that trains a parser, or fine-tunes one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from rstray.document import Document
from rstray.inference.manifest import Kind
from rstray.inference.tokens import edu_counts
from rstray.training.folder import begun_with
from rstray.training.loop import Run, Scores
from rstray.training.recipes import ParserRecipe
from rstray.training.sampler import Partition
from rstray.training.tasks import setup
from rstray.training.tasks.parsing import ParsingTask

_TUNING_DEV = 3  # documents, which judge whether to keep the starting model
_FITTED_DOCUMENTS = 40
_RIDGE = 3.0  # pulls a new label's weights towards zero, so that one node teaches little


class _TuningTask(ParsingTask):
    def score(self) -> tuple[float, Scores]:
        """On a few dev documents Full alone is mostly chance, so segmentation counts too."""
        _, scores = super().score()
        return scores["full_fine"] + scores["seg"], scores


def parser_run(recipe: ParserRecipe) -> Run:
    # A run from before this setting goes on as it began: its new labels replaced the model's.
    earlier_release = "replace_labels" not in (begun_with(recipe.out) or ["replace_labels"])
    tuning = bool(recipe.start) and not earlier_release
    train, dev = setup.read_trees(recipe, _TUNING_DEV if tuning else 1)
    inventory = setup.inventory_of(train)
    manifest = replace(setup.describe(recipe, train, Kind.PARSER), inventory=inventory)

    def task(device: str) -> ParsingTask:
        model = setup.initial_parser(recipe, manifest)
        known = model.manifest.inventory
        new = [label for label in inventory.labels if label not in known.labels]
        if recipe.replace_labels or (earlier_release and new):
            model.relabel(inventory)
        elif new:
            model.relabel(known.extended(inventory))
        setup.prepare(model.network, recipe, device)
        task = (_TuningTask if tuning else ParsingTask)(model, train, dev, recipe.optimisation)
        if new:
            _fit_labels(task, train, list(map(model.manifest.inventory.labels.index, new)))
        return task

    documents = [*train, *dev]
    folder = setup.claim_parser(recipe, documents, replace_labels=recipe.replace_labels)
    return Run(folder, recipe.resolved, task, lambda _: [Partition.of(train)], tuning)


def _fit_labels(task: ParsingTask, train: Sequence[Document], rows: list[int]) -> None:
    """Give new labels their first weights, by logistic regression with all else frozen.

    Rates that are gentle enough for the rest of the model would never teach them.
    """
    output = task.network.heads.label.output
    features, labels = _label_features(task, train)
    features = F.pad(features - (centre := features.mean(0)), (0, 1), value=1.0)
    scores = output(features[:, :-1] + centre).detach()
    weights = torch.zeros(len(rows), features.shape[1], device=scores.device, requires_grad=True)
    optimiser = torch.optim.LBFGS([weights], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        logits = scores.index_copy(1, task.tensor(rows), features @ weights.T)
        value = F.cross_entropy(logits, labels, reduction="sum")
        value = value + _RIDGE * weights[:, :-1].square().sum() + 0.01 * weights.square().sum()
        value.backward()
        return value

    optimiser.step(loss)
    slopes, intercepts = weights.detach()[:, :-1], weights.detach()[:, -1]
    output.weight.data[rows], output.bias.data[rows] = slopes, intercepts - slopes @ centre


@torch.no_grad()
def _label_features(task: ParsingTask, train: Sequence[Document]) -> tuple[Tensor, Tensor]:
    """What the label head's last layer sees of each gold node, and the node's label."""
    heads, random = task.network.eval().heads, np.random.default_rng(0)
    features, labels = [], []
    hook = heads.label.output.register_forward_pre_hook(lambda _, seen: features.append(seen[0]))
    with hook:
        for document in [each for each in train if each.nodes][:_FITTED_DOCUMENTS]:
            _, edus, _ = task.encode(document, random)
            counts = task.tensor(edu_counts(document))
            brackets = task.tensor([(n.start, n.split, n.end) for n in document.nodes])
            heads.label.score(heads.context(edus, counts), counts, brackets)
            labels += [task.label_index[n.nuclearity, n.relation] for n in document.nodes]
    return torch.cat(features), task.tensor(labels)

"""First weights for the labels that a starting model lacks."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from rstray.core.inventory import Label
from rstray.document import Document
from rstray.inference.tokens import edu_counts
from rstray.training.tasks.parsing import ParsingTask

_FITTED_DOCUMENTS = 40
_RIDGE = 3.0  # pulls a new label's weights towards zero, so that one node teaches little


def fit_labels(
    task: ParsingTask, train: Sequence[Document], new: Sequence[Label], corpus: str = ""
) -> None:
    """Logistic regression with all else frozen.

    Rates that are gentle enough for the rest of the model would never teach them.
    """
    output, manifest = task.network.heads.label.output, task.model.manifest
    own, rows = manifest.label_rows(corpus), [*map(manifest.inventory_of(corpus).labels.index, new)]
    features, labels = _label_features(task, train, corpus)
    features = F.pad(features - (centre := features.mean(0)), (0, 1), value=1.0)
    scores = output(features[:, :-1] + centre).detach()[:, own]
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
    output.weight.data[own][rows], output.bias.data[own][rows] = (
        slopes,
        intercepts - slopes @ centre,
    )


@torch.no_grad()
def _label_features(
    task: ParsingTask, train: Sequence[Document], corpus: str
) -> tuple[Tensor, Tensor]:
    """What the label head's last layer sees of each gold node, and the node's label."""
    heads, random = task.network.eval().heads, np.random.default_rng(0)
    features, labels = [], []
    hook = heads.label.output.register_forward_pre_hook(lambda _, seen: features.append(seen[0]))
    with hook:
        for document in [each for each in train if each.nodes][:_FITTED_DOCUMENTS]:
            _, edus, _ = task.encode(document, random).run(task.network.encoder)
            counts = task.tensor(edu_counts(document))
            brackets = task.tensor([(n.start, n.split, n.end) for n in document.nodes])
            heads.label.score(heads.context(edus, counts), counts, brackets)
            labels += task.label_indices(document, corpus)
    return torch.cat(features), task.tensor(labels)

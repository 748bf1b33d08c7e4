"""The mean of several models' weights."""

from collections.abc import Sequence

import torch

from rstray.core.errors import UsageError
from rstray.models.model import Model

_LEAST_LIKENESS = 0.5  # layers from different random starts have a cosine near 0


def average(models: Sequence[Model]) -> Model:
    """The last model, with the mean weights in the place of its own."""
    *others, last = models
    if not all(_related(other, last) for other in others):
        raise UsageError("only stages of one training, with the same labels, can be averaged")
    weights = [model.own_weights() for model in models]
    mean = {name: torch.stack([own[name] for own in weights]).mean(0) for name in weights[-1]}
    last.network.load_state_dict(mean, strict=False)
    return last


def _related(one: Model, other: Model) -> bool:
    kinds = [
        (
            m.manifest.architecture,
            m.manifest.labels,
            m.manifest.corpora,
            m.splitter.tokenizer.get_vocab(),
        )
        for m in (one, other)
    ]
    layers = (model.network.encoder.project.weight.flatten() for model in (one, other))
    return kinds[0] == kinds[1] and bool(
        torch.dot(*(w / w.norm() for w in layers)) > _LEAST_LIKENESS
    )

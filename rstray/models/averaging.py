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
        raise UsageError(
            "only models that were trained one from another, with the same labels, can be averaged"
        )
    if others:
        weights = [model.own_weights() for model in models]
        mean = {name: sum(own[name] for own in weights) / len(models) for name in weights[-1]}
        last.network.load_state_dict(mean, strict=False)
    return last


def _related(*pair: Model) -> bool:
    one, other = (
        (m.manifest.architecture, m.manifest.all_labels, m.splitter.tokenizer.get_vocab())
        for m in pair
    )
    if one != other or pair[0].manifest.corpora != pair[1].manifest.corpora:
        return False
    first, second = (model.network.encoder.project.weight.flatten() for model in pair)
    return bool(torch.cosine_similarity(first, second, 0) > _LEAST_LIKENESS)

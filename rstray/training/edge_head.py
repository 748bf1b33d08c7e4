"""Fitting the head that finds secondary edges, above a finished signal head."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch.nn import functional as F

from rstray.document import Document
from rstray.inference.edges import Candidates, EdgeHead, Kind
from rstray.inference.signals import SignalHead, Words

_HIDDEN, _STEPS, _BATCH, _RATE, _DROPOUT = 64, 1500, 512, 1e-2, 0.25


@torch.enable_grad()
def fit_edge_head(
    head: SignalHead, examples: Iterable[tuple[Document, Document, Words]]
) -> EdgeHead | None:
    """Each example is a gold document, a tree over its EDUs, and its words with their states."""
    rows, answers = [], list[Kind | None]()
    for gold, tree, words in examples:
        if tree.nodes:
            found = head.score(tree, words)[1]
            rows.append(found.features(tree.nodes))
            answers += _answers(gold, tree, words, found)
    if not (kinds := sorted({kind for kind in answers if kind})):
        return None
    features = torch.from_numpy(np.concatenate(rows))
    targets = torch.tensor([1 + kinds.index(kind) if kind else 0 for kind in answers])
    random = torch.Generator().manual_seed(0)
    weights = {
        "in": 0.05 * torch.randn(features.shape[1], _HIDDEN, generator=random),
        "in bias": torch.zeros(_HIDDEN),
        "out": 0.05 * torch.randn(_HIDDEN, len(kinds), generator=random),
        "out bias": torch.full([len(kinds)], -6.0),
    }
    optimiser = torch.optim.AdamW([w.requires_grad_() for w in weights.values()], weight_decay=0.1)
    edges = EdgeHead(weights, kinds)

    def dropped(values: torch.Tensor) -> torch.Tensor:
        return values * (torch.rand(values.shape, generator=random) > _DROPOUT) / (1 - _DROPOUT)

    steps = min(_STEPS, 200 + len(targets) // 10)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = _RATE * (1 - step / steps)
        batch = torch.randint(len(targets), [min(_BATCH, 8 * len(targets))], generator=random)
        scores = edges.scores(dropped(edges.hidden(dropped(features[batch]))))
        F.cross_entropy(F.pad(scores, (1, 0)), targets[batch]).backward()
        optimiser.step()
        optimiser.zero_grad()
    return EdgeHead({name: weight.detach().numpy() for name, weight in weights.items()}, kinds)


def _answers(
    gold: Document, tree: Document, words: Words, found: Candidates
) -> Iterator[Kind | None]:
    """For each candidate, the gold edge between its node's children that its word signals."""
    shown = {}
    for signal in gold.signals:
        if signal.edge is not None:
            source, target, relation, _ = gold.secondary[signal.edge]
            for word in words.within(signal.spans):
                shown[min(source, target), max(source, target), word] = relation, source > target
    for node, word in zip(found.nodes.tolist(), found.words.tolist(), strict=True):
        yield shown.get((*tree.nodes[node].children, word))

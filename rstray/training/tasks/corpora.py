"""One parser from several treebanks: shared layers, and outputs for each (Braud et al. 2017).

Each treebank has its own boundary output. Those with the first one's relations share its labels.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
from torch import Tensor

from rstray.analysis import metrics
from rstray.core.inventory import Inventory
from rstray.document import Document
from rstray.formats.treebanks.splits import Corpora, corpora
from rstray.inference.manifest import Kind
from rstray.models.model import Model
from rstray.streams import batches
from rstray.training.calibration import calibrated
from rstray.training.deferred import Deferred, weighted_sum
from rstray.training.examples.detokenising import detokenised
from rstray.training.examples.perturbation import one_paragraph, perturb
from rstray.training.folder import CHECKPOINT
from rstray.training.loop import Run, Scores
from rstray.training.recipes import Optimisation, ParserRecipe
from rstray.training.sampler import Partition
from rstray.training.tasks import setup
from rstray.training.tasks.new_labels import fit_labels
from rstray.training.tasks.parsing import ParsingTask

Example = tuple[str, Sequence[Document]]
_EXAMPLE_CHARACTERS = 2000  # short documents share an example
_DETOKENISED_SHARE = 0.5


class CorporaTask(ParsingTask):
    def __init__(self, model: Model, train: Corpora, dev: Corpora, settings: Optimisation) -> None:
        super().__init__(model, _pooled(train), [], settings)
        self._dev, self._pairs = dev, dict[str, list[metrics.Pair]]()

    def loss(self, example: Example, random: np.random.Generator) -> Deferred[Tensor]:
        corpus, documents = example
        if random.random() < _DETOKENISED_SHARE:
            documents = list(map(detokenised, documents))
        losses = [self.gold_loss(perturb(each, random), random, corpus) for each in documents]
        return weighted_sum(losses, [1 / len(losses)] * len(losses))

    def score(self) -> tuple[float, Scores]:
        """Each dev corpus counts the same, whatever its size."""
        scores = {}
        for name, dev in self._dev.items():
            parser = self.model.parser(corpus=name if name in self.model.manifest.corpora else "")
            self._pairs[name] = list(zip(dev, parser.pipe(dev), strict=True))
            scores[name] = metrics.score(self._pairs[name])
        means = {key: fmean(own[key] for own in scores.values()) for key in metrics.METRICS}
        each = {f"{n} {key}": own[key] for n, own in scores.items() for key in ("seg", "full_fine")}
        return means["full_fine"], {key: round(mean, 1) for key, mean in means.items()} | each

    def calibrations(self) -> dict[str, Any]:
        manifest, pairs = self.model.manifest, self._pairs
        usual = [pair for name in pairs if name not in manifest.inventories for pair in pairs[name]]
        return {
            "inventory": calibrated(manifest.inventory, usual),
            "inventories": {
                name: calibrated(inventory, pairs.get(name, []))
                for name, inventory in manifest.inventories.items()
            },
        }


def corpora_run(recipe: ParserRecipe) -> Run:
    train, dev = corpora(recipe.train, recipe.dev, rst_dt=recipe.rst_dt)
    if recipe.no_paragraphs:
        train = {name: list(map(one_paragraph, own)) for name, own in train.items()}
    languages = {name: setup.language_of(own) for name, own in train.items()}
    spoken = recipe.languages or ",".join(sorted({*languages.values()}))
    default, others = _inventories(train)
    manifest = setup.describe(replace(recipe, languages=spoken), _pooled(train), Kind.PARSER)
    manifest = replace(manifest, corpora=languages, inventory=default, inventories=others)

    def task(device: str) -> CorporaTask:
        model = setup.initial_parser(recipe, manifest)
        before = model.manifest
        known = {name: before.inventories.get(name, before.inventory) for name in ("", *others)}
        keeps_labels = recipe.start and not recipe.replace_labels
        model.relabel(before.inventory.extended(default) if keeps_labels else default, others)
        setup.prepare(model.network, recipe, device)
        task = CorporaTask(model, train, dev, recipe.optimisation)
        for name, documents in () if folder.has(CHECKPOINT) else train.items():
            own = name if name in others else ""
            if new := [
                x for x in setup.inventory_of(documents).labels if x not in known[own].labels
            ]:
                fit_labels(task, documents, new, name)
                known[own] = known[own].extended(Inventory(tuple(new)))
        return task

    folder = setup.claim_parser(
        recipe,
        [*_pooled(train), *_pooled(dev)],
        replace_labels=recipe.replace_labels,
        corpora=list(train),
    )
    return Run(folder, recipe.resolved, task, lambda _: [Partition.of(_examples(train))])


def _inventories(train: Corpora) -> tuple[Inventory, dict[str, Inventory]]:
    """The default inventory, and those of the corpora that have other relations."""
    found = {name: setup.inventory_of(documents) for name, documents in train.items()}
    default, others = next(iter(found.values())), {}
    for name, inventory in found.items():
        if inventory.relations <= default.relations:
            default = default.extended(inventory)
        else:
            others[name] = inventory
    return default, others


def _examples(train: Corpora) -> list[Example]:
    """A corpus a quarter as large as the largest comes twice in an epoch, and so on."""
    sizes = {name: sum(len(document.edus) for document in own) for name, own in train.items()}
    return [
        (name, batch)
        for name, own in train.items()
        for _ in range(min(3, round(math.sqrt(max(sizes.values()) / sizes[name]))))
        for batch in batches(own, _EXAMPLE_CHARACTERS, len(own))
    ]


def _pooled(groups: Corpora) -> list[Document]:
    return [document for documents in groups.values() for document in documents]

"""The segmentation task: shared layers, and an output for each corpus (Braud et al. 2017)."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from rstray.analysis import metrics
from rstray.document import Document
from rstray.formats.treebanks.splits import corpora
from rstray.inference.manifest import Kind
from rstray.models.model import Model
from rstray.streams import batches
from rstray.training.deferred import Deferred
from rstray.training.folder import keep_model
from rstray.training.loop import Run, Scores
from rstray.training.recipes import BILSTM, SegmenterRecipe
from rstray.training.sampler import Partition
from rstray.training.tasks.parsing import boundary_loss, edu_starts
from rstray.training.tasks.setup import claim, continued, describe, language_of, prepare
from rstray.training.tasks.words import word_model

_EXAMPLE_CHARACTERS = 1000  # short documents share an example
_UNTAGGED_SHARE = 0.25  # of documents are shown without their tags, as raw text will be


class SegmentationTask:
    def __init__(self, model: Model, dev: Mapping[str, Sequence[Document]]) -> None:
        self.model, self.network, self._dev = model, model.network, dev

    def loss(
        self, example: tuple[int, Sequence[Document]], random: np.random.Generator
    ) -> Deferred[Tensor]:
        (corpus, documents), splitter = example, self.model.splitter
        tagged = random.random() > _UNTAGGED_SHARE
        texts = [splitter.tokens(d.text, d.tokens if tagged else (), d.blocks) for d in documents]
        windows = [window for tokens in texts for window in splitter.windows(tokens, random)]
        joints = np.concatenate([tokens.joints for tokens in texts])
        starts = np.concatenate([edu_starts(*pair) for pair in zip(documents, texts, strict=True)])
        return Deferred(windows, lambda _, logits: boundary_loss(logits[:, corpus], joints, starts))

    def score(self) -> tuple[float, Scores]:
        """Each dev corpus counts the same, whatever its size."""
        scores = {}
        for name, dev in self._dev.items():
            parser = self.model.parser(corpus=name if name in self.model.manifest.corpora else "")
            pairs = zip(dev, parser.pipe(dev, tree=False), strict=True)
            scores[name] = metrics.score(pairs)["seg"]
        figure = fmean(scores.values())
        return figure, {"seg": round(figure, 1)} | (scores if len(scores) > 1 else {})

    def keep(self, scores: Scores, out: str, *, trained: bool) -> None:
        keep_model(self.model, out, scores={"dev": scores}, sentence_head=())


def segmenter_run(recipe: SegmenterRecipe) -> Run:
    words = recipe.word_model
    train, dev = corpora(recipe.train, recipe.dev, rst_dt=recipe.rst_dt)
    documents = [document for corpus in train.values() for document in corpus]
    languages = {name: language_of(corpus) for name, corpus in train.items()}
    # A language that only dev has is one that the model is meant for.
    spoken = ",".join(sorted({*languages.values(), *map(language_of, dev.values())}))
    manifest = describe(
        replace(recipe, languages=recipe.languages or spoken), documents, Kind.SEGMENTER
    )
    manifest = replace(manifest, corpora=languages)
    examples = [
        (index, batch)
        for index, corpus in enumerate(train.values())
        for batch in batches(corpus, _EXAMPLE_CHARACTERS, len(corpus))
    ]

    def task(device: str) -> SegmentationTask:
        torch.manual_seed(recipe.optimisation.seed)
        if recipe.start:
            model = continued(recipe, manifest)
        elif recipe.architecture.encoder == BILSTM:
            model = word_model(manifest, documents, words)
        else:
            model = Model.create(manifest)
        prepare(model.network, recipe, device)
        return SegmentationTask(model, dev)

    everything = [*documents, *(document for corpus in dev.values() for document in corpus)]
    folder = claim(
        recipe, everything, words, task="segmenter", corpora=list(train), start=recipe.start or None
    )
    return Run(folder, recipe.resolved, task, lambda _: [Partition.of(examples)])

"""Next EDU prediction (Yu et al. 2022, section 2.1): do two EDUs follow each other?"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from torch import nn

from rstray.training.deferred import Deferred
from rstray.training.examples.articles import Corpus
from rstray.training.examples.pairs import Triple, Triples
from rstray.training.loop import Run
from rstray.training.recipes import NepRecipe
from rstray.training.tasks.pretraining import Answers, PretrainingTask, claim


class NepTask(PretrainingTask):
    def make_head(self) -> nn.Module:
        return nn.Linear(self.shape.width, 2)  # equation 1

    def classify(
        self, example: Sequence[Triple], random: np.random.Generator | None
    ) -> Deferred[Answers]:
        windows = []
        for triple in example:
            edu, *partners = [(self.splitter.tokens(text), slice(None)) for text in triple]
            windows += [self.splitter.summary_window([edu, partner]) for partner in partners]
        classes = self.network.encoder.tensor([1, 0] * len(example))
        return Deferred(windows, lambda vectors, _: (self.head(vectors), classes))


def nep_run(settings: NepRecipe) -> Run:
    settings = replace(settings, architecture=replace(settings.architecture, encoding="biedu"))
    corpus, examples = Corpus.find(settings), Triples(settings.task)
    held_out, dev = corpus.held_out(examples)
    make = partial(NepTask, settings, dev)
    partitions = partial(corpus.partitions, examples, held_out)
    return Run(claim(corpus, "nep", settings.task), settings.resolved, make, partitions)

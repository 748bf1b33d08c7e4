"""Next EDU prediction (Yu et al. 2022, section 2.1): do two EDUs follow each other?"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from torch import Tensor, nn

from rstray.training.examples.articles import Corpus
from rstray.training.examples.pairs import Triple, Triples
from rstray.training.loop import Run
from rstray.training.recipes import NepRecipe
from rstray.training.tasks.pretraining import PretrainingTask, claim


class NepTask(PretrainingTask):
    def make_head(self) -> nn.Module:
        return nn.Linear(self.shape.width, 2)  # equation 1

    def classify(
        self, example: Sequence[Triple], random: np.random.Generator | None
    ) -> tuple[Tensor, Tensor]:
        windows = []
        for triple in example:
            edu, *partners = [(self.splitter.tokens(text), slice(None)) for text in triple]
            windows += [self.splitter.summary_window([edu, partner]) for partner in partners]
        encoder = self.network.encoder
        return self.head(encoder.encode(windows)[0]), encoder.tensor([1, 0] * len(example))


def nep_run(settings: NepRecipe) -> Run:
    settings = replace(settings, architecture=replace(settings.architecture, encoding="biedu"))
    corpus, examples = Corpus.find(settings), Triples(settings.task)
    held_out, dev = corpus.held_out(examples)
    make = partial(NepTask, settings, dev)
    partitions = partial(corpus.partitions, examples, held_out)
    return Run(claim(corpus, "nep", settings.task), settings.resolved, make, partitions)

"""Discourse marker prediction (Yu et al. 2022, section 2.2): which word opened this EDU?"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from torch import Tensor, nn

from rstray import storage
from rstray.analysis.markers import FIRST_WORD, Markers
from rstray.core.errors import UsageError
from rstray.formats.text import decode
from rstray.inference.tokens import Tokens, edu_counts, edu_token_ranges
from rstray.models.encoders import mask_token_id
from rstray.models.heads import Context, EduPooler
from rstray.training.deferred import Deferred
from rstray.training.examples.articles import Corpus
from rstray.training.examples.clozes import Cloze, Clozes, random_words
from rstray.training.loop import Run
from rstray.training.recipes import DmpRecipe, Pretraining
from rstray.training.tasks.pretraining import Answers, PretrainingTask, claim


class _MarkerHead(nn.Module):
    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.pooler, self.context = EduPooler(width), Context(width)
        self.output = nn.Linear(width, classes)  # equation 2

    def forward(self, vectors: Tensor, ranges: Tensor, counts: Tensor, edus: Tensor) -> Tensor:
        scores: Tensor = self.output(self.context(self.pooler(vectors, ranges), counts)[edus])
        return scores


class DmpTask(PretrainingTask):
    def __init__(self, settings: Pretraining, classes: int, dev: Sequence[Cloze], device: str):
        self._classes = classes
        super().__init__(settings, dev, device)
        self._mask = mask_token_id(self.shape.encoder)

    def make_head(self) -> nn.Module:
        return _MarkerHead(self.shape.width, self._classes)

    def masked(self, example: Cloze) -> Tokens:
        tokens = self.splitter.tokens(example.passage.text)
        places = np.searchsorted(tokens.starts[tokens.solid], example.offsets, "right") - 1
        ids = tokens.ids.copy()
        ids[tokens.solid[places]] = self._mask
        return replace(tokens, ids=ids)

    def classify(self, example: Cloze, random: np.random.Generator | None) -> Deferred[Answers]:
        encoder, tokens = self.network.encoder, self.masked(example)
        own, ranges = self.splitter.edu_windows(
            tokens, edu_token_ranges(example.passage, tokens), self.shape.encoding
        )
        rest = [*map(encoder.tensor, (ranges, edu_counts(example.passage), example.edus))]
        return Deferred(
            own or self.splitter.windows(tokens, random),
            lambda vectors, _: (self.head(vectors, *rest), encoder.tensor(example.words)),
        )


def dmp_run(settings: DmpRecipe) -> Run:
    task, corpus, markers = settings.task, Corpus.find(settings), Markers()
    if task.markers:
        markers = Markers(decode(storage.read(task.markers)).splitlines())
        if not markers.phrases or not all(map(FIRST_WORD.match, markers.phrases)):
            raise UsageError(f"{task.markers} must have one marker a line, each of words")
    examples = Clozes(markers, task.edus)
    if task.random_words:
        words = random_words(corpus, examples.words, settings.optimisation.seed)
        examples = Clozes(Markers(words), task.edus)
    held_out, dev = corpus.held_out(examples)
    folder = claim(corpus, "dmp", task, phrases=examples.markers.phrases)
    make = partial(DmpTask, settings, len(examples.words), dev)
    return Run(folder, settings.resolved, make, partial(corpus.partitions, examples, held_out))

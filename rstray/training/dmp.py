"""Discourse marker prediction (Yu et al. 2022, section 2.2): which word opened this EDU?"""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn

from rstray import storage
from rstray.core.document import Document, edus_from_starts
from rstray.core.errors import UsageError
from rstray.core.markers import FIRST_WORD, Markers
from rstray.formats.text import read_text
from rstray.inference.backend import Array
from rstray.inference.tokens import Tokens, edu_counts, edu_token_ranges
from rstray.models.encoders import mask_token_id
from rstray.models.heads import Context, EduPooler
from rstray.training.loop import Run
from rstray.training.pretraining import Corpus, PretrainingTask
from rstray.training.settings import MaskedMarkers, Pretraining

_CONTROL_ARTICLES = 200  # from which the control's words are drawn


class Cloze(NamedTuple):
    """A passage in which the same letter stands for each hidden word.

    It is tokenised as it stands, so neither the number of subwords nor a neighbouring token can
    give a word away.
    """

    passage: Document
    edus: list[int]
    offsets: list[int]
    words: list[int]


@dataclass(frozen=True)
class Clozes:
    markers: Markers
    most_edus: int

    @property
    def words(self) -> list[str]:
        """The classes: of a marker of several words, only the first is masked."""
        return sorted({_first_word(phrase) for phrase in self.markers.phrases})

    def count(self, article: Document) -> int:
        return sum(1 for _ in self._clozes(article))

    def size(self, counts: Array) -> int:
        return int(counts.sum())

    def draw(self, articles: Sequence[Document], random: np.random.Generator) -> list[Cloze]:
        return [cloze for article in articles for cloze in self._clozes(article)]

    def _clozes(self, article: Document) -> Iterator[Cloze]:
        classes = {word: index for index, word in enumerate(self.words)}
        ends = [*(edu.start for edu in article.edus[1:]), None]
        texts = [article.text[edu.start : end] for edu, end in zip(article.edus, ends, strict=True)]
        passages = -(-len(texts) // self.most_edus)
        for indices in np.array_split(np.arange(len(texts)), passages):
            text, starts, hidden = "", [], []
            for edu, piece in enumerate(texts[index] for index in indices):
                starts.append(len(text))
                found = FIRST_WORD.match(piece)
                if found and found[1].lower() in classes and self.markers.open(piece):
                    hidden.append((edu, len(text) + found.start(1), classes[found[1].lower()]))
                    letter = "A" if found[1][0].isupper() else "a"
                    piece = piece[: found.start(1)] + letter + piece[found.end() :]
                text += piece
            if hidden:
                passage = Document(text=text, edus=edus_from_starts(text, starts))
                yield Cloze(passage, *map(list, zip(*hidden, strict=True)))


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

    def classify(self, example: Cloze, random: np.random.Generator | None) -> tuple[Tensor, Tensor]:
        encoder, tokens = self.network.encoder, self.masked(example)
        vectors, ranges = self.splitter.edu_tokens(
            tokens,
            edu_token_ranges(example.passage, tokens),
            self.shape.encoding,
            lambda windows: encoder.encode(windows)[0],
            lambda: encoder.encode(self.splitter.windows(tokens, random))[0],
        )
        rest = map(encoder.tensor, (ranges, edu_counts(example.passage), example.edus))
        return self.head(vectors, *rest), encoder.tensor(example.words)


def dmp_run(settings: Pretraining, task: MaskedMarkers) -> Run:
    corpus, markers = Corpus.find(settings), Markers()
    if task.markers:
        markers = Markers(read_text(io.BytesIO(storage.read(task.markers))).splitlines())
        if not markers.phrases or not all(map(FIRST_WORD.match, markers.phrases)):
            raise UsageError(f"{task.markers} must have one marker a line, each of words")
    examples = Clozes(markers, task.edus)
    if task.random_words:
        words = _random_words(corpus, examples.words, settings.optimisation.seed)
        examples = Clozes(Markers(words), task.edus)
    held_out, dev = corpus.held_out(examples)
    folder = corpus.claim("dmp", task, phrases=examples.markers.phrases)
    make = partial(DmpTask, settings, len(examples.words), dev)
    return Run(folder, settings.optimisation, make, partial(corpus.blocks, examples, held_out))


def _random_words(corpus: Corpus, marker_words: Sequence[str], seed: int) -> list[str]:
    """Table 7's control: as many other words, drawn by how often they open an EDU."""
    articles = islice(corpus.articles(), _CONTROL_ARTICLES)
    counts = Counter(_first_word(edu) for article in articles for edu in article.edu_texts)
    words = sorted(counts.keys() - {*marker_words, ""})
    if not words:
        raise UsageError("the corpus has no EDU that opens with another word than a marker")
    chances = np.array([counts[word] for word in words], float)
    size, random = min(len(words), len(marker_words)), np.random.default_rng([seed, 4])
    return [words[i] for i in random.choice(len(words), size, False, chances / chances.sum())]


def _first_word(text: str) -> str:
    return found[1].lower() if (found := FIRST_WORD.match(text)) else ""

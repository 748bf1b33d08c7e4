"""The examples of discourse marker prediction: passages with words to fill in."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from rstray.analysis.markers import FIRST_WORD, Markers
from rstray.core.errors import UsageError
from rstray.core.record import edus_from_starts
from rstray.document import Document
from rstray.inference.backend import Array
from rstray.training.examples.articles import Corpus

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


def random_words(corpus: Corpus, marker_words: Sequence[str], seed: int) -> list[str]:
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

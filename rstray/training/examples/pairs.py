"""The examples of next EDU prediction: true and false pairs of EDUs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rstray.document import Document
from rstray.inference.backend import Array
from rstray.training.recipes import NextEdu


class Triple(NamedTuple):
    """One true pair and one false, so that the first EDU says nothing of which is which."""

    edu: str
    following: str
    other: str


@dataclass(frozen=True)
class Triples:
    settings: NextEdu

    def count(self, article: Document) -> int:
        return len(self._choices(article))

    def size(self, counts: Array) -> int:
        if self.settings.negatives == "articles" and len(counts) < 2:
            return 0
        return -(-int(counts.sum()) // (self.settings.pairs // 2))

    def draw(self, articles: Sequence[Document], random: np.random.Generator) -> list[list[Triple]]:
        texts, triples = [article.edu_texts for article in articles], []
        if self.settings.negatives == "articles" and len(articles) < 2:
            return []
        for number, (article, edus) in enumerate(zip(articles, texts, strict=True)):
            for edu, *bounds in self._choices(article).tolist():
                if self.settings.negatives == "articles":
                    others = texts[(number + random.integers(1, len(texts))) % len(texts)]
                    other = others[random.integers(len(others))]
                else:
                    low, gap_start, gap_end, high = bounds
                    place = random.integers(low, high - (gap_end - gap_start))
                    other = edus[place + (gap_end - gap_start) * (place >= gap_start)]
                triples.append(Triple(edus[edu], edus[edu + 1], other))
        order, size = random.permutation(len(triples)), self.settings.pairs // 2
        return [[triples[i] for i in order[at : at + size]] for at in range(0, len(order), size)]

    def _choices(self, article: Document) -> Array:
        """A row for each EDU that has a next one and a false partner, by table 5's strategies.

        It holds the EDU, and where the partner may be: from `low` to `high`, outside the gap.
        """
        edu, total = np.arange(len(article.edus) - 1), len(article.edus)
        opens = article.openings()[0]
        sentence = np.cumsum(opens)[:-1]
        starts = np.array([0, *np.flatnonzero(opens), total, total])
        before, start, end, after = (starts[sentence + shift] for shift in (-1, 0, 1, 2))
        nothing = np.zeros_like(edu)
        low, gap_start, gap_end, high = {
            "sentence": (start, edu, edu, end),
            "adjacent-sentences": (before, start, end, after),
            "article": (nothing, start, end, nothing + total),
            "articles": (nothing, nothing, nothing, nothing + total + 3),  # never empty
        }[self.settings.negatives]
        gap_start = np.maximum(np.minimum(gap_start, edu - 1), low)  # neighbours are no partners
        gap_end = np.minimum(np.maximum(gap_end, edu + 2), high)
        rows = np.stack([edu, low, gap_start, gap_end, high], 1)
        return np.asarray(rows[high - low > gap_end - gap_start])

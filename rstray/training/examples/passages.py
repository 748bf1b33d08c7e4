"""Raw text for a teacher to label: passages the size of treebank documents, and lone sentences."""

from collections.abc import Iterator, Sequence

import numpy as np

from rstray.core.layout import paragraph_starts, split_sentences
from rstray.document import Document
from rstray.formats.reading import Reader
from rstray.formats.sources import Source

_WORDS = (250, 900)
_SHORT_SHARE = 0.08  # of paragraphs are also offered alone, whole or as one of their sentences


def sample_passages(sources: Sequence[Source], words: int, seed: int) -> list[Document]:
    """Each file gives an even share of `words`; what a small one lacks, the larger ones add."""
    random, chosen = np.random.default_rng(seed), list[Document]()
    for index, source in enumerate(sorted(sources, key=lambda source: source.file.size)):
        share = words // (len(sources) - index)
        pool: list[tuple[float, int, str]] = []  # the lowest draws so far: a uniform sample
        for item in Reader().read([source]):
            if isinstance(item, Document):
                pool += [(random.random(), len(t.split()), t) for t in _cut(item.text, random)]
            if len(pool) > share // 20 + 1000:
                pool = _lowest(pool, share)
        for _, size, text in _lowest(pool, share):
            chosen.append(Document(id=f"{source.id}:{len(chosen)}", text=text))
            words -= size
    return [chosen[index] for index in random.permutation(len(chosen))]


def _lowest(pool: list[tuple[float, int, str]], words: int) -> list[tuple[float, int, str]]:
    pool = sorted(pool)
    before = np.cumsum([0] + [size for _, size, _ in pool])[:-1]
    return pool[: np.searchsorted(before, words)]


def _cut(text: str, random: np.random.Generator) -> Iterator[str]:
    starts = paragraph_starts(text)
    paragraphs = [text[a:b] for a, b in zip(starts, [*starts[1:], None], strict=False)]
    passage, words_left = "", 0
    for paragraph in paragraphs:
        for piece in split_sentences(paragraph) if len(paragraph) > 4000 else [paragraph]:
            if not passage:
                words_left = int(random.integers(*_WORDS))
            if random.random() < _SHORT_SHARE:
                sentences = split_sentences(piece) if random.random() < 0.7 else [piece]
                yield sentences[random.integers(len(sentences))].strip()
            passage += piece if piece[-1].isspace() else f"{piece} "
            if (words_left := words_left - len(piece.split())) <= 0:
                yield passage.strip()
                passage = ""
    if passage:
        yield passage.strip()

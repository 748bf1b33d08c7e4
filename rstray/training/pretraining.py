"""What NEP and DMP share: a segmented corpus as blocks, and a network that leaves an encoder."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, islice
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rstray.core.document import Document
from rstray.core.errors import UsageError
from rstray.formats import reading
from rstray.formats.batches import batches
from rstray.formats.rows import Columns
from rstray.inference.backend import Array
from rstray.inference.manifest import checksum
from rstray.inference.tokens import Splitter
from rstray.models.encoders import load_tokenizer, load_transformer, save_encoder
from rstray.models.network import Network
from rstray.training.course import Block, Stream
from rstray.training.folder import PRETRAINING, RunFolder, uploading
from rstray.training.loop import Scores
from rstray.training.runs import prepare
from rstray.training.settings import Pretraining

_BLOCK_BYTES = 2 << 20
_DEV_SHARE, _DEV_ARTICLES, _DEV_EXAMPLES = 20, range(2, 41), 40


class Examples(Protocol):
    """How a task gets examples from articles. It travels to Ray Data's tasks."""

    def count(self, article: Document) -> int:
        """What the article has to offer."""

    def size(self, counts: Array) -> int:
        """The number of examples that articles with these counts make together."""

    def draw(self, articles: Sequence[Document], random: np.random.Generator) -> list[Any]: ...


@dataclass(frozen=True)
class Corpus:
    """Segmented articles, in groups of files that each fit in memory."""

    groups: list[list[reading.Source]]
    settings: Pretraining

    @classmethod
    def find(cls, settings: Pretraining) -> "Corpus":
        sources, _ = reading.find_sources(settings.corpus, formats=reading.ANNOTATED)
        groups = batches(sources, _BLOCK_BYTES, len(sources), lambda source: source.file.size)
        corpus = cls(list(groups), settings)
        if next(corpus.articles(), None) is None:
            raise UsageError("the corpus is empty")
        return corpus

    def articles(self) -> Iterator[Document]:
        return (article for group in self.groups for article in _read(group))

    def held_out(self, examples: Examples) -> tuple[int, list[Any]]:
        """How many articles at the corpus's start are kept for dev, and dev's examples."""
        head = list(islice(self.articles(), _DEV_SHARE * _DEV_ARTICLES[-1]))
        random = np.random.default_rng(0)
        for count in range(max(len(head) // _DEV_SHARE, _DEV_ARTICLES[0]), len(head)):
            if dev := examples.draw(head[:count], random):
                return count, [dev[index] for index in random.permutation(len(dev))[:_DEV_EXAMPLES]]
        raise UsageError("the corpus has too few articles with examples to learn and check on")

    def blocks(self, examples: Examples, held_out: int, stream: Stream) -> list[Block]:
        counts = list(stream(partial(_count, examples), self.groups))
        ends = np.cumsum([len(found) for found in counts])
        random = np.random.default_rng([self.settings.optimisation.seed, 3])
        chosen = np.zeros(ends[-1], bool)
        sample = random.permutation(ends[-1] - held_out)[: self.settings.articles or None]
        chosen[held_out + sample] = True
        blocks = [
            Block(examples.size(found[own]), partial(_draw, examples, group, own))
            for group, found, own in zip(self.groups, counts, np.split(chosen, ends), strict=False)
        ]
        if not any(block.size for block in blocks):
            raise UsageError("the corpus has no examples to learn from")
        return blocks

    def claim(self, task: str, *groups: Any, **more: Any) -> RunFolder:
        own = self.settings
        files = [(s.file.name, s.file.size) for group in self.groups for s in group]
        more |= {
            "articles": own.articles,
            "corpus": hashlib.sha256(repr(files).encode()).hexdigest(),
        }
        groups = own.architecture, own.optimisation, *groups
        return RunFolder.claim(own.out, PRETRAINING, *groups, task=task, **more)


def _read(group: Sequence[reading.Source]) -> Iterator[Document]:
    for article in reading.strictly(reading.read_sources(group, Columns(), annotated=True)):
        if article.edus:
            yield replace(article, extra={})
        elif article.text.strip():
            raise UsageError(f"{article.id} has no EDUs: make the corpus with `rstray corpus`")


def _count(examples: Examples, group: Sequence[reading.Source]) -> Array:
    return np.array([examples.count(article) for article in _read(group)], np.int64)


def _draw(
    examples: Examples, group: Sequence[reading.Source], own: Array, random: np.random.Generator
) -> list[Any]:
    return examples.draw(list(compress(_read(group), own)), random)


class PretrainingTask(ABC):
    """A classifier on top of the encoder. Only the encoder is kept."""

    def __init__(self, settings: Pretraining, dev: Sequence[Any], device: str) -> None:
        torch.manual_seed(settings.optimisation.seed)
        self.shape, self._dev = settings.architecture, dev
        if self.shape.lora_rank:
            raise UsageError("pre-training changes the whole encoder: leave out --lora-rank")
        self.splitter = Splitter(load_tokenizer(self.shape.encoder), self.shape.window)
        self.network = Network(load_transformer(self.shape), self.shape, 0)
        self.network.encoder.input_shapes = None  # the encoder's folder has no place for them
        self.head = self.make_head()
        self.network.add_module("head", self.head)
        prepare(self.network, settings, device)

    @abstractmethod
    def make_head(self) -> nn.Module: ...

    @abstractmethod
    def classify(self, example: Any, random: np.random.Generator | None) -> tuple[Tensor, Tensor]:
        """The scores of each of the example's questions, and their true classes."""

    def loss(self, example: Any, random: np.random.Generator) -> Tensor:
        return F.cross_entropy(*self.classify(example, random))

    @torch.no_grad()
    def score(self) -> tuple[float, Scores]:
        found, true = map(torch.cat, zip(*(self.classify(e, None) for e in self._dev), strict=True))
        scores = {
            "accuracy": round(100 * (found.argmax(1) == true).float().mean().item(), 1),
            "majority": round(100 * true.bincount().max().item() / len(true), 1),
        }
        return scores["accuracy"], scores

    def keep(self, scores: Scores, out: str) -> None:
        with uploading(out, PRETRAINING) as draft:
            save_encoder(self.network.encoder.transformer, self.shape.encoder, draft)
            record = {"scores": {"dev": scores}, "weights": checksum(draft / "model.safetensors")}
            (draft / PRETRAINING).write_text(json.dumps(record, indent=1) + "\n")

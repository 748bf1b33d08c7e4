"""What NEP and DMP share: a classifier on the encoder, of which only the encoder is kept."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rstray.core.errors import UsageError
from rstray.inference.tokens import Splitter
from rstray.models.encoders import load_tokenizer, load_transformer, save_encoder
from rstray.models.network import Network
from rstray.storage.hashing import checksum, data_checksum
from rstray.training.deferred import Deferred
from rstray.training.examples.articles import Corpus
from rstray.training.folder import ENCODER_WEIGHTS, PRETRAINING, RunFolder, uploading
from rstray.training.loop import Scores
from rstray.training.recipes import Pretraining
from rstray.training.tasks.setup import prepare

Answers = tuple[Tensor, Tensor]  # the scores of an example's questions, and their true classes


def claim(corpus: Corpus, task: str, *groups: Any, **more: Any) -> RunFolder:
    own = corpus.settings
    sources = dict.fromkeys(source.file for group in corpus.groups for source in group)
    files = [(file.name, file.size) for file in sources]
    more |= {"articles": own.articles, "corpus": data_checksum(files)}
    groups = own.architecture, own.resolved, *groups
    return RunFolder.claim(own.out, PRETRAINING, *groups, task=task, **more)


class PretrainingTask(ABC):
    def __init__(self, settings: Pretraining, dev: Sequence[Any], device: str) -> None:
        torch.manual_seed(settings.optimisation.seed)
        self.shape, self._dev = settings.architecture, dev
        if self.shape.lora_rank:
            raise UsageError("pre-training changes the whole encoder: leave out --lora-rank")
        self.splitter = Splitter(load_tokenizer(self.shape.encoder), self.shape.window)
        self.network = Network(load_transformer(self.shape), self.shape)
        self.network.encoder.input_shapes = None  # the encoder's folder has no place for them
        self.head = self.make_head()
        self.network.add_module("head", self.head)
        prepare(self.network, settings, device)

    @abstractmethod
    def make_head(self) -> nn.Module: ...

    @abstractmethod
    def classify(self, example: Any, random: np.random.Generator | None) -> Deferred[Answers]: ...

    def loss(self, example: Any, random: np.random.Generator) -> Deferred[Tensor]:
        return self.classify(example, random).then(lambda answers: F.cross_entropy(*answers))

    @torch.no_grad()
    def score(self) -> tuple[float, Scores]:
        answers = (self.classify(each, None).run(self.network.encoder) for each in self._dev)
        found, true = map(torch.cat, zip(*answers, strict=True))
        scores = {
            "accuracy": round(100 * (found.argmax(1) == true).float().mean().item(), 1),
            "majority": round(100 * true.bincount().max().item() / len(true), 1),
        }
        return scores["accuracy"], scores

    def keep(self, scores: Scores, out: str, *, trained: bool) -> None:
        with uploading(out, PRETRAINING) as draft:
            save_encoder(self.network.encoder.transformer, self.shape.encoder, draft)
            record = {"scores": {"dev": scores}, "weights": checksum(draft / ENCODER_WEIGHTS)}
            (draft / PRETRAINING).write_text(json.dumps(record, indent=1) + "\n")

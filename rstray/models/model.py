"""A network with its tokenizer and manifest, and their trip to a model folder and back."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from rstray.core.errors import ModelError, UsageError
from rstray.inference.manifest import MANIFEST, TOKENIZER, WEIGHTS, Manifest
from rstray.inference.parser import Parser
from rstray.inference.tokens import Splitter
from rstray.models.encoders import load_tokenizer, load_transformer
from rstray.models.network import Network
from rstray.models.stages import TorchBackend
from rstray.models.weights import halved, restored

_ENCODER_CONFIG = "config.json"


@dataclass
class Model:
    manifest: Manifest
    splitter: Splitter
    network: Network

    @classmethod
    def create(cls, manifest: Manifest) -> Self:
        """New heads on a pretrained encoder."""
        shape = manifest.architecture
        network = Network(
            load_transformer(shape), shape, len(manifest.labels), len(manifest.corpora)
        )
        return cls(manifest, Splitter(load_tokenizer(shape.encoder), shape.window), network)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Open a trained or an exported folder. An adapter's base comes from the hub."""
        manifest = Manifest.read(folder)
        shape = manifest.architecture
        transformer = load_transformer(shape, None if shape.lora_rank else folder)
        network = Network(transformer, shape, len(manifest.labels), len(manifest.corpora))
        model = cls(manifest, Splitter.read(folder / TOKENIZER, shape.window), network)
        weights = restored(load_file(folder / WEIGHTS))
        if misfits := weights.keys() ^ model.own_weights().keys():
            raise ModelError(f"the weights in {folder} do not fit its encoder: {min(misfits)}")
        network.load_state_dict(weights, strict=False)
        return model

    @property
    def device(self) -> torch.device:
        return self.network.encoder.project.weight.device

    def relabel(self, labels: tuple[tuple[str, str], ...]) -> None:
        """Take another inventory. Labels that both have keep what was learnt."""
        scorer, known = self.network.heads.label, self.manifest.labels
        old, scorer.output = scorer.output, nn.Linear(scorer.hidden, len(labels))
        for index, label in enumerate(labels):
            if label in known:
                scorer.output.weight.data[index] = old.weight.data[known.index(label)]
                scorer.output.bias.data[index] = old.bias.data[known.index(label)]
        self.manifest = replace(self.manifest, labels=labels)

    def adopt_heads(self, folder: Path) -> None:
        """Take the heads and labels of another model of the same width."""
        other = Manifest.read(folder)
        self.relabel(other.labels)
        self.manifest = replace(self.manifest, paragraphs=other.paragraphs)
        weights = restored(load_file(folder / WEIGHTS))
        heads = {k.removeprefix("heads."): w for k, w in weights.items() if k.startswith("heads.")}
        self.network.heads.to(self.device).load_state_dict(heads)

    def own_weights(self) -> dict[str, Tensor]:
        """Every weight but those of an adapter's frozen base."""
        adapted = self.manifest.architecture.lora_rank
        return {
            name: weight
            for name, weight in self.network.state_dict().items()
            if not adapted or ".transformer." not in name or ".lora_" in name
        }

    def parser(self, *, any_language: bool = True, corpus: str = "", threads: int = 1) -> Parser:
        """Several `threads` are for a GPU, whose batches they share."""
        self.network.eval()
        backend = TorchBackend(self.network, self.manifest, shared=threads > 1)
        return Parser(
            self.manifest,
            self.splitter,
            backend,
            threads=threads,
            any_language=any_language,
            corpus=corpus,
        )

    def write(self, folder: Path) -> None:
        """Fill an empty folder."""
        self.write_files(folder, halved(self.own_weights()))
        self.manifest.write(folder)

    def write_files(self, folder: Path, weights: Mapping[str, Tensor]) -> None:
        (folder / WEIGHTS).write_bytes(save({k: w.cpu().contiguous() for k, w in weights.items()}))
        self.splitter.tokenizer.save(str(folder / TOKENIZER), pretty=False)
        if not self.manifest.architecture.lora_rank:
            self.network.encoder.transformer.config.to_json_file(folder / _ENCODER_CONFIG)


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """A draft folder that takes the place of `folder` only when it is complete.

    Nothing but a model's own files is ever replaced.
    """
    folder = folder.resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        own = {MANIFEST, *Manifest.read(folder).checksums} if (folder / MANIFEST).exists() else ()
        if not own or any(path.name not in own for path in folder.iterdir()):
            raise UsageError(f"{folder} holds files that are not a model's: choose a new folder")
    draft, old = (folder.with_name(f".{folder.name}.{stage}") for stage in ("draft", "old"))
    try:
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        yield draft
        if folder.exists():
            folder.rename(old)
        draft.rename(folder)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)

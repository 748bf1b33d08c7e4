"""A network with its tokenizer and manifest, and their trip to a model folder and back."""

import bz2
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Self

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from rstray.core.errors import ModelError
from rstray.core.inventory import Inventory
from rstray.inference import base
from rstray.inference.manifest import PACKED_TOKENIZER, TOKENIZER, WEIGHTS, Manifest
from rstray.inference.parser import Parser
from rstray.inference.signals import SignalHead
from rstray.inference.tokens import Splitter
from rstray.models.backend import TorchBackend
from rstray.models.encoders import load_tokenizer, load_transformer
from rstray.models.network import Network
from rstray.models.weights import halved, restored

_LARGE_TOKENIZER = 4 << 20  # bytes


@dataclass
class Model:
    manifest: Manifest
    splitter: Splitter
    network: Network
    signal_head: SignalHead | None = None

    @classmethod
    def create(cls, manifest: Manifest) -> Self:
        """New heads on a pretrained encoder."""
        shape = manifest.architecture
        network = Network.of(manifest, load_transformer(shape))
        if shape.lora_rank:
            manifest = replace(manifest, base=base.pin(shape.encoder))
        return cls(manifest, Splitter(load_tokenizer(shape.encoder), shape.window), network)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Open a trained or an exported folder. An adapter's base comes from the hub."""
        manifest = Manifest.read(folder)
        shape = manifest.architecture
        if not shape.lora_rank:
            transformer = load_transformer(shape, folder, empty=True)
        elif manifest.base:
            transformer = load_transformer(shape, base.fetch(shape.encoder, manifest.base))
        else:  # a folder from before format 3; what is made from it gets pinned
            transformer = load_transformer(shape)
            manifest = replace(manifest, base=base.pin(shape.encoder))
        network = Network.of(manifest, transformer)
        model = cls(manifest, Splitter.read(folder / manifest.tokenizer, shape.window), network)
        model.signal_head = SignalHead.read(folder, manifest)
        weights = restored(load_file(folder / WEIGHTS))
        if misfits := weights.keys() ^ model.own_weights().keys():
            raise ModelError(f"the weights in {folder} do not fit its encoder: {min(misfits)}")
        network.load_state_dict(weights, strict=False)
        return model

    @property
    def device(self) -> torch.device:
        return self.network.encoder.project.weight.device

    def relabel(self, inventory: Inventory, others: Mapping[str, Inventory] = {}) -> None:
        """Take other inventories. A label that the model had keeps what was learnt."""
        before = self.manifest
        self.manifest = after = replace(before, inventory=inventory, inventories=dict(others))
        scorer = self.network.heads.label
        old, scorer.output = scorer.output, nn.Linear(scorer.hidden, len(after.all_labels))
        for corpus in ("", *others):
            known = dict(
                zip(before.all_labels[(rows := before.label_rows(corpus))], count(rows.start))
            )
            for row, label in enumerate(
                after.inventory_of(corpus).labels, after.label_rows(corpus).start
            ):
                if label in known:
                    scorer.output.weight.data[row] = old.weight.data[known[label]]
                    scorer.output.bias.data[row] = old.bias.data[known[label]]

    def set_corpora(self, corpora: Mapping[str, str], language: str = "") -> None:
        """Take a boundary output for each corpus; with none, a single one, for this language.

        Each starts as what the model now does with such text.
        """
        wanted = (corpora or {"": language}).items()
        sources = [self.manifest.boundary_outputs(*each) for each in wanted]
        self.network.encoder.set_outputs(sources, len(corpora))
        self.manifest = replace(self.manifest, corpora=dict(corpora))

    def drop_parser(self) -> None:
        """Keep only what a segmenter has."""
        del self.network.pooler, self.network.heads
        self.signal_head = None
        self.manifest = replace(self.manifest, inventory=Inventory(), inventories={})

    def adopt_heads(self, folder: Path) -> None:
        """Take the heads and labels of another model of the same width."""
        other = Manifest.read(folder)
        self.relabel(replace(self.manifest.inventory, labels=other.inventory.labels))
        self.manifest = replace(self.manifest, paragraphs=other.paragraphs)
        weights = restored(load_file(folder / WEIGHTS))
        heads = {k.removeprefix("heads."): w for k, w in weights.items() if k.startswith("heads.")}
        for name in ("label.output.weight", "label.output.bias"):
            heads[name] = heads[name][other.label_rows("")]
        self.network.heads.to(self.device).load_state_dict(heads)

    def own_weights(self) -> dict[str, Tensor]:
        """Every weight but those of an adapter's frozen base."""
        adapted = self.manifest.architecture.lora_rank
        return {
            name: weight
            for name, weight in self.network.state_dict().items()
            if not adapted or ".transformer." not in name or ".lora_" in name
        }

    def parser(self, corpus: str = "") -> Parser:
        """It runs the whole network where it is, takes any language, and finds no signals."""
        backend = TorchBackend(self.network.eval(), self.manifest)
        return Parser(self.manifest, self.splitter, backend, any_language=True, corpus=corpus)

    def write(self, folder: Path) -> None:
        """Fill an empty folder."""
        self.write_files(folder, halved(self.own_weights()))
        self.manifest.write(folder)

    def write_files(self, folder: Path, weights: Mapping[str, Tensor]) -> None:
        (folder / WEIGHTS).write_bytes(save({k: w.cpu().contiguous() for k, w in weights.items()}))
        if len(tokenizer := self.splitter.tokenizer.to_str().encode()) > _LARGE_TOKENIZER:
            (folder / PACKED_TOKENIZER).write_bytes(bz2.compress(tokenizer))
        else:
            (folder / TOKENIZER).write_bytes(tokenizer)
        if self.signal_head:
            self.signal_head.write(folder)
        if not self.manifest.architecture.lora_rank:
            self.network.encoder.transformer.config.to_json_file(folder / base.CONFIG)

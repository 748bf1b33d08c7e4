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
from rstray.models.encoders import has_fast_bf16, load_tokenizer, load_transformer, pick_device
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
        network = Network(load_transformer(shape), shape, len(manifest.labels))
        return cls(manifest, Splitter(load_tokenizer(shape.encoder), shape.window), network)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Open a trained or an exported folder. An adapter's base comes from the hub."""
        manifest = Manifest.read(folder)
        shape = manifest.architecture
        transformer = load_transformer(shape, None if shape.lora_rank else folder)
        network = Network(transformer, shape, len(manifest.labels))
        model = cls(manifest, Splitter.read(folder / TOKENIZER, shape.window), network)
        weights = restored(load_file(folder / WEIGHTS))
        if misfits := weights.keys() ^ model.own_weights().keys():
            raise ModelError(f"the weights in {folder} do not fit its encoder: {min(misfits)}")
        network.load_state_dict(weights, strict=False)
        return model

    @property
    def device(self) -> torch.device:
        return self.network.encoder.project.weight.device

    def place(self, device_name: str, *, bf16: bool = True) -> None:
        """Move to a device. The encoder computes in bf16 if allowed and the hardware has it."""
        device, encoder = pick_device(device_name), self.network.encoder
        self.network.to(device)
        encoder.bf16 = bf16 and has_fast_bf16(device)
        if device.type == "cpu":  # where the fused kernel is the slower one
            encoder.transformer.set_attn_implementation("eager")
        for module in encoder.transformer.modules():
            if encoder.bf16 and isinstance(module, nn.Linear) and not module.weight.requires_grad:
                module.to(torch.bfloat16)  # once, and not at every step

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

    def parser(self, *, any_language: bool = True) -> Parser:
        self.network.eval()
        return Parser(
            self.manifest, self.splitter, TorchBackend(self.network), any_language=any_language
        )

    def save(self, folder: Path) -> None:
        with replacing(folder) as draft:
            self.write_files(draft, halved(self.own_weights()))
            self.manifest.write(draft)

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

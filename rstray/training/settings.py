"""Training settings. They import no torch, so the command line can list them at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rstray.core.errors import UsageError
from rstray.core.settings import setting
from rstray.inference.manifest import Architecture, Decoding


@dataclass(frozen=True, kw_only=True)
class Optimisation:
    """The settings that steer training."""

    epochs: float = setting(8.0, "passes over the training documents; the last may be partial")
    batch_size: int = setting(1, "documents a step")
    encoder_lr: float = setting(2e-4, "peak learning rate of the encoder or its adapter")
    head_lr: float = setting(1e-3, "peak learning rate of everything else")
    warmup: float = setting(0.06, "share of the steps over which the rates rise")
    weight_decay: float = setting(0.01, "AdamW's weight decay")
    clip: float = setting(1.0, "largest gradient norm")
    dropout: float = setting(0.2, "dropout in the heads")
    encoder_dropout: float = setting(0.1, "dropout on the encoder's hidden states")
    detours: int = setting(
        4, "extra passes through each tree with random wrong moves, to learn to recover"
    )
    seed: int = setting(0, "seed of all randomness")

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            least = 1 if name in ("epochs", "batch_size") else 0
            if value < least:
                raise UsageError(f"{name} must be at least {least}, not {value}")
        if max(self.dropout, self.encoder_dropout, self.warmup) >= 1:
            raise UsageError("dropout, encoder_dropout and warmup must be below 1")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """One training run. The best model so far is always in `out/model`."""

    train: Sequence[str]
    out: Path
    dev: Sequence[str] = ()
    architecture: Architecture = Architecture()
    optimisation: Optimisation = Optimisation()
    start: str = setting("", "fine-tune this model, such as fast, and not a bare encoder")
    samples: int = setting(Decoding.samples, "trees that vote on each result; 1 decodes greedily")
    languages: str = setting("", "language codes, comma-separated (default: detected)")
    credit: str = setting("", "the training data and its makers, for the manifest")
    licence: str = setting("", "the model's licence, for the manifest")
    device: str = setting("auto", "auto, cpu or cuda")
    float32: bool = setting(False, "do not use bf16, even where the hardware has it")


@dataclass(frozen=True, kw_only=True)
class Distillation:
    teacher: str = setting("accurate", "the model that labels the text; an exported one is faster")
    words: int = setting(2_000_000, "words of text to label, shared evenly among the files")
    gold_repeats: int = setting(2, "times that the treebank is seen in each epoch")

    def __post_init__(self) -> None:
        if self.words < 1 or self.gold_repeats < 0:
            raise UsageError("words must be positive, and gold_repeats not negative")

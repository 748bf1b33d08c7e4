"""Recipes: all the settings of a training run. No torch, so that help is shown at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rstray.core.errors import UsageError
from rstray.inference.manifest import Architecture, Decoding
from rstray.settings import check_choices, setting

BILSTM = "bilstm"  # in the place of an encoder's name


@dataclass(frozen=True, kw_only=True)
class Optimisation:
    """The settings that steer training."""

    epochs: float = setting(8.0, "passes over the training data; the last may be partial")
    batch_size: int = setting(
        0, "examples a step, on all workers together (default: a micro-batch each)"
    )
    micro_batch: int = setting(1, "examples that share the encoder's batches; raise it on a GPU")
    encoder_lr: float = setting(2e-4, "peak learning rate of the encoder or its adapter")
    head_lr: float = setting(1e-3, "peak learning rate of everything else")
    warmup: float = setting(0.06, "share of the steps over which the rates rise")
    weight_decay: float = setting(0.01, "AdamW's weight decay")
    clip: float = setting(1.0, "largest gradient norm")
    dropout: float = setting(0.2, "dropout in the heads")
    encoder_dropout: float = setting(0.1, "dropout on the encoder's hidden states")
    detours: int = setting(
        4, "a parser's extra passes through each tree with wrong moves, to learn to recover"
    )
    seed: int = setting(0, "seed of all randomness")
    save_every: int = setting(120, "seconds between checkpoints")

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name in ("epochs", "clip", "micro_batch") and value <= 0:
                raise UsageError(f"{name} must be positive, not {value}")
            if value < 0:
                raise UsageError(f"{name} must not be negative")
        if max(self.dropout, self.encoder_dropout, self.warmup) >= 1:
            raise UsageError("dropout, encoder_dropout and warmup must be below 1")

    @property
    def micro_batches(self) -> int:
        """In a step, on all workers together."""
        return math.ceil(self.batch_size / self.micro_batch)


@dataclass(frozen=True, kw_only=True)
class Hardware:
    """Where a run trains. A run may be resumed on other hardware."""

    workers: int = setting(
        0, "train on this many Ray Train workers with DeepSpeed; 0 needs neither"
    )
    zero: int = setting(2, "DeepSpeed's ZeRO stage", (1, 2, 3))
    device: str = setting("auto", "auto, cpu or cuda")
    threads: int = setting(0, "cores of each worker (default: an even share; 1 on a cluster)")
    address: str = setting("", "a Ray cluster to join (default: RAY_ADDRESS, else a private one)")

    def __post_init__(self) -> None:
        check_choices(self)
        if min(self.workers, self.threads) < 0:
            raise UsageError("workers and threads must not be negative")


@dataclass(frozen=True, kw_only=True)
class Training:
    """What every kind of run has."""

    out: str = ""
    architecture: Architecture = Architecture()
    optimisation: Optimisation = Optimisation()
    hardware: Hardware = Hardware()
    float32: bool = setting(False, "do not use bf16, even where the hardware has it")

    @property
    def resolved(self) -> Optimisation:
        """The optimisation, with its batch size filled in."""
        own = self.optimisation
        size = own.batch_size or own.micro_batch * (self.hardware.workers or 1)
        return replace(own, batch_size=size)


@dataclass(frozen=True, kw_only=True)
class Recipe(Training):
    """A run that makes a model. The best so far is always in `out/model`."""

    train: Sequence[str] = ()
    dev: Sequence[str] = ()
    rst_dt: bool = setting(False, "the treebank is RST-DT: read <P>, and use its 18 classes")
    languages: str = setting("", "language codes, comma-separated, or `any` (default: detected)")
    credit: str = setting("", "the training data and its makers, for the manifest")
    licence: str = setting("", "the model's licence, for the manifest")
    torch_only: bool = setting(False, "skip the last step, which makes the model run without torch")


@dataclass(frozen=True, kw_only=True)
class ParserRecipe(Recipe):
    decoding: Decoding = Decoding()
    start: str = setting("", "fine-tune this model, such as fast, and not a bare encoder")
    replace_labels: bool = setting(
        False, "with --start, keep only the treebank's labels; by default, new ones are added"
    )
    no_paragraphs: bool = setting(False, "hide paragraph breaks from the model")
    by_corpus: bool = setting(
        False, "keep the treebanks apart, each with its own outputs; the first's labels are default"
    )

    def __post_init__(self) -> None:
        _refuse_bilstm(self.architecture)
        if self.replace_labels and not self.start:
            raise UsageError("--replace-labels needs --start")


@dataclass(frozen=True, kw_only=True)
class WordModel:
    """The BiLSTM of Braud et al. 2017."""

    vectors: str = setting("", "bilstm: a file, folder or glob of word vectors, as word2vec's text")
    dimensions: int = setting(100, "bilstm: size of word vectors; given ones are cut to it")
    hidden: int = setting(100, "bilstm: size of each direction's state")
    layers: int = setting(2, "bilstm: stacked layers")
    noise: float = setting(0.2, "bilstm: deviation of the Gaussian noise on its inputs")

    def __post_init__(self) -> None:
        if min(self.dimensions, self.hidden, self.layers) < 1 or self.noise < 0:
            raise UsageError("dimensions, hidden and layers must be positive, noise not negative")


@dataclass(frozen=True, kw_only=True)
class SegmenterRecipe(Recipe):
    architecture: Architecture = Architecture(encoder="FacebookAI/xlm-roberta-base", lora_rank=16)
    optimisation: Optimisation = Optimisation(encoder_lr=1e-3, epochs=4.0, dropout=0.1)
    word_model: WordModel = WordModel()
    start: str = setting("", "fine-tune this model, such as multilingual, and not a bare encoder")

    def __post_init__(self) -> None:
        if self.architecture.encoder == BILSTM and self.architecture.lora_rank:
            raise UsageError("bilstm takes no adapter")


@dataclass(frozen=True, kw_only=True)
class Distillation:
    teacher: str = setting("accurate", "the model that labels the text")
    words: int = setting(2_000_000, "words of text to label, shared evenly among the files")
    gold_repeats: int = setting(2, "times that the treebank is seen in each epoch")

    def __post_init__(self) -> None:
        if self.words < 1 or self.gold_repeats < 0:
            raise UsageError("words must be positive, and gold_repeats not negative")


@dataclass(frozen=True, kw_only=True)
class DistillationRecipe(ParserRecipe):
    text: Sequence[str] = ()  # for the teacher to label
    distillation: Distillation = Distillation()


@dataclass(frozen=True, kw_only=True)
class Pretraining(Training):
    """A run that makes an encoder. The best so far is always in `out` itself."""

    optimisation: Optimisation = Optimisation(epochs=1.0, encoder_lr=3e-5, dropout=0.1)
    corpus: Sequence[str] = ()
    articles: int = setting(0, "learn from a sample of this many articles (default: all)")

    def __post_init__(self) -> None:
        _refuse_bilstm(self.architecture)
        if self.articles < 0:
            raise UsageError(f"articles must be positive, not {self.articles}")


@dataclass(frozen=True, kw_only=True)
class NextEdu:
    negatives: str = setting(
        "article",
        "where the EDUs of a false pair come from",
        ("sentence", "adjacent-sentences", "article", "articles"),
    )
    pairs: int = setting(50, "pairs in one example, half of them true")

    def __post_init__(self) -> None:
        check_choices(self)
        if self.pairs < 2 or self.pairs % 2:
            raise UsageError(f"pairs must be even and positive, not {self.pairs}")


@dataclass(frozen=True, kw_only=True)
class MaskedMarkers:
    markers: str = setting("", "a file with one marker a line (default: our English list)")
    random_words: bool = setting(False, "the control: mask as many words that are no markers")
    edus: int = setting(100, "most EDUs in one example")

    def __post_init__(self) -> None:
        if self.edus < 1:
            raise UsageError(f"edus must be positive, not {self.edus}")


@dataclass(frozen=True, kw_only=True)
class NepRecipe(Pretraining):
    task: NextEdu = NextEdu()


@dataclass(frozen=True, kw_only=True)
class DmpRecipe(Pretraining):
    task: MaskedMarkers = MaskedMarkers()


def _refuse_bilstm(architecture: Architecture) -> None:
    if architecture.encoder == BILSTM:
        raise UsageError("bilstm is for `train segmenter`")

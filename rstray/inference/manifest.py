"""A model folder's `model.json`: what the model is, and proof that its files are whole."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from rstray.core.errors import ModelError, UsageError
from rstray.core.settings import check_choices, setting

FORMAT_VERSION = 2  # which only adds fields to 1
MANIFEST = "model.json"
TOKENIZER = "tokenizer.json"
WEIGHTS = "weights.safetensors"
# The heads that each decoder consults.
DECODERS = {
    "shift-reduce": ("move", "label"),
    "top-down": ("split", "label"),
    "both": ("move", "split", "label"),
}
_ADDED_IN_2 = ("encoding", "linear_heads", "decoder")


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The settings that shape the network."""

    encoder: str = setting(
        "sentence-transformers/all-MiniLM-L6-v2", "a Hugging Face encoder: hub name or folder"
    )
    window: int = setting(256, "tokens that the encoder reads at once")
    width: int = setting(256, "size of token and EDU vectors")
    lora_rank: int = setting(0, "train a LoRA adapter of this rank; 0 trains the whole encoder")
    lora_layers: int = setting(0, "adapt only this many top layers; 0 adapts all")
    encoding: str = setting(
        "document",
        "what the encoder reads for an EDU: running text, the EDU, or it and the one before",
        ("document", "edu", "biedu"),
    )
    linear_heads: bool = setting(False, "score each decision with a linear layer, not an MLP")

    def __post_init__(self) -> None:
        check_choices(self)
        if self.window < 8 or self.width < 2 or self.width % 2:
            raise UsageError("window must be at least 8, and width even and positive")
        if min(self.lora_rank, self.lora_layers) < 0 or (self.lora_layers and not self.lora_rank):
            raise UsageError("lora_layers needs a lora_rank, and neither may be negative")


@dataclass(frozen=True, kw_only=True)
class Decoding:
    """How scores become a tree and its confidences."""

    decoder: str = setting("shift-reduce", "how trees are built", tuple(DECODERS))
    samples: int = setting(32, "trees that vote on each result; 1 decodes greedily")
    # Platt scaling of a node's log-odds into its confidence, fitted on dev.
    slope: float = 1.0
    intercept: float = 0.0

    def __post_init__(self) -> None:
        check_choices(self)
        if self.samples < 1:
            raise UsageError(f"samples must be at least 1, not {self.samples}")


@dataclass(frozen=True, kw_only=True)
class Manifest:
    architecture: Architecture
    labels: tuple[tuple[str, str], ...]  # nuclearity and relation, in the label head's order
    decoding: Decoding = Decoding()
    languages: tuple[str, ...] = ()
    # A segmenter has no labels, and one output for each of these corpora, given with its language.
    corpora: dict[str, str] = field(default_factory=dict)
    paragraphs: bool = True  # whether it has learnt from text that has any
    training_data: str = ""
    licence: str = ""
    scores: dict[str, Any] = field(default_factory=dict)
    checksums: dict[str, str] = field(default_factory=dict)

    @property
    def exported(self) -> bool:
        """Whether the folder runs on ONNX Runtime."""
        return "encoder.onnx" in self.checksums

    @property
    def scorers(self) -> tuple[str, ...]:
        """The heads that build its trees."""
        return DECODERS[self.decoding.decoder]

    @property
    def stages(self) -> tuple[str, ...]:
        """The steps into which inference cuts the network. A segmenter has only the first."""
        return ("encoder", "pooler", "context", *self.scorers) if self.labels else ("encoder",)

    @property
    def fingerprint(self) -> str:
        """Equal for two folders that give the same trees."""
        parts = [_marks(self.architecture), _marks(self.decoding), self.labels, self.checksums]
        return hashlib.sha256(
            json.dumps([*parts, self.paragraphs], sort_keys=True).encode()
        ).hexdigest()

    def check_corpus(self, name: str) -> None:
        if name and name not in self.corpora:
            known = ", ".join(self.corpora) or "none"
            raise UsageError(f"the model has no output for the corpus {name!r}: it has {known}")

    def write(self, folder: Path) -> Self:
        """Seal a folder whose other files are in place."""
        files = sorted(path for path in folder.iterdir() if path.name != MANIFEST)
        sealed = replace(self, checksums={path.name: checksum(path) for path in files})
        record = {"format_version": FORMAT_VERSION, **asdict(sealed)}
        (folder / MANIFEST).write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
        return sealed

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read a folder's manifest, and check the folder against it."""
        if not (folder / MANIFEST).is_file():
            raise ModelError(f"{folder} is not an rstray model: it has no {MANIFEST}")
        try:
            record = json.loads((folder / MANIFEST).read_bytes())
            if (version := record.pop("format_version")) not in range(1, FORMAT_VERSION + 1):
                raise ModelError(
                    f"{folder} has model format {version}, and this rstray reads up to format "
                    f"{FORMAT_VERSION}: upgrade rstray"
                )
            record["architecture"] = Architecture(**record["architecture"])
            record["decoding"] = Decoding(**record["decoding"])
            record["labels"] = tuple(map(tuple, record["labels"]))
            record["languages"] = tuple(record["languages"])
            manifest = cls(**record)
            checksums = {TOKENIZER: "", WEIGHTS: "", **manifest.checksums}
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ModelError(f"{folder / MANIFEST} is damaged: {error!r}") from error
        for name, expected in checksums.items():
            if not (folder / name).is_file() or checksum(folder / name) != expected:
                raise ModelError(f"{folder / name} is missing or damaged: copy the model again")
        return manifest


def _marks(settings: Architecture | Decoding) -> dict[str, Any]:
    """Bulk outputs store fingerprints, so a newer field counts only when it is not its default."""
    return {
        name: value
        for name, value in asdict(settings).items()
        if name not in _ADDED_IN_2 or value != getattr(type(settings), name)
    }


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

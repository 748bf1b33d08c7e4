"""A model folder's `model.json`: what the model is, and proof that its files are whole."""

import json
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Any, Self

from rstray.core.errors import ModelError, UsageError
from rstray.core.inventory import Calibration, Inventory, Label
from rstray.settings import check_choices, setting
from rstray.storage.hashing import checksum

FORMAT_VERSION = 4  # each has only added fields
MANIFEST = "model.json"
TOKENIZER = "tokenizer.json"
PACKED_TOKENIZER = f"{TOKENIZER}.bz2"  # in its place, if it is large
WEIGHTS = "weights.safetensors"
SIGNALS = "signals.safetensors"  # if the treebank had any
EDGES = "edges.safetensors"  # likewise
PLAN = "int8-plan.safetensors"  # in a trained folder that has graphs
# The heads that each decoder consults.
DECODERS = {
    "shift-reduce": ("move", "label"),
    "top-down": ("split", "label"),
    "both": ("move", "split", "label"),
}
_ADDED_LATER = ("encoding", "linear_heads", "decoder", "encoder_layers")


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The settings that shape the network."""

    encoder: str = setting(
        "sentence-transformers/all-MiniLM-L6-v2", "a Hugging Face encoder: hub name or folder"
    )
    encoder_layers: int = setting(
        0, "use only this many of its layers, from the bottom; 0 uses all"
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
    """How scores become a tree."""

    decoder: str = setting("shift-reduce", "how trees are built", tuple(DECODERS))
    samples: int = setting(32, "trees that vote on each result; 1 decodes greedily")

    def __post_init__(self) -> None:
        check_choices(self)
        if self.samples < 1:
            raise UsageError(f"samples must be at least 1, not {self.samples}")


class Kind(StrEnum):
    PARSER = "parser"
    SEGMENTER = "segmenter"


@dataclass(frozen=True, kw_only=True)
class Base:
    """The very weights that an adapter was trained on."""

    revision: str = ""  # its commit on the hub, if it is from there
    checksums: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Manifest:
    kind: Kind
    architecture: Architecture
    base: Base | None = None  # of an adapter, from format 3 on
    inventory: Inventory = Inventory()
    decoding: Decoding = Decoding()
    languages: tuple[str, ...] = ()
    # The model has a boundary output for each of these corpora, given with its language.
    corpora: dict[str, str] = field(default_factory=dict)
    # Of those corpora that have other relations than `inventory`, which is the default.
    inventories: dict[str, Inventory] = field(default_factory=dict)
    sentence_head: tuple[float, ...] = ()  # its weights, if the treebank had sentences
    paragraphs: bool = True  # whether it has learnt from text that has any
    training_data: str = ""
    licence: str = ""
    scores: dict[str, Any] = field(default_factory=dict)
    checksums: dict[str, str] = field(default_factory=dict)

    @property
    def has_graphs(self) -> bool:
        """Whether the folder runs on ONNX Runtime."""
        return "encoder.onnx" in self.checksums

    @property
    def exported(self) -> bool:
        """Whether its weights are in int8 already, and need no base."""
        return self.has_graphs and PLAN not in self.checksums

    @property
    def tokenizer(self) -> str:
        return PACKED_TOKENIZER if PACKED_TOKENIZER in self.checksums else TOKENIZER

    @property
    def all_labels(self) -> list[Label]:
        """The label head's outputs: each inventory's labels in turn."""
        return [x for each in (self.inventory, *self.inventories.values()) for x in each.labels]

    @property
    def scorers(self) -> tuple[str, ...]:
        """The heads that build its trees."""
        return DECODERS[self.decoding.decoder]

    @property
    def parses(self) -> bool:
        return self.kind == Kind.PARSER

    @property
    def graphs(self) -> tuple[str, ...]:
        """The parts into which inference cuts the network."""
        return ("encoder", "pooler", "context", *self.scorers) if self.parses else ("encoder",)

    @property
    def fingerprint(self) -> str:
        """Equal for two folders that give the same trees."""
        decoding = _marks(self.decoding) | self.inventory.calibration._asdict()
        parts = [_marks(self.architecture), decoding, self.inventory.labels, self.checksums]
        later: list[Any] = [asdict(self.base)] if self.base else []
        later += [self.sentence_head] if self.sentence_head else []
        later += [self.to_dict()["inventories"]] if self.inventories else []
        return checksum(json.dumps([*parts, self.paragraphs, *later], sort_keys=True).encode())

    def fingerprint_like(self, stored: str | None) -> str:
        """The fingerprint, or `stored` if this model had that one at format 2 or 3."""
        added = () if self.exported else (PLAN, *(f"{graph}.onnx" for graph in self.graphs))
        at_3 = self._without(EDGES)
        at_2 = replace(self._without(*added, SIGNALS, EDGES), base=None, sentence_head=())
        return (
            stored
            if stored and stored in (at_2.fingerprint, at_3.fingerprint)
            else self.fingerprint
        )

    def _without(self, *files: str) -> Self:
        return replace(self, checksums={n: c for n, c in self.checksums.items() if n not in files})

    def check_corpus(self, name: str) -> None:
        if name and name not in self.corpora:
            known = ", ".join(self.corpora) or "none"
            raise UsageError(f"the model has no output for the corpus {name!r}: it has {known}")

    def inventory_of(self, corpus: str) -> Inventory:
        """The labels that the model gives when it follows this corpus, or by default."""
        self.check_corpus(corpus)
        return self.inventories.get(corpus, self.inventory)

    def label_rows(self, corpus: str) -> slice:
        """Where those labels are in `all_labels`."""
        start = len(self.inventory.labels)
        for name, inventory in self.inventories.items():
            if name == corpus:
                return slice(start, start + len(inventory.labels))
            start += len(inventory.labels)
        return slice(0, len(self.inventory.labels))

    def boundary_outputs(self, corpus: str, language: str) -> list[int]:
        """The outputs whose mean segments a text: its corpus's, else its language's, else all.

        A corpus with relations of its own is followed only on request.
        """
        names = list(self.corpora)
        usual = [name for name in names if name not in self.inventories]
        own = [corpus] if corpus in names else [n for n in usual if self.corpora[n] == language]
        return [names.index(name) for name in own or usual] or [0]

    def to_dict(self) -> dict[str, Any]:
        record: dict[str, Any] = asdict(self) | {"labels": self.inventory.labels}
        record["decoding"] |= record.pop("inventory")["calibration"]._asdict()
        return record

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Self:
        rest, decoding = dict(record), dict(record["decoding"])
        labels = tuple(map(Label._make, rest.pop("labels")))
        calibration = Calibration._make(map(decoding.pop, Calibration._fields))
        parts: dict[str, Any] = {
            "kind": Kind(rest.get("kind", Kind.PARSER if labels else Kind.SEGMENTER)),
            "architecture": Architecture(**rest["architecture"]),
            "base": Base(**rest["base"]) if rest.get("base") else None,
            "inventory": Inventory(labels, calibration),
            "inventories": {
                name: Inventory(
                    tuple(map(Label._make, x["labels"])), Calibration(*x["calibration"])
                )
                for name, x in rest.get("inventories", {}).items()
            },
            "decoding": Decoding(**decoding),
            "languages": tuple(rest["languages"]),
            "sentence_head": tuple(rest.get("sentence_head", ())),
        }
        return cls(**rest | parts)

    def write(self, folder: Path) -> Self:
        """Seal a folder whose other files are in place."""
        files = sorted(path for path in folder.iterdir() if path.name != MANIFEST)
        sealed = replace(self, checksums={path.name: checksum(path) for path in files})
        record = {"format_version": FORMAT_VERSION, **sealed.to_dict()}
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
            manifest = cls.from_dict(record)
            checksums = {manifest.tokenizer: "", WEIGHTS: "", **manifest.checksums}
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
        if name not in _ADDED_LATER or value != getattr(type(settings), name)
    }

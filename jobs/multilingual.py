"""The recipe of the bundled model `multilingual`. Each stage resumes.

The treebanks come with GUM first, as JSON Lines, and the signals are its rs4 files. The text is
English, for `accurate` to label. The sentences are CoNLL-U files in the other languages.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from heads import fit_heads, read_splits

import rstray
from rstray import storage
from rstray.inference.manifest import Architecture
from rstray.operations import training
from rstray.settings import override
from rstray.training.export import add_graphs
from rstray.training.recipes import DistillationRecipe, ParserRecipe

SHAPE = Architecture(
    encoder="FacebookAI/xlm-roberta-large",
    encoder_layers=18,
    lora_rank=16,
    lora_layers=13,
    window=384,
)
SHARED = {"encoder_dropout": 0.0, "languages": "any", "torch_only": True}
TAUGHT = {"words": 350_000, "gold_repeats": 0, "epochs": 1.0, "warmup": 0.03, "detours": 2}
TAUGHT |= {"encoder_lr": 6e-4, "head_lr": 3e-4, "dropout": 0.1}
JOINT = {"epochs": 2.0, "encoder_lr": 5e-4, "head_lr": 4e-4, "dropout": 0.25, "samples": 64}
SENTENCE_WORDS = 5000  # of each file


def build(
    treebanks: Sequence[str],
    signals: str,
    text: str,
    sentences: Sequence[str],
    out: str,
    **changes: Any,
) -> None:
    """`changes` override the settings of every stage, as for a rehearsal at a small size."""
    taught, joint = (storage.join(out, name) for name in ("taught", "multilingual"))
    first = DistillationRecipe(train=treebanks[:1], text=[text], out=taught, architecture=SHAPE)
    training.distill(override(first, SHARED | TAUGHT | changes))
    second = ParserRecipe(train=treebanks, out=joint, start=taught, by_corpus=True)
    training.train_parser(override(second, SHARED | JOINT | changes))
    add_graphs(storage.join(joint, "model"))
    others = [document for file in sentences for document in with_sentences(file)]
    fit_heads(joint, read_splits(treebanks[0], signals)["train"], 10, others)


def with_sentences(file: str) -> Iterator[rstray.Document]:
    """The first documents of a CoNLL-U file."""
    words = 0
    for document in rstray.read(file):
        starts = tuple(token.start for token in document.tokens if token.opens_sentence)
        yield replace(document, sentence_starts=starts, tokens=())
        if (words := words + len(document.tokens)) > SENTENCE_WORDS:
            return


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    for flag in ("--treebanks", "--sentences"):
        options.add_argument(flag, nargs="+", required=True)
    for flags in (["--signals"], ["--text"], ["-o", "--out"]):
        options.add_argument(*flags, required=True)
    build(**vars(options.parse_args()))

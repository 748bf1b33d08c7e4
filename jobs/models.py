"""The recipes of the bundled models.

The treebank is GUM as JSON Lines, and the signals are its rs4 files. The text is general, and the
genres are the further ones. Each stage resumes.
"""

import argparse
from dataclasses import replace
from typing import Any

from heads import fit_heads, read_splits

from rstray import storage
from rstray.formats.sources import all_sources
from rstray.formats.treebanks.splits import read_dev
from rstray.formats.writing import write
from rstray.inference.manifest import Architecture
from rstray.operations import training
from rstray.settings import override
from rstray.training.examples.passages import sample_passages
from rstray.training.export import export_model
from rstray.training.recipes import DistillationRecipe, ParserRecipe

TEACHER = Architecture(encoder="FacebookAI/roberta-large", lora_rank=16, lora_layers=18, window=384)
ACCURATE = replace(TEACHER, encoder="answerdotai/ModernBERT-large", lora_layers=20)
FAST = Architecture(encoder="sentence-transformers/all-MiniLM-L12-v2")
DISTILLING = {"warmup": 0.03, "dropout": 0.1, "detours": 2, "head_lr": 3e-4}
STUDENT = DISTILLING | {"epochs": 1.5, "encoder_lr": 2e-4, "encoder_dropout": 0.0}
GENERAL_WORDS = 580_000  # that keep the last stage from forgetting


def build(treebank: str, signals: str, text: str, genres: str, out: str, **changes: Any) -> None:
    """`changes` override the settings of every stage, as for a rehearsal at a small size."""

    def at(name: str) -> str:
        return storage.join(out, name)

    def train(name: str, shape: Architecture, **own: Any) -> str:
        recipe = ParserRecipe(train=[treebank], out=at(name), architecture=shape)
        training.train_parser(override(recipe, own | {"samples": 64} | changes))
        return recipe.out

    def distil(name: str, shape: Architecture, texts: list[str], **own: Any) -> str:
        recipe = DistillationRecipe(train=[treebank], text=texts, out=at(name), architecture=shape)
        training.distill(override(recipe, own | {"torch_only": True} | changes))
        return recipe.out

    teacher = train("teacher", TEACHER, epochs=6.0, encoder_lr=5e-4)
    own = DISTILLING | {"words": 300_000, "gold_repeats": 1, "epochs": 1.0, "encoder_lr": 6e-4}
    taught = distil("taught", ACCURATE, [text], teacher=teacher, samples=64, **own)
    own = {"epochs": 2.0, "encoder_lr": 4e-4, "head_lr": 3e-4, "dropout": 0.3}
    accurate = train("accurate", ACCURATE, start=taught, **own)

    own = STUDENT | {"words": 1_500_000, "encoder_lr": 2.5e-4, "head_lr": 5e-4}
    first = distil("fast-1", FAST, [text], teacher=teacher, **own)
    second = distil("fast-2", FAST, [text], teacher=accurate, start=first, seed=1, **STUDENT)
    export_model([first, second], mean := at("fast-mean"))
    if not storage.has_content(general := at("general.jsonl")):
        write(sample_passages(all_sources([text]), GENERAL_WORDS, seed=7), general)
    third = distil(
        "fast-3", FAST, [genres, general], teacher=accurate, start=mean, seed=2, **STUDENT
    )
    export_model([mean, third], at("fast"), read_dev([treebank]))
    for model in (accurate, at("fast")):
        fit_heads(model, read_splits(treebank, signals)["train"])


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    for flags in (["--treebank"], ["--signals"], ["--text"], ["--genres"], ["-o", "--out"]):
        options.add_argument(*flags, required=True)
    build(**vars(options.parse_args()))

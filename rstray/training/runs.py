"""From a recipe to a run that trains a parser."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from rstray.core.document import Document
from rstray.core.errors import UsageError
from rstray.core.layout import paragraph_starts
from rstray.formats.treebanks import train_and_dev
from rstray.inference.language import main_language
from rstray.inference.manifest import MANIFEST, Architecture, Manifest
from rstray.loading import locate
from rstray.models.model import Model
from rstray.models.network import Network
from rstray.training.course import Block
from rstray.training.folder import RunFolder
from rstray.training.loop import Run
from rstray.training.parsing import ParsingTask
from rstray.training.perturbation import one_paragraph
from rstray.training.settings import ParserRecipe, Recipe, Training

Labels = tuple[tuple[str, str], ...]


def parser_run(recipe: ParserRecipe) -> Run:
    train, dev = read_trees(recipe)
    manifest = describe(recipe, train, labels_of(train))

    def task(device: str) -> ParsingTask:
        return ParsingTask(initial_model(recipe, manifest, device), dev, recipe.optimisation)

    folder = claim_parser(recipe, [*train, *dev])
    return Run(folder, recipe.optimisation, task, lambda _: [Block.of(train)])


def read_trees(recipe: ParserRecipe) -> tuple[list[Document], list[Document]]:
    train, dev = train_and_dev(recipe.train, recipe.dev, rst_dt=recipe.rst_dt)
    return list(map(one_paragraph, train)) if recipe.no_paragraphs else train, dev


def labels_of(documents: Sequence[Document]) -> Labels:
    for document in documents:
        if not document.has_tree:
            raise UsageError(
                f"{document.id} has EDUs but no tree, so a parser cannot learn from it"
            )
    labels = {(node.nuclearity, node.relation) for document in documents for node in document.nodes}
    if not labels:
        raise UsageError("the training documents have no relations")
    return tuple(sorted(labels))


def claim(recipe: Recipe, documents: Sequence[Document], *groups: Any, **more: Any) -> RunFolder:
    data = hashlib.sha256(repr([(d.text, d.edus, d.nodes) for d in documents]).encode())
    groups = recipe.architecture, recipe.optimisation, *groups
    return RunFolder.claim(
        recipe.out, f"model/{MANIFEST}", *groups, **more, treebank=data.hexdigest()
    )


def claim_parser(recipe: ParserRecipe, documents: Sequence[Document], **more: Any) -> RunFolder:
    own = {"start": recipe.start, "no_paragraphs": recipe.no_paragraphs}
    decoding = {"decoder": recipe.decoding.decoder, "samples": recipe.decoding.samples}
    return claim(recipe, documents, task="parser", **own, **decoding, **more)


def describe(recipe: Recipe, train: Sequence[Document], labels: Labels) -> Manifest:
    """What the recipe and the data say of the model to come."""
    languages = [code.strip() for code in recipe.languages.split(",") if code.strip()]
    if not languages:
        found = Counter(main_language(document.text) for document in train)
        languages = sorted(code for code, count in found.items() if count > len(train) / 20)
    return Manifest(
        architecture=anchored(recipe.architecture),
        labels=labels,
        languages=tuple(languages),
        paragraphs=any(len(paragraph_starts(document.text)) > 1 for document in train),
        training_data=recipe.credit,
        licence=recipe.licence,
    )


def anchored(shape: Architecture) -> Architecture:
    """An adapter must find a local base from any working folder."""
    local = shape.lora_rank and Path(shape.encoder).exists()
    return replace(shape, encoder=str(Path(shape.encoder).resolve())) if local else shape


def initial_model(recipe: ParserRecipe, manifest: Manifest, device: str) -> Model:
    torch.manual_seed(recipe.optimisation.seed)
    manifest = replace(manifest, decoding=recipe.decoding)
    if recipe.start:
        model = Model.load(locate(recipe.start))
        if not model.manifest.labels:
            raise UsageError(f"{recipe.start} only segments, so a parser cannot start from it")
        if not set(manifest.labels) <= set(model.manifest.labels):
            model.relabel(manifest.labels)
        before = model.manifest
        model.manifest = replace(
            manifest,
            architecture=before.architecture,
            labels=before.labels,
            paragraphs=(before.paragraphs or manifest.paragraphs) and not recipe.no_paragraphs,
            training_data="; then ".join(filter(None, [before.training_data, recipe.credit])),
            licence=recipe.licence or before.licence,
        )
    else:
        model = Model.create(manifest)
    prepare(model.network, recipe, device)
    return model


def prepare(network: Network, training: Training, device: str) -> None:
    network.set_dropout(training.optimisation.dropout, training.optimisation.encoder_dropout)
    network.place(device, bf16=not training.float32)

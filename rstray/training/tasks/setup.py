"""What the tasks that make a model share: its treebank, its folder and its first weights."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from rstray.core.errors import UsageError
from rstray.core.inventory import Inventory
from rstray.core.layout import paragraph_starts
from rstray.document import Document
from rstray.formats.treebanks.splits import train_and_dev
from rstray.inference.language import main_language
from rstray.inference.manifest import MANIFEST, Architecture, Kind, Manifest
from rstray.loading import locate
from rstray.models.model import Model
from rstray.models.network import Network
from rstray.storage.hashing import data_checksum
from rstray.training.examples.perturbation import one_paragraph
from rstray.training.folder import RunFolder
from rstray.training.recipes import ParserRecipe, Recipe, SegmenterRecipe, Training


def read_trees(recipe: ParserRecipe, least_dev: int = 1) -> tuple[list[Document], list[Document]]:
    train, dev = train_and_dev(recipe.train, recipe.dev, rst_dt=recipe.rst_dt, least_dev=least_dev)
    return list(map(one_paragraph, train)) if recipe.no_paragraphs else train, dev


def inventory_of(documents: Sequence[Document]) -> Inventory:
    for document in documents:
        if not document.has_tree:
            raise UsageError(
                f"{document.id} has EDUs but no tree, so a parser cannot learn from it"
            )
    inventory = Inventory.of(node for document in documents for node in document.nodes)
    if not inventory.labels:
        raise UsageError("the training documents have no relations")
    return inventory


def claim(recipe: Recipe, documents: Sequence[Document], *groups: Any, **more: Any) -> RunFolder:
    data = data_checksum([(d.text, d.edus, d.nodes) for d in documents])
    groups = recipe.architecture, recipe.resolved, *groups
    return RunFolder.claim(recipe.out, f"model/{MANIFEST}", *groups, **more, treebank=data)


def claim_parser(recipe: ParserRecipe, documents: Sequence[Document], **more: Any) -> RunFolder:
    own = {"start": recipe.start, "no_paragraphs": recipe.no_paragraphs}
    more |= {"by_corpus": True} if recipe.by_corpus else {}
    decoding = {"decoder": recipe.decoding.decoder, "samples": recipe.decoding.samples}
    return claim(recipe, documents, task="parser", **own, **decoding, **more)


def describe(recipe: Recipe, train: Sequence[Document], kind: Kind) -> Manifest:
    """What the recipe and the data say of the model to come."""
    languages = [code.strip() for code in recipe.languages.split(",") if code.strip()]
    if not languages:
        found = Counter(main_language(document.text) for document in train)
        languages = sorted(code for code, count in found.items() if count > len(train) / 20)
    return Manifest(
        architecture=anchored(recipe.architecture),
        kind=kind,
        languages=() if languages == ["any"] else tuple(languages),
        paragraphs=any(len(paragraph_starts(document.text)) > 1 for document in train),
        training_data=recipe.credit,
        licence=recipe.licence,
    )


def anchored(shape: Architecture) -> Architecture:
    """An adapter must find a local base from any working folder."""
    local = shape.lora_rank and Path(shape.encoder).exists()
    return replace(shape, encoder=str(Path(shape.encoder).resolve())) if local else shape


def initial_parser(recipe: ParserRecipe, manifest: Manifest) -> Model:
    """A new parser, or the one to start from, which still has its own labels."""
    torch.manual_seed(recipe.optimisation.seed)
    manifest = replace(manifest, decoding=recipe.decoding)
    if not recipe.start:
        return Model.create(manifest)
    return continued(recipe, manifest, paragraphs=not recipe.no_paragraphs)


def continued(
    recipe: ParserRecipe | SegmenterRecipe, manifest: Manifest, *, paragraphs: bool = True
) -> Model:
    """The model to start from, as the one that `manifest` describes."""
    model = Model.load(locate(recipe.start))
    before = model.manifest
    if manifest.parses and not before.parses:
        raise UsageError(f"{recipe.start} only segments, so a parser cannot start from it")
    known = () if recipe.languages else before.languages
    model.manifest = replace(
        manifest,
        architecture=before.architecture,
        base=before.base,
        inventory=before.inventory,
        inventories=before.inventories,
        corpora=before.corpora,
        sentence_head=before.sentence_head,
        languages=tuple(dict.fromkeys(known + manifest.languages)),
        paragraphs=(before.paragraphs or manifest.paragraphs) and paragraphs,
        training_data="; then ".join(filter(None, [before.training_data, recipe.credit])),
        licence=recipe.licence or before.licence,
    )
    if before.corpora or manifest.corpora:
        model.set_corpora(manifest.corpora, "".join(manifest.languages[:1]))
    if before.parses and not manifest.parses:
        model.drop_parser()
    return model


def language_of(corpus: Sequence[Document]) -> str:
    return Counter(main_language(document.text) for document in corpus[:20]).most_common(1)[0][0]


def prepare(network: Network, training: Training, device: str) -> None:
    network.set_dropout(training.optimisation.dropout, training.optimisation.encoder_dropout)
    network.place(device, bf16=not training.float32)

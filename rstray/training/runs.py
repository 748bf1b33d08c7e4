"""Whole runs: from a recipe to a model folder, and from that folder to its export."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from rstray import storage
from rstray.core import metrics
from rstray.core.document import Document
from rstray.core.errors import ModelError, UsageError
from rstray.core.layout import paragraph_starts
from rstray.formats.treebanks import read_dev, train_and_dev
from rstray.inference.language import main_language
from rstray.inference.manifest import Decoding, Manifest
from rstray.inference.parser import Parser
from rstray.loading import load, locate
from rstray.models.model import Model, replacing
from rstray.training.calibration import calibrated
from rstray.training.distillation import DistillationTask
from rstray.training.loop import fit
from rstray.training.parsing import ParsingTask
from rstray.training.settings import Recipe

Scores = dict[str, float]

_SETTINGS = "settings.json"
_PROBE = (
    "The ferry left late because the fog had not lifted. Although the crossing is short, most "
    "passengers went below, where it was warm, and only two of us stayed on deck to watch."
)


def train_parser(recipe: Recipe) -> Scores:
    """Train, or resume, and return the best dev scores."""
    train, dev = train_and_dev(recipe.train, recipe.dev)
    claim(recipe, [*train, *dev])
    model = initial_model(recipe, train, labels_of(train))
    return run(recipe, model, ParsingTask(model, train, dev, recipe.optimisation))


class Student:
    """A distillation run. Making one checks its settings, before hours go into labelling."""

    def __init__(self, recipe: Recipe, teacher: Path, identity: dict[str, Any]) -> None:
        self._recipe = recipe
        self._train, self._dev = train_and_dev(recipe.train, recipe.dev)
        taught = Manifest.read(teacher)
        if strange := set(labels_of(self._train)) - set(taught.labels):
            raise UsageError(f"the teacher does not know the treebank's label {min(strange)}")
        self._model = initial_model(recipe, self._train, taught.labels)
        if self._model.manifest.architecture.width != taught.architecture.width:
            raise UsageError(
                f"the student needs its teacher's --width, {taught.architecture.width}"
            )
        self._model.adopt_heads(teacher)
        claim(recipe, [*self._train, *self._dev], **identity)

    def train(self, taught: Sequence[Document], gold_repeats: int) -> Scores:
        gold, settings = self._train * gold_repeats, self._recipe.optimisation
        task = DistillationTask(self._model, gold, taught, self._dev, settings)
        return run(self._recipe, self._model, task)


def labels_of(documents: Sequence[Document]) -> tuple[tuple[str, str], ...]:
    for document in documents:
        if not document.has_tree:
            raise UsageError(
                f"{document.id} has EDUs but no tree, so a parser cannot learn from it"
            )
    labels = {(node.nuclearity, node.relation) for document in documents for node in document.nodes}
    if not labels:
        raise UsageError("the training documents have no relations")
    return tuple(sorted(labels))


def claim(recipe: Recipe, documents: Sequence[Document], **more: Any) -> None:
    """Record the run's settings, or make sure that the run to resume had the same."""
    data = hashlib.sha256(repr([(d.text, d.edus, d.nodes) for d in documents]).encode())
    settings = {
        **asdict(recipe.architecture),
        **asdict(recipe.optimisation),
        "start": recipe.start,
        "treebank": data.hexdigest(),
        **more,
    }
    path = recipe.out / _SETTINGS
    if path.exists():
        earlier = json.loads(path.read_bytes())
        changed = [name for name, value in settings.items() if earlier.get(name, value) != value]
        if changed and len(list(recipe.out.iterdir())) > 1:  # else that run never began
            raise UsageError(
                f"{recipe.out} holds a run with another {changed[0]}: use a new folder"
            )
    elif recipe.out.exists() and (not recipe.out.is_dir() or any(recipe.out.iterdir())):
        raise UsageError(f"{recipe.out} is not empty, and is not a training run: use a new folder")
    with storage.writing(str(path)) as stream:
        stream.write(json.dumps(settings, indent=1).encode() + b"\n")


def initial_model(
    recipe: Recipe, train: Sequence[Document], labels: tuple[tuple[str, str], ...]
) -> Model:
    torch.manual_seed(recipe.optimisation.seed)
    if recipe.start:
        model = Model.load(locate(recipe.start))
        if not set(labels) <= set(model.manifest.labels):
            model.relabel(labels)
    else:
        shape = recipe.architecture
        # An adapter must find a local base from any working folder.
        if shape.lora_rank and Path(shape.encoder).exists():
            shape = replace(shape, encoder=str(Path(shape.encoder).resolve()))
        model = Model.create(Manifest(architecture=shape, labels=labels))
    languages = [code.strip() for code in recipe.languages.split(",") if code.strip()]
    if not languages:
        found = Counter(main_language(document.text) for document in train)
        languages = sorted(code for code, count in found.items() if count > len(train) / 20)
    before = model.manifest
    model.manifest = replace(
        before,
        languages=tuple(languages),
        paragraphs=bool(recipe.start and before.paragraphs)
        or any(len(paragraph_starts(document.text)) > 1 for document in train),
        decoding=Decoding(samples=recipe.samples),
        training_data="; then ".join(filter(None, [before.training_data, recipe.credit])),
        licence=recipe.licence or before.licence,
    )
    model.network.set_dropout(recipe.optimisation.dropout, recipe.optimisation.encoder_dropout)
    model.place(recipe.device, bf16=not recipe.float32)
    return model


def run(recipe: Recipe, model: Model, task: ParsingTask) -> Scores:
    def keep(scores: Scores) -> None:
        decoding = calibrated(model.manifest.decoding, task.last_predictions)
        manifest = replace(model.manifest, decoding=decoding, scores={"dev": scores})
        replace(model, manifest=manifest).save(recipe.out / "model")

    fit(task, recipe.optimisation, recipe.out, keep)
    return dict(Manifest.read(recipe.out / "model").scores["dev"])


def export_model(name: str, out: Path, dev_inputs: Sequence[str] = ()) -> dict[str, Any]:
    """Export, reload and compare with the original. With a dev set, rescore and recalibrate."""
    from rstray.models.export import write_exported  # its imports are slow

    dev = read_dev(dev_inputs)
    if (source := locate(name)).resolve() == out.resolve():
        raise UsageError("the export would replace the model that it is made from")
    model = Model.load(source)
    with replacing(out) as draft:
        # Scores that were measured on other weights do not carry over.
        write_exported(replace(model, manifest=replace(model.manifest, scores={})), draft)
        model.place("auto")
        original, exported = model.parser(), load(draft, any_language=True)
        report: dict[str, Any] = {"similarity": _similarity(original, exported)}
        if report["similarity"] < 0.9:
            raise ModelError(f"{model.manifest.architecture.encoder} does not survive int8 export")
        if dev:
            pairs = list(zip(dev, exported.pipe(dev), strict=True))
            report["before"] = metrics.score(zip(dev, original.pipe(dev), strict=True))
            report["after"] = metrics.score(pairs)
            decoding = calibrated(exported.manifest.decoding, pairs)
            replace(exported.manifest, decoding=decoding, scores={"dev": report["after"]}).write(
                draft
            )
    return report


def _similarity(original: Parser, exported: Parser) -> float:
    """The mean cosine between the two models' EDU vectors."""
    reading = original.read(Document(text=_PROBE))
    again = exported.read(reading.document, keep_edus=True)
    cosines = torch.cosine_similarity(torch.from_numpy(reading.edus), torch.from_numpy(again.edus))
    return round(cosines.mean().item(), 4)

"""From a trained model to its int8 export, which is checked against it."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from rstray import storage
from rstray.analysis import metrics
from rstray.core.errors import ModelError, UsageError
from rstray.document import Document
from rstray.inference.manifest import PLAN, Manifest
from rstray.inference.parser import Parser
from rstray.loading import load, locate
from rstray.models.averaging import average
from rstray.models.model import Model
from rstray.models.onnx_graphs import write_exported
from rstray.models.plan import make_plan
from rstray.training.calibration import calibrated
from rstray.training.folder import model_draft

_PROBE = (
    "The ferry left late because the fog had not lifted. Although the crossing is short, most "
    "passengers went below, where it was warm, and only two of us stayed on deck to watch."
)


def export_model(names: Sequence[str], out: str, dev: Sequence[Document] = ()) -> dict[str, Any]:
    """Export, reload and compare with the original. With a dev set, rescore and recalibrate.

    Several models are averaged first.
    """
    sources = list(map(locate, names))
    for name, source in zip(names, sources, strict=True):
        origin = name.rstrip("/") if storage.is_s3(name) else str(source.resolve())
        if storage.absolute(out) in (origin, storage.join(origin, "model")):
            raise UsageError("the export would replace the model that it is made from")
    model = average(list(map(Model.load, sources)))
    trees = model.manifest.parses
    with model_draft(out) as draft:
        # Scores that were measured on other weights do not carry over.
        write_exported(replace(model, manifest=replace(model.manifest, scores={})), draft)
        model.network.place("auto")
        original, exported = model.parser(), load(draft, any_language=True)
        report: dict[str, Any] = {"similarity": _checked_similarity(original, exported)}
        if dev:
            pairs = list(zip(dev, exported.pipe(dev, tree=trees), strict=True))
            report["before"] = metrics.score(zip(dev, original.pipe(dev, tree=trees), strict=True))
            report["after"] = metrics.score(pairs)
            inventory = calibrated(exported.manifest.inventory, pairs)
            scores = {"dev": report["after"]}
            replace(exported.manifest, inventory=inventory, scores=scores).write(draft)
    return report


def add_graphs(location: str) -> None:
    """Make a trained model run without torch. Its weights stay as they are."""
    source = locate(location)
    model, manifest = Model.load(source), Manifest.read(source)
    with TemporaryDirectory() as scratch, model_draft(location) as draft:
        write_exported(model, export := Path(scratch))
        shutil.copytree(source, draft, dirs_exist_ok=True)
        for graph in export.glob("*.onnx"):
            shutil.copy(graph, draft)
        (draft / PLAN).write_bytes(make_plan(model, export))
        replace(manifest, base=model.manifest.base).write(draft)
        _checked_similarity(model.parser(), load(draft, device="cpu", any_language=True))


def _checked_similarity(original: Parser, exported: Parser) -> float:
    """The mean cosine between the two models' token vectors."""
    one, other = (parser.scan(Document(text=_PROBE)).vectors for parser in (original, exported))
    cosines = torch.cosine_similarity(torch.from_numpy(one), torch.from_numpy(other))
    if (similarity := round(cosines.mean().item(), 4)) < 0.9:
        raise ModelError(f"{original.manifest.architecture.encoder} does not survive int8 export")
    return similarity

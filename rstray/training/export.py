"""From a trained model to its int8 export, which is checked against it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from rstray import storage
from rstray.analysis import metrics
from rstray.core.errors import ModelError, UsageError
from rstray.document import Document
from rstray.inference.parser import Parser
from rstray.loading import load, locate
from rstray.models.averaging import average
from rstray.models.model import Model
from rstray.models.onnx_graphs import write_exported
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
        report: dict[str, Any] = {"similarity": _similarity(original, exported)}
        if report["similarity"] < 0.9:
            raise ModelError(f"{model.manifest.architecture.encoder} does not survive int8 export")
        if dev:
            pairs = list(zip(dev, exported.pipe(dev, tree=trees), strict=True))
            report["before"] = metrics.score(zip(dev, original.pipe(dev, tree=trees), strict=True))
            report["after"] = metrics.score(pairs)
            inventory = calibrated(exported.manifest.inventory, pairs)
            scores = {"dev": report["after"]}
            replace(exported.manifest, inventory=inventory, scores=scores).write(draft)
    return report


def _similarity(original: Parser, exported: Parser) -> float:
    """The mean cosine between the two models' token vectors."""
    one, other = (parser.scan(Document(text=_PROBE)).vectors for parser in (original, exported))
    cosines = torch.cosine_similarity(torch.from_numpy(one), torch.from_numpy(other))
    return round(cosines.mean().item(), 4)

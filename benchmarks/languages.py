"""A model's scores in each language: languages.py MODEL SPLIT CORPUS...

A corpus is a treebank's folder, or a DISRPT folder for segmentation alone. One that the model has
learnt from is scored with its own outputs, as published and as people write. Any other is scored
with the default outputs, and with those of each corpus that has relations of its own.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import rstray
from rstray.analysis import metrics
from rstray.core.inventory import UNATTACHED
from rstray.formats.treebanks.splits import read_treebank, select
from rstray.training.examples.detokenising import detokenised


def show(name: str, parser: rstray.Parser, gold: Sequence[rstray.Document]) -> None:
    """The node that joins an unattached headline is left out."""
    trees, tally = any(document.nodes for document in gold), metrics.Tally()
    pairs = list(zip(gold, parser.pipe(gold, tree=trees), strict=True))
    for pair in pairs:
        spans = [[s for s in metrics.labelled_spans(d) if s[2] != UNATTACHED] for d in pair]
        tally.add(*map(metrics.node_items, spans))
    scores = {"seg": metrics.score(pairs)["seg"]}
    if trees:
        error = metrics.calibration_error(metrics.confidence_outcomes(pairs))
        scores |= tally.scores() | {"calibration_error": error}
    print(f"{name:40}", *(f"{key} {value}" for key, value in scores.items()), flush=True)


def main(model: str, split: str, *folders: str) -> None:
    parser = rstray.load(model, any_language=True)
    for folder in map(Path, folders):
        tokens = [str(path) for path in folder.glob(f"*_{split}.tok")]
        gold = select(read_treebank(tokens or [str(folder)]), split)
        if folder.name in parser.manifest.corpora:
            show(folder.name, own := parser.following(folder.name), gold)
            show(f"{folder.name}, closed up", own, list(map(detokenised, gold)))
        else:
            for corpus in ("", *parser.manifest.inventories):
                show(f"{folder.name}, as {corpus or 'by default'}", parser.following(corpus), gold)


if __name__ == "__main__":
    main(*sys.argv[1:])

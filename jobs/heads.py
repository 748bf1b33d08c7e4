"""Fit a model's sentence and signal heads again, in its own folder: heads.py MODEL TREEBANK

TREEBANK has the trees over running text, with `sentence_starts`. With `--signals FOLDER`, the same
trees' rs4 files give their signals, and `--write FOLDER` saves the result, for `rstray evaluate`.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace

import rstray
from rstray.core.signals import Range
from rstray.formats.treebanks.splits import read_treebank
from rstray.inference.manifest import Manifest
from rstray.loading import locate
from rstray.training.sentence_head import fit_sentence_head
from rstray.training.signal_head import fit_signal_head


def with_signals(document: rstray.Document, tokenised: rstray.Document) -> rstray.Document:
    """The two texts differ only in their spaces."""
    own, other = (
        [at for at, char in enumerate(each.text) if not char.isspace()]
        for each in (document, tokenised)
    )
    place = dict(zip(other, own, strict=True))
    signals = tuple(
        signal._replace(spans=tuple(Range(place[a], place[b - 1] + 1) for a, b in signal.spans))
        for signal in tokenised.signals
    )
    return replace(document, signals=signals, secondary=tokenised.secondary)


def fit_heads(model: str, train: list, every: int = 1, more: Sequence = ()) -> None:
    """The sentence head learns from one training document in `every`, and from `more`."""
    parser, folder = rstray.load(model, any_language=True), locate(model)
    manifest = Manifest.read(folder)
    sentence_head = fit_sentence_head(parser, [*train[::every], *more])
    manifest = replace(manifest, sentence_head=sentence_head)
    if signal_head := fit_signal_head(parser, train):
        signal_head.write(folder)
    manifest.write(folder)


def read_splits(treebank: str, signals: str | None) -> dict[str, list]:
    splits = read_treebank([treebank])
    if not signals:
        return splits
    by_id = {document.id: document for document in rstray.read(signals)}
    return {name: [with_signals(d, by_id[d.id]) for d in own] for name, own in splits.items()}


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "treebank", "--signals", "--write"):
        options.add_argument(name)
    options.add_argument("--every", type=int, default=1)
    given = options.parse_args()
    splits = read_splits(given.treebank, given.signals)
    for name, documents in splits.items() if given.write else ():
        rstray.write(documents, f"{given.write}/{name}.jsonl")
    fit_heads(given.model, splits["train"], given.every)

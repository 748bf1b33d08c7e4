"""Fit a model's sentence head again, in its own folder: sentence_head.py MODEL TREEBANK [EVERY]

It learns from every training document that has `sentence_starts`, or from one in EVERY.
"""

import sys
from dataclasses import replace

import rstray
from rstray.formats.treebanks.splits import train_and_dev
from rstray.inference.manifest import Manifest
from rstray.loading import locate
from rstray.training.sentence_head import fit_sentence_head


def main(model: str, treebank: str, every: str = "1") -> None:
    train, _ = train_and_dev([treebank])
    head = fit_sentence_head(rstray.load(model, any_language=True), train[:: int(every)])
    folder = locate(model)
    replace(Manifest.read(folder), sentence_head=head).write(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])

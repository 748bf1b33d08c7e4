"""Scores on a treebank whose text has been perturbed: robustness.py GOLD [MODEL]"""

import sys

import rstray
from rstray.analysis import metrics
from rstray.training.examples.perturbation import PERTURBATIONS


def main(location: str, model: str = "fast") -> None:
    parser, clean = rstray.load(model), list(rstray.read(location))
    for name, change in [("clean", lambda d: d), *((c.__name__, c) for c in PERTURBATIONS)]:
        gold = [change(document) for document in clean]
        scores = metrics.score(zip(gold, parser.pipe(gold), strict=True))
        print(f"{name:16} segmentation {scores['seg']:5}  Full {scores['full_fine']:5}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

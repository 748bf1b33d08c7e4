"""Fit the weights that choose a summary's sentences: salience.py TREES SUMMARIES OUT

TREES are parsed documents. SUMMARIES has a JSON object a line, with an `id` and its `summaries`.
The package's own weights are rstray/analysis/salience.json.
"""

import json
import math
import sys
from collections import Counter
from pathlib import Path

import numpy as np

import rstray
from rstray.analysis import salience, summaries
from rstray.analysis.passages import find_passages
from rstray.training.logistic import fit_logistic

COMMON_WORDS = 120  # get weights of their own
MOST_REPEATS = 4
RIDGE = 3.0


def main(trees: str, references: str, out: str) -> None:
    lines = Path(references).read_text(encoding="utf-8").splitlines()
    written = {row["id"]: row["summaries"] for row in map(json.loads, lines)}
    rows, targets, documents_with = [], [], Counter()
    for document in rstray.read(trees):
        sentences = summaries.describe(document, find_passages(document))
        counts = Counter(term for sentence in sentences for term in salience.terms(sentence.text))
        wanted = [Counter(salience.terms(summary)) for summary in written[document.id]]
        documents_with.update(term[0] for term in counts if len(term) == 1)
        for term, own in salience.features(sentences).items():
            for repeat in range(min(counts[term], MOST_REPEATS)):
                rows.append(own | {salience.REPEAT: math.log(1 + repeat)})
                targets.append(np.mean([summary[term] > repeat for summary in wanted]))
    common = {word for word, _ in documents_with.most_common(COMMON_WORDS)}
    names = sorted({name for row in rows for name in row})
    names = [name for name in names if " has " not in name or name.split()[-1] in common]
    columns = {name: index for index, name in enumerate(names)}
    inputs = np.zeros((len(rows), len(names)), np.float32)
    for index, row in enumerate(rows):
        for name in row.keys() & columns.keys():
            inputs[index, columns[name]] = row[name]
    weights = fit_logistic(inputs, np.array(targets), RIDGE).round(3).tolist()
    Path(out).write_text(json.dumps(dict(zip(names, weights, strict=True)), indent=0) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])

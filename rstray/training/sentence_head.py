"""Fitting the head that finds sentences, on a frozen model and a treebank's `sentence_starts`."""

from collections.abc import Iterable, Iterator
from itertools import cycle

import numpy as np

from rstray.document import Document
from rstray.inference import sentences
from rstray.inference.backend import Array
from rstray.inference.parser import Parser
from rstray.training.examples.perturbation import (
    lower_case,
    no_punctuation,
    one_paragraph,
    transcript,
)
from rstray.training.logistic import fit_logistic

_RIDGE = 100.0
_CHANGES = (one_paragraph, transcript, lower_case, no_punctuation)


def fit_sentence_head(parser: Parser, documents: Iterable[Document]) -> tuple[float, ...]:
    """Each document is seen as it is, and with one change. Without sentences, there is no head."""
    both = (
        each
        for document, change in zip(documents, cycle(_CHANGES))
        for each in (document, change(document))
    )
    if not (examples := list(_examples(parser, both))):
        return ()
    inputs, targets = map(np.concatenate, zip(*examples, strict=True))
    return tuple(fit_logistic(inputs, targets, _RIDGE).round(4).tolist())


def _examples(parser: Parser, documents: Iterable[Document]) -> Iterator[tuple[Array, Array]]:
    """The features and the truth at each gold EDU where the structure leaves a choice."""
    for gold in documents:
        if gold.sentence_starts and len(gold.edus) > 1:
            scan = parser.scan(gold, keep_edus=True)
            known = sentences.settled(scan.document)
            free = np.array([edu.start not in known for edu in gold.edus[1:]])
            rows = sentences.features(scan.document, scan.tokens, scan.vectors)
            yield rows[free], np.array(gold.sentence_openings()[1:])[free]

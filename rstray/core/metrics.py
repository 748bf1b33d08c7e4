"""Segmentation F1 and original Parseval (Morey et al. 2017), micro-averaged."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import accumulate

from rstray.core.document import Document
from rstray.core.errors import UsageError
from rstray.core.tree import coarse

METRICS = ("seg", "span", "nuclearity", "relation", "full", "relation_fine", "full_fine")
Pair = tuple[Document, Document | None]  # gold, and the prediction if there is one


def score(pairs: Iterable[Pair]) -> dict[str, float]:
    """F1 in percent for each of `METRICS`. A missing prediction counts against recall."""
    hits: Counter[str] = Counter()
    totals: Counter[str] = Counter()
    for gold, predicted in pairs:
        if predicted and "".join(gold.text.split()) != "".join(predicted.text.split()):
            raise UsageError(f"{gold.id}: the gold and the predicted text differ")
        expected, found = _items(gold), _items(predicted or Document(text=""))
        for name in METRICS:
            hits[name] += len(expected[name] & found[name])
            totals[name] += len(expected[name]) + len(found[name])
    return {name: f1(hits[name], totals[name]) for name in METRICS}


def breakdown(pairs: Sequence[Pair], name: str) -> dict[str, dict[str, float]]:
    """Full for each gold `relation`, or all scores for each value of one of the gold columns."""
    if name != "relation":
        groups: dict[str, list[Pair]] = {}
        for pair in pairs:
            if name not in pair[0].extra:
                raise UsageError(f"{pair[0].id} has no column {name!r} to group by")
            groups.setdefault(str(pair[0].extra[name]), []).append(pair)
        return {value: score(groups[value]) for value in sorted(groups)}
    hits, expected, found = (Counter[str]() for _ in range(3))
    for gold, predicted in pairs:
        truth, guess = set(labelled_spans(gold)), labelled_spans(predicted) if predicted else []
        for counter, spans in (
            (hits, truth.intersection(guess)),
            (expected, truth),
            (found, guess),
        ):
            counter.update(relation for _, _, relation in spans)
    return {
        relation: {"nodes": count, "full_fine": f1(hits[relation], count + found[relation])}
        for relation, count in sorted(expected.items())
    }


def confidence_outcomes(pairs: Iterable[Pair]) -> list[tuple[float, bool]]:
    """Each predicted node's confidence, and whether its span, nuclearity and relation are right."""
    outcomes = []
    for gold, predicted in pairs:
        if predicted:
            truth = set(labelled_spans(gold))
            for node, span in zip(predicted.nodes, labelled_spans(predicted), strict=True):
                if node.confidence is not None:
                    outcomes.append((node.confidence, span in truth))
    return outcomes


def calibration_error(outcomes: Sequence[tuple[float, bool]]) -> float:
    """The mean gap between confidence and accuracy, over ten bins of equal width."""
    gaps = [0.0] * 10
    for confidence, right in outcomes:
        gaps[min(9, int(confidence * 10))] += confidence - right
    return round(sum(map(abs, gaps)) / len(outcomes), 3)


def f1(hits: int, total: int) -> float:
    """`total` counts gold and predicted items together."""
    return round(200 * hits / max(1, total), 1)


def _bounds(document: Document) -> list[int]:
    """EDU boundaries counted in non-space characters, so that unlike segmentations compare."""
    return [0, *accumulate(len("".join(edu.split())) for edu in document.edu_texts)]


def labelled_spans(document: Document) -> list[tuple[tuple[int, int], str, str]]:
    """Each node's span, nuclearity and relation: what Full compares."""
    bounds = _bounds(document)
    return [((bounds[n.start], bounds[n.end]), n.nuclearity, n.relation) for n in document.nodes]


def _items(document: Document) -> dict[str, set[Hashable]]:
    nodes = labelled_spans(document)
    return {
        "seg": set(_bounds(document)[1:-1]),
        "span": {span for span, _, _ in nodes},
        "nuclearity": {(span, nuclearity) for span, nuclearity, _ in nodes},
        "relation": {(span, coarse(relation)) for span, _, relation in nodes},
        "full": {(span, nuclearity, coarse(relation)) for span, nuclearity, relation in nodes},
        "relation_fine": {(span, relation) for span, _, relation in nodes},
        "full_fine": set(nodes),
    }

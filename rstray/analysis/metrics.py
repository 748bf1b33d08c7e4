"""Segmentation F1 and original Parseval (Morey et al. 2017), micro-averaged."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import accumulate, compress, pairwise

from rstray.core.errors import UsageError
from rstray.core.inventory import coarse
from rstray.core.record import Record

METRICS = ("seg", "span", "nuclearity", "relation", "full", "relation_fine", "full_fine")
Pair = tuple[Record, Record | None]  # gold, and the prediction if there is one
LabelledSpan = tuple[tuple[int, int], str, str]
Items = dict[str, set[Hashable]]


class Tally:
    """For each metric, the items that match, and the gold and predicted items together."""

    def __init__(self) -> None:
        self.hits, self.totals = Counter[str](), Counter[str]()

    def add(self, expected: Items, found: Items) -> None:
        for name in expected:
            self.hits[name] += len(expected[name] & found[name])
            self.totals[name] += len(expected[name]) + len(found[name])

    def scores(self) -> dict[str, float]:
        return {name: f1(self.hits[name], total) for name, total in self.totals.items()}


def score(pairs: Iterable[Pair]) -> dict[str, float]:
    """F1 in percent for each of `METRICS`. A missing prediction counts against recall."""
    return dict.fromkeys(METRICS, 0.0) | tally(pairs).scores()


def tally(pairs: Iterable[Pair]) -> Tally:
    result = Tally()
    for gold, predicted in pairs:
        if predicted and "".join(gold.text.split()) != "".join(predicted.text.split()):
            raise UsageError(f"{gold.id}: the gold and the predicted text differ")
        result.add(_items(gold), _items(predicted or Record(text="")))
    return result


def sentence_score(pairs: Iterable[Pair]) -> float | None:
    """F1 on the starts of sentences, apart from a document's first; None if gold has none."""
    result = Tally()
    for gold, predicted in pairs:
        if gold.sentence_starts:
            result.add(_sentences(gold), _sentences(predicted or Record(text="")))
    return result.scores().get("sentences")


def _sentences(document: Record) -> Items:
    starts = document.sentence_starts or [
        edu.start for edu in compress(document.edus, document.sentence_openings())
    ]
    pieces = (document.text[start:end] for start, end in pairwise([0, *starts]))
    offsets = accumulate(len("".join(piece.split())) for piece in pieces)
    return {"sentences": {offset for offset in offsets if offset}}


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


def bounds(document: Record) -> list[int]:
    """EDU boundaries counted in non-space characters, so that unlike segmentations compare."""
    return [0, *accumulate(len("".join(edu.split())) for edu in document.edu_texts)]


def labelled_spans(document: Record) -> list[LabelledSpan]:
    """Each node's span, nuclearity and relation: what Full compares."""
    edges = bounds(document)
    return [((edges[n.start], edges[n.end]), n.nuclearity, n.relation) for n in document.nodes]


def _items(document: Record) -> Items:
    return {"seg": set(bounds(document)[1:-1]), **node_items(labelled_spans(document))}


def node_items(nodes: Sequence[LabelledSpan]) -> Items:
    return {
        "span": {span for span, _, _ in nodes},
        "nuclearity": {(span, nuclearity) for span, nuclearity, _ in nodes},
        "relation": {(span, coarse(relation)) for span, _, relation in nodes},
        "full": {(span, nuclearity, coarse(relation)) for span, nuclearity, relation in nodes},
        "relation_fine": {(span, relation) for span, _, relation in nodes},
        "full_fine": set(nodes),
    }

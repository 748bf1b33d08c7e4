"""How two analyses of the same texts differ: Cohen's kappa, a confusion matrix, and a list."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import accumulate
from typing import Any

from rstray.analysis import metrics
from rstray.analysis.metrics import Pair
from rstray.core.inventory import coarse
from rstray.core.record import Record
from rstray.core.tree import Node

_SHOWN_CHARACTERS = 40  # at each end of a span


def kappas(pairs: Sequence[Pair]) -> dict[str, float | None]:
    """For cuts, over the gaps between words. For labels, over the spans that both trees have."""
    nodes = list(_shared(pairs))
    return {
        "seg": _kappa(Counter(cut for pair in pairs for cut in _cuts(*pair))),
        "nuclearity": _kappa(Counter((a.nuclearity, b.nuclearity) for a, b in nodes)),
        "relation": _kappa(Counter((coarse(a.relation), coarse(b.relation)) for a, b in nodes)),
        "relation_fine": _kappa(Counter((a.relation, b.relation) for a, b in nodes)),
    }


def confusion(pairs: Sequence[Pair]) -> dict[str, dict[str, int]]:
    """For each gold relation, how often the other tree gives the same span each relation."""
    counts = Counter((gold.relation, other.relation) for gold, other in _shared(pairs))
    names = sorted({name for both in counts for name in both})
    return {gold: {other: counts[gold, other] for other in names} for gold in names}


def disagreements(pairs: Sequence[Pair]) -> list[dict[str, Any]]:
    """Each cut and span that only one side has, and each span that they label differently."""
    found = []
    for gold, predicted in pairs:
        sides = gold, predicted or Record(text="")
        cuts = [
            dict(zip(metrics.bounds(side), range(len(side.edus)), strict=False)) for side in sides
        ]
        for at in sorted(cuts[0].keys() ^ cuts[1].keys()) if predicted else ():
            side = int(at in cuts[1])
            edu = cuts[side][at]
            before, after = (sides[side].span(own, own + 1).text for own in (edu - 1, edu))
            text = f"{before[-_SHOWN_CHARACTERS:]} | {after[:_SHOWN_CHARACTERS]}"
            found.append(_entry(gold, "segmentation", *(["cut", None], [None, "cut"])[side], text))
        spans = list(map(_by_span, sides))
        for span in sorted(spans[0].keys() | spans[1].keys(), key=lambda span: (span[0], -span[1])):
            nodes = [own.get(span) for own in spans]
            labels = [node and f"{node.nuclearity} {node.relation}" for node in nodes]
            if labels[0] != labels[1]:
                side = int(nodes[0] is None)
                text = _abridged(sides[side].span(*spans[side][span].extent).text)
                found.append(_entry(gold, "label" if all(labels) else "span", *labels, text))
    return found


def _entry(document: Record, kind: str, *values: Any) -> dict[str, Any]:
    names = "gold", "predicted", "text"
    return {"id": document.id, "kind": kind, **dict(zip(names, values, strict=True))}


def _abridged(text: str) -> str:
    if len(text) <= 2 * _SHOWN_CHARACTERS:
        return text
    return f"{text[:_SHOWN_CHARACTERS]} … {text[-_SHOWN_CHARACTERS:]}"


def _by_span(document: Record) -> dict[tuple[int, int], Node]:
    spans = (span for span, _, _ in metrics.labelled_spans(document))
    return dict(zip(spans, document.nodes, strict=True))


def _shared(pairs: Sequence[Pair]) -> Iterator[tuple[Node, Node]]:
    for gold, predicted in pairs:
        others = _by_span(predicted) if predicted else {}
        yield from ((node, others[span]) for span, node in _by_span(gold).items() if span in others)


def _cuts(gold: Record, predicted: Record | None) -> Iterator[tuple[bool, bool]]:
    if predicted:
        own, other = (set(metrics.bounds(side)[1:-1]) for side in (gold, predicted))
        gaps = own.union(other, accumulate(map(len, gold.text.split()[:-1])))
        yield from ((gap in own, gap in other) for gap in gaps)


def _kappa(counts: Counter[Any]) -> float | None:
    """None where there is nothing to agree on, or only one answer."""
    firsts, seconds, total = Counter[Hashable](), Counter[Hashable](), counts.total()
    for (first, second), count in counts.items():
        firsts[first] += count
        seconds[second] += count
    by_chance = sum(count * seconds[answer] for answer, count in firsts.items())
    if by_chance == total**2:
        return None
    agreed = sum(count for (first, second), count in counts.items() if first == second)
    return round((agreed * total - by_chance) / (total**2 - by_chance), 3)

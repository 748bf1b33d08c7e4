"""F1 for signals and secondary edges. Places count non-space characters, as in `metrics`."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import accumulate

from rstray.analysis import metrics
from rstray.analysis.metrics import Pair
from rstray.core.record import Record
from rstray.core.signals import MARKER_TYPES

_WORD = re.compile(r"\w+|[^\w\s]")


def score(pairs: Sequence[Pair]) -> dict[str, dict[str, float]]:
    """Nothing, if the gold trees have no signals."""
    hits, expected, found = (Counter[str]() for _ in range(3))
    for gold, predicted in pairs if any(gold.signals for gold, _ in pairs) else ():
        truth, guess = _items(gold), _items(predicted or Record(text=""))
        for name in truth.keys() | guess.keys():
            hits[name] += (truth[name] & guess[name]).total()
            expected[name] += truth[name].total()
            found[name] += guess[name].total()
    return {
        name: {
            "gold": expected[name],
            "precision": round(100 * hits[name] / max(1, found[name]), 1),
            "recall": round(100 * hits[name] / max(1, expected[name]), 1),
            "f1": metrics.f1(hits[name], expected[name] + found[name]),
        }
        for name in sorted(expected, key=lambda name: (name.startswith("type "), name))
    }


def _items(document: Record) -> dict[str, Counter[Hashable]]:
    items: dict[str, Counter[Hashable]] = defaultdict(Counter)
    for name, item in _each(document):
        items[name][item] += 1
    items["markers"] = Counter(set(items["markers"]))
    return items


def _each(document: Record) -> Iterator[tuple[str, Hashable]]:
    bounds, text = metrics.bounds(document), document.text
    solid = [0, *accumulate(not char.isspace() for char in text)]
    edges = [tuple(bounds[e] for e in (*edge.source, *edge.target)) for edge in document.secondary]
    for ends, edge in zip(edges, document.secondary, strict=True):
        yield "secondary span", frozenset([ends[:2], ends[2:]])
        yield "secondary full", (ends, edge.relation)
    for signal in document.signals:
        if signal.node is None:
            owner = edges[signal.edge or 0]
        else:
            owner = tuple(bounds[edge] for edge in document.nodes[signal.node].extent)
        yield "detection", (owner, signal[:2])
        yield f"type {signal.type}", (owner, signal[:2])
        for word in (word for span in signal.spans for word in _WORD.finditer(text, *span)):
            yield "anchoring", (owner, signal[:2], solid[word.start()])
            if signal.type in MARKER_TYPES:
                yield "markers", solid[word.start()]

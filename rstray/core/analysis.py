"""Looking into scores: breakdowns, a paired significance test, and the segmentation baselines."""

import random
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate

from rstray.core import metrics
from rstray.core.document import Document, edus_from_starts
from rstray.core.errors import UsageError
from rstray.core.markers import Markers
from rstray.core.metrics import Pair, Tally

Table = dict[str, dict[str, float]]

_SHUFFLES = 10_000
_CLOSERS = r"""(?:\s*[)\]”’»」』）]|["'])*"""
# A match ends where an EDU starts. They are the rules of Braud et al. 2017, without UDPipe.
BASELINES = {
    "sentences": re.compile(rf"(?:[.!?…؟]{_CLOSERS}\s+|[。！？]{_CLOSERS}\s*|\n\s*\n\s*)(?=\S)"),
    "punctuation": re.compile(r"(?:[^\w\s]\s+|[。！？，；：、]\s*|\n\s*\n\s*)(?=\S)"),
}


def breakdown(pairs: Sequence[Pair], name: str) -> Table:
    """Scores for each `relation`, span `length`, count of `markers`, or value of a gold column."""
    if name == "relation":
        return _by_relation(pairs)
    if name == "length":  # Yu et al. 2022, table 4
        return _by_span(pairs, lambda _: True, {"2-5": 0, "6-10": 6, "11+": 11})
    if name == "markers":  # their table 6
        return _by_span(pairs, Markers().open, {"0": 0, "1": 1, "2": 2, "3": 3, "4+": 4})
    groups: dict[str, list[Pair]] = {}
    for pair in pairs:
        if name not in pair[0].extra:
            raise UsageError(f"{pair[0].id} has no column {name!r} to group by")
        groups.setdefault(str(pair[0].extra[name]), []).append(pair)
    return {value: metrics.score(groups[value]) for value in sorted(groups)}


def _by_relation(pairs: Sequence[Pair]) -> Table:
    hits, expected, found = (Counter[str]() for _ in range(3))
    for gold, predicted in pairs:
        truth = set(metrics.labelled_spans(gold))
        guess = metrics.labelled_spans(predicted) if predicted else []
        hits.update(relation for _, _, relation in truth.intersection(guess))
        expected.update(relation for _, _, relation in truth)
        found.update(relation for _, _, relation in guess)
    return {
        name: {"nodes": count, "full_fine": metrics.f1(hits[name], count + found[name])}
        for name, count in sorted(expected.items())
    }


def _by_span(pairs: Sequence[Pair], counts: Callable[[str], bool], least: dict[str, int]) -> Table:
    """A span, gold or predicted, is grouped by how many gold EDUs that count start in it."""
    tallies, nodes = defaultdict[str, Tally](Tally), Counter[str]()
    for gold, predicted in pairs:
        bounds = metrics.bounds(gold)
        before = [0, *accumulate(map(counts, gold.edu_texts))]
        spans: dict[str, tuple[list[metrics.LabelledSpan], ...]] = {
            name: ([], []) for name in least
        }
        for side, document in enumerate([gold, predicted or Document(text="")]):
            for span in metrics.labelled_spans(document):
                start, end = (before[bisect_left(bounds, edge)] for edge in span[0])
                name = next(name for name in reversed(least) if least[name] <= end - start)
                spans[name][side].append(span)
        for name, sides in spans.items():
            tallies[name].add(*map(metrics.node_items, sides))
            nodes[name] += len(sides[0])
    return {name: {"nodes": nodes[name], **tallies[name].scores()} for name in least}


def compare(pairs: Sequence[Pair], others: Sequence[Pair]) -> Table:
    """Each score's lead over another system's, and its two-sided p by approximate randomisation.

    Whole documents are swapped between the systems, since a tree's nodes are not independent.
    """
    table = {}
    tallies = [[metrics.tally([pair]) for pair in side] for side in (pairs, others)]
    for name in metrics.METRICS:
        # One number holds a document's hits and its total, so that one sum adds both.
        own, other = ([complex(t.hits[name], t.totals[name]) for t in side] for side in tallies)
        swaps, shuffler = [b - a for a, b in zip(own, other, strict=True)], random.Random(0)
        first, second = sum(own), sum(other)
        lead, as_far = _lead(first, second), 0
        for _ in range(_SHUFFLES):
            moved = sum(swap for swap in swaps if shuffler.getrandbits(1))
            as_far += abs(_lead(first + moved, second - moved)) >= abs(lead) - 1e-9
        table[name] = {"difference": round(lead, 1), "p": round((as_far + 1) / (_SHUFFLES + 1), 4)}
    return table


def _lead(first: complex, second: complex) -> float:
    return 200 * (first.real / max(1, first.imag) - second.real / max(1, second.imag))


def baseline(document: Document, name: str) -> Document:
    """Segment by one of `BASELINES`."""
    text = document.text
    starts = [len(text) - len(text.lstrip()), *(m.end() for m in BASELINES[name].finditer(text))]
    return replace(document, edus=edus_from_starts(text, sorted(set(starts))), nodes=())

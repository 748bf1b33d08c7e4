"""Scores for parts of a treebank: by relation, by kind of span, or by a column."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import accumulate

from rstray.analysis import metrics
from rstray.analysis.markers import Markers
from rstray.analysis.metrics import Pair, Tally
from rstray.core.errors import UsageError
from rstray.core.record import Record

Table = dict[str, dict[str, float]]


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
        if name not in (columns := {"id": pair[0].id, **pair[0].extra}):
            raise UsageError(f"{pair[0].id} has no column {name!r} to group by")
        groups.setdefault(str(columns[name]), []).append(pair)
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
        for side, document in enumerate([gold, predicted or Record(text="")]):
            for span in metrics.labelled_spans(document):
                start, end = (before[bisect_left(bounds, edge)] for edge in span[0])
                name = next(name for name in reversed(least) if least[name] <= end - start)
                spans[name][side].append(span)
        for name, sides in spans.items():
            tallies[name].add(*map(metrics.node_items, sides))
            nodes[name] += len(sides[0])
    return {name: {"nodes": nodes[name], **tallies[name].scores()} for name in least}

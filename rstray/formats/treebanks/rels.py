"""The DISRPT 2025 shared task's relations: a row for each dependency between two units."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import compress

from rstray.core import tree
from rstray.core.inventory import coarse
from rstray.core.signals import MARKER_TYPES
from rstray.document import Document
from rstray.formats.text import one_line
from rstray.formats.treebanks.words import Words, runs, spell

_SAME_UNIT = "same-unit"
# The task's label for each of GUM's relations, or else for its class. Others keep their own.
_UNIFIED = {
    "adversative-concession": "concession",
    "context-background": "frame",
    "context-circumstance": "temporal",
    "joint-disjunction": "alternation",
    "joint-sequence": "temporal",
    "adversative": "contrast",
    "contingency": "condition",
    "evaluation": "comment",
    "joint": "conjunction",
    "restatement": "reformulation",
    "topic": "query",
}


def write(document: Document) -> str:
    """The parts of a `same-unit` are one unit, with `<*>` in its gaps. Its words are `tok`'s."""
    words, text = Words(document), document.text
    arcs = document.dependencies()
    whole = list(range(len(arcs)))  # each EDU's unit, by its first EDU
    units: dict[int, list[int]] = {}
    for edu, arc in enumerate(arcs):
        if arc.relation.lower() == _SAME_UNIT and arc.head is not None and arc.head < edu:
            whole[edu] = whole[arc.head]
        units.setdefault(whole[edu], []).extend(words.numbers([document.edus[edu]]))
    starts = [*compress(range(len(arcs)), document.sentence_openings()), len(arcs)]

    def sentence(edu: int) -> list[int]:
        after = bisect_right(starts, edu)
        return words.numbers([document.span(starts[after - 1], starts[after])[:2]])

    def spelt(numbers: list[int]) -> str:
        pieces = (text[words.starts[a - 1] : words.ends[b - 1]] for a, b in runs(numbers))
        return one_line(" <*> ".join(pieces))

    lines = []
    for dependent, head, relation, explicit in _links(document):
        if whole[dependent] != whole[head]:
            pair = sorted((whole[dependent], whole[head]))
            own, around = [units[edu] for edu in pair], list(map(sentence, pair))
            cells = [one_line(document.id), *map(spell, own), *map(spelt, own + own)]
            cells += [*map(spell, around), *map(spelt, around)]
            cells += ["1>2" if dependent < head else "1<2", "explicit" if explicit else "implicit"]
            label = _UNIFIED.get(relation) or _UNIFIED.get(coarse(relation), coarse(relation))
            lines.append((pair, "\t".join([*cells, one_line(relation), one_line(label)]) + "\n"))
    return "".join(line for _, line in sorted(lines))


def _links(document: Document) -> Iterator[tuple[int, int, str, bool]]:
    """Each dependent, its head, their relation, and whether a marker signals it.

    In a list, each nucleus depends on the one before.
    """
    heads = tree.heads(document.nodes)
    marked = {(s.node, s.edge) for s in document.signals if s.type in MARKER_TYPES}
    for index, node in enumerate(document.nodes):
        left, right = (heads[child] for child in node.children)
        dependent, head = (left, right) if node.nuclearity == "SN" else (right, left)
        yield dependent, head, node.relation, (index, None) in marked
    for index, edge in enumerate(document.secondary):
        yield heads[edge.source], heads[edge.target], edge.relation, (None, index) in marked

"""Cutting a text into chunks for retrieval.

The text is divided into units: sentences and blocks, and smaller parts only of what is too long.
Each boundary between units has a cost, and dynamic programming finds the cheapest set of cuts.
"""

import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, compress, pairwise
from typing import NamedTuple, Self

from rstray.analysis.lengths import WORD, Measure, count_words
from rstray.core import blocks, tree
from rstray.core.errors import UsageError
from rstray.core.record import Record, Span
from rstray.markup import without_marks

HEADING_SEPARATOR = " > "  # where a chunk's headings are one string
# What a cut costs in each kind of place. Between two paragraphs, it is free.
_AFTER_HEADING, _IN_WORD, _IN_EDU, _IN_SENTENCE, _IN_FITTING_SECTION = 1000, 100, 30, 15, 10
_AFTER_LEAD_IN, _IN_LIST, _IN_BLOCK, _BEFORE_HEADING = 4, 2, 1.5, -1
_TREE, _COHESION = 1, 2  # the weights of how tightly the tree and shared words join two sides
# Each chunk earns a little, and pays for its distance from the best size: half the limit, since
# smaller chunks retrieve better, but not under _LEAST_AIM, below which they retrieve worse.
_REWARD, _UNEVENNESS, _LEAST_AIM = 1.2, 1.5, 60
_COHESION_WORDS = 40
_MOST_CANDIDATES = 40  # cuts that are tried for each chunk's start
_TERM = re.compile(r"[^\W\d_]{4,}|\d{2,}")


class Chunk(Span):
    """A span, with the path of headings above it."""

    headings: tuple[str, ...] = ()

    def under(self, headings: Sequence[str]) -> Self:
        self.headings = tuple(headings)
        return self


class _Unit(NamedTuple):
    start: int
    end: int
    cost: float  # of a cut before it


def chunk(
    record: Record, limit: int, measure: Measure = count_words, overlap: int = 0
) -> list[Chunk]:
    """The whole text in chunks of at most `limit`, each with up to `overlap` of the one before."""
    if not 0 <= overlap < limit or measure("a") > limit:
        raise UsageError(f"a chunk of {limit} is too small for its overlap or its special tokens")
    if not record.edus:
        return []
    text, sections = record.text, blocks.sections(record.flat_blocks)
    units = list(_units(record, limit, measure))
    paths = _paths(units, sections)
    # Special tokens count once a chunk, and the space before a unit may be a token.
    edges, extra = [units[0].start, *(unit.end for unit in units)], measure("")
    totals = [0, *accumulate(measure(text[a:b]) - extra for a, b in pairwise(edges))]
    costs = _costs(record, units, totals, limit)
    ends = [unit.end for unit in units]
    for start, end in [(0, len(text)), *((section.start, section.end) for section in sections)]:
        first, last = bisect_right(ends, start), bisect_right(ends, end)
        if totals[last] - totals[first] + extra <= limit:
            costs[first + 1 : last] = [
                cost + _IN_FITTING_SECTION for cost in costs[first + 1 : last]
            ]
    reach = [bisect_left(ends, _own_end(path, ends[-1])) + 1 for path in paths]
    titles = {
        s: without_marks(text[s.heading.start : s.heading.end], heading=True) for s in sections
    }

    def fits(first: int, last: int) -> bool:
        return measure(text[units[first].start : units[last - 1].end]) <= limit

    chunks = []
    for first, last in pairwise(_best_cuts(totals, costs, reach, max(1, limit - overlap - extra))):
        while first < last:
            stop = last
            while stop > first + 1 and not fits(first, stop):  # tokens do not quite add up
                stop -= 1
            begin = first
            while overlap and begin and paths[begin - 1] == paths[first] and fits(begin - 1, stop):
                if totals[first] - totals[begin - 1] > overlap:
                    break
                begin -= 1
            start, end = units[begin].start, units[stop - 1].end
            chunks.append(
                Chunk(start, end, text[start:end]).under([titles[s] for s in paths[first]])
            )
            first = stop
    return chunks


def _units(record: Record, limit: int, measure: Measure) -> Iterator[_Unit]:
    text, flat = record.text, record.flat_blocks
    edu_starts = [edu.start for edu in record.edus]
    sentence_starts = list(compress(edu_starts, record.sentence_openings()))

    def divided(unit: _Unit, verbatim: bool, since: int, depth: int = 0) -> Iterator[_Unit]:
        """`since` is where the headings start that must stay with the unit's first part."""
        start, end, cost = unit
        too_long = end - since > 50 * limit + 1000 and measure is not count_words
        if depth > 2 or (not too_long and measure(text[since:end]) <= limit):
            yield unit
            return
        if depth == 0:
            lines = (start + found.end() for found in re.finditer(r"\n\s*", text[start:end]))
            cuts = list(lines) if verbatim else _between(edu_starts, start, end)
        elif depth == 1:
            cuts = [found.start() for found in WORD.finditer(text, start, end)][1:]
        else:  # one word of too many tokens
            step = max(1, (limit - measure("")) // 4)
            cuts = list(range(start + step, end, step)) if measure(text[start:end]) > limit else []
        inner = (_IN_SENTENCE, _IN_EDU, _IN_WORD)[depth]
        for at, stop in pairwise([start, *cuts, end]):
            part = _Unit(at, at + len(text[at:stop].rstrip()), cost if at == start else inner)
            yield from divided(part, verbatim, since if at == start else at, depth + 1)

    headings = None  # where the run of headings before this block starts
    for before, block in zip([None, *flat], flat, strict=False):
        verbatim = block.kind in blocks.VERBATIM
        whole = verbatim or block.kind == "heading"
        cuts = [] if whole else _between(sentence_starts, block.start, block.end)
        for start, stop in pairwise([block.start, *cuts, block.end]):
            cost = _IN_BLOCK + _IN_LIST * bool(block.list_depth)
            since = start
            if start == block.start:
                cost = _block_cost(text, before, block)
                stays = headings is not None and block.kind != "heading"
                if headings is not None and stays and measure(text[headings:start]) < limit / 2:
                    since = headings
            yield from divided(
                _Unit(start, start + len(text[start:stop].rstrip()), cost), verbatim, since
            )
        if block.kind != "heading":
            headings = None
        elif headings is None:
            headings = block.start


def _block_cost(text: str, before: blocks.Block | None, block: blocks.Block) -> float:
    if before is None:
        return 0.0
    if before.kind == "heading":
        return _AFTER_HEADING
    if block.kind == "heading":
        return _BEFORE_HEADING
    # Plain text's headings are not marked, but they too do not end a sentence.
    if before.kind in ("paragraph", "turn") and blocks.leads_in(text, before):
        return _AFTER_LEAD_IN
    return _IN_LIST if before.list_depth and block.list_depth else 0.0


def _between(offsets: list[int], start: int, end: int) -> list[int]:
    return offsets[bisect_right(offsets, start) : bisect_left(offsets, end)]


def _paths(units: list[_Unit], sections: list[blocks.Section]) -> list[tuple[blocks.Section, ...]]:
    """The sections that each unit is in, the outermost first."""
    paths, path, waiting = [], tuple[blocks.Section, ...](), sections[::-1]
    for unit in units:
        path = tuple(section for section in path if section.end > unit.start)
        while waiting and waiting[-1].start <= unit.start:
            path = (*path, waiting.pop())
        paths.append(path)
    return paths


def _own_end(path: tuple[blocks.Section, ...], last: int) -> int:
    """How far a chunk that starts here may run. A heading with nothing under it joins the next."""
    filled = [section for section in path if section.end > section.heading.end]
    return filled[-1].end if filled else last


def _costs(record: Record, units: list[_Unit], totals: list[int], limit: int) -> list[float]:
    """Each unit's own cost, and more where the tree or the words bind it to the one before."""
    edus, joints = record.edus, tree.joints(record.nodes)
    at_offset = {edus[cut].start: branch for cut, branch in joints.items()}
    terms = [
        {term[:6] for term in _TERM.findall(record.text[u.start : u.end].lower())} for u in units
    ]
    counts = Counter(term for own in terms for term in own)
    rarity = {term: math.log(len(units) / count) for term, count in counts.items()}
    costs = [0.0]
    for index, unit in enumerate(units[1:], 1):
        tightness = 1.0
        if branch := at_offset.get(unit.start):
            # A joint is loose if its node is large.
            size = edus[branch.end - 1].end - edus[branch.start].start
            tightness = 1 / (1 + size / (3 * limit))
        first = min(index - 1, bisect_left(totals, totals[index] - _COHESION_WORDS))
        last = bisect_left(totals, totals[index] + _COHESION_WORDS)
        left, right = set().union(*terms[first:index]), set().union(*terms[index:last])
        shared, own, other = (
            math.fsum(map(rarity.__getitem__, s)) for s in (left & right, left, right)
        )
        cohesion = shared / math.sqrt(own * other) if shared else 0.0
        costs.append(unit.cost + _TREE * tightness + _COHESION * math.sqrt(cohesion))
    return [*costs, 0.0]


def _best_cuts(totals: list[int], costs: list[float], reach: list[int], limit: int) -> list[int]:
    """The indices of the units that start chunks, and the number of units."""
    count, aim = len(reach), max(limit / 2, min(limit, _LEAST_AIM))
    candidates = _candidates(totals, costs, reach, limit)
    best, following = {count: 0.0}, {}
    for place in reversed(range(len(candidates) - 1)):
        first, options = candidates[place], list[tuple[float, int]]()
        for last in map(candidates.__getitem__, range(place + 1, len(candidates))):
            size = totals[last] - totals[first]
            if options and (size > limit or last > reach[first]):
                break
            own = _UNEVENNESS * (size / aim - 1) ** 2 - _REWARD
            options.append((own + costs[last] + best[last], last))
        best[first], following[first] = min(options)
    cuts = [0]
    while cuts[-1] < count:
        cuts.append(following[cuts[-1]])
    return cuts


def _candidates(totals: list[int], costs: list[float], reach: list[int], limit: int) -> list[int]:
    """With a large limit, the dearest cuts between tiny units go, to keep the time linear."""
    before, after = list(range(-1, len(totals) - 1)), list(range(1, len(totals) + 1))
    kept, section_ends = set(range(len(totals))), set(reach)
    for cut in sorted(range(1, len(reach)), key=lambda cut: -costs[cut]):
        first, last = before[cut], after[cut]
        small = totals[last] - totals[first] <= limit / _MOST_CANDIDATES
        if small and cut not in section_ends and last <= reach[first]:
            kept.remove(cut)
            after[first], before[last] = last, first
    return sorted(kept)

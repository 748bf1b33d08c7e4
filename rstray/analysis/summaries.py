"""Extractive summaries: the passages that hold most of what a person's summary would."""

import heapq
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from rstray.analysis import salience
from rstray.analysis.lengths import count_words
from rstray.analysis.passages import Passage, find_passages
from rstray.core import blocks, tree
from rstray.core.record import Record, Span
from rstray.markup import without_marks

_LENGTH_POWER = 0.7  # a passage's gain is divided by this power of its length
_PAIR_WEIGHT = 3.0
_BACK_MATTER = re.compile(
    r"[\W\d]*(references|bibliography|works cited|citations|sources|(foot|end)?notes|see also"
    r"|further reading|external links|acknowledge?ments)\W*",
    re.IGNORECASE,
)
_CAPTION_NUMBER = re.compile(r"(fig(ure)?|table)\.? ?\d+\.", re.IGNORECASE)


class Summary(NamedTuple):
    text: str
    spans: list[Span]


def summarise(record: Record, max_words: int) -> Summary:
    """Passages are added greedily, by what they add for their length."""
    if not record.edus:
        return Summary("", [])
    passages = find_passages(record)
    sentences = describe(record, passages)
    odds, had = salience.log_odds(sentences), Counter[salience.Term]()
    terms = [Counter(salience.terms(sentence.text)) for sentence in sentences]
    sizes = [count_words(passage.text) for passage in passages]

    def priority(index: int) -> tuple[float, int]:
        gain = sum(
            salience.chance(odds[term], had[term] + repeat) * (_PAIR_WEIGHT if term[1:] else 1)
            for term, count in terms[index].items()
            for repeat in range(count)
        )
        return -gain / sizes[index] ** _LENGTH_POWER, index

    eligible = _eligible(passages, _back_matter(record))
    queue = sorted(priority(index) for index in eligible if sizes[index] <= max_words)
    chosen, used = set[int](), 0
    while queue:
        _, index = heapq.heappop(queue)
        if used + sizes[index] > max_words:
            continue
        if queue and (current := priority(index)) > queue[0]:  # a gain only ever falls
            heapq.heappush(queue, current)
            continue
        wanted = _with_lead_ins(passages, index) - chosen
        # Only names can make the total differ from the sum.
        total = used + sum(sizes[each] for each in wanted)
        if passages[index].label:
            total = count_words(_spell(passages, chosen | wanted).text)
        if total <= max_words:
            chosen, used = chosen | wanted, total
            for each in wanted:
                had.update(terms[each])
    return _spell(passages, chosen)


def describe(record: Record, passages: Sequence[Passage]) -> list[salience.Sentence]:
    nodes = tree.over_units(record.nodes, [passage.first for passage in passages[1:]])
    arcs, head_of = tree.dependencies(nodes), tree.heads(nodes)
    satellites: dict[int, int] = {}
    for unit in (head_of[branch.extent] for branch in tree.branches(nodes)):  # heads come first
        head, _, multinuclear, _ = arcs[unit]
        satellites.setdefault(unit, 0 if head is None else satellites[head] + (not multinuclear))
    sentences = []
    for index, passage in enumerate(passages):
        opens, kind = passage.spans[0].start == passage.block.start, passage.block.kind
        is_title = kind == "heading" or (opens and index < 2 and not passage.is_complete)
        text = passage.text if passage.is_prose or kind == "heading" else ""
        text = without_marks(text) if "](" in text else text  # a link's target is no word
        sentences.append(salience.Sentence(text, satellites[index], opens, is_title))
    return sentences


def _back_matter(record: Record) -> list[range]:
    """References and the like. Near the start, such a heading names the text's own subject."""
    return [
        range(start, end)
        for start, end, heading in blocks.sections(record.flat_blocks)
        if 4 * start > len(record.text)
        and _BACK_MATTER.fullmatch(record.text, heading.start, heading.end)
    ]


def _eligible(passages: Sequence[Passage], left_out: Sequence[range]) -> list[int]:
    """Complete sentences and items; or any prose, in a text that mostly has no punctuation."""
    prose = [
        index
        for index, passage in enumerate(passages)
        if passage.is_prose
        and any(map(str.isalnum, passage.text))
        and not _CAPTION_NUMBER.fullmatch(passage.text)
        and not any(passage.block.start in part for part in left_out)
    ]
    complete = [i for i in prose if passages[i].is_complete or passages[i].lead_in is not None]
    words, all_words = (sum(len(passages[i].text) for i in own) for own in (complete, prose))
    return complete if 4 * words >= all_words else prose


def _with_lead_ins(passages: Sequence[Passage], index: int | None) -> set[int]:
    found = set()
    while index is not None:
        found.add(index)
        index = passages[index].lead_in
    return found


def _spell(passages: Sequence[Passage], chosen: Collection[int]) -> Summary:
    spans: list[Span] = []
    text, current = "", None
    for passage in (passages[index] for index in sorted(chosen)):
        label, words = passage.label, passage.text.split()
        has_label = label and label.span and label.span.start == passage.spans[0].start
        if label and label != current and not has_label:
            words = label.text.split() + words
            spans += [label.span] if label.span else []
        # A blank line ends the last speaker's turn where no new name does.
        text += ("\n\n" if current and not label else " ") + " ".join(words)
        spans += passage.spans
        current = label
    return Summary(text.lstrip(), spans)

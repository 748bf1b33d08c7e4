"""Speakers' names, as transcripts put them before each turn."""

import re
from collections.abc import Sequence
from itertools import pairwise

from rstray.core.blocks import Block

_TIME = r"[\[(]?\d\d?:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[AaPp][Mm])?[\])]?"
_WORD = r"[^\W\d_][\w.'’-]{0,24}"
# "Chair:", "MR. OKAFOR:", "[00:12] Speaker 2:", "**Ann Lee (chair):**", "[doctor]" and "<ann>".
LABEL = re.compile(
    rf"\ufeff?(?:{_TIME} +(?:- )?)?(?:>> ?|[*_]{{1,2}})?(?:"
    rf"(?P<name>{_WORD}(?:,? (?:{_WORD}|\d{{1,3}})){{0,4}})[*_]{{0,2}}"
    rf"(?: {_TIME}| ?[(\[][^()\[\]\n]{{1,40}}[)\]])?[*_]{{0,2}} ?[:：][*_]{{0,2}}"
    rf"|[\[<](?P<tag>{_WORD}(?: {_WORD})?)[\]>]:?|(?P<role>[QA])\.)(?=\s+\S)"
)
_NO_SPEAKER = re.compile(
    r"(?i:note|n\.?b\.?|warning|caution|tip|hint|important|example|step|figure|fig\.|table|source"
    r"|chapter|section|part|proof|theorem|definition|solution|update|see also|from|to|subject)\b"
)
_PARTICLES = {"de", "van", "von", "der", "of", "the", "bin", "al", "da", "di", "la", "le"}
_LEAST_SHARE = 0.1  # of a transcript's paragraphs have a name


def label_at(text: str, start: int) -> tuple[str, int] | None:
    """The name that labels the paragraph at `start`, and where its label ends."""
    if not (found := LABEL.match(text, start)):
        return None
    name = found["name"] or found["tag"] or found["role"]
    words = name.split()
    if len(words) > 1 and any(word[0].islower() for word in set(words) - _PARTICLES):
        return None  # a clause, such as "He said this:"
    return name, found.end()


def speaker_at(text: str, start: int) -> str | None:
    label = label_at(text, start)
    return label[0] if label and not _NO_SPEAKER.match(label[0]) else None


def with_turns(text: str, blocks: Sequence[Block]) -> tuple[Block, ...]:
    """In a transcript, paragraphs are turns. A speaker goes on until the next name or heading."""
    names = {b: speaker_at(text, b.start) for b in blocks if b.kind == "paragraph"}
    if not _is_transcript(list(names.values())):
        return tuple(blocks)
    marked, speaker = [], None
    for block in blocks:
        speaker = None if block.kind == "heading" else names.get(block) or speaker
        kind = "turn" if speaker and block in names else block.kind
        marked.append(block._replace(kind=kind, speaker=block.speaker or speaker))
    return tuple(marked)


def _is_transcript(names: Sequence[str | None]) -> bool:
    """Whether paragraphs with these labels are turns: most have one, or a few names alternate."""
    named = [name for name in names if name]
    changes = sum(one != other for one, other in pairwise(named))
    recurring = len(set(named)) < len(named) and len(named) >= _LEAST_SHARE * len(names)
    return changes > 0 and (2 * len(named) >= len(names) or (recurring and changes > 1))

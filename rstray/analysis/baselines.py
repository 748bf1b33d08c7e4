"""Segmenting by rule, to compare models with."""

import re

from rstray.core.record import Record, edus_from_starts

_CLOSERS = r"""(?:\s*[)\]”’»」』）]|["'])*"""
# A match ends where an EDU starts. They are the rules of Braud et al. 2017, without UDPipe.
BASELINES = {
    "sentences": re.compile(rf"(?:[.!?…؟]{_CLOSERS}\s+|[。！？]{_CLOSERS}\s*|\n\s*\n\s*)(?=\S)"),
    "punctuation": re.compile(r"(?:[^\w\s]\s+|[。！？，；：、]\s*|\n\s*\n\s*)(?=\S)"),
}


def baseline(document: Record, name: str) -> Record:
    """Segment by one of `BASELINES`."""
    text = document.text
    starts = [len(text) - len(text.lstrip()), *(m.end() for m in BASELINES[name].finditer(text))]
    return document.bare(edus=edus_from_starts(text, sorted(set(starts))), sentence_starts=())

"""Discourse markers, and finding them at the start of an EDU.

Yu et al. 2022 take theirs from Fraser 2009 and print no list. This one is our own, after his three
classes.
"""

import re
from collections.abc import Iterable
from functools import cache

_CONTRASTIVE = """but, alternatively, although, by contrast, contrary to, conversely, despite,
even so, even though, however, in comparison, in contrast, in spite of, instead, nevertheless,
nonetheless, notwithstanding, on the contrary, on the other hand, rather, regardless, still, though,
whereas, while, yet"""
_ELABORATIVE = """and, above all, additionally, also, analogously, besides, by the same token,
correspondingly, equally, for example, for instance, further, furthermore, in addition, in fact,
in other words, in particular, indeed, likewise, moreover, namely, on top of that, or, otherwise,
similarly, specifically"""
_INFERENTIAL = """so, accordingly, after all, all things considered, as a consequence, as a result,
because, consequently, for that reason, for this reason, hence, in that case, in this case,
it follows that, on that condition, since, then, therefore, thus"""
ENGLISH = tuple(re.split(r",\s+", f"{_CONTRASTIVE}, {_ELABORATIVE}, {_INFERENTIAL}"))

# Those that join clauses by time, condition or purpose are not in Fraser's classes.
_OTHERS = """after, afterwards, as, as if, as long as, as soon as, as though, as well as, before,
due to, either, even if, eventually, except, finally, first, given that, if, in case, in order to,
instead of, later, meanwhile, next, nor, now that, once, only if, plus, provided that, rather than,
second, so that, such as, thanks to, thereby, unless, until, when, whenever, whether, without"""
SUBORDINATORS = re.split(
    r",\s+",
    """after, although, as, as long as, as soon as, because, before, despite, due to, even if,
even though, given that, if, in order to, in spite of, instead of, now that, once, provided that,
rather than, since, though, unless, until, when, whenever, whereas, whether, while, without""",
)

FIRST_WORD = re.compile(r"\W*(\w+(?:['’-]\w+)*)")


class Markers:
    def __init__(self, markers: Iterable[str] = ENGLISH) -> None:
        self.phrases = sorted({" ".join(marker.lower().split()) for marker in markers} - {""})
        longest_first = sorted(self.phrases, key=len, reverse=True)
        spelt = "|".join(r"\s+".join(map(re.escape, p.split())) for p in longest_first)
        self._pattern = re.compile(rf"\W*({spelt})(?!\w|['’-]\w)", re.IGNORECASE)

    def open(self, edu: str) -> bool:
        """Whether the EDU starts with one, quotes and brackets aside."""
        return bool(self._pattern.match(edu))

    def opening(self, edu: str) -> str | None:
        """That marker, in lower case."""
        found = self._pattern.match(edu)
        return found and " ".join(found[1].lower().split())


@cache
def connectives() -> Markers:
    return Markers([*ENGLISH, *re.split(r",\s+", _OTHERS)])

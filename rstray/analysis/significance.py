"""A paired significance test between two systems."""

import random
from collections.abc import Sequence
from itertools import compress

from rstray.analysis import metrics
from rstray.analysis.metrics import Pair

_SHUFFLES = 10_000


def compare(pairs: Sequence[Pair], others: Sequence[Pair]) -> dict[str, dict[str, float]]:
    """Each score's lead over another system's, and its two-sided p by approximate randomisation.

    Whole documents are swapped between the systems, since a tree's nodes are not independent.
    """
    ours, theirs = ([metrics.tally([pair]) for pair in side] for side in (pairs, others))
    return {name: _test(ours, theirs, name) for name in metrics.METRICS}


def _test(ours: list[metrics.Tally], theirs: list[metrics.Tally], name: str) -> dict[str, float]:
    our_hits, their_hits = (sum(t.hits[name] for t in side) for side in (ours, theirs))
    our_total, their_total = (sum(t.totals[name] for t in side) for side in (ours, theirs))
    # What the first system gains when each document is swapped.
    hit_gains = [b.hits[name] - a.hits[name] for a, b in zip(ours, theirs, strict=True)]
    total_gains = [b.totals[name] - a.totals[name] for a, b in zip(ours, theirs, strict=True)]

    def lead(swapped: Sequence[int]) -> float:
        hits, total = sum(compress(hit_gains, swapped)), sum(compress(total_gains, swapped))
        first = (our_hits + hits) / max(1, our_total + total)
        second = (their_hits - hits) / max(1, their_total - total)
        return 200 * (first - second)

    observed, shuffler = lead([]), random.Random(0)
    as_far = sum(
        abs(lead([shuffler.getrandbits(1) for _ in ours])) >= abs(observed) - 1e-9
        for _ in range(_SHUFFLES)
    )
    return {"difference": round(observed, 1), "p": round((as_far + 1) / (_SHUFFLES + 1), 4)}

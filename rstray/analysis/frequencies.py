"""How often each relation occurs in each group of documents, and which differences stand out.

Intervals come from a Poisson bootstrap: each resample gives each document a random weight as it
passes, so memory does not grow with the documents.
"""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from rstray.core.errors import UsageError
from rstray.core.inventory import RATE_EDUS, coarse
from rstray.core.record import Record
from rstray.streams import batches

_RESAMPLES, _MOST_GROUPS = 1000, 200
_LEAST_DOCUMENTS = 5  # on each side of a difference; with fewer, resampling says little
_FALSE_DISCOVERY_RATE = 0.05
_EDUS = ""  # stands for them among the relations' names


class _Group:
    def __init__(self) -> None:
        self.documents = 0
        self.sums: dict[str, Any] = {}  # for each relation: the count, then each resample's

    def add(self, documents: list[Counter[str]], random: np.random.Generator) -> None:
        names = list({name: None for counts in documents for name in counts})
        counts = np.array([[own[name] for name in names] for own in documents], float)
        weights = random.poisson(1, (1 + _RESAMPLES, len(documents))).astype(float)
        weights[0] = 1
        self.documents += len(documents)
        for name, column in zip(names, (weights @ counts).T, strict=True):
            self.sums[name] = self.sums.get(name, 0) + column

    def of(self, name: str) -> Any:
        return self.sums.get(name, np.zeros(1 + _RESAMPLES))


def frequencies(documents: Iterable[Record], by: str = "", classes: bool = False) -> dict[str, Any]:
    """Rates for every 1,000 EDUs, with 95% intervals. A group is compared with all the others."""
    groups = _count(documents, by, classes)
    everything = _Group()
    for group in groups.values():
        everything.documents += group.documents
        everything.sums |= {name: everything.of(name) + own for name, own in group.sums.items()}
    names = sorted(everything.sums.keys() - {_EDUS}, key=lambda n: (-everything.of(n)[0], n))
    report = {
        label: {
            "documents": group.documents,
            "edus": int(group.of(_EDUS)[0]),
            "relations": {name: _rate(group, name) for name in names},
        }
        for label, group in sorted(groups.items())
    }
    tests = [
        {"group": label, "relation": name, **_difference(group, everything, name)}
        for label, group in sorted(groups.items())
        if min(group.documents, everything.documents - group.documents) >= _LEAST_DOCUMENTS
        for name in names
    ]
    return {"by": by or None, "groups": report, "differences": _discoveries(tests)}


def _count(documents: Iterable[Record], by: str, classes: bool) -> dict[str, _Group]:
    groups, random, has_column = dict[str, _Group](), np.random.default_rng(0), not by
    for batch in batches(documents, 4 << 20, 1024):
        members: dict[str, list[Counter[str]]] = {}
        for document in batch:
            columns = {"id": document.id, **document.extra}
            has_column |= by in columns
            label = "all" if not by else "(none)" if columns.get(by) in (None, "") else columns[by]
            names = (coarse(n.relation) if classes else n.relation for n in document.nodes)
            members.setdefault(str(label), []).append(Counter(names))
            members[str(label)][-1][_EDUS] = len(document.edus)
        if not has_column:
            raise UsageError(f"no column {by!r} to group by: there are {', '.join(columns)}")
        if len(groups.keys() | members.keys()) > _MOST_GROUPS:
            raise UsageError(f"{by} has over {_MOST_GROUPS} values: use `rstray table` for those")
        for label, own in members.items():
            groups.setdefault(label, _Group()).add(own, random)
    return groups


def _ratio(counts: Any, edus: Any) -> Any:
    """The observed rate, then that of each resample which has any EDUs."""
    return np.where(edus > 0, RATE_EDUS * counts / np.maximum(edus, 1), np.nan)


def _rate(group: _Group, name: str) -> dict[str, Any]:
    rates = _ratio(group.of(name), group.of(_EDUS))
    known = group.documents > 1 and not np.isnan(rates[0])
    low, high = (
        np.nanpercentile(rates[1:], [2.5, 97.5]).round(1).tolist() if known else (None, None)
    )
    rate = round(float(np.nan_to_num(rates[0])), 1)
    return {"count": int(group.of(name)[0]), "rate": rate, "low": low, "high": high}


def _difference(group: _Group, everything: _Group, name: str) -> dict[str, float]:
    """Student's t on the resamples' spread, which is never taken for less than chance alone."""
    counts, edus = group.of(name), group.of(_EDUS)
    other_counts, other_edus = everything.of(name) - counts, everything.of(_EDUS) - edus
    own, others = _ratio(counts, edus), _ratio(other_counts, other_edus)
    if np.isnan(gap := own[0] - others[0]):
        return {"p": 1.0}
    pooled = _ratio(everything.of(name), everything.of(_EDUS))[0]
    chance = pooled * RATE_EDUS * (1 / edus[0] + 1 / other_edus[0])
    freedom = min(group.documents, everything.documents - group.documents) - 1
    variance = max(np.nanvar((own - others)[1:]) * (freedom + 1) / freedom, chance)
    # Wallace 1959: the normal deviate that has nearly the same tail as t.
    deviate = math.sqrt(freedom * math.log1p(gap**2 / variance / freedom))
    deviate *= (8 * freedom + 1) / (8 * freedom + 3)
    rates = {"rate": round(float(own[0]), 1), "others": round(float(others[0]), 1)}
    return rates | {"p": float(f"{math.erfc(deviate / math.sqrt(2)):.2g}")}


def _discoveries(tests: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Those that pass Benjamini and Hochberg's procedure, the surest first."""
    tests = sorted(tests, key=lambda test: test["p"])
    passing = (
        n for n, t in enumerate(tests, 1) if t["p"] <= _FALSE_DISCOVERY_RATE * n / len(tests)
    )
    return tests[: max(passing, default=0)]

"""Label inventories: the labels that a model or a treebank has, and what is known of them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

from rstray.core import gum
from rstray.core.errors import UsageError
from rstray.core.tree import Node

UNATTACHED = "unattached"  # joins the roots of a file that has several, such as a headline
RATE_EDUS = 1000  # a relation's rate is its count for this many EDUs
# Other treebanks refine these too, as in `evaluation-n`. RST-DT's `topic-shift` is no such case.
_CLASSES = {name.partition("-")[0] for name in gum.MEANINGS} - {"same"}
_GUM_ONLY_CLASS = "topic"


class Label(NamedTuple):
    nuclearity: str
    relation: str


class Calibration(NamedTuple):
    """Platt scaling of a node's log-odds into its confidence, fitted on dev."""

    slope: float = 1.0
    intercept: float = 0.0


@dataclass(frozen=True)
class Inventory:
    labels: tuple[Label, ...] = ()  # for a model, in the order of its label head
    calibration: Calibration = Calibration()

    @classmethod
    def of(cls, nodes: Iterable[Node]) -> Self:
        return cls(tuple(sorted({Label(node.nuclearity, node.relation) for node in nodes})))

    @cached_property
    def relations(self) -> frozenset[str]:
        return frozenset(label.relation for label in self.labels)

    def extended(self, other: "Inventory") -> Self:
        """With the labels that only `other` has, after its own."""
        return replace(self, labels=tuple(dict.fromkeys(self.labels + other.labels)))

    def describe(self) -> list[dict[str, str | None]]:
        """Each label with its class and, if they are known, its meaning and an example."""
        return [
            label._asdict()
            | {"class": coarse(label.relation), "meaning": gum.MEANINGS.get(label.relation)}
            | {"example": gum.EXAMPLES.get(label.relation)}
            for label in self.labels
        ]


@lru_cache(maxsize=4096)
def coarse(relation: str) -> str:
    """A relation's class: `causal` for `causal-result`.

    A hyphen alone makes no class: `non-volitional-cause` is a class of its own.
    """
    prefix = relation.partition("-")[0]
    if prefix.lower() == _GUM_ONLY_CLASS:
        return prefix if relation.lower() in gum.MEANINGS else relation
    return prefix if prefix.lower() in _CLASSES else relation


def search_names(relations: Iterable[str]) -> set[str]:
    """The names that find these relations: their own and their classes', in lower case."""
    return {name.lower() for relation in relations for name in (relation, coarse(relation))}


def check_names(names: Iterable[str], relations: Iterable[str]) -> None:
    """Refuse to look for a name that is neither one of `relations` nor the class of one."""
    known = sorted(search_names(relations))
    for name in names:
        if name.lower() not in known:
            alike = [other for other in known if name.lower() in other]
            advice = alike or get_close_matches(name.lower(), known) or known
            remedy = f"use {', '.join(advice)}" if advice else "there are no relations"
            raise UsageError(f"no relation {name!r}: {remedy}")

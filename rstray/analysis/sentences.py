"""A tree over sentences."""

from typing import TypeVar

from rstray.core import tree
from rstray.core.record import Record, edus_from_starts

R = TypeVar("R", bound=Record)


def over_sentences(record: R) -> R:
    """The same document with sentences for its units."""
    starts = [index for index, opens in enumerate(record.sentence_openings()) if opens]
    edus = edus_from_starts(record.text, (record.edus[index].start for index in starts))
    nodes = record.nodes and tree.over_units(record.nodes, starts[1:])
    return record.with_tree(edus, nodes, nested=frozenset())

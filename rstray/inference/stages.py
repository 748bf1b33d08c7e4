"""A document on its way through the encoder, which can then take many documents at once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from rstray.core.record import Failure
from rstray.document import Document
from rstray.inference.backend import Array
from rstray.inference.tokens import Tokens


@dataclass(frozen=True)
class Tokenised:
    document: Document
    tokens: Tokens


@dataclass(frozen=True)
class Encoded(Tokenised):
    vectors: Array
    boundaries: Array


Staged = Document | Failure | Tokenised  # blank text and failures pass every stage as they are


def unstaged(item: Staged) -> Document | Failure:
    return item.document if isinstance(item, Tokenised) else item


def with_outputs(items: Iterable[Staged], vectors: Array, boundaries: Array) -> Iterator[Staged]:
    """Give each tokenised document its own rows of the encoder's outputs."""
    start = 0
    for item in items:
        if isinstance(item, Tokenised):
            own = slice(start, start := start + len(item.tokens.ids))
            item = Encoded(item.document, item.tokens, vectors[own], boundaries[own])
        yield item

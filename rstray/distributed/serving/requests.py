"""What a model replica does with a request. It needs no Ray."""

import copy
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from rstray.core.errors import RstrayError
from rstray.core.record import Failure
from rstray.document import Document, Item
from rstray.formats.reading import Reader
from rstray.formats.writing import Writer
from rstray.inference.parser import Parser
from rstray.inference.stages import Staged, unstaged
from rstray.views import Views

MOST_DOCUMENTS = 10_000
Result = bytes | Failure


@dataclass(frozen=True, kw_only=True)
class ParseRequest:
    """One request's documents. Those that have EDUs keep them."""

    items: Sequence[Item]
    model: str
    corpus: str = ""
    tree: bool
    keep_trees: bool = False
    any_language: bool
    views: Views
    writer: Writer
    input: str = ""  # the object that they came from, which is never replaced
    output: str | None = None  # where to write them all; their results are then empty

    @property
    def size(self) -> int:
        return sum(len(getattr(item, "text", "")) + 50 for item in self.items)


def process(
    parsers: Mapping[str, Parser],
    requests: Sequence[ParseRequest],
    cancelled: threading.Event | None = None,
) -> list[list[Result] | RstrayError]:
    """On a GPU, the encoder takes the documents of all these requests at once."""
    answers = []
    for (model, corpus), run in groupby(requests, lambda each: (each.model, each.corpus)):
        parser = parsers[model].following(corpus)
        parser = parser.cancellable(cancelled) if cancelled else parser
        lenient = copy.copy(parser)
        lenient.languages = ()
        own = [(lenient if request.any_language else parser, request) for request in run]
        staged: Iterable[Staged] = (item for _, request in own for item in request.items)
        if parser.batched and len(own) > 1:
            staged = parser.encode(each.tokenise(item) for each, one in own for item in one.items)
        rest = iter(staged)
        answers += [_answer(each, request, rest) for each, request in own]
    return answers


def _answer(
    parser: Parser, request: ParseRequest, staged: Iterator[Staged]
) -> list[Result] | RstrayError:
    """An error is returned and not raised, so that it touches no other request of a batch."""

    def kept(item: Item) -> str:
        if not (isinstance(item, Document) and item.edus):
            return ""
        return "tree" if request.keep_trees and item.nodes else "EDUs"

    items = []
    for keep, run in groupby(request.items, kept):
        own = [next(staged) for _ in run]
        results = parser.attempt(own, tree=request.tree, keep_edus=bool(keep))
        items += list(map(request.views.apply, map(unstaged, own) if keep == "tree" else results))
    try:
        if not request.output:
            return [i if isinstance(i, Failure) else request.writer.to_bytes(i) for i in items]
        if documents := [item for item in items if not isinstance(item, Failure)]:
            request.writer.to_location(documents, request.output, [request.input])
        return [item if isinstance(item, Failure) else b"" for item in items]
    except RstrayError as error:
        return error


@dataclass(frozen=True, kw_only=True)
class ReadRequest:
    """A file to read, or texts in markup. A replica does it, since it takes time and may crash."""

    reader: Reader
    name: str = ""
    data: bytes | None = None
    items: Sequence[Item] = ()
    most_characters: int


def read(request: ReadRequest) -> list[Item] | None:
    """None if there is more than one request may hold."""
    found: Iterable[Item] = map(request.reader.with_markup, request.items)
    if request.data is not None:
        found = request.reader.read_data(request.data, request.name)
        found = found if request.reader.annotated else map(_raw, found)
    items, characters = [], 0
    for item in found:
        items.append(item)
        characters += len(getattr(item, "text", ""))
        if characters > request.most_characters or len(items) > MOST_DOCUMENTS:
            return None
    return items


def _raw(item: Item) -> Item:
    return item if isinstance(item, Failure) else item.bare(edus=())

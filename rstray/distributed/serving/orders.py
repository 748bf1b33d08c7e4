"""What a model replica does with requests. It needs no Ray."""

import copy
import io
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rstray.core.document import Failure
from rstray.core.errors import RstrayError
from rstray.core.views import Views
from rstray.formats.reading import Item
from rstray.formats.writing import Writer
from rstray.inference.parser import Parser

Result = bytes | Failure


@dataclass(frozen=True, kw_only=True)
class Order:
    """One request's documents. Those that have EDUs keep them."""

    items: Sequence[Item]
    tree: bool
    any_language: bool
    views: Views
    writer: Writer
    output: str | None = None  # where to write them all; their results are then empty

    @property
    def size(self) -> int:
        return sum(len(getattr(item, "text", "")) + 50 for item in self.items)


def fulfil(parser: Parser, orders: Sequence[Order]) -> list[list[Result] | RstrayError]:
    """Each order's results. No order's failure touches another's."""
    lenient = copy.copy(parser)
    lenient.languages = ()
    done = [list(order.items) for order in orders]
    groups = defaultdict(list)
    for items, order in zip(done, orders, strict=True):
        for index, item in enumerate(items):
            kind = order.any_language, order.tree, bool(getattr(item, "edus", ()))
            groups[kind].append((items, index))
    for (any_language, tree, keep_edus), slots in groups.items():
        results = (lenient if any_language else parser).attempt(
            [items[index] for items, index in slots], tree=tree, keep_edus=keep_edus
        )
        for (items, index), result in zip(slots, results, strict=True):
            items[index] = result
    return [_deliver(order, items) for order, items in zip(orders, done, strict=True)]


def _deliver(order: Order, items: list[Item]) -> list[Result] | RstrayError:
    def render(item: Item) -> Result:
        if isinstance(item, Failure):
            return item
        stream = io.BytesIO()
        if not order.output:
            order.writer.to_stream([item], stream)
        return stream.getvalue()

    try:
        items = [order.views.apply(item) for item in items]
        documents = [item for item in items if not isinstance(item, Failure)]
        if order.output and documents:
            order.writer.to_location(documents, order.output)
        return [render(item) for item in items]
    except RstrayError as error:
        return error

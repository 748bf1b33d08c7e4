"""What a bulk run does with each document."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from rstray.document import Item
from rstray.inference.parser import Parser
from rstray.inference.stages import Staged
from rstray.tables import Table
from rstray.views import Views


class Work(Protocol):
    def process(self, parser: Parser, items: Iterable[Staged]) -> Iterator[Item]:
        """One result for each item, in order."""

    def added(self) -> dict[str, Any]:
        """An example of each field that `process` adds, from which Parquet gets its type."""


@dataclass(frozen=True, kw_only=True)
class Parsing:
    tree: bool = True
    keep_edus: bool = False
    views: Views = Views()

    def process(self, parser: Parser, items: Iterable[Staged]) -> Iterator[Item]:
        results = parser.attempt(items, tree=self.tree, keep_edus=self.keep_edus)
        return map(self.views.apply, results)

    def added(self) -> dict[str, Any]:
        return self.views.example()


@dataclass(frozen=True, kw_only=True)
class Tabulating:
    table: Table
    keep_edus: bool = False

    def process(self, parser: Parser, items: Iterable[Staged]) -> Iterator[Item]:
        return map(self.table.checked, parser.attempt(items, keep_edus=self.keep_edus))

    def added(self) -> dict[str, Any]:
        return {}

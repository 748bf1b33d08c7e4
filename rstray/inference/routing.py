"""The model `auto`: English goes to one parser, and every other language to a second."""

import copy
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any, Self, TypeVar

from rstray.core.record import Failure, set_aside
from rstray.document import Document
from rstray.inference.backend import Spread
from rstray.inference.language import main_language
from rstray.inference.manifest import Manifest
from rstray.inference.parser import Parser
from rstray.inference.runtime import Runtime
from rstray.inference.stages import Staged, Tokenised

AUTO = "auto"
LANGUAGE = "language"  # the column that it adds
T = TypeVar("T", Document, Failure, Document | Failure)


def joint_manifest(english: Manifest, other: Manifest) -> Manifest:
    """What the two can do together. Its fingerprint changes with either's."""
    return replace(
        other,
        inventory=english.inventory.extended(other.inventory),
        corpora={},
        inventories={},
        training_data=f"{english.training_data}; {other.training_data}",
        scores={},
        checksums=other.checksums | {"english": english.fingerprint},
    )


def added_columns(runtime: Runtime) -> dict[str, str]:
    """An example of each column that the model adds to a document's own."""
    return {LANGUAGE: "en"} if runtime.model == AUTO else {}


def with_language(item: T, language: str | None) -> T:
    return replace(item, extra=set_aside(item.extra, [LANGUAGE]) | {LANGUAGE: language})


class Router(Parser):
    """The second parser is loaded for the first text that needs it."""

    def __init__(
        self,
        manifest: Manifest,
        english: Parser,
        other: Callable[[], Parser],
        reload: Callable[[], Parser],
    ) -> None:
        vars(self).update(vars(english))
        self.manifest, self.inventory, self._reload = manifest, manifest.inventory, reload
        self.languages, self.batched = (), False  # the two encoders cannot share a batch
        self._english, self._other, self._loading = english, cache(other), threading.Lock()

    def prepare(self) -> None:
        self._parser_for("")

    def attempt(
        self, items: Iterable[str | Staged], **options: Any
    ) -> Iterator[Document | Failure]:
        for result in super().attempt(items, **options):
            yield with_language(result, None) if isinstance(result, Failure) else result

    def reparse(self, document: Document) -> Document:
        return self._routed(document, lambda parser: parser.reparse(document))

    def cancellable(self, cancelled: threading.Event) -> Self:
        parser = copy.copy(self)
        parser._english = self._english.cancellable(cancelled)
        parser._other = cache(lambda: self._other().cancellable(cancelled))
        return parser

    def _process(
        self, item: str | Document | Tokenised, tree: bool, keep_edus: bool, spread: Spread
    ) -> Document:
        item = item.document if isinstance(item, Tokenised) else item
        document = item if isinstance(item, Document) else Document(text=item)
        return self._routed(
            document, lambda parser: parser._process(document, tree, keep_edus, spread)
        )

    def _routed(self, document: Document, work: Callable[[Parser], Document]) -> Document:
        language = main_language(document.text) if document.text.strip() else None
        parsed = work(self._english if language is None else self._parser_for(language))
        return with_language(replace(parsed, inventory=self.inventory), language)

    def _parser_for(self, language: str) -> Parser:
        if language == "en":
            return self._english
        with self._loading:
            return self._other()

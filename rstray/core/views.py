"""What applications take from a tree, as options that add fields to the record."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from rstray.core.document import Document, Failure, Relation, set_aside
from rstray.core.errors import DocumentError, UsageError
from rstray.core.settings import setting
from rstray.core.tree import coarse

_MOST_FOUND = 100_000_000  # nodes nest, so their texts can add up to the square of a document's


@dataclass(frozen=True, kw_only=True)
class Views:
    sentences: bool = setting(False, "make sentences the units of the tree")
    dependencies: bool = setting(False, "add each unit's head and relation")
    find: str = setting("", "add the nodes of these relations or classes, comma-separated, or all")
    chunks: int = setting(0, "add the text in chunks of at most this many words")
    summary: int = setting(0, "add a summary of at most this many words")

    def __post_init__(self) -> None:
        if min(self.chunks, self.summary) < 0:
            raise UsageError("chunks and summary take a positive number of words")

    @property
    def names(self) -> list[str]:
        return [name.strip().lower() for name in self.find.split(",") if name.strip()]

    @property
    def added(self) -> list[str]:
        """The names of the fields that these options add."""
        return list(self.fields(Document(text="")))

    def check(self, labels: Iterable[tuple[str, str]]) -> None:
        """Refuse to look for what the model never gives."""
        known = {name for _, relation in labels for name in (relation, coarse(relation))}
        if unknown := set(self.names) - {name.lower() for name in known} - {"all"}:
            raise UsageError(f"no relation {min(unknown)!r}: use {', '.join(sorted(known))}")

    def fields(self, document: Document) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        if self.dependencies:
            fields["dependencies"] = [arc._asdict() for arc in document.dependencies()]
        if names := self.names:
            found = list(document.walk()) if "all" in names else document.find(*names)
            edus = document.edus
            if (
                sum(edus[r.node.end - 1].end - edus[r.node.start].start for r in found)
                > _MOST_FOUND
            ):
                raise DocumentError(
                    f"the relations found hold over {_MOST_FOUND:,} characters: ask for fewer"
                )
            fields["relations"] = [_describe(relation) for relation in found]
        if self.chunks:
            fields["chunks"] = [chunk._asdict() for chunk in document.chunks(self.chunks)]
        if self.summary:
            fields["summary"] = document.summary(self.summary)
        return fields

    def apply(self, item: Document | Failure) -> Document | Failure:
        if isinstance(item, Failure):
            return item
        try:
            document = item.sentences() if self.sentences else item
            if not (fields := self.fields(document)):
                return document
        except DocumentError as error:
            return Failure(item.id, str(error))
        return replace(document, extra=set_aside(document.extra, fields) | fields)


def _describe(relation: Relation) -> dict[str, Any]:
    satellite = relation.satellite
    return {
        "relation": relation.name,
        "confidence": relation.node.confidence,
        "nuclei": [nucleus._asdict() for nucleus in relation.nuclei],
        "satellite": satellite._asdict() if satellite else None,
    }

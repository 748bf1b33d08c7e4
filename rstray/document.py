"""The one data type that users hold: the record, with what can be done with it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from rstray.analysis import chunks, corrections, search, sentences, summaries
from rstray.analysis.chunks import Chunk
from rstray.analysis.lengths import count_words, token_counter
from rstray.analysis.search import Relation
from rstray.core import tree
from rstray.core.errors import UsageError
from rstray.core.inventory import check_names
from rstray.core.record import Failure, Record, Span
from rstray.viewer import drawing, page


@dataclass(frozen=True, kw_only=True)
class Document(Record):
    """A text, with EDUs once it is segmented and with nodes once it is parsed."""

    def walk(self) -> Iterator[Relation]:
        """Every node, parents first."""
        return (Relation(self, node) for node in self.nodes)

    def find(self, *names: str, marker: str = "", min_confidence: float = 0) -> list[Relation]:
        """The nodes of these relations, or of these classes, such as `causal`; with none, of any.

        A name that the document's inventory lacks raises `UsageError`.
        """
        relations, complete = search.known_relations(self)
        if complete:
            check_names(names, relations)
        return search.matching(self, names or ["all"], marker, min_confidence)

    def relabel(
        self, node: tree.Node | Relation, relation: str | None = None, nuclearity: str | None = None
    ) -> Self:
        """A copy in which you have fixed this node, with any new relation or nuclearity."""
        node = node.node if isinstance(node, Relation) else node
        return corrections.relabel(self, node, relation, nuclearity)

    def split_edu(self, offset: int) -> Self:
        """A copy in which a new EDU starts at this offset of the text."""
        return corrections.split_edu(self, offset)

    def merge_edus(self, index: int) -> Self:
        """A copy in which this EDU and the next are one."""
        return corrections.merge_edus(self, index)

    def dependencies(self) -> list[tree.Dependency]:
        """For each EDU, the EDU that it depends on."""
        self.require_tree()
        return tree.dependencies(self.nodes, self.nested) if self.edus else []

    def sentences(self) -> Self:
        """The same document with sentences for its units."""
        return sentences.over_sentences(self)

    def chunks(self, max_words: int, *, tokenizer: str = "", overlap: int = 0) -> list[Chunk]:
        """The whole text, cut where its blocks, its tree and its words join it least.

        With a `tokenizer`, the limit and the `overlap` count its tokens.
        """
        self._require_tree_and(max_words)
        measure = token_counter(tokenizer) if tokenizer else count_words
        return chunks.chunk(self, max_words, measure, overlap)

    def summary(self, max_words: int) -> str:
        """The most salient whole sentences that fit, in the text's order, under their speakers."""
        self._require_tree_and(max_words)
        return summaries.summarise(self, max_words).text

    def summary_spans(self, max_words: int) -> list[Span]:
        """Where the summary's sentences and speakers' names are in the text."""
        self._require_tree_and(max_words)
        return summaries.summarise(self, max_words).spans

    def _require_tree_and(self, limit: int) -> None:
        if limit < 1:
            raise UsageError(f"the number of words must be at least 1, not {limit}")
        self.require_tree()

    def __str__(self) -> str:
        return drawing.draw(self)

    def _repr_html_(self) -> str:
        return page.notebook_view(self)


Item = Document | Failure

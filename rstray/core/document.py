"""The one data type: a text, its EDUs and its tree."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from rstray.core import layout, selection, tree
from rstray.core.errors import DocumentError, UsageError
from rstray.core.tree import Dependency, Node

RECORD_FIELDS = ("id", "text", "edus", "nodes")


class Edu(NamedTuple):
    """An elementary discourse unit, as half-open offsets in code points."""

    start: int
    end: int


class Token(NamedTuple):
    """A token of a DISRPT file, kept so that it can be written back."""

    start: int
    end: int
    columns: tuple[str, ...]  # the eight after its form
    opens_sentence: bool = False
    multiword: tuple[str, int] | None = None  # the form and length of one that starts here

    @property
    def tag(self) -> str:
        """Its universal part of speech, or `_`."""
        return self.columns[1]


class Span(NamedTuple):
    """A stretch of the text, with half-open offsets in code points."""

    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Relation:
    """A node with the text that it joins. The text is cut out only when it is asked for."""

    document: "Document" = field(repr=False)
    node: Node

    @property
    def name(self) -> str:
        return self.node.relation

    @property
    def text(self) -> str:
        return self.document.span(self.node.start, self.node.end).text

    @property
    def nuclei(self) -> list[Span]:
        return self._children("N")

    @property
    def nucleus(self) -> Span:
        """The nucleus; of two, the first."""
        return self.nuclei[0]

    @property
    def satellite(self) -> Span | None:
        return next(iter(self._children("S")), None)

    def _children(self, role: str) -> list[Span]:
        node = self.node
        halves = zip(node.nuclearity, (node[:2], node[1:3]), strict=True)
        return [self.document.span(*half) for status, half in halves if status == role]


@dataclass(frozen=True, kw_only=True)
class Document:
    """A text, with EDUs once it is segmented and with nodes once it is parsed.

    Nodes are kept in pre-order. `extra` holds the input's other columns.
    """

    id: str = ""
    text: str
    edus: tuple[Edu, ...] = ()
    nodes: tuple[Node, ...] = ()
    extra: Mapping[str, Any] = field(default_factory=dict, hash=False)
    tokens: tuple[Token, ...] = field(default=(), repr=False, compare=False)
    # Lists that a treebank sets inside a list of the same relation, which binary nodes cannot show.
    nested: frozenset[tuple[int, int]] = field(default=frozenset(), repr=False, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise DocumentError(f"the text must be a string, not {type(self.text).__name__}")
        nodes = tuple(sorted(self.nodes, key=lambda node: (node.start, -node.end)))
        object.__setattr__(self, "nodes", nodes)
        if self.edus:
            _check_edus(self.text, self.edus)
        if nodes:
            tree.check(nodes, len(self.edus))

    @classmethod
    def from_edus(cls, edus: Sequence[str], *, id: str = "", text: str | None = None) -> Self:
        """Find the EDUs in `text`, which by default is the EDUs joined by spaces."""
        if isinstance(edus, str) or not all(isinstance(edu, str) for edu in edus):
            raise DocumentError("the EDUs must be a list of strings")
        if text is None:
            text = " ".join(edus)
        found, position = [], 0
        for number, edu in enumerate(map(str.strip, edus), 1):
            if not edu:
                raise DocumentError(f"EDU {number} is blank")
            if (start := text.find(edu, position)) < 0:
                raise DocumentError(f"EDU {number} is not in the text, or is out of order")
            position = start + len(edu)
            found.append(Edu(start, position))
        return cls(id=id, text=text, edus=tuple(found))

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        try:
            return cls(
                id=record.get("id", ""),
                text=record["text"],
                edus=tuple(Edu(edu["start"], edu["end"]) for edu in record.get("edus") or ()),
                nodes=tuple(
                    Node._make(
                        [*(node[name] for name in Node._fields[:-1]), node.get("confidence")]
                    )
                    for node in record.get("nodes") or ()
                ),
                extra={key: value for key, value in record.items() if key not in RECORD_FIELDS},
            )
        except KeyError as error:
            raise DocumentError(f"the record lacks the field {error}") from error
        except TypeError as error:
            raise DocumentError(
                "`edus` and `nodes` must be lists of objects with whole-number offsets"
            ) from error

    def to_dict(self) -> dict[str, Any]:
        """The record, as JSON Lines, Parquet and HTTP hold it."""
        return {
            "id": self.id,
            "text": self.text,
            "edus": [edu._asdict() for edu in self.edus],
            "nodes": [node._asdict() for node in self.nodes],
            **self.extra,
        }

    @property
    def has_tree(self) -> bool:
        """Whether the document is fully parsed. Blank text and a lone EDU need no nodes."""
        return len(self.nodes) == len(self.edus) - 1 or not self.text.strip()

    @property
    def edu_texts(self) -> list[str]:
        return [self.text[start:end] for start, end in self.edus]

    def span(self, start: int, end: int) -> Span:
        """The text of the EDUs `[start, end)`."""
        first, last = self.edus[start].start, self.edus[end - 1].end
        return Span(first, last, self.text[first:last])

    def openings(self) -> tuple[list[bool], list[bool]]:
        """For each EDU, whether it opens a sentence and whether it opens a paragraph."""
        return layout.openings(self.text, self.edus)

    def require_tree(self) -> None:
        if not self.has_tree:
            raise DocumentError("it has no tree yet: parse it first")

    def branches(self, *, nary: bool) -> list[tree.Branch]:
        """The root, the nodes and the EDUs in pre-order; none without a tree."""
        parsed = self.edus and self.has_tree
        return list(tree.branches(self.nodes, nary=nary, nested=self.nested)) if parsed else []

    def walk(self) -> Iterator[Relation]:
        """Every node, parents first."""
        return (Relation(self, node) for node in self.nodes)

    def find(self, *names: str) -> list[Relation]:
        """The nodes of these relations, or of these classes, such as `causal`."""
        wanted = {name.lower() for name in names}
        return [r for r in self.walk() if wanted & {r.name.lower(), tree.coarse(r.name.lower())}]

    def dependencies(self) -> list[Dependency]:
        """For each EDU, the EDU that it depends on."""
        self.require_tree()
        return tree.dependencies(self.nodes, self.nested) if self.edus else []

    def sentences(self) -> Self:
        """The same document with sentences for its units."""
        starts = [index for index, opens in enumerate(self.openings()[0]) if opens]
        edus = edus_from_starts(self.text, (self.edus[index].start for index in starts))
        nodes = self.nodes and tree.over_units(self.nodes, starts[1:])
        return replace(self, edus=edus, nodes=nodes, nested=frozenset())

    def chunks(self, max_words: int) -> list[Span]:
        """The whole text, cut at its weakest joints. Only an EDU over the limit is cut inside."""
        starts = selection.chunk_starts(self.nodes, self._sizes(max_words), max_words)
        words = re.compile(rf"\S+(?:\s+\S+){{0,{min(max_words - 1, len(self.text))}}}")
        return [
            Span(*found.span(), found[0])
            for run in edus_from_starts(self.text, (self.edus[index].start for index in starts))
            for found in words.finditer(self.text, *run)
        ]

    def summary(self, max_words: int) -> str:
        """The most nuclear EDUs that fit, word for word and in the text's order."""
        sizes, texts = self._sizes(max_words), self.edu_texts
        chosen = selection.most_nuclear(self.nodes, sizes, max_words) if sizes else []
        return " ".join(word for index in chosen for word in texts[index].split())

    def _sizes(self, max_words: int) -> list[int]:
        if max_words < 1:
            raise UsageError(f"the number of words must be at least 1, not {max_words}")
        self.require_tree()
        return [len(text.split()) for text in self.edu_texts]

    def __str__(self) -> str:
        from rstray.core.drawing import draw  # which imports this module

        return draw(self)

    def _repr_html_(self) -> str:
        from rstray.core.diagram import notebook_view  # which imports this module

        return notebook_view(self)


@dataclass(frozen=True)
class Failure:
    """Takes the place of a bad document in a stream, so that the rest go on."""

    id: str
    reason: str
    source: str = ""

    def __str__(self) -> str:
        return f"{self.source or self.id}: {self.reason}"


def edus_from_starts(text: str, starts: Iterable[int]) -> tuple[Edu, ...]:
    """Cut `text` at ascending offsets of non-space characters, the first of them included."""
    cuts = [*starts, len(text)]
    return tuple(
        Edu(start, start + len(text[start:end].rstrip()))
        for start, end in zip(cuts, cuts[1:], strict=False)
    )


def set_aside(columns: Mapping[str, Any], taken: Iterable[str]) -> dict[str, Any]:
    """Rename the input's columns that clash with ours, so that none is lost."""
    renamed = dict(columns)
    for name in columns.keys() & taken:
        free = f"input_{name}"
        while free in renamed:
            free = f"input_{free}"
        renamed[free] = renamed.pop(name)
    return renamed


def _check_edus(text: str, edus: Sequence[Edu]) -> None:
    position = 0
    for number, (start, end) in enumerate(edus, 1):
        if not position <= start < end <= len(text):
            raise DocumentError(f"EDU {number} is empty, out of order or outside the text")
        if text[start].isspace() or text[end - 1].isspace():
            raise DocumentError(f"EDU {number} starts or ends on a space")
        if text[position:start].strip():
            raise DocumentError(f"the text before EDU {number} is in no EDU")
        position = end
    if text[position:].strip():
        raise DocumentError("the text after the last EDU is in no EDU")

"""The record: a text, its EDUs and its tree. JSON, Parquet and HTTP take their shape from it."""

import operator
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple, Self, get_args

from rstray.core import layout, tree
from rstray.core.blocks import Block, check_blocks, flatten
from rstray.core.errors import DocumentError
from rstray.core.inventory import Inventory
from rstray.core.signals import Edge, Range, Signal, carried_over, check_signals
from rstray.core.tree import Node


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


@dataclass(frozen=True, kw_only=True)
class Record:
    """The data of a `Document`. The fields before `extra` are the ones that files hold."""

    id: str = ""
    text: str
    blocks: tuple[Block, ...] = ()
    edus: tuple[Edu, ...] = ()
    nodes: tuple[Node, ...] = ()  # in pre-order
    sentence_starts: tuple[int, ...] = ()  # offsets
    signals: tuple[Signal, ...] = ()
    secondary: tuple[Edge, ...] = ()
    extra: Mapping[str, Any] = field(default_factory=dict, hash=False)  # the input's other columns
    tokens: tuple[Token, ...] = field(default=(), repr=False, compare=False)
    # Lists that a treebank sets inside a list of the same relation, which binary nodes cannot show.
    nested: frozenset[tree.Extent] = field(default=frozenset(), repr=False, compare=False)
    # The labels of the model that parsed it, or those that its file declares.
    inventory: Inventory = field(default=Inventory(), repr=False, compare=False)
    source: str = field(default="", repr=False, compare=False)  # its file, and its row in a table

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise DocumentError(f"the text must be a string, not {type(self.text).__name__}")
        nodes = tree.in_preorder(self.nodes) if self.nodes else ()
        if self.signals and nodes != tuple(self.nodes):
            raise DocumentError("with signals, the nodes must come parents first")
        object.__setattr__(self, "nodes", nodes)
        if self.blocks:
            check_blocks(self.blocks, len(self.text))
        if self.edus:
            _check_edus(self.text, self.edus)
        if nodes:
            tree.check(nodes, len(self.edus))
        check_signals(self.signals, self.secondary, nodes, len(self.text))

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
    def from_dict(cls, record: Mapping[str, Any], **more: Any) -> Self:
        """The inverse of `to_dict`. `more` are fields that files do not hold."""
        try:
            lists: dict[str, Any] = {
                name: tuple(_row(kind, values) for values in record.get(name) or ())
                for name, kind in LISTS.items()
            }
            lists["extra"] = {key: value for key, value in record.items() if key not in FIELDS}
            return cls(id=record.get("id", ""), text=record["text"], **lists | more)
        except KeyError as error:
            raise DocumentError(f"the record lacks the field {error}") from error
        except TypeError as error:
            raise DocumentError(
                "`edus`, `nodes` and the like must be lists of objects with whole-number offsets"
            ) from error

    def to_dict(self) -> dict[str, Any]:
        """The record, as JSON Lines, Parquet and HTTP hold it."""
        lists = {name: list(map(_spelt, getattr(self, name))) for name in LISTS}
        return {"id": self.id, "text": self.text, **lists, **self.extra}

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
        """For each EDU, whether punctuation opens a sentence there, and whether a block starts."""
        return layout.openings(self.text, self.edus, self.flat_blocks)

    def sentence_openings(self) -> list[bool]:
        """For each EDU, whether it opens a sentence: as recorded, or else by punctuation."""
        if not self.sentence_starts:
            cased = not self.text.islower()
            return [
                block or (stop and not (cased and self.text[edu.start].islower()))
                for edu, stop, block in zip(self.edus, *self.openings(), strict=True)
            ]
        starts = {*self.sentence_starts, *(edu.start for edu in self.edus[:1])}
        return [edu.start in starts for edu in self.edus]

    @cached_property
    def flat_blocks(self) -> Sequence[Block]:
        """Blocks that do not nest and cover the text; by its layout, if it came with none."""
        return flatten(self.text, self.blocks or layout.find_blocks(self.text))

    @cached_property
    def node_at_split(self) -> Mapping[int, int]:
        """For each boundary between EDUs, the index of the node that joins its two sides."""
        return {node.split: index for index, node in enumerate(self.nodes)}

    @cached_property
    def signals_by_split(self) -> Mapping[int, Sequence[Signal]]:
        """Each node's signals, under the boundary at which it splits."""
        found: dict[int, list[Signal]] = {}
        for signal in self.signals:
            if signal.node is not None:
                found.setdefault(self.nodes[signal.node].split, []).append(signal)
        return found

    def bare(self, **changes: Any) -> Self:
        """Without its tree, and all that hangs on that."""
        return replace(self, nodes=(), signals=(), secondary=(), nested=frozenset(), **changes)

    def with_tree(self, edus: tuple[Edu, ...], nodes: Iterable[Node], **changes: Any) -> Self:
        """With other units, or another tree. Signals stay with the node at the same cut."""
        nodes = tree.in_preorder(nodes)
        boundaries = {edu.start: index for index, edu in enumerate(edus)}
        at_split = {node.split: index for index, node in enumerate(nodes)}

        def boundary_of(old: int) -> int | None:
            return boundaries.get(self.edus[old].start) if old < len(self.edus) else len(edus)

        def node_of(old: int) -> int | None:
            return at_split.get(boundary_of(self.nodes[old].split) or 0)

        signals, edges = carried_over(self.signals, self.secondary, nodes, node_of, boundary_of)
        return replace(self, edus=edus, nodes=nodes, signals=signals, secondary=edges, **changes)

    def require_tree(self) -> None:
        if not self.has_tree:
            raise DocumentError("it has no tree yet: parse it first")

    def branches(self, *, nary: bool) -> list[tree.Branch]:
        """The root, the nodes and the EDUs in pre-order; none without a tree."""
        parsed = self.edus and self.has_tree
        return list(tree.branches(self.nodes, nary=nary, nested=self.nested)) if parsed else []


# The name and type of each stored field, and the row type of those that are lists.
FIELDS: dict[str, Any] = {
    each.name: each.type for each in takewhile(lambda each: each.name != "extra", fields(Record))
}
LISTS: dict[str, Any] = {name: get_args(kind)[0] for name, kind in FIELDS.items() if get_args(kind)}


@dataclass(frozen=True)
class Failure:
    """Takes the place of a bad document in a stream, so that the rest go on."""

    id: str
    reason: str
    source: str = ""
    transient: bool = False  # whether another try may succeed, as after an error of the disk
    extra: Mapping[str, Any] = field(default_factory=dict, hash=False)  # its row's other columns

    @classmethod
    def of(cls, item: "Record | Failure", reason: object) -> Self:
        return cls(item.id, str(reason), item.source, extra=item.extra)

    def __str__(self) -> str:
        named = self.id.partition(":")[0] in self.source or not self.source
        return f"{self.source or self.id}{'' if named else f', id {self.id}'}: {self.reason}"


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


def has_shape(name: str, value: Any) -> bool:
    """Whether a value looks like that list of the record."""
    with suppress(KeyError, TypeError, AttributeError):
        return isinstance(value, list) and all(
            _row(LISTS[name], row) is not None for row in value[:1]
        )
    return False


def without_fields(record: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    """A record in an earlier shape. Columns that were set aside get their own names back."""
    back = {f"input_{name}": name for name in names}
    return {back.get(key, key): value for key, value in record.items() if key not in names}


def _spelt(row: Any) -> Any:
    """Most of a block's or a signal's fields are null, and are left out."""
    if isinstance(row, int):
        return row
    values = row._asdict()
    if isinstance(row, Edge):
        return values | {"source": row.source._asdict(), "target": row.target._asdict()}
    if isinstance(row, Signal):
        values["spans"] = [{"start": start, "end": end} for start, end in row.spans]
    elif not isinstance(row, Block):
        return values
    return {name: value for name, value in values.items() if value is not None}


def _row(kind: Any, values: Any) -> Any:
    if kind is int:
        return operator.index(values)
    optional = kind._field_defaults
    row = kind._make(
        [values.get(name) if name in optional else values[name] for name in kind._fields]
    )
    if kind is Signal:
        return row._replace(spans=tuple(_row(Range, span) for span in row.spans or ()))
    if kind is Edge:
        return row._replace(source=_row(Range, row.source), target=_row(Range, row.target))
    return row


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

"""From a table's row to a document."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from rstray.core.errors import DocumentError
from rstray.core.record import FIELDS, LISTS, has_shape, set_aside
from rstray.document import Document
from rstray.settings import setting

Rows = Iterator[tuple[int, Any]]  # each row's number, as its user would count, and the row
NO_COLUMN = "no column"
_BESIDE_EDUS = ("sentence_starts", "signals", "secondary")
MAX_DEPTH = 200  # much deeper, and Python could not pickle it


@dataclass(frozen=True, kw_only=True)
class Columns:
    """Where a table keeps its text and its ids. Case, and spaces around a name, do not matter."""

    text_field: str = setting("text", "the column that holds the text")
    id_field: str = setting("id", "the column that holds the id")

    def require_text(self, names: Iterable[str]) -> None:
        names = list(names)
        if find_column(names, self.text_field) is None and "edus" not in names:
            found = ", ".join(repr(name[:40]) for name in names[:30]) or "none"
            raise DocumentError(
                f"{NO_COLUMN} {self.text_field!r} (the columns are {found}): "
                "name the right one with --text-field"
            )

    def row_id(self, row: Any) -> str | None:
        key = find_column(row, self.id_field) if isinstance(row, dict) else None
        value = None if key is None else row[key]
        if isinstance(value, float) and (value.is_integer() or value != value):
            value = int(value) if value == value else None  # pandas makes floats of gappy ids
        return None if value in (None, "") else str(value)

    def document(self, row: Any, id: str, source: str, *, annotated: bool) -> Document:
        """Only an `annotated` read looks into the row's EDUs and nodes."""
        if not isinstance(row, dict):
            raise DocumentError(f"expected an object with a {self.text_field!r} field")
        self.require_text(row)
        text_key, id_key = find_column(row, self.text_field), find_column(row, self.id_field)
        if id_key is None and self.id_field != Columns.id_field:
            raise DocumentError(f"{NO_COLUMN} {self.id_field!r}: check --id-field")
        rest = self._others(row)
        text = None if text_key is None else row[text_key]
        edus, nodes = (_take_list(rest, key) for key in ("edus", "nodes"))
        if depth(rest.values()) > MAX_DEPTH:
            raise DocumentError(f"a column is nested past the limit of {MAX_DEPTH} levels")
        if edus and isinstance(edus[0], str) and (annotated or text is None):
            found = Document.from_edus(edus, text=Document(text=text).text if text else None)
            text, edus = found.text, found.to_dict()["edus"]
        if text is None:
            raise DocumentError("its text is null")
        # The record's later fields are ours if they have our shape; else they are the user's.
        later = ["blocks", *(_BESIDE_EDUS if edus is not None else ())]
        ours = {name: rest[name] for name in later if has_shape(name, rest.get(name))}
        record = {"id": id, "text": text} | ({"edus": edus, "nodes": nodes} if annotated else {})
        record |= ours if annotated else {"blocks": ours.get("blocks")}
        extra = set_aside({name: rest[name] for name in rest if name not in ours}, FIELDS)
        return Document.from_dict(record, extra=extra, source=source)

    def of_bad_row(self, row: Any) -> dict[str, Any]:
        """The columns that can still be carried through."""
        if not isinstance(row, dict):
            return {}
        rest = {name: value for name, value in self._others(row).items() if name not in LISTS}
        return set_aside(rest, FIELDS) if depth(rest.values()) <= MAX_DEPTH else {}

    def _others(self, row: dict[str, Any]) -> dict[str, Any]:
        """The key is among them, unless the record's `id` holds it under the same name and type."""
        text_key, id_key = find_column(row, self.text_field), find_column(row, self.id_field)
        rest = {name: value for name, value in row.items() if name != text_key}
        if id_key and id_key.strip().casefold() == "id" and id_key in rest:
            key = rest.pop(id_key)
            if key is not None and not isinstance(key, str):
                rest["id"] = key
        return rest


def find_column(names: Iterable[str], wanted: str) -> str | None:
    alike = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
    return wanted if wanted in alike else next(iter(alike), None)


def depth(values: Iterable[Any]) -> int:
    """The most levels of lists and objects in any of the values."""
    levels = 0
    while nests := [value for value in values if isinstance(value, dict | list)]:
        values = chain.from_iterable(n.values() if isinstance(n, dict) else n for n in nests)
        levels += 1
    return levels


def to_json(value: Any) -> str:
    """Strict JSON. Dates and the like become strings; NaN and infinities become null."""
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False, default=str)
    except ValueError:
        return to_json(json.loads(json.dumps(value, default=str), parse_constant=lambda _: None))


def _take_list(columns: dict[str, Any], key: str) -> list[Any] | None:
    """Remove one of the record's own lists. Anything else of that name is the user's column."""
    value = columns.get(key)
    kinds = (dict, str) if key == "edus" else dict
    if value is None or (isinstance(value, list) and all(isinstance(v, kinds) for v in value)):
        columns.pop(key, None)
        return value
    return None

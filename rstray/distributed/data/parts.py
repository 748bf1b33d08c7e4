"""A part, the documents that one worker takes at a time, as a row of Arrow.

Its cells hold tables in Arrow's stream format, so that every part has one schema whatever the
user's columns are.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, replace
from typing import Any, TypeGuard

import numpy as np
import pyarrow as pa

from rstray.core.record import Failure, Token
from rstray.document import Document, Item
from rstray.formats.tables import parquet
from rstray.formats.tables.rows import to_json
from rstray.inference.backend import Array
from rstray.inference.stages import Staged, Tokenised, unstaged, with_outputs
from rstray.inference.tokens import Tokens, Window

_OWN = {"error": pa.string(), "source": pa.string(), "transient": pa.bool_()}
_OWN |= {"words": pa.string(), "columns": pa.string()}  # as JSON
_RECORD = [parquet.arrow_schema().field(name) for name in ("id", "text", "blocks", "edus")]
_DOCUMENTS = pa.schema([*_RECORD, *_OWN.items()])


def pack(name: str, items: Sequence[Item], *, typed: bool = False, **more: pa.Table) -> pa.Table:
    """With `typed`, columns that JSON cannot hold, such as dates, keep their types."""
    rows, others = [], []
    for item in items:
        if isinstance(item, Failure):
            row = {"id": item.id, "error": item.reason, "transient": item.transient}
        else:
            row = (replace(item, extra={}) if item.extra else item).to_dict()
            row["words"] = json.dumps(item.tokens)
        try:
            row["columns"] = json.dumps(item.extra) if typed else to_json(item.extra)
        except TypeError:
            others.append(item.extra)
        rows.append(row | {"source": item.source})
    tables = {
        "documents": parquet.to_table(rows, _DOCUMENTS),
        "typed": parquet.to_table(others, pa.schema(parquet.column_types(others))),
    }
    return with_tables(pa.table({"name": [name]}), **tables, **more)


def unpack(part: pa.Table) -> list[Staged]:
    """Its documents, with what the encoder has made of them if it has run."""
    typed = iter(table_in(part, "typed").to_pylist())
    items = [_item(row, typed) for row in table_in(part, "documents").to_pylist()]
    if "outputs" not in part.column_names:
        return list(items)
    outputs = table_in(part, "outputs")
    arrays = [column.combine_chunks().to_numpy_ndarray()[0] for column in outputs.columns]
    tokens = (Tokens(*values) for values in _rows(table_in(part, "tokens")))
    staged = [Tokenised(item, next(tokens)) if _has_text(item) else item for item in items]
    return list(with_outputs(staged, *arrays) if arrays else staged)


def with_tokens(part: pa.Table, items: Sequence[Staged], windows: Sequence[Window]) -> pa.Table:
    """The part after its documents have been tokenised, which some may have failed."""
    tokens = [item.tokens for item in items if isinstance(item, Tokenised)]
    plain = list(map(unstaged, items))
    again = pack("", plain, typed=True)
    bodies = [np.array(window.body.indices(len(window.ids))) for window in windows]
    return with_tables(
        part,
        documents=table_in(again, "documents"),
        typed=table_in(again, "typed"),
        tokens=_table({f.name: [getattr(own, f.name) for own in tokens] for f in fields(Tokens)}),
        windows=_table(
            {"ids": [w.ids for w in windows], "shapes": [w.shapes for w in windows], "body": bodies}
        ),
    )


def windows_in(part: pa.Table) -> list[Window]:
    rows = _rows(table_in(part, "windows"))
    return [Window(ids, shapes, slice(*body.tolist())) for ids, shapes, body in rows]


def with_encoding(part: pa.Table, outputs: Sequence[Array]) -> pa.Table:
    tensors = [
        pa.FixedShapeTensorArray.from_numpy_ndarray(each.reshape(1, *each.shape))
        for each in outputs
    ]
    table = pa.table(tensors, ["vectors", "boundaries"][: len(tensors)])
    return with_tables(part.drop_columns("windows"), outputs=table)


def table_in(part: pa.Table, name: str) -> pa.Table:
    return pa.ipc.open_stream(part[name][0].as_buffer()).read_all()


def with_tables(part: pa.Table, **tables: pa.Table) -> pa.Table:
    part = part.drop_columns([name for name in tables if name in part.column_names])
    for name, table in tables.items():
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema) as writer:
            writer.write_table(table)
        part = part.append_column(name, pa.array([memoryview(sink.getvalue())], pa.large_binary()))
    return part


def _has_text(item: Item) -> TypeGuard[Document]:
    return isinstance(item, Document) and bool(item.text.strip())


def _item(row: dict[str, Any], typed: Iterator[dict[str, Any]]) -> Item:
    own = {name: row.pop(name) for name in _OWN}
    extra = json.loads(own["columns"]) if own["columns"] else next(typed)
    if own["error"] is not None:
        return Failure(row["id"], own["error"], own["source"], own["transient"], extra)
    words = (
        Token(start, end, tuple(columns), opens, multiword and tuple(multiword))
        for start, end, columns, opens, multiword in json.loads(own["words"])
    )
    return Document.from_dict(row, extra=extra, tokens=tuple(words), source=own["source"])


def _table(columns: dict[str, list[Any]]) -> pa.Table:
    return pa.table({name: pa.array(own, pa.list_(pa.int64())) for name, own in columns.items()})


def _rows(table: pa.Table) -> Iterable[tuple[Any, ...]]:
    return zip(*(column.to_numpy(zero_copy_only=False) for column in table.columns), strict=True)

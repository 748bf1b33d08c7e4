"""Writing a table's flat rows as CSV, Parquet or JSON Lines, and holding them in Arrow."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from rstray.document import Document, Item
from rstray.formats.reading import strictly
from rstray.formats.tables import parquet
from rstray.formats.tables.rows import to_json
from rstray.streams import batches, spooled
from rstray.tables import TEXTS, Row, Table
from rstray.views import Views

_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64()}
_GROUP_CHARACTERS, _GROUP_ROWS = 4 << 20, 8192
_CELL = 32_767  # Excel's limit, past which a cell spills into the next rows
_FORMULA = re.compile(r"(?![-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\Z)\s*[-+=@]|[\t\r]")


def table(documents: Iterable[Item], rows: str = "documents", **options: Any) -> pa.Table:
    """Flat rows of parsed documents. The options are `rstray table`'s, such as `find`."""
    own = Table(rows, Views(**options))
    given = [documents] if isinstance(documents, Document) else documents
    items: Iterable[Item] = map(own.checked, own.views.checked(given))
    # Only a table of documents has a place for a failure.
    with _groups(own, items if rows == "documents" else strictly(items), None) as (schema, groups):
        tables = [parquet.to_table(group, schema) for group in groups]
    return pa.concat_tables([schema.empty_table(), *tables])


def write(
    table: Table, items: Iterable[Item], stream: BinaryIO, format: str, types: parquet.Types | None
) -> None:
    """`types` are those of the carried columns, if they are known beforehand."""
    if format == "jsonl":
        lines = (f"{to_json(row)}\n" for row in table.completed(table.rows(items)))
        stream.writelines(line.encode(errors="backslashreplace") for line in lines)
        return
    with _groups(table, items, types) as (schema, groups):
        if format == "csv":
            _write_csv(schema.names, groups, stream)
            return
        with pq.ParquetWriter(stream, schema, compression="zstd") as writer:
            for group in groups:
                writer.write_table(parquet.to_table(group, schema))


@contextmanager
def _groups(
    table: Table, items: Iterable[Item], types: parquet.Types | None
) -> Iterator[tuple[pa.Schema, Iterable[list[Row]]]]:
    """Without `types`, the rows wait on disk until all their columns have been seen."""
    found: parquet.Types = {"id": pa.null()} if types is None else types

    def noting(items: Iterable[Item]) -> Iterator[Item]:
        nonlocal found
        for group in batches(items, _GROUP_CHARACTERS, _GROUP_ROWS):
            found = parquet.merge_types(found, parquet.column_types([*map(table.carried, group)]))
            yield from group

    rows = table.rows(noting(items) if types is None else items)
    groups = batches(rows, _GROUP_CHARACTERS, _GROUP_ROWS, _size)
    with spooled(groups) if types is None else nullcontext(groups) as stored:
        own = {name: _TYPES[kind] for name, kind in table.types.items()}
        schema = pa.schema(parquet.settled({"id": pa.null()} | found) | own)
        yield schema, (list(table.completed(group)) for group in stored)


def _size(row: Row) -> int:
    return sum(len(row[name]) for name in TEXTS if isinstance(row.get(name), str))


def _write_csv(names: Sequence[str], groups: Iterable[list[Row]], stream: BinaryIO) -> None:
    """Excel takes a file for UTF-8 only if it has a BOM."""
    text = io.TextIOWrapper(stream, "utf-8-sig", "backslashreplace", newline="")
    writer = csv.writer(text)
    writer.writerow(map(_cell, names))
    for row in (row for group in groups for row in group):
        for name in TEXTS:
            if isinstance(value := row.get(name), str) and len(value) > _CELL // 2:
                row[name] = _shortened(value)
        writer.writerow([_cell(row.get(name)) for name in names])
    text.detach()


def _shortened(text: str) -> str:
    """Excel counts in UTF-16."""
    if len(units := text.encode("utf-16-le", "replace")) <= 2 * (_CELL - 1):
        return text
    return units[: 2 * (_CELL - 5)].decode("utf-16-le", "ignore") + " […]"


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that opens like a formula, unless an apostrophe comes first."""
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return to_json(value) if isinstance(value, list | dict) else value

"""Parquet in and out. The columns that are carried through get one type for a whole output."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, BinaryIO, get_args, get_origin

import pyarrow as pa
import pyarrow.parquet as pq

from rstray.core.errors import DocumentError
from rstray.core.record import FIELDS, without_fields
from rstray.document import Document
from rstray.formats.tables.rows import Columns, Rows, depth, to_json
from rstray.formats.text import Content, Extent
from rstray.streams import batches, spooled

Types = dict[str, pa.DataType]

_SCALARS = {str: pa.string(), int: pa.int32(), bool: pa.bool_(), float: pa.float64()}
_GROUP_CHARACTERS = 8 << 20
_BATCH_BYTES = 1 << 30
_READABLE_DEPTH = 32  # Arrow writes deeper columns than it will read


def arrow_schema() -> pa.Schema:
    """The record's columns, as Parquet output has them."""
    return pa.schema({name: _arrow_type(kind) for name, kind in FIELDS.items()})


def _arrow_type(kind: Any) -> pa.DataType:
    if get_origin(kind) is tuple:
        return pa.list_(_arrow_type(get_args(kind)[0]))
    if get_args(kind):  # it may be None, as any Arrow value may
        return _arrow_type(get_args(kind)[0])
    if kind in _SCALARS:
        return _SCALARS[kind]
    return pa.struct({name: _arrow_type(part) for name, part in kind.__annotations__.items()})


def read(content: Content, columns: Columns) -> Rows:
    with _opened(content) as file:
        columns.require_text(file.schema_arrow.names)
        extent = content.extent or Extent(0, file.num_row_groups)
        rows = (row for group in range(extent.start, extent.end) for row in _rows(file, group))
        yield from enumerate(rows, extent.rows_before + 1)


def split(content: Content, size: int) -> list[Extent]:
    """Runs of row groups that unpack to about `size` bytes."""
    with _opened(content) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        extents, start, rows = [], 0, 0
        for run in batches(groups, size, file.num_row_groups, lambda group: group.total_byte_size):
            extents.append(Extent(start, start := start + len(run), rows))
            rows += sum(group.num_rows for group in run)
        return extents


@contextmanager
def _opened(content: Content) -> Iterator[pq.ParquetFile]:
    try:
        yield pq.ParquetFile(content.stream)
    except (pa.ArrowException, UnicodeDecodeError) as error:
        raise DocumentError(f"not a readable Parquet file: {error}") from error


def _rows(file: pq.ParquetFile, group: int) -> Iterator[dict[str, Any]]:
    """Each row may repeat a value as large as its whole group, which bounds a batch."""
    fitting = _BATCH_BYTES // max(1, file.metadata.row_group(group).total_byte_size)
    for batch in file.iter_batches(max(1, min(fitting, 1024)), [group], use_threads=False):
        yield from batch.to_pylist()


def write(
    documents: Iterable[Document], stream: BinaryIO, types: Types | None, without: Collection[str]
) -> None:
    """Without `types`, the documents wait on disk until all their columns have been seen."""
    found: Types = types or {}

    def noting(group: list[Document]) -> list[Document]:
        nonlocal found
        found = merge_types(found, column_types([document.extra for document in group]))
        return group

    groups = batches(documents, _GROUP_CHARACTERS, 65536)
    with spooled(map(noting, groups)) if types is None else nullcontext(groups) as stored:
        own = [field for field in arrow_schema() if field.name not in without]
        schema = pa.schema([*own, *settled(found).items()])
        with pq.ParquetWriter(stream, schema, compression="zstd") as writer:
            for group in stored:
                records = [without_fields(document.to_dict(), without) for document in group]
                writer.write_table(to_table(records, schema))


def to_table(records: Sequence[Mapping[str, Any]], schema: pa.Schema) -> pa.Table:
    arrays = [pa.array(_values(records, field), field.type) for field in schema]
    return pa.Table.from_arrays(arrays, schema=schema)


def column_types(rows: Sequence[Mapping[str, Any]]) -> Types:
    """A column whose values have no one Parquet type is text, with JSON for what is not."""
    types = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        values, types[name] = [row.get(name) for row in rows], pa.string()
        if depth(values) <= _READABLE_DEPTH:
            with suppress(pa.ArrowException, OverflowError, TypeError):
                array = pa.array(values)
                if pa.types.is_nested(array.type):  # Parquet has no empty struct
                    pq.write_table(pa.table([array[:0]], [name]), pa.BufferOutputStream())
                types[name] = array.type
    return types


def merge_types(first: Types, second: Types) -> Types:
    merged = first | second
    for name in first.keys() & second.keys():
        schemas = [pa.schema({name: types[name]}) for types in (first, second)]
        try:
            merged[name] = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        except pa.ArrowException:
            merged[name] = pa.string()
    return merged


def settled(types: Types) -> Types:
    """A column that has only held nulls is text, which can take whatever comes later."""
    return {name: pa.string() if kind == pa.null() else kind for name, kind in types.items()}


def _values(records: Sequence[Mapping[str, Any]], field: pa.Field) -> Iterator[Any]:
    values = (record.get(field.name) for record in records)
    if field.type == pa.string():
        return (v if v is None or isinstance(v, str) else to_json(v) for v in values)
    if field.type == pa.float64():
        return (v if v is None else float(v) for v in values)
    return values

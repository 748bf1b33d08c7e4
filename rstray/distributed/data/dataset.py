"""The parsing stage for a user's own Ray dataset."""

import os
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from rstray.core.errors import DocumentError, UsageError
from rstray.core.record import Failure, set_aside
from rstray.distributed import placement
from rstray.distributed.cluster import on_one_machine
from rstray.distributed.data import parts
from rstray.distributed.data.inputs import cut_into_parts
from rstray.distributed.data.models import Pool, parse_parts
from rstray.distributed.data.work import Parsing
from rstray.document import Document, Item
from rstray.formats.reading import Reader
from rstray.formats.tables import parquet
from rstray.formats.tables.rows import Columns, find_column
from rstray.inference.routing import added_columns
from rstray.inference.runtime import Runtime
from rstray.loading import read_manifest
from rstray.views import Views

_PART_SECONDS = 4


def parse_dataset(
    dataset: Any,
    text_field: str = Columns.text_field,
    model: str | os.PathLike[str] = Runtime.model,
    *,
    device: str = Runtime.device,
    any_language: bool = False,
    corpus: str = Runtime.corpus,
    format: str | None = None,
    workers: int = 0,
    **views: Any,
) -> Any:
    """A `ray.data.Dataset` with the record's fields and `error` added to each row. It is lazy.

    `format` names the text's markup, and `views` are options such as `chunks=200`. A column with
    one of the added names gets the prefix `input_`.
    """
    runtime = Runtime(
        model=os.fspath(model), device=device, any_language=any_language, corpus=corpus
    )
    manifest, options = read_manifest(model), Views(**views)
    options.check(manifest.inventory_of(corpus).relations)
    runtime = placement.for_workers(runtime, manifest)
    most = workers or placement.most_workers(runtime)
    pool = Pool.of(runtime, manifest, first=1, most=most)
    # A pool that held every CPU would starve the user's other operators.
    if on_one_machine() and runtime.device == "cpu":
        pool = replace(pool, first=most, share=0)
    work = Parsing(tree=manifest.parses, views=options)
    added = pa.schema(
        [
            *parquet.arrow_schema(),
            *parquet.column_types([added_columns(runtime) | work.added()]).items(),
        ]
        + [("error", pa.string())]
    )
    size = int(_PART_SECONDS * placement.characters_a_second(runtime, manifest))
    rows = _Rows(Reader(columns=Columns(text_field=text_field), format=format), size, added)
    packed = dataset.map_batches(rows.pack, batch_format="pyarrow")
    return parse_parts(packed.repartition(target_num_rows_per_block=1), pool, work, rows.finish)


@dataclass(frozen=True)
class _Rows:
    reader: Reader
    part_size: int
    added: pa.Schema

    def pack(self, batch: pa.Table) -> Iterator[pa.Table]:
        texts, start = batch[self._text_field(batch)].to_pylist(), 0
        for items in cut_into_parts(map(self._item, texts), self.part_size):
            yield parts.pack(uuid.uuid4().hex, items, rows=batch.slice(start, len(items)))
            start += len(items)

    def finish(self, part: pa.Table, results: list[Item]) -> pa.Table:
        rows = parts.table_in(part, "rows")
        # The user's `id` keeps its type, and their text stands as it is unless it was markup.
        own_text = self._text_field(rows) == "text" and not self.reader.format
        kept = ("id", "text") if own_text else ("id",)
        schema = pa.schema([field for field in self.added if field.name not in kept])
        records = [
            {"error": each.reason} if isinstance(each, Failure) else each.to_dict()
            for each in results
        ]
        columns = set_aside(dict(zip(rows.column_names, rows.columns, strict=True)), schema.names)
        found = parquet.to_table(records, schema)
        return pa.table(columns | dict(zip(schema.names, found.columns, strict=True)))

    def _text_field(self, batch: pa.Table) -> str:
        wanted = self.reader.columns.text_field
        if not (name := find_column(batch.column_names, wanted)):
            raise UsageError(f"no column {wanted!r}: the columns are {batch.column_names}")
        return name

    def _item(self, text: Any) -> Item:
        if text is None:
            return Failure("", "its text is null")
        try:
            return self.reader.with_markup(Document(text=text))
        except DocumentError as error:
            return Failure("", str(error))

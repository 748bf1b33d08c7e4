"""How a worker writes a part: its records or rows, and its failures."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO

from rstray import storage
from rstray.core.errors import StorageError
from rstray.core.record import Failure
from rstray.document import Document, Item
from rstray.formats.bulk_folder import failures_name
from rstray.formats.catalogue import Style
from rstray.formats.tables import flat
from rstray.formats.writing import Writer
from rstray.tables import Table


@dataclass(frozen=True)
class PartWriter:
    out: str
    format: str
    style: Style
    table: Table | None  # if the parts hold flat rows
    retried: frozenset[str]  # the parts that are there, and are written again
    failed: frozenset[str]  # the parts that have a file of failures

    def write(self, name: str, results: Sequence[Item]) -> None:
        """Whatever marks the part as done goes last: its file, or on a retry its failures."""
        failures = [item for item in results if isinstance(item, Failure)]
        if name not in self.retried:
            write_failures(self.out, name, failures, replacing=name in self.failed)
        with storage.writing(storage.join(self.out, f"{name}.{self.format}")) as stream:
            self._fill(stream, results)
        if name in self.retried:
            write_failures(self.out, name, failures, replacing=True)

    def _fill(self, stream: BinaryIO, results: Sequence[Item]) -> None:
        if not self.table:
            documents = (item for item in results if isinstance(item, Document))
            Writer(format=self.format, style=self.style).to_stream(documents, stream)
            return
        flat.write(self.table, results, stream, self.format, self.style.types)
        if not stream.tell():  # an empty part would count as missing
            stream.write(b"\n")


def write_failures(out: str, part: str, failures: Sequence[Failure], *, replacing: bool) -> None:
    location = storage.join(out, failures_name(part))
    records = (
        {"id": f.id, "reason": f.reason, "source": f.source}
        | ({"retry": True} if f.transient else {})
        for f in failures
    )
    if failures:
        storage.write(location, "".join(json.dumps(record) + "\n" for record in records).encode())
    elif replacing:
        discard(location)


def discard(location: str) -> None:
    """Keys that may not delete can still empty a file, which to us means the same."""
    try:
        storage.remove(location)
    except StorageError:
        storage.write(location, b"")

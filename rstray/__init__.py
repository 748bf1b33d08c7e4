"""An RST discourse parser: raw text in, a tree of clauses and their relations out."""

from typing import TYPE_CHECKING, Any

from rstray.analysis.chunks import Chunk
from rstray.analysis.search import Relation
from rstray.core.blocks import Block
from rstray.core.errors import DocumentError, ModelError, RstrayError, StorageError, UsageError
from rstray.core.inventory import Inventory
from rstray.core.record import Edu, Failure, Span
from rstray.core.signals import Edge, Signal
from rstray.core.tree import Dependency, Node
from rstray.document import Document

if TYPE_CHECKING:
    from rstray.distributed.data.dataset import parse_dataset
    from rstray.formats.reading import read
    from rstray.formats.tables.flat import table
    from rstray.formats.tables.parquet import arrow_schema
    from rstray.formats.writing import write
    from rstray.inference.parser import Parser
    from rstray.loading import load

__version__ = "0.1.0"
__all__ = [
    "Block",
    "Chunk",
    "Dependency",
    "Document",
    "DocumentError",
    "Edge",
    "Edu",
    "Failure",
    "Inventory",
    "ModelError",
    "Node",
    "Parser",
    "Relation",
    "RstrayError",
    "Signal",
    "Span",
    "StorageError",
    "UsageError",
    "arrow_schema",
    "load",
    "parse_dataset",
    "read",
    "table",
    "write",
]

# Imported on first use, so that working with trees costs no NumPy.
_LAZY = {
    "Parser": "rstray.inference.parser",
    "arrow_schema": "rstray.formats.tables.parquet",
    "load": "rstray.loading",
    "parse_dataset": "rstray.distributed.data.dataset",
    "read": "rstray.formats.reading",
    "table": "rstray.formats.tables.flat",
    "write": "rstray.formats.writing",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'rstray' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(_LAZY[name]), name)

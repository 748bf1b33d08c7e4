"""An RST discourse parser: raw text in, a tree of clauses and their relations out."""

from typing import TYPE_CHECKING, Any

from rstray.core.document import Document, Edu, Failure, Relation, Span
from rstray.core.errors import DocumentError, ModelError, RstrayError, StorageError, UsageError
from rstray.core.tree import Dependency, Node

if TYPE_CHECKING:
    from rstray.formats.reading import read
    from rstray.formats.writing import write
    from rstray.inference.parser import Parser
    from rstray.loading import load

__version__ = "0.1.0"
__all__ = [
    "Dependency",
    "Document",
    "DocumentError",
    "Edu",
    "Failure",
    "ModelError",
    "Node",
    "Parser",
    "Relation",
    "RstrayError",
    "Span",
    "StorageError",
    "UsageError",
    "load",
    "read",
    "write",
]

# Imported on first use, so that working with trees costs no NumPy.
_LAZY = {
    "Parser": "rstray.inference.parser",
    "load": "rstray.loading",
    "read": "rstray.formats.reading",
    "write": "rstray.formats.writing",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'rstray' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(_LAZY[name]), name)

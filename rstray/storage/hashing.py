"""SHA-256, by which stored work is tied to the models and data that it was made from."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

ID_BYTES = 16


def checksum(content: bytes | Path) -> str:
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def data_checksum(values: object) -> str:
    """Of lists and tuples of strings and numbers, whose `repr` never changes."""
    return checksum(repr(values).encode())


def id_hashes(ids: Iterable[str]) -> bytes:
    """`ID_BYTES` for each, end to end."""
    return b"".join(hashlib.sha256(id.encode(errors="replace")).digest()[:ID_BYTES] for id in ids)

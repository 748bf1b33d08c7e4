"""What the readers share that extract text from a richer format."""

import io
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from rstray.core import speakers
from rstray.core.blocks import Block
from rstray.core.errors import DocumentError
from rstray.document import Document

MAX_UNPACKED = 64 << 20  # of the markup in a DOCX or EPUB file
_MEDIA = (".png", ".jpg", ".jpeg", ".gif", ".emf", ".wmf", ".tif", ".tiff", ".mp3", ".mp4")


class Piece(NamedTuple):
    """A block before it has a place in the text."""

    text: str
    kind: str = "paragraph"
    details: dict[str, Any] = {}  # the block's other fields


def join(pieces: Iterable[Piece]) -> Document:
    """The pieces with a blank line between them."""
    texts, blocks, start = [], [], 0
    for piece in pieces:
        if text := piece.text.strip():
            texts.append(text)
            blocks.append(Block(start, start + len(text), piece.kind, **piece.details))
            start += len(text) + 2
    text = "\n\n".join(texts)
    return Document(text=text, blocks=speakers.with_turns(text, blocks))


@contextmanager
def reading_as(kind: str) -> Iterator[None]:
    """On a damaged file, libraries raise errors of every kind."""
    try:
        yield
    except (DocumentError, MemoryError):
        raise
    except Exception as error:
        raise DocumentError(f"not a readable {kind} file: {error or repr(error)}") from error


def open_archive(data: bytes) -> zipfile.ZipFile:
    """A ZIP file's entries cannot unpack to more than they declare, which is checked."""
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise DocumentError("it is encrypted, or in Word's old format: save it as a plain DOCX")
    archive = zipfile.ZipFile(io.BytesIO(data))
    # An entry's name proves nothing, so pictures have a limit too.
    sizes = [(entry.file_size, entry.filename.lower()) for entry in archive.infolist()]
    markup = sum(size for size, name in sizes if not name.endswith(_MEDIA))
    if max([markup, *(size for size, _ in sizes)]) > MAX_UNPACKED:
        raise DocumentError(f"it unpacks to over the limit of {MAX_UNPACKED >> 20} MiB: split it")
    return archive

"""Bytes into text."""

from typing import BinaryIO

from rstray.core.errors import DocumentError

MAX_BYTES = 256 << 20  # of a file that is read whole, or of one line, once decompressed


def read_bytes(stream: BinaryIO) -> bytes:
    blocks, size = [], 0
    while block := stream.read(1 << 20):
        blocks.append(block)
        if (size := size + len(block)) > MAX_BYTES:
            raise DocumentError(
                f"it is over the limit of {MAX_BYTES >> 20} MiB: split it, or use JSON Lines"
            )
    return b"".join(blocks)


def read_text(stream: BinaryIO) -> str:
    """The encoding that a BOM names, else UTF-8, else Windows-1252. Line ends stay as they are."""
    from bs4.dammit import UnicodeDammit

    if not (data := read_bytes(stream)):
        return ""
    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def one_line(text: str) -> str:
    return " ".join(text.split())

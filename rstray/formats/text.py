"""Bytes into text, in the same way for every format."""

import codecs
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

from rstray.core.errors import DocumentError, UsageError

MAX_BYTES = 256 << 20  # of a file that is read whole, or of one line, once decompressed
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_SIGNATURES = {
    b"%PDF-": "a PDF file",
    b"PK\x03\x04": "a ZIP file, such as DOCX or EPUB",
    b"\x1f\x8b": "a gzip file",
    b"\xd0\xcf\x11\xe0": "an old Microsoft Office file",
    b"{\\rtf": "an RTF file",
}
# Windows-1252 first, then what else is likely to be mistaken for it.
_LEGACY = "cp1252 cp1250 cp1251 koi8-r cp1253 cp1255 cp1256 cp874 cp932 euc-jp gb18030 big5 cp949"
_LEAST_CONFIDENCE = 0.15  # on real Western text, chardet's wrong guesses stay below it


class Extent(NamedTuple):
    """A share of a large table: bytes of JSON Lines, or row groups of Parquet. It is half-open."""

    start: int
    end: int
    rows_before: int = 0


@dataclass(frozen=True)
class Content:
    """An open file, as each format's reader gets it."""

    stream: BinaryIO
    id: str = ""
    encoding: str = ""  # if the user has named one
    extent: Extent | None = None  # by default, all of it is read

    def data(self) -> bytes:
        return read_bytes(self.stream)

    def text(self) -> str:
        return decode(self.data(), self.encoding)

    def markup(self, *, html: bool = False) -> str:
        """The text of XML or HTML, which may declare its encoding."""
        from bs4.dammit import EncodingDetector

        data = self.data()
        return decode(data, self.encoding, EncodingDetector.find_declared_encoding(data, html))


def read_bytes(stream: BinaryIO) -> bytes:
    blocks, size = [], 0
    while block := stream.read(1 << 20):
        blocks.append(block)
        if (size := size + len(block)) > MAX_BYTES:
            raise DocumentError(
                f"it is over the limit of {MAX_BYTES >> 20} MiB: split it, or use JSON Lines"
            )
    return b"".join(blocks)


def decode(data: bytes, encoding: str = "", declared: str | None = None) -> str:
    """By `encoding`; else by a BOM, as UTF-8, as the file declares, or as Windows-1252."""
    refuse_binary(data)
    try:
        text = data.decode(encoding or bom_encoding(data) or "utf-8")
    except UnicodeDecodeError as error:
        text = "" if encoding or bom_encoding(data) else _legacy_text(data, declared)
        if not text:
            line = data[: error.start].decode(error.encoding, "replace").count("\n") + 1
            raise DocumentError(
                f"the byte 0x{data[error.start]:02X} in line {line} is not {error.encoding}: "
                "mend it, or name the file's encoding with --encoding"
            ) from error
    if "\0" in text:
        raise DocumentError(
            "it holds NUL characters, so it is not text; for UTF-16, give --encoding utf-16-le"
        )
    return text.removeprefix("\ufeff")


def bom_encoding(data: bytes) -> str | None:
    return next((name for bom, name in _BOMS.items() if data.startswith(bom)), None)


def refuse_binary(data: bytes) -> None:
    for signature, kind in _SIGNATURES.items():
        if data.startswith(signature):
            raise DocumentError(f"it is not text, but {kind}: give it the right suffix")


def check_encoding(name: str) -> None:
    try:
        "a".encode(name or "utf-8")
    except (LookupError, ValueError) as error:
        raise UsageError(f"unknown encoding {name!r}: try utf-8 or windows-1251") from error


def one_line(text: str) -> str:
    return " ".join(text.split())


def _legacy_text(data: bytes, declared: str | None) -> str:
    """Nothing, where Windows-1252 would garble it: it is partly UTF-8, or in another script."""
    import chardet
    import ftfy
    from bs4.dammit import UnicodeDammit

    if declared and declared.lower() not in ("utf-8", "utf-16", "iso-8859-1", "us-ascii"):
        return UnicodeDammit(data, [declared]).unicode_markup or ""
    text = data.decode("sloppy-windows-1252")
    guess = chardet.detect(data, include_encodings=_LEGACY.split())
    sure = guess["encoding"] and guess["confidence"] > _LEAST_CONFIDENCE
    other = data.decode(guess["encoding"] or "", "replace") if sure else text
    return text if text == other == ftfy.fix_encoding(text) else ""

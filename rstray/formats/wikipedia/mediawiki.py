"""The articles of a MediaWiki XML dump, streamed. A multistream dump can be read in stretches."""

import bz2
import io
import re
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import pairwise
from typing import Any, BinaryIO

from lxml import etree

from rstray import storage
from rstray.core.errors import DocumentError
from rstray.document import Document

Stretch = tuple[int, int]  # byte offsets of whole bzip2 streams
_BLOCK = 1 << 16


def is_dump(name: str) -> bool:
    return bool(re.search(r"\.xml(\.bz2|-p[^/]*\.bz2)?$", name))


def index_name(name: str) -> str:
    """Wikimedia's name for the index of a multistream dump, or of one part of it."""
    return re.sub(r"multistream(\d*)\.xml", r"multistream-index\1.txt", name)


def stretches(dump: storage.File, index: storage.File, size: int) -> list[Stretch]:
    """Runs of streams of about `size` bytes, which together hold every page."""
    cuts: list[int] = []
    try:
        with storage.reading(index) as stream, bz2.open(stream) as lines:
            for line in lines:
                if (offset := int(line.partition(b":")[0])) >= dump.size:
                    break
                if not cuts or offset - cuts[-1] >= size:
                    cuts.append(offset)
    except (OSError, EOFError, ValueError) as error:
        raise DocumentError(f"{index.location} is not a readable index: {error}") from error
    return list(pairwise([*cuts, dump.size]))


def articles(dump: storage.File, stretch: Stretch | None = None) -> Iterator[Document]:
    """Each article's wikitext. Redirects and other namespaces are left out."""
    parser = etree.XMLPullParser(tag="{*}page", resolve_entities=False, no_network=True)
    try:
        with storage.reading(dump) as stream:
            for block in _stretch(stream, stretch, dump.size) if stretch else _whole(stream, dump):
                parser.feed(block)
                for _, page in parser.read_events():
                    yield from _article(page)
                    page.getparent().remove(page)
        parser.close()
    except (OSError, EOFError, etree.XMLSyntaxError) as error:
        raise DocumentError(f"{dump.location} is not a whole MediaWiki dump: {error}") from error


def _whole(stream: BinaryIO, dump: storage.File) -> Iterator[bytes]:
    with bz2.open(stream) if dump.name.endswith(".bz2") else nullcontext(stream) as xml:
        yield from iter(lambda: xml.read(_BLOCK), b"")


def _stretch(stream: BinaryIO, stretch: Stretch, size: int) -> Iterator[bytes]:
    """A stretch holds bare pages; the last one also has the dump's closing tag."""
    start, end = stretch
    stream.seek(start)
    yield b"<mediawiki>"
    with bz2.open(io.BytesIO(stream.read(end - start))) as xml:
        yield from iter(lambda: xml.read(_BLOCK), b"")
    if end < size:
        yield b"</mediawiki>"


def _article(page: Any) -> Iterator[Document]:
    revisions = page.findall("{*}revision/{*}text")
    text = (revisions[-1].text or "") if revisions else ""
    redirect = page.find("{*}redirect") is not None or text[:9].upper() == "#REDIRECT"
    if page.findtext("{*}ns") == "0" and not redirect:
        title = page.findtext("{*}title")
        if not (id := page.findtext("{*}id")):
            raise DocumentError(f"the dump's page {title!r} has no id, by which to sample it")
        yield Document(id=id, text=text, extra={"title": title})

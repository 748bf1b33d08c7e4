"""EPUB: the XHTML files of a book, in the order of its spine."""

import io
import posixpath
import zipfile
from typing import Any
from urllib.parse import unquote

from lxml import etree

from rstray.core.errors import DocumentError
from rstray.document import Document
from rstray.formats.documents import elements
from rstray.formats.documents.extraction import join, open_archive, reading_as
from rstray.formats.text import Content

_ENCRYPTION = "META-INF/encryption.xml"


def read(data: bytes) -> Document:
    with reading_as("EPUB"):
        archive = open_archive(data)
        chapters = _spine(archive)
        if _ENCRYPTION in archive.namelist():  # it may list only fonts
            locked = _xml(archive, _ENCRYPTION).iter("{*}CipherReference")
            if {unquote(entry.get("URI")) for entry in locked} & {*chapters}:
                raise DocumentError("it is encrypted (DRM)")
        markups = [Content(io.BytesIO(archive.read(name))).markup() for name in chapters]
    return join(piece for markup in markups for piece in elements.pieces(elements.parse(markup)))


def _spine(archive: zipfile.ZipFile) -> list[str]:
    """The chapters' names in the archive, each once, without the table of contents."""
    path = _xml(archive, "META-INF/container.xml").find(".//{*}rootfile").get("full-path")
    package = _xml(archive, path)
    items = {item.get("id"): item for item in package.iter("{*}item")}
    spine = (items[entry.get("idref")] for entry in package.iter("{*}itemref"))
    return list(
        dict.fromkeys(
            posixpath.normpath(posixpath.join(posixpath.dirname(path), unquote(item.get("href"))))
            for item in spine
            if "html" in item.get("media-type", "") and "nav" not in item.get("properties", "")
        )
    )


def _xml(archive: zipfile.ZipFile, name: str) -> Any:
    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    return etree.fromstring(archive.read(name), parser)

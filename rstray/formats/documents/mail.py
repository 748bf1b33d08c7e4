"""An e-mail's subject and body. Attachments and the other headers are left out."""

import email
import email.policy
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from rstray.core import layout
from rstray.core.blocks import flatten
from rstray.core.errors import DocumentError
from rstray.document import Document
from rstray.formats.documents import elements
from rstray.formats.documents.extraction import Piece, join, reading_as
from rstray.formats.text import decode, one_line, refuse_binary

_QUOTED = re.compile(r"(?:> ?)+")


def read(data: bytes, encoding: str = "") -> Document:
    refuse_binary(data)
    with reading_as("e-mail"):
        message: Any = email.message_from_bytes(
            data.removeprefix(b"\xef\xbb\xbf"), policy=email.policy.default
        )
        subject = one_line(str(message["subject"] or ""))
        if (body := message.get_body(("plain", "html"))) is None:
            encrypted = re.search("encrypted|pkcs7-mime", message.get_content_type())
            raise DocumentError("it is encrypted" if encrypted else "the message has no text")
        text = decode(body.get_payload(decode=True), encoding, body.get_content_charset())
    is_html = body.get_content_subtype() == "html"
    pieces = elements.pieces(elements.parse(text)) if is_html else _plain(text)
    return join([Piece(subject, "heading", {"level": 1}), *pieces])


def _plain(text: str) -> Iterator[Piece]:
    text, *signature = re.split(r"(?m)^-- \r?$", text, maxsplit=1)
    for quoted, lines in groupby(text.splitlines(), lambda line: line.startswith(">")):
        run = "\n".join(_QUOTED.sub("", line, 1) if quoted else line for line in lines)
        for block in flatten(run, layout.find_blocks(run)):
            kind = "quote" if quoted else "item" if block.kind == "item" else "paragraph"
            yield Piece(one_line(run[block.start : block.end]), kind)
    yield from (Piece(text, "other") for text in signature)

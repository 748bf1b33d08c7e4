"""reStructuredText, which docutils turns into HTML. It includes no other file."""

import re

from docutils.core import publish_parts
from docutils.parsers.rst.languages import en

from rstray.document import Document
from rstray.formats.documents import elements
from rstray.formats.documents.extraction import join, reading_as

_SETTINGS = {
    "_disable_config": True,
    "file_insertion_enabled": False,
    "raw_enabled": False,
    "report_level": 5,
    "halt_level": 5,
    "doctitle_xform": False,
    "initial_header_level": 1,
    "syntax_highlight": "none",
    "embed_stylesheet": False,
    "stylesheet_path": "",
    "image_loading": "link",
}
# Docutils would drop the text of Sphinx's directives and roles, and of those with Sphinx's options.
_DIRECTIVE = re.compile(r"(?m)^( *)\.\. ([\w:-]+)::(.*)((?:\r?\n\1 +:[\w-]+:.*)*)")
_ROLE = re.compile(r"(?<![\w:])(?::[\w-]+){1,2}:`~?([^`<]+?)\s*(?:<[^`<>]*>)?`")
_KEEP_OPTIONS = ("csv-table", "list-table", "table")
_NO_TEXT = ("toctree", "index", "contents", "image")


def read(text: str) -> Document:
    text = _ROLE.sub(r"``\1``", _DIRECTIVE.sub(_standard, text))
    with reading_as("reStructuredText"):
        body = publish_parts(text, writer="html5", settings_overrides=_SETTINGS)["html_body"]
    return join(elements.pieces(elements.parse(body)))


def _standard(found: re.Match[str]) -> str:
    indent, name, argument, _ = found.groups()
    if name in _KEEP_OPTIONS:
        return found[0]
    if name in _NO_TEXT:
        return f"{indent}.. a comment"
    if name in en.directives:
        return f"{indent}.. {name}::{argument}"
    return f"{indent}.. container::\n\n{indent}   {argument.strip()}"

"""Plain text, whose blocks follow from its layout."""

import re

from rstray.core import layout
from rstray.document import Document
from rstray.formats.documents import markdown

# A fence, a table's rule or front matter: no other text has these.
_MARKDOWN = re.compile(
    r"^ {0,3}```|^ {0,3}\|(?: *:?-{3,}:? *\|)+ *\r?$|\A\ufeff?---\r?\n[\w-]+: ", re.MULTILINE
)


def read(text: str) -> Document:
    if _MARKDOWN.search(text):
        return markdown.read(text)
    return Document(text=text, blocks=layout.find_blocks(text))

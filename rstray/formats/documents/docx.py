"""Word's DOCX, which mammoth turns into HTML."""

import io

import mammoth

from rstray.document import Document
from rstray.formats.documents import elements
from rstray.formats.documents.extraction import join, open_archive, reading_as

_STYLES = """
p[style-name='Title'] => h1:fresh
p[style-name='Caption'] => figcaption:fresh
p[style-name='Quote'] => blockquote > p:fresh
p[style-name='Intense Quote'] => blockquote > p:fresh
p[style-name^='List Bullet'] => ul > li:fresh
p[style-name^='List Number'] => ol > li:fresh
p[style-name='Source Code'] => pre:separator('\\n')
p[style-name='HTML Preformatted'] => pre:separator('\\n')
p[style-name^='toc '] => !
"""


def read(data: bytes) -> Document:
    with reading_as("DOCX"):
        open_archive(data)
        converted = mammoth.convert_to_html(
            io.BytesIO(data),
            style_map=_STYLES,
            include_embedded_style_map=False,
            external_file_access=False,
            convert_image=lambda image: [],
        )
    root = elements.parse(converted.value)
    for link in root.xpath("//a[. = '↑']"):  # from each footnote back to its mark
        link.drop_tree()
    return join(elements.pieces(root))

"""Damaged tables, dumps and wikitext give documents or named failures, and never a crash."""

import io
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import STORY, damaged

from rstray import Document, storage
from rstray.core.errors import DocumentError
from rstray.core.record import Failure
from rstray.formats.reading import Reader
from rstray.formats.sources import all_sources
from rstray.formats.wikipedia import mediawiki
from rstray.formats.wikipedia.wikitext import prose
from rstray.formats.writing import Writer


def written(format):
    Writer(format=format).to_stream([STORY, STORY], stream := io.BytesIO())
    return stream.getvalue()


TABLES = {
    "jsonl": written("jsonl"),
    "parquet": written("parquet"),
    "json": b'[{"id": 1.0, "edus": ["If so,", "go."]},\n {"Text": "Hi", "x": {"y": [null]}}]',
    "csv": b'Title\r\nid;text;x\r\n1;"One; ""two""\nthree";\r\n\r\n2;Four;5\r\n',
    "tsv": 'id\ttext\n1\tA 5" nail\n2\tTwo\n'.encode("utf-16"),
}
DUMP = b"""<mediawiki><page><title>A</title><ns>0</ns><id>1</id><revision>
<text>It rained &amp; we left.</text></revision></page></mediawiki>"""
MARKUP = "{{ }} [[ ]] {| |} | = <ref> </ref> <math> &# ; convert frac lang as_of lc 5 to - : * \n\n"

pieces = st.sampled_from([*(bytes([b]) for b in b'\0\xff\r\n\t",;:[]{}<>/\\-.019e'), b"null", b""])
damage = st.lists(st.tuples(st.integers(0, 9999), st.integers(0, 12), pieces), max_size=3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged")


@pytest.mark.parametrize("suffix", TABLES)
@settings(max_examples=300)
@given(cuts=damage, annotated=st.booleans())
def test_a_table(folder, suffix, cuts, annotated):
    (path := folder / f"rows.{suffix}").write_bytes(damaged(TABLES[suffix], cuts))
    for item in Reader(annotated=annotated).read(all_sources([str(path)])):
        assert item.reason if isinstance(item, Failure) else Writer().to_bytes(item)


@settings(max_examples=300)
@given(cuts=damage)
def test_a_dump(folder, cuts):
    (path := folder / "dump.xml").write_bytes(damaged(DUMP, cuts))
    with suppress(DocumentError):
        for article in mediawiki.articles(storage.find(str(path))[0][0]):
            assert isinstance(article, Document) and article.id


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*MARKUP.split(" "), "It rained. "]), max_size=16))
def test_wikitext(parts):
    text = prose("".join(parts))
    assert not any(mark in text for mark in ("{{", "}}", "[[", "]]", "<ref>", "\ue000", "\ue001"))

import bz2
from xml.sax.saxutils import escape

import pytest
from support import SENTENCE, write_lines

import rstray
from rstray import DocumentError, storage
from rstray.distributed.cluster import connected
from rstray.formats.wikipedia import mediawiki
from rstray.formats.wikipedia.wikitext import prose


@pytest.mark.parametrize(
    ("wikitext", "expected"),
    [
        ("'''Ash''' is a [[tree|plant]] of [[wood]]s.<ref>x</ref>", "Ash is a plant of woods."),
        (
            "It ran {{convert|5|to|8|mi|km}} in {{nowrap|one day}}.",
            "It ran 5 to 8 miles in one day.",
        ),
        (
            "{{As of|2020}}, it is {{frac|1|2}} full.{{Citation needed}}",
            "As of 2020, it is 1/2 full.",
        ),
        ("It is quick. Its top speed is {{speed|9}}. It sold well.", "It is quick. It sold well."),
        ("It holds that <math>x</math> is odd. So it goes.", "So it goes."),
        ("Ash ({{IPA|x}}) is a tree.", "Ash is a tree."),
        (
            "{{Infobox\n|a=b\n}}\nOne\nline.\n\n== Head ==\nTwo &amp; more.",
            "One line.\n\nTwo & more.",
        ),
        ("[[File:a.png|thumb|A [[b]].]]Text.\n* item\n{|\n| cell\n|}\n[[de:Text]]", "Text."),
        ("{{formatnum:12500}} work in {{w|paper|mills}}.", "12,500 work in mills."),
        (
            "She writes:\n{{quote|It made the town.}}\nAll agree.",
            "She writes: It made the town.\n\nAll agree.",
        ),
        ("It is long. Its branches are:\n* the Elm\n* the Ash", "It is long."),
        ("Text.<!-- note -->\n== References ==\nA book.", "Text."),
    ],
)
def test_templates_are_spelt_out_or_take_their_sentence_with_them(wikitext, expected):
    assert prose(wikitext) == expected


def page(number, text, namespace=0, redirect=""):
    head = f"<title>T{number}</title><ns>{namespace}</ns><id>{number}</id>{redirect}"
    return f"<page>{head}<revision><id>0</id><text>{escape(text)}</text></revision></page>"


@pytest.fixture
def dump(tmp_path):
    """A multistream dump in which one page in four is an article with prose, and its index."""
    kinds = [
        lambda n: page(n, f"{{{{Infobox}}}}\n'''{n}''': {SENTENCE}"),
        lambda n: page(n, "* only a list"),
        lambda n: page(n, "#REDIRECT [[T0]]", redirect="<redirect/>"),
        lambda n: page(n, SENTENCE, namespace=1),
    ]
    data = bz2.compress(b'<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/">')
    index = ""
    for start in range(0, 400, 100):
        numbers = range(start, start + 100)
        index += "".join(f"{len(data)}:{n}:T{n}\n" for n in numbers)
        data += bz2.compress("".join(kinds[n % 4](n) for n in numbers).encode())
    (path := tmp_path / "wiki-multistream.xml.bz2").write_bytes(
        data + bz2.compress(b"</mediawiki>")
    )
    (tmp_path / "wiki-multistream-index.txt.bz2").write_bytes(bz2.compress(index.encode()))
    return path


def in_stretches(path):
    [[file], _], [[index], _] = (
        storage.find(p) for p in (str(path), mediawiki.index_name(str(path)))
    )
    stretches = mediawiki.stretches(file, index, 1)
    assert len(stretches) > 2
    return file, [article for part in stretches for article in mediawiki.articles(file, part)]


def test_stretches_hold_the_articles_of_the_whole_dump(dump):
    file, articles = in_stretches(dump)
    assert articles == list(mediawiki.articles(file))
    assert [article.id for article in articles] == [str(n) for n in range(400) if n % 4 < 2]


def test_a_truncated_dump_is_refused(dump):
    dump.write_bytes(dump.read_bytes()[:-200])
    with pytest.raises(DocumentError, match="not a whole"):
        list(mediawiki.articles(storage.find(str(dump))[0][0]))


@pytest.mark.corpus
def test_real_dumps(data):
    folder = data / "wikipedia/dumps"
    for file in storage.find(str(folder))[0]:
        if mediawiki.is_dump(file.name):
            texts = [prose(article.text) for article in list(mediawiki.articles(file))[:20]]
            assert texts, file.name
            assert not any(
                mark in text for text in texts for mark in ("{{", "[[", "<ref", "\ue000")
            )
    file, articles = in_stretches(next(folder.glob("*multistream.xml.bz2")))
    assert articles == list(mediawiki.articles(file))


@pytest.mark.ray
def test_the_sample_is_the_same_however_the_work_is_divided(cli, dump, tmp_path, monkeypatch):
    monkeypatch.setattr("rstray.distributed.data.corpus._STRETCH_BYTES", 1)
    rows = [{"id": n, "text": f"{n}: {SENTENCE}"} for n in range(396, -1, -4)]
    lines = write_lines(tmp_path / "articles.jsonl", rows)
    options = ["--articles", 30, "--min-words", 5]
    with connected(cpus=2):
        assert cli("corpus", dump, "-o", tmp_path / "a", *options)[0] == 0
        assert cli("corpus", lines, "-o", tmp_path / "b", *options, "--workers", 1)[0] == 0
        assert "30 were done already" in cli("corpus", dump, "-o", tmp_path / "a", *options)[2]
        assert (
            "another `seed`" in cli("corpus", dump, "-o", tmp_path / "a", *options, "--seed", 1)[2]
        )
    first, second = ({d.id: (d.text, d.edus) for d in rstray.read(tmp_path / x)} for x in "ab")
    assert first == second
    assert len(first) == 30
    assert all(len(edus) > 1 for _, edus in first.values())

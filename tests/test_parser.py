import itertools
import json
import os
import shutil
import textwrap
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import PROSE, SENTENCE, shape

import rstray
from rstray import DocumentError, Failure, ModelError
from rstray.core.layout import paragraph_starts
from rstray.loading import locate

PARAGRAPHS = PROSE.split("\n\n")
GERMAN = (
    "Die Fähre legte spät ab, weil sich der Nebel noch nicht gelichtet hatte. Obwohl die "
    "Überfahrt kurz ist, gingen die meisten Fahrgäste nach unten."
)


def wrapped(width, between="\n\n"):
    return between.join(textwrap.fill(p, width, break_on_hyphens=False) for p in PARAGRAPHS)


def test_the_first_example(parser):
    document = parser(SENTENCE)
    assert document.edu_texts == ["Although it rained,", "we left."]
    assert document.nodes[0][:5] == (0, 1, 2, "SN", "adversative-concession")


AWKWARD = st.sampled_from(
    [*" \n\r\t\x00\x1c\x85\xa0\u2029\ufeff\u200b\u200d\u0301\ud800#-.,\"'(", "\n\n", " because "]
    + [
        "We left. ",
        "[SEP]",
        "👩‍👩‍👧",
        "日本語",
        "한",
        "\u1112\u1161",
        "ﬁ",
        "İ",
        "\u0958",
        "# ",
        "- ",
    ]
)


@settings(max_examples=400)
@given(st.lists(AWKWARD | st.text(max_size=6), max_size=25).map("".join))
def test_any_text_gives_a_valid_record(parser, text):
    [document] = parser.attempt([text])  # a Document checks itself
    if not isinstance(document, Failure) or "language" not in document.reason:
        assert document.text == text
        assert document.has_tree
        assert "".join("".join(document.edu_texts).split()) == "".join(text.split())


@given(
    st.lists((AWKWARD | st.text(min_size=1, max_size=6)).filter(str.strip), min_size=1, max_size=8)
)
def test_given_edus_are_kept_exactly(parser, edus):
    document = parser.from_edus(edus)
    assert document.edu_texts == [edu.strip() for edu in edus]
    assert document.has_tree


@pytest.mark.parametrize(
    "text",
    [
        PROSE.replace("\n", "\r\n"),
        PROSE.replace("\n", "\r"),
        "\ufeff" + PROSE,
        "\ufeff\n\n" + PROSE + "\n\x1a",
        PROSE.replace("\n\n", "\n"),
        PROSE.replace("\n\n", "\n \n\n\n"),
        PROSE.replace("\n\n", "\n\t"),
        PROSE.replace(" ", "  "),
        PROSE.replace(" ", "\xa0"),
        PROSE.replace("passengers", "pas\xadsen\u200bgers"),
        unicodedata.normalize("NFD", PROSE),
        PROSE.replace('"W', "“W").replace('"', "”").replace("'", "’"),
        PROSE.replace(", ", " , ").replace(".", " .").replace("'ll", " 'll"),
        *(wrapped(width) for width in (30, 40, 60, 72, 80, 120)),
        wrapped(72).replace("\n", " \r\n"),
        wrapped(72, "\n"),
    ],
    ids=itertools.count(),
)
def test_text_as_people_save_it_gives_the_same_tree(parser, text):
    assert shape(parser(text)) == shape(parser(PROSE))


@pytest.mark.parametrize(
    ("text", "count"),
    [
        (
            "# Plan\nwe leave early\n## Kit\n- a map\n- a torch that\n  works\n1. go\n2) stop",
            7,
        ),
        ("The first paragraph is one sentence.\nThe second paragraph is another one.", 2),
        ("Although it\nrained, we left.", 1),
        ("Name: Ada\nTown: Leeds\nYear: 1990", 3),
        (
            "- the first item of this list is rather long\n- the second item is just about as long",
            2,
        ),
    ],
)
def test_paragraphs_headings_and_items_start_units(parser, text, count):
    assert len(starts := paragraph_starts(text)) == count
    assert set(starts) <= {edu.start for edu in parser(text).edus}


@pytest.mark.parametrize(
    "text",
    ["", " \n", "Hi", "x" * 50_000, "é" * 50_000, "." * 3000, "See https://a.b/c?d=1&e=<2> 😀\x07"],
    ids=itertools.count(),
)
def test_odd_texts(parser, text):
    assert parser(text).has_tree


def test_text_longer_than_the_encoder_s_limit_is_all_parsed(parser):
    document = parser(" ".join([SENTENCE] * 400))
    assert document.edu_texts[-2:] == ["Although it rained,", "we left."]
    assert len(document.nodes) > 700


def test_a_text_gives_the_same_record_whatever_shares_its_batch(parser):
    texts = [PROSE, SENTENCE, "", "\n\n".join([PROSE] * 8), "Hi"] * 3
    alone = [parser(text) for text in texts]
    assert list(parser.pipe(texts)) == alone
    assert list(rstray.load(threads=1).pipe(texts)) == alone
    assert [document.edus for document in parser.pipe(texts, tree=False)] == [d.edus for d in alone]


def test_a_pile_of_accents_is_not_sorted(parser):
    text = "It was a" + "\u0301\u0316" * 300_000 + ". We left."
    assert parser(text).edu_texts[-1] == "We left."


def test_pipe_is_lazy(parser):
    assert next(parser.pipe(itertools.repeat(SENTENCE))).text == SENTENCE


def test_a_bad_document_fails_alone(parser):
    results = list(parser.attempt([SENTENCE, None, "a " * 2_600_000, SENTENCE]))
    assert [isinstance(result, Failure) for result in results] == [False, True, True, False]
    assert "over the limit of 5,000,000" in results[2].reason
    with pytest.raises(DocumentError, match="must be a string"):
        list(parser.pipe([None]))


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (GERMAN, "de"),
        (GERMAN * 30, "de"),
        (
            "Le bateau est parti en retard parce que le brouillard ne s'était pas levé, dit-elle.",
            "fr",
        ),
        ("Паром отошёл поздно, потому что туман ещё не рассеялся, и мы остались на палубе.", "ru"),
        ("因为大雾还没有散去，渡轮很晚才出发。虽然航程很短，大多数乘客还是到船舱里取暖。", "zh"),
    ],
    ids=itertools.count(),
)
def test_another_language_is_refused_unless_overridden(parser, text, code):
    with pytest.raises(DocumentError, match=f"'{code}'.*--any-language"):
        parser(text)
    assert rstray.load(any_language=True)(text).edus


@pytest.mark.parametrize(
    "text",
    [
        "Guten Tag!",
        f"{GERMAN} That is what the captain said, and we believed him.",
        f"{GERMAN * 6}\n\n{PROSE}",
        "Giovanni Rossi, Maria Bianchi, Francesco Esposito, Giuseppe Romano, Alessandra Colombo",
        "Preheat oven. Mix flour, sugar, cocoa, baking soda, salt. Add eggs, milk, oil, vanilla.",
    ],
    ids=itertools.count(),
)
def test_short_or_mixed_english_is_not_refused(parser, text):
    assert parser(text).has_tree


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_folder_of_links_loads_as_hub_caches_and_installers_make_them(parser, tmp_path, link):
    blobs = shutil.copytree(locate("fast"), tmp_path / "blobs")
    (folder := tmp_path / "snapshot").mkdir()
    for number, path in enumerate(list(blobs.iterdir())):
        link(path.rename(blobs / str(number)), folder / path.name)
    assert rstray.load(folder)(SENTENCE) == parser(SENTENCE)


def test_a_missing_damaged_or_newer_model_is_refused_by_name(tmp_path):
    with pytest.raises(ModelError, match="no model"):
        rstray.load(tmp_path / "nothing")
    folder = shutil.copytree(locate("fast"), tmp_path / "copy")
    assert rstray.load(folder)(SENTENCE).nodes
    (folder / "move.onnx").write_bytes(b"x")
    with pytest.raises(ModelError, match="move.onnx is missing or damaged"):
        rstray.load(folder)
    (folder / "model.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(ModelError, match="format 99"):
        rstray.load(folder)

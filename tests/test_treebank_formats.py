import io
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from support import STORY, chain, damaged, document, documents, read_as, render

import rstray
from rstray import Document, DocumentError
from rstray.formats.catalogue import FORMATS, OUTPUT_FORMATS
from rstray.formats.text import Content
from rstray.formats.treebanks.splits import train_and_dev

READERS = ("rs3", "dis", "rsd")


def reread(parsed, format, **style):
    return read_as(format, render(parsed, format, **style), parsed.id)


def read_rs3(body, prologue=""):
    relations = "".join(
        f'<rel name="{name}" type="{kind}"/>'
        for name, kind in [("a", "rst"), ("b", "rst"), ("list", "multinuc"), ("list", "rst")]
    )
    header = f"<header><relations>{relations}</relations></header>"
    xml = f"{prologue}<rst>{header}<body>{body}</body></rst>"
    return read_as("rs3", xml)


@pytest.mark.parametrize("nary", [False, True])
@pytest.mark.parametrize("format", READERS)
@given(parsed=documents())
def test_any_tree_round_trips(parsed, format, nary):
    assert reread(parsed, format, nary=nary) == parsed


@pytest.mark.parametrize("format", READERS)
def test_a_deep_tree_round_trips_in_linear_space(format):
    deep = chain(5000)
    assert reread(deep, format) == deep
    assert len(render(deep, format)) < 500 * 5000


@pytest.mark.parametrize("format", OUTPUT_FORMATS)
@pytest.mark.parametrize("parsed", [STORY, document(["Hi"]), Document(id="d", text="")])
def test_every_format_is_written_and_every_data_format_reads_back(tmp_path, parsed, format):
    rstray.write(parsed, path := tmp_path / f"{parsed.id}.{format}")
    if format in ("html", "svg", "text"):
        assert all(word in path.read_text() for word in parsed.text.split())
    elif format == "rels":
        assert len(path.read_text().splitlines()) == 1 + len(parsed.nodes)
    else:
        expected = replace(parsed, nodes=()) if format in ("tok", "conllu") else parsed
        assert list(rstray.read(path)) == [expected]


def test_lists_are_binary_or_n_ary():
    assert render(STORY, "dis").count("joint-sequence") == 4
    assert render(STORY, "dis", nary=True).count("joint-sequence") == 3
    assert render(STORY, "rs3").count('<group id="') == 3
    assert render(STORY, "rs3", nary=False).count('<group id="') == 4


@given(documents())
def test_rs3_keeps_the_rules_that_rstweb_needs(parsed):
    root = etree.fromstring(render(parsed, "rs3"))
    elements = {element.get("id"): element for element in root.find("body")}
    declared = {(rel.get("name"), rel.get("type")) for rel in root.iter("rel")}
    assert "0" not in elements
    assert len(elements) == len(root.find("body"))
    assert sum(element.get("parent") is None for element in elements.values()) == 1
    satellites = []
    for element in elements.values():
        if parent := element.get("parent"):
            name, kind = element.get("relname"), elements[parent].get("type")
            assert element.tag == "segment" or set(element.attrib) == {
                "id",
                "type",
                "parent",
                "relname",
            }
            if name == "span":
                assert kind == "span"
            elif not (kind == "multinuc" and (name, "multinuc") in declared):
                assert (name, "rst") in declared
                satellites.append(parent)
    assert len(satellites) == len(set(satellites))


def test_rs3_declares_the_model_s_whole_inventory(cli, parser, tmp_path):
    (source := tmp_path / "a.txt").write_text("Fish & chips < pie\x07")
    root = etree.fromstring(cli("parse", source, "--to", "rs3")[1])
    assert {rel.get("name") for rel in root.iter("rel")} == {name for _, name in parser.labels}
    assert root.find("body/segment").text.startswith("Fish & chips")


def test_several_satellites_attach_nearest_first_and_a_headline_is_kept():
    parsed = read_rs3(
        '<segment id="9">Headline</segment><segment id="4" parent="2" relname="a">far</segment>'
        '<segment id="3" parent="2" relname="b">near</segment><segment id="2">core</segment>'
    )
    assert parsed.text == "Headline far near core"
    assert [node[:5] for node in parsed.nodes] == [
        (0, 1, 4, "NN", "unattached"),
        (1, 2, 4, "SN", "a"),
        (2, 3, 4, "SN", "b"),
    ]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('<segment id="1" parent="7" relname="a">x</segment>', "parent 7 does not exist"),
        ('<segment id="1">x</segment><segment id="1">y</segment>', "id 1 is taken"),
        ('<segment id="1" parent="1" relname="a">x</segment>', "own ancestors"),
        (
            '<segment id="1" parent="3" relname="a">x</segment>'
            '<segment id="2">y</segment><segment id="3">z</segment>',
            "not next to",
        ),
        ('<segment id="1">x<b>y</segment>', "not well-formed"),
    ],
)
def test_a_broken_rs3_file_names_its_defect(body, cause):
    with pytest.raises(DocumentError, match=cause):
        read_rs3(body)


def test_a_dis_leaf_that_lost_its_fence_does_not_swallow_the_next():
    text = render(STORY, "dis").replace("packed,_!)", "packed,")
    with pytest.raises(DocumentError, match="leaf 4 follows leaf 2"):
        read_as("dis", text)


def test_xml_entities_are_never_resolved(tmp_path):
    (secret := tmp_path / "secret.txt").write_text("hidden")
    for definition in (f'SYSTEM "{secret.as_uri()}"', '"inner"'):
        with pytest.raises(DocumentError, match="entities"):
            read_rs3('<segment id="1">&e;</segment>', f"<!DOCTYPE rst [<!ENTITY e {definition}>]>")


@pytest.mark.parametrize("format", [*READERS, "conllu"])
@settings(max_examples=300)
@given(
    at=st.integers(0, 1200), gone=st.integers(0, 30), put=st.text('()"<>/_!-\t\n 0123x', max_size=3)
)
def test_a_damaged_file_reads_or_is_refused_cleanly(format, at, gone, put):
    data = damaged(render(STORY, format).encode(), [(at, gone, put.encode())])
    try:
        found = list(FORMATS[format].read(Content(io.BytesIO(data))))
    except DocumentError as error:
        assert str(error)
    else:
        assert all(isinstance(parsed, Document) for parsed in found)


def test_disrpt_tokens_survive_conversion_and_segmentation(cli, tmp_path):
    rows = [
        ("1", "Although"),
        ("2", "it"),
        ("3", "rained"),
        ("4", ","),
        ("5-6", "we'll"),
        ("5", "we"),
    ]
    rows += [("6", "'ll"), ("7", "see"), ("8", "New York"), ("9", ".")]
    lines = [
        "\t".join([index, form, *"_______", "BeginSeg=Yes" if index in ("1", "5") else "_"])
        for index, form in rows
    ]
    (path := tmp_path / "a.tok").write_text(text := "\n".join(["# newdoc_id = a", *lines]) + "\n\n")
    assert cli("convert", path, "--to", "tok")[1] == text
    assert cli("segment", path, "--to", "tok")[1] == text


def test_a_treebank_is_split_by_its_list_its_names_or_a_tenth(tmp_path):
    stories = [replace(STORY, id=f"s{index}") for index in range(9)]
    stories.append(replace(STORY, id="blood-test"))
    rstray.write(stories, tmp_path / "a", "rs3")
    assert list(map(len, train_and_dev([str(tmp_path / "a")]))) == [9, 1]
    (tmp_path / "a" / "splits.tsv").write_text("s0\ttest\ns1\tdev\ns2\tdev\ns3\ttrain\n")
    assert list(map(len, train_and_dev([str(tmp_path / "a")]))) == [7, 2]
    for name, part in {"train": stories[:5], "dev": stories[5:8], "test": stories[8:]}.items():
        rstray.write(part, tmp_path / "b" / f"{name}.jsonl")
    assert list(map(len, train_and_dev([str(tmp_path / "b")]))) == [5, 3]


@pytest.mark.parametrize("nary", [False, True])
def test_an_independent_reader_opens_our_rs3(tmp_path, nary):
    reader = pytest.importorskip("dipo.rst.data.reader")
    rstray.write(STORY, path := tmp_path / "story.rs3", nary=nary)
    theirs = reader.read_rst_file(str(path))
    assert theirs.edu_strings == STORY.edu_texts
    assert {(left[0], right[0], right[-1] + 1, n, r) for (left, right), n, r in theirs.spans()} == {
        node[:5] for node in STORY.nodes
    }


@pytest.mark.parametrize(
    "groups",
    [
        '<group id="2" type="span"/>',
        '<group id="2" type="constit"/>',
        '<group id="2"/>',
        '<group id="2" type="multinuc"/>' * 2,
    ],
)
def test_a_group_without_a_span_is_a_list_whatever_its_type(groups):
    segments = "".join(f'<segment id="{n}" parent="2" relname="joint">x</segment>' for n in (0, 1))
    assert [node[:5] for node in read_rs3(segments + groups).nodes] == [(0, 1, 2, "NN", "joint")]


def test_rs3_with_bare_marks_or_a_declared_encoding():
    text = "salt & pepper &amp; 1 < 2 <![CDATA[a & b]]>"
    assert read_rs3(f'<segment id="1">{text}</segment>').text == "salt & pepper & 1 < 2 a & b"
    xml = '<?xml version="1.0" encoding="windows-1251"?><rst><segment id="1">Да</segment></rst>'
    assert {read_as("rs3", xml.encode(name)).text for name in ("cp1251", "utf-8")} == {"Да"}


def test_convert_keeps_the_relations_that_a_header_declares():
    root = etree.fromstring(render(read_rs3('<segment id="1">x</segment>'), "rs3"))
    assert [(rel.get("name"), rel.get("type")) for rel in root.iter("rel")] == [
        *[("a", "rst"), ("b", "rst"), ("list", "multinuc"), ("list", "rst")]
    ]


def conllu(*notes):
    words = ["Because", "it", "froze", "pipes", "burst"]
    rows = enumerate(zip(words, notes, strict=True), 1)
    return "".join("\t".join([str(n), word, *"_______", note]) + "\n" for n, (word, note) in rows)


def test_gum_s_conllu_holds_a_tree_and_a_plain_one_no_edus():
    arcs = "Discourse=causal-cause:1->2:0:_", "_", "_", "Entity=1|Discourse=ROOT:2:0", "_"
    parsed = read_as("conllu", conllu(*arcs))
    assert parsed.edu_texts == ["Because it froze", "pipes burst"]
    assert [node[:5] for node in parsed.nodes] == [(0, 1, 2, "SN", "causal-cause")]
    assert read_as("conllu", render(parsed, "conllu")) == parsed
    assert "Discourse" not in render(replace(parsed, nodes=()), "conllu")
    assert read_as("conllu", conllu(*"_____")).edus == ()


def test_disrpt_marks_keep_the_style_that_was_read_and_are_otherwise_those_of_2025():
    def marks(parsed):
        return [line.split("\t")[9] for line in render(parsed, "tok").split("\n") if "\t" in line]

    for begin, inside in [("BeginSeg=Yes", "_"), ("Seg=B-seg", "Seg=O")]:
        notes = [begin, inside, inside, begin, inside]
        assert marks(read_as("tok", conllu(*notes))) == notes
    assert marks(document(["Because it froze", "pipes burst"])) == notes

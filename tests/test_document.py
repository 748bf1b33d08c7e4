import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import STORY, chain, document, documents

import rstray
from rstray import Dependency, Document, DocumentError, Edu, Node, UsageError
from rstray.distributed.serving import schema
from rstray.views import Views


@pytest.mark.parametrize(
    ("edus", "nodes", "cause"),
    [
        ([(0, 1), (4, 5)], [], "in no EDU"),
        ([(0, 3)], [], "in no EDU"),
        ([(0, 2), (2, 5)], [], "on a space"),
        ([(0, 3), (2, 5)], [], "out of order"),
        ([(0, 9)], [], "outside"),
        ([(0, 1), (2, 3), (4, 5)], [(0, 1, 3, "NS", "r")], "binary tree"),
        ([(0, 1), (2, 3), (4, 5)], [(0, 1, 3, "NS", "r"), (0, 1, 2, "NS", "r")], "does not fit"),
        ([(0, 1), (2, 5)], [(0, 1, 2, "SS", "r")], "NS, SN or NN"),
    ],
)
def test_a_bad_record_is_refused(edus, nodes, cause):
    with pytest.raises(DocumentError, match=cause):
        Document(
            text="a b c", edus=tuple(Edu(*e) for e in edus), nodes=tuple(Node(*n) for n in nodes)
        )


@given(documents())
def test_the_record_round_trips(parsed):
    assert Document.from_dict(parsed.to_dict()) == parsed


def test_walk_gives_text_nucleus_and_satellite():
    _, concession, sequence, _ = STORY.walk()
    assert concession.text == "Although it rained, we packed, we ate and we left."
    assert concession.satellite == (0, 19, "Although it rained,")
    assert concession.nucleus.text == "we packed, we ate and we left."
    assert sequence.satellite is None
    assert [span.text for span in sequence.nuclei] == ["we packed,", "we ate and we left."]


def test_find_takes_relations_and_classes():
    assert [r.name for r in STORY.find("Adversative")] == ["adversative-concession"]
    assert len(STORY.find("joint-sequence", "elaboration")) == 3


def test_find_refuses_a_name_that_the_inventory_lacks(parser):
    for parsed in (STORY, parser("Hi")):
        assert parsed.find("causal") == []
        with pytest.raises(UsageError, match="'concession': use adversative-concession"):
            parsed.find("concession")
    # One tree of another treebank does not show which other relations that treebank has.
    assert chain(3).find("concession") == []


def test_the_record_s_other_shapes_follow_from_its_one_definition():
    names = list(STORY.to_dict())
    assert rstray.arrow_schema().names == list(schema.Record.model_fields) == names
    table = pa.Table.from_pylist([STORY.to_dict()], rstray.arrow_schema())
    assert Document.from_dict(table.to_pylist()[0]) == STORY
    assert schema.Record.model_validate(STORY.to_dict()).nodes[0].split == 4


def test_dependencies():
    assert STORY.dependencies() == [
        Dependency(1, "adversative-concession", False, 1),
        Dependency(None, "root", False, 0),
        Dependency(1, "joint-sequence", True, 0),
        Dependency(1, "joint-sequence", True, 0),
        Dependency(1, "elaboration-additional", False, 2),
    ]


def test_sentences_become_the_units_even_where_one_is_no_subtree():
    assert STORY.sentences().nodes == (Node(0, 1, 2, "NS", "elaboration-additional"),)
    leaky = document(
        ["One.", "Two,", "still two.", "Three."],
        *[(0, 2, 4, "NN", "top"), (0, 1, 2, "NS", "left"), (2, 3, 4, "SN", "right")],
    ).sentences()
    assert leaky.edu_texts == ["One.", "Two, still two.", "Three."]
    assert [node.relation for node in leaky.nodes] == ["left", "right"]


@given(documents(), st.integers(1, 12))
def test_views_keep_their_limits_and_lose_no_text(parsed, limit):
    chunks = parsed.chunks(limit)
    assert "".join(chunk.text for chunk in chunks).replace(" ", "") == parsed.text.replace(" ", "")
    assert all(
        len(c.text.split()) <= limit and parsed.text[c.start : c.end] == c.text for c in chunks
    )
    assert len(parsed.summary(limit).split()) <= limit
    assert parsed.sentences().has_tree


@pytest.mark.parametrize("parsed", [Document(text=" "), document(["Hi"]), chain(3000)])
def test_views_take_blank_tiny_and_deep_documents(parsed):
    views = Views(sentences=True, dependencies=True, find="purpose", chunks=50, summary=50)
    result = views.apply(parsed)
    assert len(result.extra["dependencies"]) == len(parsed.edus)
    assert len(str(result)) < 200 * max(1, len(parsed.edus))


def test_the_text_of_every_node_of_a_deep_tree_is_refused():
    assert "ask for fewer" in Views(find="all").apply(chain(6000)).reason


def test_views_need_a_tree_and_a_limit():
    with pytest.raises(DocumentError, match="no tree"):
        document(["a", "b"]).chunks(5)
    with pytest.raises(UsageError):
        STORY.summary(0)


def test_the_drawing():
    assert str(STORY).splitlines() == [
        "elaboration-additional",
        "├─N adversative-concession",
        "│ ├─S [1] Although it rained,",
        "│ └─N joint-sequence",
        "│   ├─N [2] we packed,",
        "│   ├─N [3] we ate",
        "│   └─N [4] and we left.",
        "└─S [5] The road was empty.",
    ]
    assert "".join(str(document([text := "word " * 50 + "x" * 500])).split()[1:]) == text.replace(
        " ", ""
    )
    assert "\x1b" not in str(document(["\x1b[2J"]))

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import PROSE, STORY, documents

import rstray


@given(documents(words=("two words", "An end.")), st.data())
def test_a_merge_undoes_a_split(parsed, data):
    index = data.draw(st.integers(0, len(parsed.edus) - 1))
    split = parsed.split_edu(parsed.text.index(" ", parsed.edus[index].start))
    assert split.edu_texts[index : index + 2] == parsed.edu_texts[index].split()
    assert split.merge_edus(index) == parsed


def test_a_merge_across_subtrees_leaves_a_tree():
    merged = STORY.merge_edus(3)
    assert merged.edu_texts[-1] == "and we left. The road was empty."
    assert [node.relation for node in merged.nodes] == [node.relation for node in STORY.nodes[1:]]


def test_a_new_parse_keeps_what_was_fixed_even_across_a_section(parser):
    text = "# One\n\nWe left. It rained.\n\n# Two\n\nWe came back."
    parsed = parser(text)
    crossing = rstray.Node(2, 3, 4, "NS", "mine")
    rest = [(0, 1, 5), (1, 2, 5), (2, 4, 5)]
    nodes = (crossing, *(rstray.Node(*each, "NN", "joint-other", 0.1) for each in rest))
    again = parser.reparse(rstray.Document(text=text, edus=parsed.edus, nodes=nodes))
    assert [node for node in again.nodes if node.confidence is None] == [crossing]
    assert parser.reparse(parser(PROSE)) == parser(PROSE)


def test_what_cannot_be_is_refused(parser):
    parsed = parser(PROSE)
    for change, cause in [
        (lambda: parsed.relabel(parsed.nodes[0], "causal-cause", "NN"), "NS or SN"),
        (lambda: parsed.relabel(rstray.Node(0, 1, 99, "NS", "x")), "no node"),
        (lambda: parsed.split_edu(0), "not inside an EDU"),
        (lambda: parsed.merge_edus(len(parsed.edus) - 1), "no next one"),
    ]:
        with pytest.raises(rstray.UsageError, match=cause):
            change()

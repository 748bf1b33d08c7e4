import json
from dataclasses import replace

import pytest
from support import STORY, document

import rstray
from rstray.analysis import baselines, breakdowns, significance

WRONG = replace(STORY, nodes=(*STORY.nodes[:3], STORY.nodes[3]._replace(relation="joint-list")))


def test_spans_are_grouped_by_their_edus_and_their_markers():
    # "Although" and "and" open EDUs 0 and 3. Two nodes hold both, and two only the second.
    by_markers = breakdowns.breakdown([(STORY, WRONG)], "markers")
    found = {name: (row["nodes"], row["full_fine"]) for name, row in by_markers.items()}
    assert found == {"0": (0, 0), "1": (2, 50), "2": (2, 100), "3": (0, 0), "4+": (0, 0)}
    long = document(list("abcdefghijk"), *((0, end - 1, end, "NS", "x") for end in range(2, 12)))
    by_length = breakdowns.breakdown([(long, None)], "length")
    assert {name: row["nodes"] for name, row in by_length.items()} == {
        "2-5": 4,
        "6-10": 5,
        "11+": 1,
    }


def test_the_p_value_is_that_of_the_exact_test():
    # Of the 2**5 ways to swap five documents, only none and all give so large a difference.
    table = significance.compare([(STORY, STORY)] * 5, [(STORY, WRONG)] * 5)
    assert table["full_fine"] == {"difference": 25, "p": pytest.approx(2 / 32, abs=0.01)}
    assert table["full"] == {"difference": 0, "p": 1}


def test_the_baselines():
    text = rstray.Document(text=' He said , " Go . " We went ( fast ) .\n\n下雨了，走吧。好')
    assert baselines.baseline(text, "sentences").edu_texts[2:] == ["下雨了，走吧。", "好"]
    assert len(baselines.baseline(text, "punctuation").edus) == 10


def test_evaluate_compares_two_systems(cli, tmp_path):
    rstray.write(STORY, gold := tmp_path / "gold.jsonl")
    rstray.write(WRONG, other := tmp_path / "other.jsonl")
    command = ["evaluate", gold, "--predicted", gold, "--against", other, "--by", "length"]
    assert json.loads(cli(*command, "--json")[1])["against"]["full_fine"] == {
        "difference": 25,
        "p": 1,
    }
    assert "difference" in cli(*command)[1]
    assert (
        json.loads(cli("evaluate", gold, "--baseline", "punctuation", "--json")[1])["seg"] == 85.7
    )

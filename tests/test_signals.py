"""eRST's signals and secondary edges: keeping them, finding them, and using them."""

import csv
import io
import json
from dataclasses import replace

import pytest
from support import PROSE, SENTENCE, STORY, read_as, render

import rstray
from rstray import Document, Edge, Signal
from rstray.analysis import signal_scores
from rstray.core.signals import Range


def words(text):
    return (Range(start := STORY.text.index(text), start + len(text)),)


SIGNALLED = replace(
    STORY,
    signals=(
        Signal("graphical", "layout", (), 0),
        Signal("dm", "dm", words("Although"), 1, status="gold"),
        Signal("semantic", "repetition", words("we packed,") + words("road"), 2),
        Signal("dm", "dm", words("and"), 3),
        Signal("orphan", "orphan", words("The"), edge=0),
    ),
    secondary=(Edge(Range(4, 5), Range(2, 4), "causal-result"),),
)
SIBLINGS = Edge(Range(4, 5), Range(0, 4), "causal-result")


@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "rs4", "rsd"])
def test_they_are_written_and_read_back(suffix, tmp_path):
    rstray.write(SIGNALLED, path := tmp_path / f"story.{suffix}")
    [found] = rstray.read(path)
    assert (sorted(found.signals, key=repr), found.secondary) == (
        sorted(SIGNALLED.signals, key=repr),
        SIGNALLED.secondary,
    )


def test_a_signal_stays_on_the_first_nucleus_of_a_list():
    first = replace(STORY, signals=(Signal("dm", "dm", words("we"), 2, first=True),))
    assert '<signal source="2"' in render(first, "rs4")
    assert read_as("rs4", render(first, "rs4")).signals == first.signals


@pytest.mark.corpus
def test_all_of_gum_survives_a_trip_through_json(data):
    counts = [0, 0]
    for gold in rstray.read(data / "gum/rs4"):
        back = read_as("rs4", render(Document.from_dict(gold.to_dict()), "rs4"))
        assert (back.nodes, back.signals, back.secondary) == (
            gold.nodes,
            gold.signals,
            gold.secondary,
        )
        counts = [counts[0] + len(gold.signals), counts[1] + len(gold.secondary)]
    assert counts == [34_909, 1193]


def test_rst2dep_reads_our_rs4():
    rst2dep = pytest.importorskip("rst2dep")
    rows = rst2dep.make_rsd(render(SIGNALLED, "rs4"), "", as_text=True).splitlines()
    assert "dm-although-1-gold" in rows[0].lower()
    assert "causal-result" in rows[4].split("\t")[8]


def test_a_format_that_cannot_hold_them_says_so_once(cli, tmp_path):
    rstray.write([SIGNALLED, replace(SIGNALLED, id="again")], source := tmp_path / "in.jsonl")
    assert cli("convert", source, "--to", "rs3", "-o", tmp_path / "a")[2].count("cannot hold") == 1
    assert cli("convert", source, "--to", "rs4", "-o", tmp_path / "b")[2] == ""


def test_they_follow_a_change_of_units():
    assert [s.type for s in SIGNALLED.sentences().signals] == ["graphical"]
    merged = SIGNALLED.merge_edus(1)
    assert [found.marker for found in merged.walk()] == [None, "although", "and"]
    assert SIGNALLED.split_edu(SIGNALLED.text.index("was")).secondary[0].source == (4, 6)


def test_a_column_of_that_name_is_the_user_s(tmp_path):
    row = STORY.to_dict() | {"signals": ["red", "green"]}
    (tmp_path / "in.jsonl").write_text(json.dumps(row))
    assert next(rstray.read(tmp_path / "in.jsonl")).extra == {"input_signals": ["red", "green"]}


def test_the_model_says_why_and_the_drawing_shows_it(parser):
    parsed = parser(f"**{SENTENCE.replace(' it', '** it')}")
    [found] = parsed.find("adversative", marker="although")
    assert parsed.text[slice(*found.signals[0].spans[0])] == "Although"
    assert str(parsed).startswith("adversative-concession (although)")
    assert {"because", "if", "but"} <= {found.marker for found in parser(PROSE).walk()}
    assert not parser.segment(parsed).signals


def test_the_scores():
    guess = replace(
        SIGNALLED, signals=(*SIGNALLED.signals[:2], Signal("dm", "dm", words("and"), 2))
    )
    scores = signal_scores.score([(SIGNALLED, guess)])
    assert (scores["markers"]["precision"], scores["markers"]["recall"]) == (100, 66.7)
    assert (scores["detection"]["f1"], scores["secondary full"]["f1"]) == (50, 100)
    assert not signal_scores.score([(STORY, guess)])


def test_a_user_s_rs4_files_train_the_head(cli, small, tmp_path):
    pytest.importorskip("torch")
    rstray.write(replace(SIGNALLED, secondary=(SIBLINGS,)), gold := tmp_path / "story.rs4")
    command = ["train", "parser", "--train", gold, "--dev", gold, *small(), "--torch-only"]
    assert cli(*command, "--epochs", 1, "-o", tmp_path / "run")[0] == 0
    parsed = rstray.load(tmp_path / "run").reparse(STORY)
    assert [found.marker for found in parsed.walk()][1::2] == ["although", "and"]
    [edge] = parsed.secondary
    assert edge[:3] == SIBLINGS[:3]
    assert [parsed.text[slice(*s.spans[0])] for s in parsed.signals if s.edge == 0] == ["The"]


def test_disrpt_s_relations():
    rows = list(csv.DictReader(io.StringIO(render(SIGNALLED, "rels")), delimiter="\t"))
    columns = "unit1_toks", "unit2_toks", "dir", "rel_type", "label"
    assert [tuple(row[name] for name in columns) for row in rows] == [
        ("1-3", "4-5", "1>2", "explicit", "concession"),
        ("4-5", "6-7", "1<2", "implicit", "temporal"),
        ("4-5", "11-14", "1<2", "implicit", "elaboration"),
        ("6-7", "8-10", "1<2", "explicit", "temporal"),
        ("6-7", "11-14", "1<2", "explicit", "causal"),
    ]


@pytest.mark.parametrize("format", ["tok", "conllu", "rs3", "dis"])
def test_a_format_without_signals_gets_the_rest(format):
    assert render(SIGNALLED, format) == render(STORY, format)

"""`table`, `stats`, and agreement between annotators."""

import csv
import io
import json
import random
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import PROSE, SENTENCE, STORY, chain, document, records, write_lines

import rstray
from rstray.analysis.frequencies import frequencies

RUSSIAN = "Паром отошёл поздно, потому что туман ещё не рассеялся, и мы остались на палубе."


@pytest.fixture
def reviews(tmp_path):
    bodies = [SENTENCE, "Great.", None, RUSSIAN, ""]
    table = pa.table({"review_id": range(5), "body": bodies, "words": list("abcde")})
    pq.write_table(table, path := tmp_path / "reviews.parquet")
    return [path, "--text-field", "body", "--id-field", "review_id"]


def test_every_input_row_gets_a_row_under_its_own_key(cli, reviews, tmp_path):
    status, _, messages = cli("table", *reviews, "-o", out := tmp_path / "out.parquet")
    found = pq.read_table(out).to_pydict()
    assert (status, found["review_id"], found["input_words"]) == (1, [0, 1, 2, 3, 4], [*"abcde"])
    assert found["edus"] == [2, 1, None, None, 0]
    assert found["n_adversative_concession"] == [1, 0, None, None, 0]
    assert found["rate_adversative_concession"][0] == 500
    assert sum(name.startswith("rate_") for name in found) == 32
    assert [bool(error) for error in found["error"]] == [False, False, True, True, False]
    assert "reviews.parquet:4" in messages


def test_parse_keeps_the_key_and_stored_trees_give_the_same_rows(cli, reviews, tmp_path):
    cli("parse", *reviews, "-o", trees := tmp_path / "trees.parquet")
    assert pq.read_table(trees)["review_id"].to_pylist() == [0, 1, 4]
    for rows in (["relations"], ["edus"], ["chunks", "--chunks", 3]):
        direct, stored = (cli("table", *own, "--rows", *rows)[1] for own in (reviews, [trees]))
        assert direct == stored
        assert direct.count("\n") > 1


def test_an_id_column_of_numbers_keeps_its_type(cli, tmp_path):
    source = write_lines(tmp_path / "in.jsonl", [{"id": 7, "text": "Hi"}])
    assert records(cli("table", source, "--to", "jsonl")[1])[0]["id"] == 7
    assert records(cli("parse", source)[1])[0].items() >= {"id": "7", "input_id": 7}.items()


def test_a_relation_s_row(parser):
    text = f"It was late. {SENTENCE} We slept."
    [row] = rstray.table(parser(text), "relations", marker="Although, whereas").to_pylist()
    assert (row["class"], row["marker"], row["context"]) == ("adversative", "although", SENTENCE)
    assert text[row["nucleus_start"] : row["nucleus_end"]] == row["nucleus"] == "we left."
    assert not rstray.table(parser(text), "relations", min_confidence=0.999).num_rows
    assert [found.name for found in parser(text).find(marker="although")] == [row["relation"]]


def test_another_inventory_s_columns_are_filled_with_zeros():
    found = rstray.table([chain(2), document(["a", "b"], (0, 1, 2, "NS", "Grund 2"))]).to_pydict()
    assert (found["n_cause"], found["n_grund_2"]) == ([1, 0], [0, 1])


def test_csv_is_safe_in_a_spreadsheet(cli, tmp_path):
    extra = {"=sum": "@a", "loss": "-5", "tag": "-x"}
    edus = ["=1+1,", "é" * 40_000]
    rstray.write(replace(document(edus, (0, 1, 2, "NS", "x")), extra=extra), tmp_path / "t.jsonl")
    assert cli("table", tmp_path / "t.jsonl", "--rows", "edus", "-o", tmp_path / "t.csv")[0] == 0
    data = (tmp_path / "t.csv").read_bytes()
    first, second = csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline=""))
    assert data.startswith(b"\xef\xbb\xbf")
    assert [first[name] for name in ("'=sum", "loss", "tag", "text")] == [
        "'@a",
        "-5",
        "'-x",
        "'=1+1,",
    ]
    assert (len(second["text"]) <= 32_767, second["text"][-3:], second["end"]) == (
        True,
        "[…]",
        "40006",
    )


def test_what_makes_no_sense_is_refused(cli, tmp_path):
    source = write_lines(tmp_path / "in.jsonl", [{"text": SENTENCE}])
    for options, cause in [
        (["--rows", "chunks"], "go together"),
        (["--find", "causal"], "need --rows relations"),
        (["--rows", "relations", "--find", "concession"], "adversative-concession"),
        (["-o", tmp_path / "t.xlsx"], "cannot write a table as .xlsx"),
        (["-o", source], "among the inputs"),
    ]:
        status, _, messages = cli("table", source, *options)
        assert (status, cause in messages) == (2, True), messages
    assert "no column 'genre'" in cli("stats", source, "--by", "genre")[2]


def test_find_as_text_prints_only_the_matches(cli, tmp_path):
    source = write_lines(tmp_path / "in.jsonl", [{"text": PROSE}, {"id": "none", "text": "Hi"}])
    printed = cli("parse", source, "--find", "contingency", "--to", "text")[1]
    assert (
        "If the wind turns" in " ".join(printed.split()),
        "Although" in printed,
        "none" in printed,
    ) == (
        True,
        False,
        False,
    )


def sample(seed, count, shares, **extra):
    """Trees of 21 EDUs, each document with a share of `cause` of its own."""
    draw = random.Random(seed)
    for _ in range(count):
        share, base = draw.uniform(*shares), chain(21)
        names = ("cause" if draw.random() < share else "list" for _ in base.nodes)
        nodes = tuple(n._replace(relation=name) for n, name in zip(base.nodes, names, strict=True))
        yield replace(base, nodes=nodes, extra=extra)


def test_intervals_cover_the_truth_and_only_real_differences_stand_out():
    covered = false_alarms = 0
    for seed in range(40):
        same = [*sample(seed, 30, (0, 1), genre="a"), *sample(-1 - seed, 30, (0, 1), genre="b")]
        found = frequencies(same, "genre")
        rate = found["groups"]["a"]["relations"]["cause"]
        covered += rate["low"] < 1000 * 10 / 21 < rate["high"]
        false_alarms += bool(found["differences"])
    assert (covered >= 34, false_alarms <= 5) == (True, True)
    unlike = [*sample(0, 30, (0, 0.5), genre="a"), *sample(1, 30, (0.5, 1), genre="b")]
    assert len(frequencies(unlike, "genre")["differences"]) == 4


def test_stats_prints_and_draws(cli, tmp_path):
    pytest.importorskip("matplotlib")
    groups = [*sample(0, 8, (0, 0.2), genre="$a$"), *sample(1, 8, (0.8, 1), genre=None)]
    rstray.write(groups, trees := tmp_path / "trees.jsonl")
    status, printed, _ = cli("stats", trees, "--by", "genre", "--plot", tmp_path / "a.png")
    assert (status, "$a$ has less cause" in printed, "(none): 8 documents" in printed) == (
        0,
        True,
        True,
    )
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads(cli("stats", trees, "--json")[1])["groups"]["all"]["edus"] == 16 * 21


def test_two_annotators_files_pair_up_whatever_their_names(cli, tmp_path):
    other = STORY.relabel(STORY.nodes[0], "joint-sequence", "NN").merge_edus(2)
    for name, parsed in {"ann": STORY, "bob": STORY, "eve": other}.items():
        rstray.write(parsed, tmp_path / f"{name}.rs3")
    command = ["evaluate", tmp_path / "ann.rs3", "--by", "id", "--confusion", "--disagreements"]
    same = json.loads(cli(*command, "--predicted", tmp_path / "bob.rs3", "--json")[1])
    assert (same["by_id"]["ann"]["full"], set(same["kappa"].values())) == (100, {1})
    found = json.loads(cli(*command, "--predicted", tmp_path / "eve.rs3", "--json")[1])
    # Of three shared spans two agree, where chance would give 1/9 + 2/9.
    assert found["kappa"]["relation_fine"] == 0.5
    assert found["confusion"]["elaboration-additional"]["joint-sequence"] == 1
    assert [each["kind"] for each in found["disagreements"]] == ["segmentation", "label", "span"]
    assert "we ate | and we left." in cli(*command, "--predicted", tmp_path / "eve.rs3")[1]

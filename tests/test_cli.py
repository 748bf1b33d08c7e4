import datetime
import gzip
import json
import os
import pty
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import PROSE, RSTRAY, SENTENCE, records, write_lines

import rstray


def test_a_pipe_gets_the_record_and_nothing_heavy_is_imported(parser):
    command = [sys.executable, "-X", "importtime", "-m", "rstray", "parse", "-"]
    done = subprocess.run(command, input=SENTENCE, capture_output=True, text=True, check=True)
    assert records(done.stdout) == [parser(SENTENCE).to_dict() | {"id": "stdin"}]
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "onnxruntime" in imported
    assert not imported & {"ray", "torch", "pyarrow", "boto3", "transformers"}


def test_a_terminal_gets_a_drawn_tree():
    ours, theirs = pty.openpty()
    subprocess.run([*RSTRAY, "parse", "-"], input=SENTENCE.encode(), stdout=theirs, check=True)
    assert "├─S [1] Although it rained," in os.read(ours, 4096).decode()


def test_parsing_leaves_nothing_in_the_home_folder(tmp_path):
    """ONNX Runtime's telemetry, if it were on, would store a device id there."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("ORT_", "XDG_", "CI"))}
    code = "import os, rstray; rstray.load()('Hi'); print(os.environ['ORT_DISABLE_TELEMETRY'])"
    environment["HOME"] = str(tmp_path)
    assert subprocess.check_output([sys.executable, "-c", code], env=environment).strip() == b"1"
    assert not list(tmp_path.iterdir())


def test_a_pipe_can_be_named_like_a_file():
    out = subprocess.check_output([*RSTRAY, "segment", "/dev/stdin"], input=SENTENCE, text=True)
    assert records(out)[0]["text"] == SENTENCE


def test_segment_pipes_into_parse(parser):
    edus = subprocess.check_output([*RSTRAY, "segment", "-"], input=PROSE.encode())
    assert records(edus.decode())[0]["nodes"] == []
    trees = subprocess.check_output([*RSTRAY, "parse", "-", "--keep-edus"], input=edus)
    assert records(trees.decode())[0]["nodes"] == parser(PROSE).to_dict()["nodes"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings_and_line_ends(cli, parser, tmp_path, encoding):
    text = PROSE.replace("\n", "\r\n").replace("'", "’")
    (path := tmp_path / "a.txt").write_bytes(text.encode(encoding))
    [record] = records(cli("parse", path)[1])
    assert record["text"] == text
    assert record["nodes"] == parser(PROSE).to_dict()["nodes"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", b'id,text,year\n7,"Hi, you",1\n'),
        ("a.csv", b"\xef\xbb\xbfID; Text ;year\r\n\r\n7;Hi, you;1\r\n;;\r\n"),
        ("a.csv", b"Exported notes\n\nid|text|year\n7|Hi, you|1"),
        ("a.tsv", "id\ttext\tyear\n7\tHi, you\t1\n".encode("utf-16")),
        ("a.jsonl", b'\n{"Id": 7.0, "TEXT": "Hi, you", "year": "1"}\r\n\n'),
        ("a.jsonl", '{"id": 7, "text": "Hi, you", "year": "1"}\n'.encode("utf-16")),
        ("a.JSONL.gz", gzip.compress(b'{"id": 7, "text": "Hi, you", "year": "1"}')),
        ("a.json", b'[\n{"id": 7, "text": "Hi, you", "year": "1"}\n]'),
    ],
)
def test_tables_as_people_save_them(cli, tmp_path, name, content):
    (path := tmp_path / name).write_bytes(content)
    status, out, _ = cli("segment", path)
    assert (status, [(r["id"], r["text"], r["year"]) for r in records(out)]) == (
        0,
        [("7", "Hi, you", "1")],
    )


def test_a_missing_text_column_lists_the_columns(cli, tmp_path):
    (tmp_path / "a.csv").write_text("key;body\n1;Hi\n")
    write_lines(tmp_path / "a.jsonl", [{"key": 1, "body": "Hi"}])
    pq.write_table(pa.table({"key": [1], "body": ["Hi"]}), tmp_path / "a.parquet")
    for path in tmp_path.iterdir():
        status, out, messages = cli("parse", path)
        assert (status, out) == (2, "")
        assert "'key', 'body'" in messages
        [record] = records(cli("parse", path, "--text-field", "body", "--id-field", "key")[1])
        assert (record["id"], record["text"]) == ("1", "Hi")


def test_bad_rows_are_named_and_the_rest_written(cli, tmp_path):
    rows = b'{"text": "Hi", "id": null}\n{oops\n{"text": null}\n{"text": 3}\n[]\n'
    rows += b'{"text": "caf\xc3\xa9 \xa35"}\n'
    (tmp_path / "a.jsonl").write_bytes(rows + b'{"text": "\\ud800"}\n{"text": "Bye", "x": NaN}\n')
    (tmp_path / "b.csv").write_text("text\nHi, unquoted\n")
    (tmp_path / "c.jsonl.gz").write_bytes(gzip.compress(b'{"text": "Hi"}\n' * 50)[:-12])
    (tmp_path / "d.parquet").write_bytes(b"PAR1 no")
    status, out, messages = cli("parse", tmp_path)
    assert status == 1
    assert [(r["id"], r.get("x")) for r in records(out)][:2] == [("a:1", None), ("a:8", None)]
    for place in [*(f"a.jsonl:{n}:" for n in range(2, 8)), "b.csv:2:", "c.jsonl.gz:", "d.parquet:"]:
        assert place in messages


def test_other_columns_are_carried_through_and_none_is_lost(cli, tmp_path):
    day = datetime.date(2020, 1, 2)
    table = {"body": ["Hi"], "text": ["other"], "summary": ["mine"], "nodes": [4], "day": [day]}
    pq.write_table(pa.table(table), source := tmp_path / "in.parquet")
    cli("parse", source, "--text-field", "body", "--summary", 5, "-o", tmp_path / "out.parquet")
    [row] = pq.read_table(tmp_path / "out.parquet").to_pylist()
    expected = {"input_text": "other", "input_summary": "mine", "input_nodes": 4, "day": day}
    assert row.items() >= {"text": "Hi", "summary": "Hi", **expected}.items()


def test_columns_of_mixed_types_become_text_in_parquet(cli, tmp_path):
    rows = [{"text": "a", "x": 1, "y": {}}, {"text": "b", "x": "two", "z": 2**70}]
    cli("parse", write_lines(tmp_path / "in.jsonl", rows), "-o", tmp_path / "out.parquet")
    table = pq.read_table(tmp_path / "out.parquet").select(["x", "y", "z"]).to_pydict()
    assert table == {"x": ["1", "two"], "y": ["{}", None], "z": [None, str(2**70)]}


def test_deep_columns_stay_readable_or_fail_their_row(cli, tmp_path):
    nests = {f"deep{levels}": "[" * levels + "1" + "]" * levels for levels in (32, 200, 900)}
    source = tmp_path / "in.jsonl"
    source.write_text("".join(f'{{"text": "Hi", "{k}": {v}}}\n' for k, v in nests.items()))
    status, _, messages = cli("parse", source, "-o", tmp_path / "out.parquet")
    assert status == 1
    assert "in.jsonl:3: a column is nested past the limit of 200 levels" in messages
    first, second = rstray.read(tmp_path / "out.parquet")
    assert first.extra["deep32"] == json.loads(nests["deep32"])
    assert second.extra["deep200"] == nests["deep200"]


@pytest.mark.parametrize("name", ["big.txt.gz", "big.jsonl.gz", "big.csv.gz"])
def test_a_file_that_unpacks_past_the_limit_is_refused(cli, tmp_path, name):
    (tmp_path / name).write_bytes(gzip.compress(b"a" * 2**20) * 10_000)
    status, _, messages = cli("parse", tmp_path / name)
    assert status == 1
    assert "over the limit of 256 MiB" in messages


def test_keep_edus_takes_lists_of_strings(cli, tmp_path):
    rows = [
        {"edus": ["We", "left early."]},
        {"text": "We\nleft", "edus": ["We", "left"]},
        {"text": "x"},
    ]
    status, out, messages = cli("parse", write_lines(tmp_path / "a.jsonl", rows), "--keep-edus")
    assert [record["edus"][0] for record in records(out)] == [{"start": 0, "end": 2}] * 2
    assert status == 1
    assert "no EDUs to keep" in messages


def test_ids_never_write_outside_the_folder_or_over_each_other(cli, tmp_path):
    ids = ["../x", "/etc/x", "a", "A", "a", "a~2", "..", "x" * 400, "é", "e\u0301"]
    source = write_lines(
        tmp_path / "in.jsonl", [{"id": id, "text": f"t{n}"} for n, id in enumerate(ids)]
    )
    assert cli("parse", source, "--to", "dis", "-o", tmp_path / "out")[0] == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.jsonl", "out"]
    assert {document.text for document in rstray.read(tmp_path / "out")} == {
        f"t{n}" for n in range(10)
    }


def test_files_of_one_name_get_different_ids(cli, tmp_path):
    for name in ("x/a.txt", "y/a.txt", "y/a.md", "y/b.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("Hi")
    out = cli("parse", tmp_path / "x", tmp_path / "y/*", tmp_path / "x/a.txt")[1]
    assert [record["id"] for record in records(out)] == ["x/a.txt", "a.md", "y/a.txt", "b"]


def test_inputs_and_earlier_output_are_safe(cli, tmp_path):
    source = write_lines(tmp_path / "in.jsonl", [{"text": SENTENCE}])
    before = source.read_bytes()
    assert cli("parse", source, "-o", source)[0] == 2
    assert cli("parse", tmp_path, "-o", source)[0] == 2
    assert source.read_bytes() == before
    assert [cli("parse", tmp_path, "-o", f"{tmp_path}/out/")[0] for _ in range(2)] == [0, 0]
    out = tmp_path / "out" / "documents.jsonl"
    assert cli("parse", write_lines(tmp_path / "bad.jsonl", [{"text": 1}]), "-o", out)[0] == 1
    assert len(records(out.read_text())) == 1


def test_an_input_in_a_folder_is_not_mistaken_for_earlier_output(cli, tmp_path):
    for name in ("a", "b"):
        write_lines(tmp_path / f"{name}.jsonl", [{"text": name}])
    assert cli("parse", tmp_path, "-o", tmp_path / "a.jsonl")[0] == 2
    assert json.loads((tmp_path / "a.jsonl").read_text()) == {"text": "a"}


def test_views_are_options(cli, tmp_path):
    (path := tmp_path / "a.txt").write_text(SENTENCE)
    views = ["--dependencies", "--find", "adversative", "--chunks", 3, "--summary", 5]
    [record] = records(cli("parse", path, *views)[1])
    assert record["summary"] == record["summary_spans"][0]["text"] == SENTENCE
    assert record["relations"][0]["satellite"]["text"] == record["chunks"][0]["text"]
    assert [arc["head"] for arc in record["dependencies"]] == [1, None]
    assert "adversative-concession of [2]" in cli("parse", path, *views, "--to", "text")[1]
    assert len(records(cli("parse", path, "--sentences")[1])[0]["edus"]) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["parse", "missing.txt"], "no such file"),
        (["parse", "a.odt"], "plain text"),
        (["parse", "https://example.org/a.txt"], "only local paths"),
        (["parse", "a.txt", "--model", "nothing"], "no model"),
        (["parse", "a.txt", "--find", "becauses"], "no relation"),
        (["parse", "a.txt", "--summary", "5", "--to", "dis"], "cannot hold"),
        (["parse", "a.txt", "-o", "out.csv"], "cannot write"),
        (["parse", "a.txt", "b.txt", "--to", "rs3"], "give -o a folder"),
        (["segment", "a.txt", "--to", "dis"], "needs a tree"),
        (["bulk", "-", "-o", "out"], "pipe"),
        (["bulk", "a.txt", "-o", "."], "not empty"),
        (["serve", "--host", "0.0.0.0"], "RSTRAY_API_KEY"),
        (["serve", "--allow", "/etc"], "s3://"),
    ],
)
def test_bad_usage_gets_one_line_and_status_2(cli, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RSTRAY_API_KEY", raising=False)
    for name in ("a.txt", "b.txt", "a.odt"):
        (tmp_path / name).write_text("Hi")
    status, out, messages = cli(*arguments)
    assert (status, out, messages.count("\n")) == (2, "", 1)
    assert cause in messages

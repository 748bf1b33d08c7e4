"""Files and folders as people really have them."""

import gzip
import os
import subprocess

import pytest
from support import RSTRAY, SENTENCE, STORY, records

import rstray

RUSSIAN = "Хотя шёл дождь, мы пошли к берегу, чтобы увидеть тюленей."
LAYOUTS = {"txt": "{}", "csv": 'text\n"{}"\n', "jsonl": '{{"text": "{}"}}\n'}


def texts(path, **options):
    return [document.text for document in rstray.read(path, **options)]


@pytest.mark.parametrize("suffix", LAYOUTS)
def test_every_format_is_decoded_alike(tmp_path, suffix):
    path, layout = tmp_path / f"a.{suffix}", LAYOUTS[suffix]
    for text in ("It cost £5 at the café, didn’t it?", "“CAFÉ” «\xa0été\xa0»"):
        for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"):
            path.write_bytes(layout.format(text).encode(encoding))
            assert texts(path) == [text]
    for encoding in ("cp1251", "utf-16-be"):
        path.write_bytes(layout.format(RUSSIAN).encode(encoding))
        assert texts(path, encoding=encoding) == [RUSSIAN]
    path.write_bytes(layout.format(RUSSIAN).encode("cp1251"))
    with pytest.raises(rstray.DocumentError, match="0xD5.*--encoding"):
        texts(path)


def test_one_stray_byte_is_named_and_garbles_nothing(cli, tmp_path):
    (path := tmp_path / "a.csv").write_bytes("text\nthe café\n".encode() + b"It cost \xa35.\n")
    status, out, messages = cli("parse", path)
    assert (status, out, "0xA3 in line 3" in messages) == (1, "", True)
    assert "unknown encoding" in cli("parse", path, "--encoding", "hex")[2]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"%PDF-1.4\n1 0 obj\n", "PDF"),
        (b"PK\x03\x04[Content_Types].xml", "DOCX"),
        (gzip.compress(b"Hi"), "gzip"),
        (bytes(40), "NUL"),
        ("Hi there".encode("utf-16-le"), "--encoding"),
        ("the café".encode("utf-16-le"), "--encoding"),
    ],
)
def test_what_is_not_text_gets_no_tree(cli, tmp_path, content, cause):
    (path := tmp_path / "a.txt").write_bytes(content)
    status, out, messages = cli("parse", path)
    assert (status, out, cause in messages) == (1, "", True)


@pytest.mark.parametrize(
    ("name", "rows", "expected", "failure"),
    [
        ("a.tsv", '1\t"Hello\n2\tWe left.\n3\tBye"\n', ['"Hello', "We left.", 'Bye"'], ""),
        ("a.tsv", 'x\t"Hello\ny\tBye"\n', ['"Hello', 'Bye"'], ""),
        ("a.tsv", '1\t"One\n\tTwo"\n2\t"Say ""hi"""\n', ["One\n\tTwo", 'Say "hi"'], ""),
        ("a.tsv", '1\t"One\nTwo"\n2\t"Hi" I said\n3\tBye\n', ["One\nTwo", "Bye"], "line 4"),
        ("a.csv", '1,"Hi" she said.\n2,We came.\n', ['"Hi" she said.', "We came."], ""),
        ("a.csv", '1,"Hi\n2,We came.\n3,"We, too"\n', ["We came.", "We, too"], "line 2"),
        ("a.csv", '9,"Hello\n10,We left.\n11,Bye"\n', ["We left.", 'Bye"'], "line 2"),
        ("a.csv", '1,"Hello\nWell, bye"\n', ["Hello\nWell, bye"], ""),
    ],
)
def test_a_stray_quote_swallows_no_row(cli, tmp_path, name, rows, expected, failure):
    header = "id\ttext\n" if name == "a.tsv" else "id,text\n"
    (tmp_path / name).write_text(header + rows)
    status, out, messages = cli("segment", tmp_path / name)
    assert [record["text"] for record in records(out)] == expected
    assert (status, failure in messages) == (bool(failure), True)


def test_a_very_wide_table(tmp_path):
    names = ",".join(f"c{number}" for number in range(60_000))
    (path := tmp_path / "a.csv").write_text(f"text,{names}\nHi,{names}\n")
    assert [len(document.extra) for document in rstray.read(path)] == [60_000]


def test_a_json_list_that_would_fill_the_memory_is_refused(cli, tmp_path):
    (path := tmp_path / "a.json.gz").write_bytes(gzip.compress(b"[" + b"{}," * 11_000_000 + b"{}]"))
    status, _, messages = cli("parse", path)
    assert (status, "limit of 20,000,000 values" in messages) == (1, True)


@pytest.mark.parametrize("format", ["jsonl", "parquet"])
def test_a_full_disk_under_standard_output_gets_one_line(tmp_path, format):
    rstray.write(STORY, path := tmp_path / "a.jsonl")
    with open("/dev/full", "w") as full:
        command = [*RSTRAY, "convert", path, "--to", format]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n"), "No space" in done.stderr) == (2, 1, True)


def test_what_a_folder_gives(cli, tmp_path):
    names = ["in/a.txt", "in/_temporary/0/b.txt", "in/_posts/c.txt", "in/out/d.txt", "far/e.txt"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(SENTENCE)
    (tmp_path / "in/linked").symlink_to(tmp_path / "far")
    (tmp_path / "far/loop").symlink_to(tmp_path / "in")
    (tmp_path / "far/up").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "in/pipe.txt")
    for _ in range(2):
        status, _, messages = cli("segment", tmp_path / "in", "-o", tmp_path / "in/out")
        found = [document.id for document in rstray.read(tmp_path / "in/out/documents.jsonl")]
        assert (status, found) == (0, ["_posts/c", "a", "linked/e", "out/d"])
    assert "pipe.txt" in messages
    assert "out/documents.jsonl" in messages


def test_convert_refuses_to_look_for_what_no_inventory_has(cli, tmp_path):
    rstray.write(STORY, path := tmp_path / "a.jsonl")
    status, out, messages = cli("convert", path, "--find", "concession")
    assert (status, out, "use adversative-concession" in messages) == (2, "", True)
    assert records(cli("convert", path, "--find", "causal")[1])[0]["relations"] == []

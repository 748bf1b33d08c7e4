import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import RSTRAY, SENTENCE, STORY, records

import rstray
from rstray import storage
from rstray.loading import locate


def test_listings_pass_a_thousand_keys_with_spaces_and_accents(s3, bucket):
    names = [f"é {index:04}+%20" for index in range(1005)]
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(
                lambda n: s3.put_object(Bucket=bucket, Key=f"in/{n}.txt", Body=n.encode()), names
            )
        )
    s3.put_object(Bucket=bucket, Key="in-secret/a.txt", Body=b"no")
    found = [(document.id, document.text) for document in rstray.read(f"s3://{bucket}/in")]
    assert found == [(name, name) for name in names]


def test_globs_work_as_on_a_disk(s3, bucket):
    for key in ("in/a.txt", "in/b.md", "in/deep/c.txt", "in/[x].txt"):
        s3.put_object(Bucket=bucket, Key=key, Body=b"Hi")
    for pattern, ids in {
        "*.md": ["b"],
        "**/*.txt": ["[x]", "a", "deep/c"],
        "[x].txt": ["[x]"],
    }.items():
        assert [document.id for document in rstray.read(f"s3://{bucket}/in/{pattern}")] == ids


@pytest.mark.parametrize("name", ["story.parquet", "story.jsonl", "story.rs3"])
def test_documents_go_there_and_back(bucket, name):
    rstray.write(STORY, uri := f"s3://{bucket}/à b/{name}")
    assert list(rstray.read(uri)) == [STORY]


def test_parse_from_s3_to_s3_with_a_model_on_s3(cli, s3, bucket, parser, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for path in locate("fast").iterdir():
        s3.upload_file(str(path), bucket, f"model/{path.name}")
    s3.put_object(Bucket=bucket, Key="a.txt", Body=SENTENCE.encode())
    root = f"s3://{bucket}"
    assert (
        cli("parse", f"{root}/a.txt", "-o", f"{root}/a.jsonl", "--model", f"{root}/model")[0] == 0
    )
    assert records(storage.read(f"{root}/a.jsonl").decode()) == [
        parser(SENTENCE).to_dict() | {"id": "a"}
    ]


def test_a_file_appears_whole_or_not_at_all_and_is_created_once(bucket, tmp_path):
    for folder in (f"s3://{bucket}/out", str(tmp_path)):
        with pytest.raises(RuntimeError), storage.writing(f"{folder}/a") as stream:
            stream.write(b"half")
            raise RuntimeError
        assert storage.names(folder) == set()
        assert [storage.create(f"{folder}/a", data) for data in (b"1", b"2")] == [True, False]
        assert storage.read(f"{folder}/a") == b"1"


@pytest.mark.parametrize("command", ["parse", "bulk"])
def test_a_missing_bucket_gets_one_line_before_any_model_loads(cli, s3, bucket, command):
    s3.put_object(Bucket=bucket, Key="a.txt", Body=b"Hi")
    here = f"s3://{bucket}"
    for source, out, cause in [
        ("s3://absent/in", f"{here}/out", "s3://absent/in: the bucket does not exist"),
        (f"{here}/a.txt", "s3://absent/out", "s3://absent/out: the bucket does not exist"),
        (f"{here}/b", f"{here}/out", f"{here}/b: no such object or prefix"),
    ]:
        assert cli(command, source, "-o", out, "--model", "none") == (2, "", f"rstray: {cause}\n")


@pytest.mark.skipif(not shutil.which("minio"), reason="moto does not check keys")
@pytest.mark.parametrize("variable", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
def test_a_bad_key_gets_one_line(bucket, variable):
    command = [*RSTRAY, "bulk", f"s3://{bucket}/in", "-o", f"s3://{bucket}/out"]
    done = subprocess.run(
        command, env=os.environ | {variable: "wrong"}, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert variable in done.stderr

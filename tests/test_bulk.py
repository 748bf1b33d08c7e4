import gzip
import os
import shutil

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import (
    PROSE,
    RSTRAY,
    SENTENCE,
    STORED,
    family,
    listening_addresses,
    padded_articles,
    records,
    running,
    trees,
    wait_until,
    write_lines,
)

import rstray
from rstray.distributed import bulk
from rstray.distributed.data.work import Parsing
from rstray.distributed.job import Job

pytestmark = pytest.mark.ray


@pytest.mark.usefixtures("cluster")
class TestOnOneCluster:
    def test_mixed_inputs_then_reruns(self, cli, expected, tmp_path):
        (source := tmp_path / "in").mkdir()
        out = tmp_path / "out"
        padded_articles(source / "many.jsonl", 12)
        (source / "é b.txt").write_text(SENTENCE)
        (source / "bad.jsonl.gz").write_bytes(gzip.compress(b'{oops\n{"text": "Hi", "year": 1}\n'))
        pq.write_table(pa.table({"text": ["One", None], "year": [2.5, None]}), source / "t.parquet")
        status, _, messages = cli("bulk", source, "-o", out)
        assert status == 1
        assert f"15 documents in {out}, 2 failed" in messages
        assert trees(out) == expected(source)
        assert len(parts := list(out.glob("part-*"))) > 2
        assert set(pq.read_table(out)["year"].to_pylist()) == {None, 1, 2.5}
        failures = [
            row for path in (out / "_failed").iterdir() for row in records(path.read_text())
        ]
        assert sorted(row["id"] for row in failures) == ["bad:1", "t:2"]

        parts.pop().unlink()
        stamps = [part.stat().st_mtime_ns for part in parts]
        (source / "new.txt").write_text("New text.")
        assert f"16 documents in {out}, 2 failed" in cli("bulk", source, "-o", out)[2]
        status, _, messages = cli("bulk", source, "-o", out)
        assert (status, "18 were done already" in messages) == (0, True)
        assert stamps == [part.stat().st_mtime_ns for part in parts]
        assert trees(out) == expected(source)

        assert "another `to`" in cli("bulk", source, "-o", out, "--to", "jsonl")[2]
        assert "not among these inputs" in cli("bulk", source / "new.txt", "-o", out)[2]
        (source / "new.txt").write_text("Changed text.")
        assert "has changed" in cli("bulk", source, "-o", out)[2]

    def test_an_unfinished_folder_says_what_it_lacks(self, cli, expected, tmp_path):
        source, out = padded_articles(tmp_path / "in.jsonl", 12), tmp_path / "out"
        command = ["bulk", source, "-o", out, "--to", "jsonl"]
        assert (cli(*command)[0], (out / "_SUCCESS").exists()) == (0, True)
        gone, emptied, cut = sorted(out.glob("part-*"))
        gone.unlink()
        emptied.write_text("")
        status, printed, messages = cli("convert", out)
        assert (status, len(records(printed)), "8 of its 12 documents" in messages) == (1, 4, True)
        with pytest.raises(rstray.DocumentError, match="8 of its 12"):
            list(rstray.read(out))
        assert "8 of its 12" in cli("bulk", out, "-o", tmp_path / "again")[2]
        cut.write_text(cut.read_text().partition("\n")[0] + "\n")
        assert cli(*command)[0] == 0
        assert trees(out) == expected(source)

    def test_a_passing_read_error_is_tried_again(self, cli, tmp_path):
        (source := tmp_path / "in").mkdir()
        out = tmp_path / "out"
        (source / "a.txt").write_text(SENTENCE)
        (source / "b.txt").symlink_to(tmp_path / "b")
        assert [cli("bulk", source, "-o", out)[0] for _ in range(2)] == [1, 1]
        (tmp_path / "b").write_text(SENTENCE)
        (source / "c.csv").symlink_to(tmp_path / "c")
        assert f"2 documents in {out}, 1 failed" in cli("bulk", source, "-o", out)[2]
        (tmp_path / "c").write_text("text\nOne\nTwo\n")
        assert [cli("bulk", source, "-o", out)[0] for _ in range(2)] == [0, 0]
        assert [document.id for document in rstray.read(out)] == ["a", "b", "c:2", "c:3"]
        assert not list((out / "_failed").iterdir())

    def test_folders_of_format_1_resume_and_grow(self, cli, s3, tmp_path):
        s3.create_bucket(Bucket="stored")
        for path in (STORED / "texts").iterdir():
            s3.upload_file(str(path), "stored", f"texts/{path.name}")
        command = ["bulk", "--model", STORED / "exported", "-o"]
        out = shutil.copytree(STORED / "bulk-unfinished", tmp_path / "out")
        assert cli(*command, out, "s3://stored/texts", "--chunks", 8)[0] == 0
        resumed, whole = pq.read_table(out), pq.read_table(STORED / "bulk-finished")
        assert resumed.schema == whole.schema
        assert resumed.drop_columns("chunks").equals(whole.drop_columns("chunks"))
        out = shutil.copytree(STORED / "bulk-summary", tmp_path / "summary")
        inputs = "s3://stored/texts/story.txt", STORED / "texts/story.txt"
        assert cli(*command, out, *inputs, "--summary", 6)[0] == 0
        assert len({tuple(pq.read_schema(part).names) for part in out.glob("part-*")}) == 1
        assert pq.read_table(out).num_rows == 2

    def test_increments_skip_the_ids_that_are_done(self, cli, tmp_path):
        def rows(*numbers):
            return [{"id": number, "text": f"Row {number}."} for number in numbers]

        monday, out = write_lines(tmp_path / "monday.jsonl", rows(1, 2, 3, 3)), tmp_path / "out"
        assert "1 repeated ids were parsed again" in cli("bulk", monday, "-o", out)[2]
        tuesday = write_lines(tmp_path / "tuesday.jsonl", rows(3, 4, 4, 1, 5))
        command = ["bulk", tuesday, "-o", out, "--skip-done-ids"]
        assert "6 documents in" in (messages := cli(*command)[2])
        assert "3 repeated ids were skipped" in messages
        (out / "part-00001-00000.parquet").unlink()  # as if that run had stopped; the table grows
        write_lines(tuesday, rows(3, 4, 4, 1, 5, 6))
        assert [cli(*command)[0] for _ in range(2)] == [0, 0]
        assert [document.id for document in rstray.read(out)] == list("1233456")

    def test_rows_are_those_that_table_gives(self, cli, tmp_path):
        rows = [{"key": n, "text": text} for n, text in enumerate([PROSE, None, "Hi"])]
        source = [write_lines(tmp_path / "in.jsonl", rows), "--id-field", "key"]
        cli("table", *source, "-o", tmp_path / "table.parquet")
        assert cli("bulk", *source, "--rows", "documents", "-o", tmp_path / "out")[0] == 1
        assert pq.read_table(tmp_path / "out").equals(pq.read_table(tmp_path / "table.parquet"))
        none = [
            "--rows",
            "relations",
            "--marker",
            "whereas",
            "--to",
            "jsonl",
            "-o",
            tmp_path / "no",
        ]
        assert "3 were done already" in [cli("bulk", *source, *none)[2] for _ in range(2)][1]

    def test_from_s3_to_s3_with_views(self, cli, s3, bucket, parser):
        for index in range(5):
            s3.put_object(Bucket=bucket, Key=f"in/é {index}.txt", Body=SENTENCE.encode())
        out = f"s3://{bucket}/out"
        assert cli("bulk", f"s3://{bucket}/in", "-o", out, "--find", "all", "--summary", 5)[0] == 0
        found = list(rstray.read(out))
        assert [document.id for document in found] == [f"é {index}" for index in range(5)]
        assert all(document.nodes == parser(SENTENCE).nodes for document in found)
        assert found[0].extra["relations"][0]["nuclei"][0]["text"] == "we left."
        assert found[0].extra["summary_spans"][0]["text"] == found[0].extra["summary"] == SENTENCE

    def test_a_killed_actor_s_part_is_done_again(self, expected, tmp_path):
        class Fragile(Parsing):
            def process(self, parser, items):
                if not os.path.exists(marker := f"{tmp_path}/died"):
                    open(marker, "w").close()
                    os._exit(1)
                return super().process(parser, items)

        source, reports = padded_articles(tmp_path / "in.jsonl", 8), []
        job = Job(inputs=[str(source)], out=str(tmp_path / "out"), to="jsonl", workers=1)
        bulk.run(job, lambda progress: reports.append(progress.parsed), work=Fragile())
        assert (tmp_path / "died").exists()
        assert reports == [0, 4, 8]
        assert trees(tmp_path / "out") == expected(source)


def test_the_embedded_cluster_is_private_and_a_killed_run_resumes(expected, tmp_path):
    source, out, home = tmp_path / "in.jsonl", tmp_path / "out", tmp_path / "home"
    write_lines(source, [{"text": "\n\n".join([PROSE] * 20)}] * 60)
    home.mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    environment["HOME"] = str(home)
    command = [*RSTRAY, "bulk", source, "-o", out, "--workers", 1]
    with running(command, tmp_path / "log", env=environment) as driver:
        wait_until(lambda: list(out.glob("part-*")))
        assert wait_until(lambda: listening_addresses(driver)) == {"127.0.0.1"}
        members = family(driver)
        [head] = [member.environ() for member in members if member.name() == "gcs_server"]
        assert (head["RAY_AUTH_MODE"], head["RAY_USAGE_STATS_ENABLED"]) == ("token", "0")
        assert os.path.exists(f"{head['HOME']}/ray_bootstrap_config.yaml")
        driver.kill()
        for survivor in psutil.wait_procs(members, timeout=20)[1]:
            survivor.kill()
    stamps = {part: part.stat().st_mtime_ns for part in out.glob("part-*")}
    with running(command, tmp_path / "log", env=environment) as driver:
        assert driver.wait() == 0
    assert all("documents" in line for line in (tmp_path / "log").read_text().splitlines())
    assert stamps == {part: part.stat().st_mtime_ns for part in stamps}
    assert len(list(out.glob("part-*"))) > len(stamps)
    assert trees(out) == expected(source)
    assert not (home / ".ray").exists()

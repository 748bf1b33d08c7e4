"""Whatever goes wrong, each document ends up exactly once: as a tree, or as a recorded failure."""

import gzip
import http.client
import http.server
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import pytest
from support import (
    ROOT,
    RSTRAY,
    SENTENCE,
    free_port,
    padded_articles,
    private_ray,
    records,
    trees,
    write_lines,
)

import rstray
from rstray.distributed import bulk
from rstray.distributed.data.work import Parsing
from rstray.distributed.job import Job

pytestmark = pytest.mark.ray


def failures(out):
    return [
        row for path in sorted((out / "_failed").iterdir()) for row in records(path.read_text())
    ]


@pytest.mark.usefixtures("cluster")
class TestOnOneCluster:
    def test_a_document_that_always_kills_its_worker_fails_alone(self, expected, tmp_path):
        class Poisoned(Parsing):
            def process(self, parser, items):
                if any(item.id == "a2" for item in items):
                    os._exit(1)
                return super().process(parser, items)

        source, out = padded_articles(tmp_path / "in.jsonl", 8), tmp_path / "out"
        result = bulk.run(Job(inputs=[str(source)], out=str(out), workers=1), work=Poisoned())
        assert (result.parsed, result.failed) == (7, 1)
        assert trees(out) == [tree for tree in expected(source) if tree[0] != "a2"]
        assert [(row["id"], "kills its worker" in row["reason"]) for row in failures(out)] == [
            ("a2", True)
        ]

    def test_workers_that_die_for_no_document_stop_the_run(self, tmp_path):
        class Doomed(Parsing):
            def __getattribute__(self, name):
                if name == "process":
                    os._exit(1)
                return super().__getattribute__(name)

        source = write_lines(tmp_path / "in.jsonl", [{"text": "Hi"}])
        with pytest.raises(rstray.RstrayError, match="workers keep dying"):
            bulk.run(Job(inputs=[str(source)], out=str(tmp_path / "out")), work=Doomed())

    def test_damaged_files_give_their_sound_rows_and_a_failure(self, cli, tmp_path):
        (source := tmp_path / "in").mkdir()
        rows = [{"id": f"g{n}", "text": "Hi", "pad": os.urandom(4000).hex()} for n in range(40)]
        packed = gzip.compress(write_lines(tmp_path / "rows", rows).read_bytes())
        (source / "cut.jsonl.gz").write_bytes(packed[: len(packed) // 2])
        rstray.write(rstray.Document(text="Hi"), corrupt := source / "corrupt.parquet")
        corrupt.write_bytes(corrupt.read_bytes()[:-20] + bytes(16) + b"PAR1")
        (source / "lines.jsonl").write_text('{"text": "One"}\n{"text": \n{"text": "Three"}\n')
        assert cli("bulk", source, "-o", out := tmp_path / "out")[0] == 1
        assert sorted(row["id"] for row in failures(out)) == ["corrupt", "cut", "lines:2"]
        *sound, first, third = [document.id for document in rstray.read(out)]
        assert (first, third, len(sound) > 10) == ("lines:1", "lines:3", True)
        assert sound == [row["id"] for row in rows[: len(sound)]]


class Unreliable(http.server.BaseHTTPRequestHandler):
    """Stands before S3. A request meets the `server.faults` listed for a part of its line."""

    def relay(self):
        server = self.server
        if self.headers.get("Expect"):
            self.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        waiting = [own for part, own in server.faults.items() if own and part in self.requestline]
        fault = waiting[0].pop(0) if waiting else None
        if fault == "stop":
            server.stopped_until = time.monotonic() + 16  # longer than boto3 waits by default
        if time.monotonic() < server.stopped_until:
            return
        if isinstance(fault, int):
            self.send_error(fault)
            return
        upstream = http.client.HTTPConnection(server.upstream)
        upstream.request(self.command, self.path, body, dict(self.headers))
        answer = upstream.getresponse()
        if fault != "lose the answer":
            self.send_response_only(answer.status)
            for header in answer.getheaders():
                self.send_header(*header)
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(answer.read()[: 1000 if fault == "cut the body" else None])

    do_GET = do_PUT = do_HEAD = relay

    def log_message(self, *_):
        pass


def test_s3_that_stops_throttles_and_fails_writes(s3, bucket, expected, tmp_path):
    s3.upload_file(str(source := padded_articles(tmp_path / "in.jsonl", 14)), bucket, "in.jsonl")
    out = f"s3://{bucket}/out"
    with http.server.ThreadingHTTPServer(("127.0.0.1", port := free_port()), Unreliable) as server:
        server.upstream = os.environ["AWS_ENDPOINT_URL"].removeprefix("http://")
        server.stopped_until, server.faults = (
            0,
            {
                "/part-": [503, 500, None, "lose the answer", None, "stop"],
                "list-type=2": [503, 503, 503],
                f"GET /{bucket}/in.jsonl": [None, "cut the body", "cut the body"],
                f"PUT /{bucket}/out/_plans": ["lose the answer"],
            },
        )
        threading.Thread(target=server.serve_forever).start()
        try:
            command = [*RSTRAY, "bulk", f"s3://{bucket}/in.jsonl", "-o", out, "--workers", "1"]
            environment = os.environ | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}"}
            status = subprocess.run(command, env=environment).returncode
        finally:
            server.shutdown()
    assert (status, any(server.faults.values())) == (0, False)
    assert trees(out) == expected(source)


def test_a_full_disk_leaves_no_half_part_and_the_rerun_finishes(expected, tmp_path):
    own_mounts = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    (tmp_path / "disk").mkdir()
    mount = "mount -t tmpfs -o size=256k none disk"
    if subprocess.run(f"{' '.join(own_mounts)} '{mount}'", shell=True, cwd=tmp_path).returncode:
        pytest.skip("a small disk cannot be mounted here")
    source = padded_articles(tmp_path / "in.jsonl", 14)
    script = f"""{mount}
        "$@" 2> messages || echo $? > status
        cp -r disk/out full
        mount -o remount,size=8m disk
        "$@"
        cp -r disk/out done"""
    command = [*RSTRAY, "bulk", source, "-o", "disk/out", "--to", "jsonl", "--workers", "1"]
    subprocess.run([*own_mounts, script, "sh", *command], cwd=tmp_path, check=True)
    assert (tmp_path / "status").read_text() == "2\n"
    assert "No space left" in (tmp_path / "messages").read_text()
    assert not list((tmp_path / "full").glob(".*"))
    assert set() < set(trees(tmp_path / "full/part-*")) < set(expected(source))
    assert trees(tmp_path / "done") == expected(source)


def test_a_cluster_of_separate_hosts_loses_one(expected, parser, tmp_path):
    apart = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if subprocess.run([*apart, "ip", "link", "add", "bridge0", "type", "bridge"]).returncode:
        pytest.skip("network namespaces cannot be made here")
    # The paths of Ray's sockets must be short.
    with private_ray(tmp_path) as environment, tempfile.TemporaryDirectory() as name:
        command, folder = [sys.executable, ROOT / "tests/hosts.py", name], Path(name)
        subprocess.run([*apart, *command], env=environment, check=True)
        result = json.loads((folder / "result.json").read_text())
        assert (result["status"], result["parts at the loss"] < 30) == (0, True)
        assert trees(folder / "out.jsonl") == expected(folder / "in.jsonl")
    assert result["answer"] == parser(SENTENCE).to_dict()

"""`parse_dataset`, and scheduling on GPUs that are declared and do not exist."""

import datetime
import json
import os
import subprocess

import pyarrow as pa
import pytest
from support import PROSE, RSTRAY, SENTENCE, STORED, STORY, padded_articles, trees, write_lines

import rstray
from rstray.distributed import bulk, placement
from rstray.distributed.cluster import connected
from rstray.distributed.job import Job
from rstray.inference.manifest import Manifest
from rstray.inference.runtime import Runtime
from rstray.loading import locate

pytestmark = pytest.mark.ray


@pytest.mark.usefixtures("cluster")
class TestParseDataset:
    def test_it_keeps_the_user_s_columns_and_has_one_schema(self, parser):
        import ray.data

        table = pa.table(
            {
                "id": pa.array(range(5), pa.int16()),
                "body": [SENTENCE, None, "", PROSE, "Hi"],
                "day": [datetime.date(2020, 1, 2)] * 5,
                "error": list("abcde"),
            }
        )
        source = ray.data.from_arrow([table.slice(n, 1) for n in range(5)]).map_batches(
            lambda batch: batch, batch_format="pyarrow"
        )
        parsed = rstray.parse_dataset(source, text_field="body", chunks=50)
        batches = list(parsed.iter_batches(batch_size=None, batch_format="pyarrow"))
        assert len({batch.schema for batch in batches}) == 1
        found = pa.concat_tables(batches).sort_by("id")
        own = found.select(["id", "body", "day", "input_error"])
        assert own.rename_columns(table.column_names).equals(table)
        rows = found.to_pylist()
        assert [row["error"] for row in rows] == [None, "its text is null", None, None, None]
        assert rstray.Document.from_dict(rows[3]).nodes == parser(PROSE).nodes
        assert rows[0]["chunks"][0]["text"] == SENTENCE

    def test_markup_and_a_wrong_column(self):
        import ray.data

        source = ray.data.from_items([{"text": f"<p>{SENTENCE}</p>"}])
        [row] = rstray.parse_dataset(source, format="html", workers=1).take_all()
        assert (row["input_text"], row["text"]) == (f"<p>{SENTENCE}</p>", SENTENCE)
        with pytest.raises(Exception, match="no column 'body'"):
            rstray.parse_dataset(source, "body", workers=1).take_all()


def without_a_card(log):
    def load(runtime):
        """Notes what its worker has reserved, and lets the CPU stand in for the GPU."""
        import ray

        if runtime.device == "cuda":
            import torch

            from rstray.models import network

            network.pick_device = lambda name: torch.device("cpu")
        reserved = ray.get_runtime_context().get_assigned_resources().get("GPU", 0)
        (log / str(os.getpid())).write_text(json.dumps([runtime.device, reserved]))
        return placement.load_on_worker(runtime)

    return load


@pytest.fixture(scope="class")
def gpu_cluster():
    with connected(variables={"RAY_OVERRIDE_RESOURCES": '{"CPU": 2, "GPU": 1}'}):
        yield


@pytest.mark.usefixtures("gpu_cluster")
class TestWithDeclaredGpus:
    def test_auto_reserves_a_gpu_for_a_model_that_gains_from_one(self):
        def device(model, asked="auto"):
            runtime = Runtime(model=model, device=asked)
            return placement.for_workers(runtime, Manifest.read(locate(model))).device

        assert (device("fast"), device("accurate")) == ("cpu", "cuda")
        with pytest.raises(rstray.UsageError, match="the cluster gives out the devices"):
            device("fast", "cuda:1")

    def test_only_the_encoder_holds_the_gpu_and_a_run_stays_on_its_device(self, cli, tmp_path):
        source = write_lines(
            tmp_path / "in.jsonl", [{"text": STORY.text}, {"text": 1}, {"text": ""}]
        )
        (log := tmp_path / "log").mkdir()
        runtime = Runtime(model=str(STORED / "trained"), device="auto")
        job = Job(inputs=[str(source)], out=str(tmp_path / "out"), runtime=runtime)
        result = bulk.run(job, load=without_a_card(log))
        assert (result.parsed, result.failed) == (2, 1)
        workers = sorted(json.loads(path.read_text()) for path in log.iterdir())
        assert workers == [["cpu", 0], ["cpu", 0], ["cuda", 1]]
        [story] = rstray.read(STORED / "story.jsonl")
        assert next(rstray.read(tmp_path / "out")).edus == story.edus
        more = write_lines(tmp_path / "more.jsonl", [{"text": "Hi"}])
        command = ["bulk", source, more, "-o", job.out, "--model", runtime.model]
        assert "was begun with --device cuda" in cli(*command, "--device", "cpu")[2]


def test_many_cores_and_one_input_bring_no_warning(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"CPU": 16}')
    source = padded_articles(tmp_path / "in.jsonl", 6)
    done = subprocess.run([*RSTRAY, "bulk", source, "-o", tmp_path / "out"], capture_output=True)
    assert all(b"documents" in line for line in done.stderr.splitlines()), done.stderr
    assert (done.stdout, len(trees(tmp_path / "out"))) == (b"", 6)

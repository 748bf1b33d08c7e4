"""Two DeepSpeed workers must give the weights of one plain process."""

import io
import json
import os
import signal
import subprocess

import pytest
from support import PROSE, RSTRAY, family, listening_addresses, running, wait_until, write_lines

import rstray
from rstray import storage

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.ray


def train_segmenter(corpora, epochs):
    options = ["--encoder", "bilstm", "--epochs", epochs, "--torch-only"]
    return ["train", "segmenter", *corpora, *options]


def checkpoint(out):
    return torch.load(io.BytesIO(storage.read(f"{out}/checkpoint.pt")))


def assert_same_run(one, other):
    one, other = checkpoint(one), checkpoint(other)
    assert one["progress"]["step"] == other["progress"]["step"]
    # Adam's first moments are the gradients themselves, which its updates would normalise away.
    moments = [
        [own["exp_avg"] for _, own in sorted(run["optimiser"]["state"].items())]
        for run in (one, other)
    ]
    torch.testing.assert_close(*moments, rtol=0, atol=2e-5)
    for run in (
        one,
        other,
    ):  # a softmax ignores this one, so Adam moves it by rounding errors alone
        run["weights"].pop("heads.split.output.bias", None)
    torch.testing.assert_close(one["weights"], other["weights"], rtol=0, atol=1e-4)


@pytest.mark.usefixtures("cluster")
class TestOnOneCluster:
    @pytest.fixture
    def both_ways(self, cli, tmp_path):
        def run(command, *ray_options, out=tmp_path / "ray"):
            status, plain, _ = cli(*command, "--float32", "-o", tmp_path / "plain")
            assert status == 0
            status, printed, messages = cli(
                *command, "--float32", "--workers", 2, *ray_options, "-o", out
            )
            assert status == 0, messages
            assert json.loads(printed) == pytest.approx(json.loads(plain), abs=3)
            assert '{"epoch": 1, ' in messages
            assert_same_run(tmp_path / "plain", out)

        return run

    def test_zero_2_with_an_output_for_each_corpus_and_accumulation(self, both_ways, two_corpora):
        command = train_segmenter(two_corpora, epochs=3)
        both_ways([*command, "--batch-size", 5, "--micro-batch", 2], "--zero", 2)

    def test_zero_3_where_a_document_uses_no_tree_heads(self, both_ways, small, treebank):
        command = [
            "train",
            "parser",
            "--torch-only",
            "--train",
            treebank,
            "--dev",
            treebank,
            *small(),
            "--epochs",
            3,
        ]
        both_ways([*command, "--batch-size", 2, "--lora-rank", 2], "--zero", 3)

    def test_zero_1_from_and_to_s3(self, both_ways, small, articles, bucket, s3, cli, tmp_path):
        for part in articles.iterdir():
            s3.upload_file(str(part), bucket, f"corpus/{part.name}")
        command = ["pretrain", "nep", "--corpus", f"s3://{bucket}/corpus", *small(), "--pairs", 10]
        both_ways([*command, "--batch-size", 4], "--zero", 1, out=(out := f"s3://{bucket}/nep"))
        assert any(name.startswith("tensorboard/events") for name in storage.names(out))
        command = ["pretrain", "dmp", "--corpus", articles, *small(), "--encoder", out]
        assert cli(*command, "-o", tmp_path / "dmp")[0] == 0

    def test_distillation_from_and_to_s3(self, cli, tiny_encoder, treebank, bucket, tmp_path):
        texts, out = write_lines(tmp_path / "texts.jsonl", [{"text": PROSE}]), f"s3://{bucket}/run"
        command = ["distill", "--teacher", "fast", "--text", texts, "--train", treebank, "-o", out]
        command += ["--encoder", tiny_encoder(), "--window", 64, "--epochs", 2, "--lora-rank", 2]
        assert cli(*command, "--workers", 2)[0] == 0
        assert rstray.load(out)(PROSE).has_tree
        assert "would replace" in cli("export", out, "-o", f"{out}/model")[2]
        assert cli("export", out, "-o", f"s3://{bucket}/model")[0] == 0
        assert rstray.load(f"s3://{bucket}/model").manifest.exported

    def test_what_cannot_work_is_refused_and_not_waited_for(self, cli, two_corpora, tmp_path):
        command = ["train", "segmenter", *two_corpora, "--encoder", "bilstm", "-o", tmp_path]
        for options, cause in [
            (["--workers", 2, "--device", "cuda"], "needs 2 GPU(s), and the cluster can have 0"),
            (["--workers", 3], "needs 3 CPU(s), and the cluster can have 2"),
            (["--workers", 2, "--batch-size", 1], "would leave workers idle"),
            (["--workers", 1, "--head-lr", 1e30, "--warmup", 0], "training diverged"),
        ]:
            status, _, messages = cli(*command, *options)
            assert (status, cause in messages) == (2, True), messages


def test_a_killed_worker_then_a_killed_driver_resume_on_any_engine(cli, two_corpora, tmp_path):
    command = train_segmenter(two_corpora, epochs=20)
    command += ["--batch-size", 2, "--encoder-lr", 1e-4, "--head-lr", 1e-4, "--save-every", 0, "-o"]
    out = tmp_path / "run"

    def step():
        return checkpoint(out)["progress"]["step"]

    with running([*RSTRAY, *command, out, "--workers", 2], tmp_path / "log") as driver:
        wait_until(lambda: step() > 2)
        assert listening_addresses(driver) == {"127.0.0.1"}
        workers = [p for p in family(driver) if "RayTrainWorker" in " ".join(p.cmdline())]
        os.kill(workers[-1].pid, signal.SIGKILL)
        reached = step()
        wait_until(lambda: step() > reached + 3)
        for process in family(driver):
            process.kill()
    assert step() < 100
    assert cli(*command, out)[0] == cli(*command, tmp_path / "whole")[0] == 0
    assert_same_run(tmp_path / "whole", out)
    again = subprocess.run(list(map(str, [*RSTRAY, *command, out, "--workers", 99])))
    assert again.returncode == 0  # a finished run needs no cluster

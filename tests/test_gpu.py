"""The GPU's path. The tests marked `gpu` need a card; the others let the CPU stand in for it."""

import json

import numpy as np
import pytest
from support import PROSE, SENTENCE, STORED, STORY

import rstray
from rstray.analysis import metrics
from rstray.cli.main import main
from rstray.distributed.placement import gpu_variables
from rstray.inference.runtime import Runtime

torch = pytest.importorskip("torch")

TEXTS = [PROSE, SENTENCE, STORY.text, "Hi", "\n\n".join([PROSE] * 9)]
on_a_card = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]


@pytest.fixture(params=["stand-in", pytest.param("card", marks=on_a_card)])
def device(request, monkeypatch):
    if request.param == "stand-in":
        monkeypatch.setattr("rstray.models.network.pick_device", lambda _: torch.device("cpu"))
    return "cuda"


def test_a_text_gets_the_same_record_whatever_shares_its_batch(device):
    parser = rstray.load(STORED / "trained", device=device, any_language=True)
    assert list(parser.pipe(TEXTS * 3)) == [parser(text) for text in TEXTS] * 3


def test_it_agrees_with_the_cpu(device):
    on_gpu, on_cpu = (rstray.load(device=name, any_language=True) for name in (device, "cpu"))
    text = rstray.Document(text=PROSE)
    assert np.abs(on_gpu.scan(text).vectors - on_cpu.scan(text).vectors).mean() < 0.15
    assert metrics.score([(on_cpu(SENTENCE), on_gpu(SENTENCE))])["full_fine"] == 100


def test_a_service_s_batch_goes_through_the_encoder_once(device, monkeypatch):
    from rstray.distributed.serving.requests import ParseRequest, process
    from rstray.formats.writing import Writer
    from rstray.models.gpu import GpuBackend
    from rstray.views import Views

    parser = rstray.load(STORED / "trained", device=device, any_language=True)
    wanted, calls, encode = [parser(text).to_dict() for text in TEXTS], [], GpuBackend.encode
    monkeypatch.setattr(GpuBackend, "encode", lambda *own: calls.append(1) or encode(*own))
    options = {
        "model": "m",
        "tree": True,
        "any_language": True,
        "views": Views(),
        "writer": Writer(),
    }
    requests = [ParseRequest(items=[rstray.Document(text=text)], **options) for text in TEXTS]
    assert [json.loads(answer) for [answer] in process({"m": parser}, requests)] == wanted
    assert len(calls) == 1


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_training_on_a_card(tmp_path):
    story = str(STORED / "story.jsonl")
    command = ["train", "parser", "--train", story, "--dev", story, "--device", "cuda"]
    assert (
        main([*command, "--start", str(STORED / "trained"), "--torch-only", "-o", str(tmp_path)])
        == 0
    )
    assert rstray.load(tmp_path, device="cuda", any_language=True)(STORY.text).has_tree


def test_a_private_cluster_sees_only_the_gpu_that_is_named(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert gpu_variables(Runtime(device="cuda:1")) == {"CUDA_VISIBLE_DEVICES": "1"}
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    assert gpu_variables(Runtime(device="cuda:1")) == {"CUDA_VISIBLE_DEVICES": "6"}
    assert gpu_variables(Runtime(device="cuda")) == {}

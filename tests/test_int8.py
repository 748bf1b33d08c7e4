"""A trained model runs in int8 without torch, from weights that NumPy makes on first use."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub
import numpy as np
import pytest
from support import SENTENCE, STORY

import rstray
from rstray import storage
from rstray.cli.main import main
from rstray.inference.manifest import Manifest
from rstray.loading import locate

WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from rstray.cli.main import main; main()"


def without_torch(*arguments, text=SENTENCE, **variables):
    command = [sys.executable, "-c", WITHOUT_TORCH, *map(str, arguments)]
    options = {"capture_output": True, "text": True, "env": os.environ | variables}
    return subprocess.run(command, input=text, **options)


@pytest.fixture(scope="module")
def adapter(tiny_encoder, treebank, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapter")
    command = ["train", "segmenter", "--train", treebank, "--dev", treebank, "-o", folder / "run"]
    command += ["--encoder", shutil.copytree(tiny_encoder("modernbert"), folder / "base")]
    command += ["--window", 24, "--width", 32, "--lora-rank", 2, "--epochs", 30, "--head-lr", 0.01]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("rstray.models.onnx_graphs._EVENED_FROM", 32)  # as a wide encoder is
        assert main(list(map(str, command))) == 0
    return folder


def test_what_a_user_trains_runs_without_torch(adapter):
    done = without_torch("segment", "-", "--model", adapter / "run", text=STORY.text)
    assert rstray.Document.from_dict(json.loads(done.stdout)).edus == STORY.edus


def test_the_cache_outlives_the_base_and_mends_itself(adapter, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    vectors = rstray.load(adapter / "run").scan(STORY).vectors
    [weights] = tmp_path.glob("rstray/*/weights.safetensors")
    away = (adapter / "base").rename(tmp_path / "away")
    try:
        np.testing.assert_array_equal(rstray.load(adapter / "run").scan(STORY).vectors, vectors)
        weights.write_bytes(bytes(weights.stat().st_size))
        with pytest.raises(rstray.ModelError, match="base encoder.*is missing"):
            rstray.load(adapter / "run")
    finally:
        away.rename(adapter / "base")
    np.testing.assert_array_equal(rstray.load(adapter / "run").scan(STORY).vectors, vectors)


def test_of_workers_that_start_together_one_fills_the_cache():
    filled = []

    def fill(draft):
        filled.append(draft)
        (draft / "file").write_bytes(bytes(1 << 22))

    def size(_):
        return (storage.cached(b"together", fill) / "file").stat().st_size

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(size, range(8))) == {1 << 22}
    assert len(filled) == 1


def test_offline_and_with_no_cache_accurate_says_how_to_fill_it(tmp_path):
    empty = dict.fromkeys(("HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME"), str(tmp_path))
    message = without_torch("parse", "-", "--model", "accurate", **empty).stderr
    assert "hf download answerdotai/ModernBERT-large" in message
    assert message.count("\n") == 1


def test_accurate_parses_without_torch():
    manifest = Manifest.read(locate("accurate"))
    name, revision = manifest.architecture.encoder, manifest.base.revision
    if not huggingface_hub.try_to_load_from_cache(name, "model.safetensors", revision=revision):
        pytest.skip(f"{name} is not in the Hugging Face cache")
    record = json.loads(without_torch("parse", "-", "--model", "accurate").stdout)
    assert [node["relation"] for node in record["nodes"]] == ["adversative-concession"]

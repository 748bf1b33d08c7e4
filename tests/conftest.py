import functools
import itertools
import os
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from hypothesis import settings
from support import PROSE, STORY, document, free_port, trees, wait_until

import rstray
from rstray.cli.main import main
from rstray.distributed.cluster import connected
from rstray.streams import core_count

# No test may reach a hub, a cluster of the developer's, or a cloud's metadata service.
os.environ.update(AWS_EC2_METADATA_DISABLED="true", HF_HUB_OFFLINE="1")
for variable in ("RAY_ADDRESS", "AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3"):
    os.environ.pop(variable, None)
# On tiny models, torch's threads only spin against each other.
os.environ["OMP_NUM_THREADS"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers(config):
    """The tests without Ray share the cores. One that starts a cluster needs them all."""
    return min(4, core_count()) if "not ray" in config.option.markexpr else 0


def pytest_make_parametrize_id(val, argname):
    """Every process must give a test the same name, and gzip's bytes hold the time."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """The tests' own, in place of the user's. Hugging Face's stays where it is."""
    usual = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    os.environ.setdefault("HF_HOME", str(Path(usual, "huggingface")))
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def parser():
    return rstray.load()


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("RSTRAY_DATA"):
        pytest.skip("RSTRAY_DATA is not set")
    return Path(os.environ["RSTRAY_DATA"])


@pytest.fixture
def cli(capfd):
    """Runs a command in this process, and gives its status, output and messages."""

    def run(*arguments):
        capfd.readouterr()  # what fixtures have printed
        status = main([str(argument) for argument in arguments])
        return status, *capfd.readouterr()

    return run


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """A client of a real S3 server on loopback, which the AWS variables then name."""
    import boto3

    port = free_port()
    os.environ.update(
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{port}",
        AWS_ACCESS_KEY_ID="testkey",
        AWS_SECRET_ACCESS_KEY="testsecret",
        AWS_DEFAULT_REGION="us-east-1",
    )
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    if shutil.which("minio"):
        folder = tmp_path_factory.mktemp("minio")
        command = ["minio", "server", "--quiet", "--address", f"127.0.0.1:{port}", folder]
    environment = os.environ | {
        "MINIO_ROOT_USER": "testkey",
        "MINIO_ROOT_PASSWORD": "testsecret",
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
    }
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=environment, stdout=quiet, stderr=quiet) as server:
        client = boto3.client("s3")
        try:
            wait_until(client.list_buckets)
            yield client
        finally:
            server.terminate()


@pytest.fixture(scope="class")
def cluster(s3):
    """One embedded Ray for a class's tests. S3 comes first, so that its workers know of it."""
    with connected(cpus=2):
        yield


@pytest.fixture
def bucket(s3):
    name = f"test-{uuid.uuid4().hex[:12]}"
    s3.create_bucket(Bucket=name)
    return name


@pytest.fixture(scope="session")
def treebank(tmp_path_factory):
    path = tmp_path_factory.mktemp("treebank") / "trees.jsonl"
    advice = document(
        ["If it rains,", "stay in,", "because the road floods."],
        (0, 2, 3, "NS", "causal-cause"),
        (0, 1, 2, "SN", "contingency-condition"),
        id="advice",
    )
    rstray.write([STORY, advice, document(["Hello."], id="greeting")], path)
    return path


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """Makes the folder of a small, random Hugging Face encoder of a given family."""
    import tokenizers
    import torch
    import transformers

    small = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    small |= {"intermediate_size": 64, "max_position_embeddings": 64, "pad_token_id": 1}
    ids = dict.fromkeys(("bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"), 0)
    shapes = {
        "bert": small,
        "roberta": small,
        "modernbert": small | ids | {"local_attention": 8},
        "distilbert": {"dim": 32, "n_layers": 2, "n_heads": 2, "hidden_dim": 64},
        "xlnet": {"d_model": 32, "n_layer": 2, "n_head": 2, "d_inner": 64},
    }

    def make(family="bert"):
        folder = tmp_path_factory.mktemp(family)
        tokenizer = tokenizers.ByteLevelBPETokenizer()
        special = ["<s>", "<pad>", "</s>", "<mask>"]
        tokenizer.train_from_iterator([PROSE, STORY.text], 400, 1, False, special)
        tokenizer.post_processor = tokenizers.processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
        tokenizer.save(file := str(folder / "tokenizer.json"))
        transformers.PreTrainedTokenizerFast(
            tokenizer_file=file, mask_token="<mask>"
        ).save_pretrained(folder)
        config = transformers.AutoConfig.for_model(family, vocab_size=400, **shapes[family])
        torch.manual_seed(0)
        transformers.AutoModel.from_config(config).save_pretrained(folder)
        return folder

    return make


@pytest.fixture(scope="session")
def small(tiny_encoder):
    """The options for a tiny model of a given family."""
    folder = functools.cache(tiny_encoder)
    return lambda family="bert": ["--encoder", folder(family), "--window", 24, "--width", 32]


@pytest.fixture(scope="session")
def articles(parser, tmp_path_factory):
    """A segmented corpus, in several files."""
    folder = tmp_path_factory.mktemp("articles")
    for part in range(3):
        texts = [
            f"{PROSE} But {n} went home, so we did too." for n in range(3 * part, 3 * part + 3)
        ]
        rstray.write(parser.pipe(texts, tree=False), folder / f"{part}.parquet")
    return folder


@pytest.fixture(scope="session")
def two_corpora(tmp_path_factory):
    """DISRPT files whose guidelines disagree: only the first starts an EDU at "and"."""
    folder = tmp_path_factory.mktemp("corpora")
    for name in ("fine", "coarse"):
        documents = []
        for index, (first, second) in enumerate(itertools.permutations(["ate", "sang", "left"], 2)):
            halves = [f"We {first}", f"and then we {second} ."]
            edus = halves if name == "fine" else [" ".join(halves)]
            documents.append(document([*edus, "That was all of it ."] * 12, id=f"{name}{index}"))
        rstray.write(documents[:5], folder / f"{name}_train.tok")
        rstray.write(documents[5:], folder / f"{name}_dev.tok")
    return [
        word
        for split in ("train", "dev")
        for word in (f"--{split}", folder / f"fine_{split}.tok", folder / f"coarse_{split}.tok")
    ]


@pytest.fixture
def page():
    """A tab of headless Chromium, which must end with no script error."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    flags = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        tab, errors = browser.new_page(viewport={"width": 1400, "height": 800}), []
        tab.on("pageerror", errors.append)
        yield tab
        browser.close()
    assert not errors


@pytest.fixture
def expected(cli, tmp_path):
    """What `rstray parse` makes of the same inputs."""

    def parse(*inputs):
        cli("parse", *inputs, "-o", tmp_path / "expected.jsonl")
        return trees(tmp_path / "expected.jsonl")

    return parse

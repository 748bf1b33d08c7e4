import ast
import graphlib
import sys

import pytest
from support import ROOT

# Bottom up: each layer, and the libraries that it is the lowest to use.
LAYERS = [
    ("core", set()),
    ("settings", set()),
    ("streams", set()),
    ("markup", {"pyromark"}),
    ("analysis", {"numpy", "tokenizers"}),
    ("viewer", {"matplotlib"}),
    ("document", set()),
    ("views", set()),
    ("tables", set()),
    ("storage", {"boto3", "botocore", "filelock"}),
    (
        "formats",
        {"bs4", "chardet", "docutils", "ftfy", "lxml", "mammoth", "mwparserfromhell", "pyarrow"}
        | {"pypdfium2", "trafilatura", "webvtt"},
    ),
    ("inference", {"huggingface_hub", "onnxruntime", "py3langid", "safetensors"}),
    ("models", {"onnx", "onnxscript", "peft", "torch", "transformers"}),
    ("loading", set()),
    ("integrations", {"langchain_core", "langchain_text_splitters", "llama_index", "spacy"}),
    ("training", {"tensorboardX", "tqdm"}),
    (
        "distributed",
        {
            "deepspeed",
            "fastapi",
            "fastapi_offline",
            "prometheus_client",
            "pydantic",
            "ray",
            "starlette",
            "yaml",
        },
    ),
    ("operations", set()),
    ("cli", set()),
]
NAMES = [name for name, _ in LAYERS]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", NAMES)
def test_imports_point_down(layer):
    below = LAYERS[: NAMES.index(layer) + 1]
    allowed = {"rstray", *sys.stdlib_module_names}.union(*(libraries for _, libraries in below))
    paths = [*(ROOT / "rstray").glob(f"{layer}.py"), *(ROOT / "rstray").glob(f"{layer}/**/*.py")]
    assert paths
    for path in paths:
        for top, *rest in (name.split(".") for name in imports(path)):
            assert top in allowed, path
            assert top != "rstray" or not rest or rest[0] in dict(below), path


def test_every_module_has_a_layer_and_no_imports_form_a_cycle():
    modules = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path
        for path in (ROOT / "rstray").rglob("*.py")
        if not path.name.startswith("__")
    }
    assert {name.split(".")[1] for name in modules} == set(NAMES)
    needs = {
        name: {part for full in imports(path) for part in (full, full.rpartition(".")[0])}
        for name, path in modules.items()
    }
    graphlib.TopologicalSorter({name: needs[name] & modules.keys() for name in needs}).prepare()

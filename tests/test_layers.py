import ast
import sys

import pytest
from support import ROOT

# Bottom up: each layer, and the libraries that it is the lowest to use.
LAYERS = [
    ("core", set()),
    ("storage", {"boto3", "botocore"}),
    ("formats", {"bs4", "lxml", "mwparserfromhell", "pyarrow"}),
    ("inference", {"numpy", "onnxruntime", "py3langid", "tokenizers"}),
    ("models", {"onnx", "onnxscript", "peft", "safetensors", "torch", "transformers"}),
    ("loading", {"huggingface_hub"}),
    ("training", {"tensorboardX", "tqdm"}),
    (
        "distributed",
        {"deepspeed", "fastapi", "prometheus_client", "pydantic", "ray", "starlette", "yaml"},
    ),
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

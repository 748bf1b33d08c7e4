"""What users stored with an earlier release still opens. The samples are never regenerated."""

import json
import shutil

import pytest
from support import ROOT

import rstray

STORED = ROOT / "tests/stored/1"


@pytest.mark.parametrize("model", ["trained", "exported"])
def test_a_model_folder_gives_the_tree_that_it_learnt(model):
    [story] = rstray.read(STORED / "story.jsonl")
    parsed = rstray.load(STORED / model)(story.text)
    assert parsed.edus == story.edus
    assert [node[:5] for node in parsed.nodes] == [node[:5] for node in story.nodes]


def test_a_checkpoint_resumes(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "copy"))
    command = "train parser --train story.jsonl --dev story.jsonl --start trained --epochs 2 -o run"
    status, _, messages = cli(*command.split(), "--float32")
    assert status == 0
    assert [json.loads(line)["epoch"] for line in messages.splitlines() if line[:1] == "{"] == [2]

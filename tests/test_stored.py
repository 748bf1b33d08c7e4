"""What users stored with an earlier release still opens. The samples are never regenerated."""

import json
import shutil

import pytest
from support import STORED

import rstray


@pytest.mark.parametrize("model", ["trained", "exported"])
def test_a_model_folder_gives_the_tree_that_it_learnt(model):
    [story] = rstray.read(STORED / "story.jsonl")
    parsed = rstray.load(STORED / model)(story.text)
    assert parsed.edus == story.edus
    assert [node[:5] for node in parsed.nodes] == [node[:5] for node in story.nodes]


def test_a_checkpoint_resumes(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "copy"))
    command = "train parser --train story.jsonl --dev story.jsonl --start trained --epochs 2 -o run"
    status, _, messages = cli(*command.split(), "--float32", "--torch-only")
    assert status == 0
    assert [json.loads(line)["epoch"] for line in messages.splitlines() if line[:1] == "{"] == [2]


def test_a_model_keeps_the_fingerprint_that_bulk_outputs_know_it_by():
    fingerprint = rstray.load(STORED / "exported").manifest.fingerprint
    assert fingerprint == "7b84ae2d5b0d725ca4d504e90cd852d1e3895294e24e350da459cb89e1730239"


@pytest.mark.parametrize("model", ["segmenter", "segmenter-exported"])
def test_a_segmenter_of_format_2_finds_the_edus_that_it_learnt(model):
    [story] = rstray.read(STORED / "story.jsonl")
    assert rstray.load(STORED.with_name("2") / model).segment(story.text).edus == story.edus


def test_a_bulk_folder_reads_whole_or_says_what_it_lacks():
    assert len(list(rstray.read(STORED / "bulk-finished"))) == 7
    with pytest.raises(rstray.DocumentError, match="3 of its 8 documents are missing"):
        list(rstray.read(STORED / "bulk-unfinished"))

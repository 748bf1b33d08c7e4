"""Starting from a model, and the files that a model or a run depends on."""

import json
import shutil
import zipfile
from dataclasses import replace

import pytest
from support import PROSE, SENTENCE, STORY, records

import rstray
from rstray.analysis import metrics
from rstray.inference.manifest import Manifest
from rstray.loading import locate

torch = pytest.importorskip("torch")

from safetensors.torch import load_file, save_file


def relabelled(document, relation, count=None):
    changed = [node._replace(relation=relation) for node in document.nodes[:count]]
    return replace(document, nodes=(*changed, *document.nodes[len(changed) :]))


@pytest.fixture
def tune(cli, tmp_path):
    def run(train, dev, *options):
        rstray.write(train, tmp_path / "train.jsonl")
        rstray.write(dev, tmp_path / "dev.jsonl")
        data = [
            "--train",
            tmp_path / "train.jsonl",
            "--dev",
            tmp_path / "dev.jsonl",
            "--torch-only",
        ]
        status, _, messages = cli(
            "train", "parser", *data, "--start", "fast", *options, "-o", tmp_path / "run"
        )
        assert status == 0, messages
        return rstray.load(tmp_path / "run"), messages

    return run


def test_the_starting_model_is_shown_and_kept_unless_beaten(parser, tune):
    wrong = relabelled(parser(SENTENCE), "purpose-goal")
    tuned, messages = tune(wrong, parser(SENTENCE), "--epochs", 2, "--head-lr", 0.05)
    lines = records("\n".join(line for line in messages.splitlines() if line[:1] == "{"))
    assert [(line["epoch"], line["full_fine"]) for line in lines][::2] == [(0, 100), (2, 0)]
    assert "no epoch beat the starting model" in messages
    assert tuned(SENTENCE).nodes[0].relation == "adversative-concession"
    assert tuned.manifest.inventory == parser.manifest.inventory


def test_a_new_label_extends_the_inventory(parser, tune):
    tuned, _ = tune(relabelled(parser(PROSE), "mine", 1), parser(SENTENCE), "--epochs", 1)
    assert tuned.labels[:-1] == parser.labels
    assert tuned.labels[-1][1] == "mine"
    assert tuned(SENTENCE).find("mine") == []


@pytest.mark.parametrize("options", [[], ["--replace-labels"]])
def test_another_inventory_is_learnt_at_the_gentle_rates(parser, tune, options):
    story = relabelled(parser(PROSE), "grund")
    tuned, _ = tune(story, story, "--epochs", 1, *options)
    assert tuned.manifest.languages == ("en",)
    assert {node.relation for node in tuned(PROSE).nodes} == {"grund"}
    assert len(tuned.manifest.inventory.relations) == (1 if options else 33)


@pytest.mark.corpus
def test_ten_short_files_of_its_own_output_do_a_model_no_harm(cli, data, parser, tmp_path):
    texts = [
        d.text[:900].rpartition(". ")[0] for d in rstray.read(data / "unlabelled/news.jsonl.gz")
    ]
    trees = [replace(parser(text), id=str(n)) for n, text in enumerate(texts[:10])]
    rstray.write([relabelled(trees[0], "mine", 1), *trees[1:]], tmp_path / "trees", "rs3")
    command = ["train", "parser", "--train", tmp_path / "trees", "--start", "fast"]
    assert cli(*command, "-o", tmp_path / "run")[0] == 0
    gold = list(rstray.read(data / "gum/dev.jsonl"))
    scores = metrics.score(zip(gold, rstray.load(tmp_path / "run").pipe(gold), strict=True))
    assert scores["full_fine"] >= parser.manifest.scores["dev"]["full_fine"] - 0.5


@pytest.fixture
def adapter(cli, tiny_encoder, treebank, tmp_path):
    """The command that has trained an adapter in `run`, on a base of its own."""
    command = ["train", "parser", "--train", treebank, "--dev", treebank, "-o", tmp_path / "run"]
    shutil.copytree(tiny_encoder(), tmp_path / "base")
    command += ["--encoder", tmp_path / "base", "--window", 24, "--width", 32]
    command += ["--lora-rank", 2, "--epochs", 1, "--torch-only"]
    assert cli(*command)[0] == 0
    return command


def test_an_adapter_refuses_other_weights_under_its_base_s_name(adapter, tmp_path):
    assert rstray.load(tmp_path / "run")(STORY.text).has_tree
    weights = load_file(path := tmp_path / "base/model.safetensors")
    save_file({name: weight + 0.01 for name, weight in weights.items()}, path, {"format": "pt"})
    with pytest.raises(rstray.ModelError, match="not the encoder that the model was trained on"):
        rstray.load(tmp_path / "run")


def test_accurate_s_base_is_pinned_and_counts_in_its_fingerprint():
    manifest = Manifest.read(locate("accurate"))
    assert len(manifest.base.revision) == 40
    other = replace(manifest, base=replace(manifest.base, checksums={"model.safetensors": "0"}))
    assert other.fingerprint != manifest.fingerprint
    # As earlier runs have stored it.
    unpinned = "97a660b0e792e2c415be392dccb7b6e0a7f6441afb41661611ec8a83e2c89103"
    assert manifest.fingerprint_like(unpinned) == unpinned != manifest.fingerprint


def test_an_encoder_s_own_code_is_never_offered_or_run(cli, treebank, tmp_path):
    (tmp_path / "base").mkdir()
    config = {"model_type": "mine", "auto_map": {"AutoConfig": "code.Config"}}
    (tmp_path / "base/config.json").write_text(json.dumps(config))
    command = ["train", "parser", "--train", treebank, "--encoder", tmp_path / "base"]
    status, printed, messages = cli(*command, "-o", tmp_path / "run")
    assert (status, printed, "custom code" in messages) == (2, "", True)


def test_a_damaged_run_is_never_resumed_or_called_finished(cli, adapter, tmp_path):
    def refusal():
        status, printed, messages = cli(*adapter)
        assert (status, printed) == (2, "")
        return messages

    run = tmp_path / "run"
    (run / "model/weights.safetensors").unlink()
    assert "weights.safetensors is missing or damaged" in refusal()
    (run / "finished").unlink()
    data = bytearray((run / "checkpoint.pt").read_bytes())
    entries = zipfile.ZipFile(run / "checkpoint.pt").infolist()
    largest = max((e for e in entries if "data/" in e.filename), key=lambda e: e.file_size)
    data[largest.header_offset + 500 : largest.header_offset + 600] = bytes(100)
    (run / "checkpoint.pt").write_bytes(data)
    assert "checkpoint.pt is damaged" in refusal()
    (run / "settings.json").write_text('{"enco')
    assert "settings.json is damaged" in refusal()

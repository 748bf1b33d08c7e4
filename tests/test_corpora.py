"""One parser for several treebanks, and models that start from it."""

import json
from dataclasses import replace

import pytest
from support import STORY, document

import rstray
from rstray.cli.main import main
from rstray.inference.manifest import Manifest
from rstray.training.examples.detokenising import detokenised

torch = pytest.importorskip("torch")

# The same text by other guidelines, and in other words by the same.
COARSE = document(
    ["Although it rained,", "we packed, we ate and we left.", "The road was empty."],
    (0, 2, 3, "NS", "hintergrund"),
    (0, 1, 2, "SN", "konzession"),
)
ALIKE = document(["We left,", "although it rained."], (0, 1, 2, "NS", "adversative-concession"))


def tree(parsed):
    return parsed.edus, [node[:5] for node in parsed.nodes]


@pytest.fixture(scope="module")
def joint(small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("joint")
    for name, gold in {"story": STORY, "coarse": COARSE, "alike": ALIKE}.items():
        for split in ("train", "dev"):
            rstray.write(replace(gold, id=split), folder / name / f"{split}.jsonl")
    command = ["train", "parser", "--by-corpus", "--train"]
    command += [folder / name for name in ("story", "coarse", "alike")]
    command += [*small(), "--encoder-layers", 1, "--epochs", 30, "--batch-size", 3, "--dropout", 0]
    command += ["--encoder-lr", 5e-3, "--head-lr", 1e-2, "--detours", 0, "--samples", 1]
    assert main(list(map(str, [*command, "--torch-only", "-o", folder / "run"]))) == 0
    return folder


def test_each_corpus_has_its_edus_and_only_other_relations_get_an_inventory(joint):
    usual, coarse = rstray.load(joint / "run"), rstray.load(joint / "run", corpus="coarse")
    assert list(usual.manifest.corpora) == ["story", "coarse", "alike"]
    assert list(usual.manifest.inventories) == ["coarse"]
    assert ("NS", "adversative-concession") in usual.labels
    assert coarse.labels == (("NS", "hintergrund"), ("SN", "konzession"))
    assert tree(usual.following("story")(STORY.text)) == tree(STORY)
    assert tree(coarse(STORY.text)) == tree(COARSE)
    assert {node.relation for node in usual(STORY.text).nodes} <= usual.inventory.relations
    assert json.loads((joint / "run/model/config.json").read_text())["num_hidden_layers"] == 1


def test_a_search_is_checked_against_the_chosen_corpus_s_relations(cli, joint):
    command = ["parse", joint / "story/dev.jsonl", "--model", joint / "run", "--find", "konzession"]
    assert "no relation 'konzession'" in cli(*command)[2]
    assert len(json.loads(cli(*command, "--corpus", "coarse")[1])["relations"]) == 1
    assert "it has story, coarse, alike" in cli(*command, "--corpus", "fine")[2]


@pytest.mark.parametrize("kind", ["parser", "segmenter"])
def test_a_user_s_own_model_starts_from_it(cli, joint, tmp_path, kind):
    command = ["train", kind, "--start", joint / "run", "--train", joint / "story", "--epochs", 1]
    assert cli(*command, "--torch-only", "-o", tmp_path)[0] == 0
    manifest = Manifest.read(tmp_path / "model")
    assert (manifest.kind, manifest.inventories) == (kind, {})
    assert list(manifest.corpora) == (["story"] if kind == "segmenter" else [])
    assert rstray.load(tmp_path).segment(STORY.text).edus == STORY.edus


def test_a_large_tokenizer_is_stored_compressed(cli, joint, tmp_path, monkeypatch):
    from rstray.models import model

    monkeypatch.setattr(model, "_LARGE_TOKENIZER", 0)
    model.Model.load(joint / "run/model").write(tmp_path)
    assert [path.name for path in tmp_path.glob("tokenizer*")] == ["tokenizer.json.bz2"]
    assert rstray.load(tmp_path)(STORY.text) == rstray.load(joint / "run")(STORY.text)


@pytest.mark.parametrize(
    ("edus", "text"),
    [
        (
            ['Er sagte " nein " ,', "weil ( fast ) alle kamen ."],
            'Er sagte "nein", weil (fast) alle kamen.',
        ),
        (["« Да » , —", "сказал он -LSB- 1 -RSB- ."], "«Да», — сказал он [1]."),
        (["因为 下雨 ，", "我们 在 New York 住 了 3 天 。"], "因为下雨，我们在New York住了3天。"),
    ],
)
def test_a_treebank_s_text_is_closed_up_as_people_write_it(edus, text):
    closed = detokenised(tokenised := document(edus, (0, 1, 2, "NS", "cause")))
    assert (closed.text, closed.nodes) == (text, tokenised.nodes)
    assert closed.edu_texts[0][-1] == edus[0][-1]

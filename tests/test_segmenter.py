import json
from dataclasses import replace

import numpy as np
import pytest
from support import PROSE, document, records, write_lines

import rstray
from rstray.cli.main import main
from rstray.formats.treebanks.splits import corpus_name

torch = pytest.importorskip("torch")

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rstray.models.model import Model

TEXT = "That was all of it. We left and then we sang. That was all of it."


@pytest.fixture(scope="module")
def run(two_corpora, tmp_path_factory):
    out = tmp_path_factory.mktemp("segmenter")
    assert (
        main(list(map(str, ["train", "segmenter", *two_corpora, "--encoder=bilstm", "-o", out])))
        == 0
    )
    return out


def test_each_corpus_keeps_its_own_guidelines(cli, run, tmp_path):
    assert cli("export", run, "-o", tmp_path / "int8")[0] == 0
    for model in (run, tmp_path / "int8"):
        fine, coarse = (
            rstray.load(model, corpus=name).segment(TEXT) for name in ("fine", "coarse")
        )
        assert fine.edu_texts[1:3] == ["We left", "and then we sang."]
        assert coarse.edu_texts[1] == "We left and then we sang."
    with pytest.raises(rstray.UsageError, match="it has fine, coarse"):
        rstray.load(run, corpus="medium")
    curves = EventAccumulator(str(run / "tensorboard")).Reload()
    assert (len(curves.Scalars("dev/fine")), curves.Scalars("dev/fine")[-1].value) == (15, 100)


def test_commands_segment_with_it_and_refuse_to_parse(cli, run, two_corpora):
    dev = two_corpora[-2]
    status, printed, _ = cli("segment", dev, "--model", run, "--corpus", "fine", "--to", "tok")
    assert (status, printed) == (0, dev.read_text())
    assert (
        json.loads(cli("evaluate", dev, "--model", run, "--corpus", "coarse", "--json")[1])["seg"]
        < 90
    )
    status, _, messages = cli("parse", dev, "--model", run)
    assert (status, "only segments" in messages) == (2, True)


@pytest.mark.ray
def test_bulk_and_corpus_take_a_segmenter(cli, run, tmp_path):
    texts = write_lines(tmp_path / "texts.jsonl", [{"text": TEXT}])
    for command in (["bulk"], ["corpus", "--min-words", 1]):
        out = tmp_path / command[0]
        assert cli(*command, texts, "--model", run, "--corpus", "fine", "-o", out)[0] == 0
        assert [len(found.edus) for found in rstray.read(out)] == [4]


def test_tags_are_read_where_the_input_has_them(cli, tmp_path):
    """The words are all alike, so only the tags can tell where an EDU starts."""
    random, lines = np.random.default_rng(0), []
    for number in range(30):
        lines.append(f"# newdoc_id = d{number}")
        for index, starts in enumerate([True, *(random.random(60) < 0.2)], 1):
            tag, mark = ("CCONJ", "BeginSeg=Yes") if starts else ("NOUN", "_")
            lines.append("\t".join([str(index), "la", "_", tag, *"_____", mark]))
    (path := tmp_path / "song.conllu").write_text("\n".join(lines) + "\n")
    command = [
        "train",
        "segmenter",
        "--train",
        path,
        "--encoder",
        "bilstm",
        "--epochs",
        6,
        "--torch-only",
    ]
    assert json.loads(cli(*command, "-o", tmp_path / "run")[1])["seg"] == 100
    assert rstray.load(tmp_path / "run", any_language=True).segment("la la la").edus


def test_chinese_needs_no_spaces_and_no_corpus_name(cli, two_corpora, tmp_path):
    clauses = ["因为 下雨 了", "我们 就 走 了 。", "如果 天气 好", "他们 就 来 。"]
    rstray.write(
        [document(clauses * 10, id=str(n)) for n in range(6)], path := tmp_path / "zho.tok"
    )
    command = [
        "train",
        "segmenter",
        "--train",
        two_corpora[1],
        path,
        "--encoder",
        "bilstm",
        "--torch-only",
    ]
    assert cli(*command, "-o", tmp_path / "run")[0] == 0
    parser = rstray.load(tmp_path / "run")
    assert parser.manifest.corpora == {"fine": "en", "zho": "zh"}
    unspaced = [clause.replace(" ", "") for clause in clauses] * 3
    assert parser.segment("".join(unspaced)).edu_texts == unspaced


def test_given_vectors_carry_over_to_words_that_training_never_saw(cli, two_corpora, tmp_path):
    (vectors := tmp_path / "words.vec").write_text("2 5\nand 1 -1 1 -1 9\nUnd 1 -1 1 -1 9\n")
    command = [
        "train",
        "segmenter",
        *two_corpora[:2],
        "--encoder",
        "bilstm",
        "--vectors",
        vectors,
        "--torch-only",
    ]
    assert "lower --dimensions" in cli(*command, "-o", tmp_path / "run")[2]
    assert cli(*command, "--dimensions", 4, "--epochs", 1, "-o", tmp_path / "run")[0] == 0
    model = Model.load(tmp_path / "run/model")
    row = model.network.encoder.transformer.words.weight[model.splitter.tokens("und").ids[0]]
    assert row.tolist() == pytest.approx([1, -1, 1, -1], abs=0.01)


def test_a_transformer_for_a_corpus_that_only_dev_has(cli, small, two_corpora, tmp_path):
    rstray.write(replace(document([PROSE]), id="x"), dev := tmp_path / "other_dev.jsonl")
    command = [
        "train",
        "segmenter",
        *two_corpora[:3],
        "--dev",
        dev,
        *small("roberta"),
        "--epochs",
        1,
    ]
    assert cli(*command, "-o", tmp_path / "run")[0] == 0
    assert cli("export", tmp_path / "run", "-o", tmp_path / "int8", "--dev", dev)[0] == 0
    [record] = records(cli("segment", dev, "--model", tmp_path / "int8")[1])
    assert (len(record["edus"]) >= 4, record["nodes"]) == (True, [])


def test_corpus_names(tmp_path):
    for name in ("gum/dev.jsonl", "a/deu.rst.pcc_train.tok", "own/one.rs3", "b/notes.tok"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    names = [
        "gum/dev.jsonl",
        "gum",
        "a/deu.rst.pcc_train.tok",
        "own/one.rs3",
        "own/*.rs3",
        "b/notes.tok",
    ]
    assert [corpus_name(str(tmp_path / name)) for name in names] == [
        *("gum", "gum", "deu.rst.pcc", "own", "own", "notes")
    ]

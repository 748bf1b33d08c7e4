import json
import subprocess
import sys
from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest
from hypothesis import given
from support import PROSE, ROOT, SENTENCE, STORED, STORY, documents, shape, write_lines

import rstray
from rstray.analysis import metrics
from rstray.core.signals import Range
from rstray.inference import decoding
from rstray.inference.manifest import Manifest
from rstray.loading import locate

torch = pytest.importorskip("torch")

from safetensors.torch import load_file

from rstray.formats.sources import find_sources
from rstray.models.model import Model
from rstray.models.onnx_graphs import write_exported
from rstray.training import calibration
from rstray.training.examples import passages, perturbation
from rstray.training.tasks import parsing


@pytest.fixture
def train(cli, treebank):
    def run(out, *options):
        data = ["--train", treebank, "--dev", treebank, "--torch-only"]
        status, printed, messages = cli("train", "parser", *data, "-o", out, *options)
        return json.loads(printed) if status == 0 else messages

    return run


def test_a_model_learns_its_documents_and_its_export_agrees(cli, train, small, treebank, tmp_path):
    scores = train(
        tmp_path / "run", *small(), "--epochs", 60, "--encoder-lr", 3e-3, "--head-lr", 5e-3
    )
    assert (scores["seg"], scores["full_fine"]) == (100, 100)
    status, report, _ = cli("export", tmp_path / "run", "-o", tmp_path / "int8", "--dev", treebank)
    assert (status, json.loads(report)["after"]["full_fine"]) == (0, 100)
    for model in ("run", "int8"):
        parsed = rstray.load(tmp_path / model)(STORY.text)
        assert [node[:5] for node in parsed.nodes] == [node[:5] for node in STORY.nodes]
        # Its treebank had no paragraphs and no loose punctuation, and neither upsets it.
        prose = STORY.text.replace(". The", " .\n\nThe")
        assert shape(rstray.load(tmp_path / model)(prose)) == shape(parsed)


@pytest.fixture
def train_segmenter(cli, small, treebank):
    """A segmenter is an encoder alone, and so the quickest model to export."""

    def run(out, family, *options, graphs=False):
        data = ["--train", treebank, "--dev", treebank, "--lora-rank", 0]
        data += [] if graphs else ["--torch-only"]
        assert cli("train", "segmenter", *data, *small(family), *options, "-o", out)[0] == 0

    return run


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("roberta", ["--lora-rank", 2, "--lora-layers", 1]),
        ("modernbert", ["--lora-rank", 2]),
        ("distilbert", []),
        ("xlnet", []),
    ],
)
def test_other_encoders_train_and_run_without_torch(train_segmenter, tmp_path, family, options):
    run = tmp_path / "run"
    train_segmenter(run, family, "--epochs", 2, "--encoder-lr", 0.01, *options, graphs=True)
    manifest = Manifest.read(run / "model")
    assert (manifest.has_graphs, manifest.exported) == (True, False)
    text = rstray.Document(text=PROSE)  # many windows, of unlike lengths
    trained, in_int8 = Model.load(run / "model").parser().scan(text), rstray.load(run).scan(text)
    assert 0 < np.abs(trained.vectors - in_int8.vectors).mean() < 0.03
    plan = load_file(run / "model/int8-plan.safetensors")
    assert not [key for key in plan if key.endswith("_columns")]  # no copy of the matrices


def test_the_variants_train_and_export(cli, train, small, tmp_path):
    options = [*small(), "--epochs", 2, "--encoder-lr", 0.01]
    assert "seg" in train(tmp_path / "edu", *options, "--encoding", "edu", "--decoder", "top-down")
    options += ["--encoding", "biedu", "--decoder", "both", "--linear-heads"]
    assert "seg" in train(tmp_path / "run", *options)
    assert cli("export", tmp_path / "run", "-o", tmp_path / "int8")[0] == 0
    trained, exported = rstray.load(tmp_path / "run"), rstray.load(tmp_path / "int8")
    reading = trained.read(rstray.Document(text=PROSE))
    again = exported.read(reading.document, keep_edus=True)
    assert np.abs(reading.edus - again.edus).mean() < 0.03
    assert exported.build(again).has_tree


def test_export_averages_related_models_and_no_others(cli, train_segmenter, tmp_path):
    first, second, other, out = (tmp_path / name for name in ("first", "second", "other", "out"))
    train_segmenter(first, "bert", "--epochs", 1)
    train_segmenter(second, "bert", "--epochs", 2, "--head-lr", 0.01)
    assert cli("export", first, second, "-o", out)[0] == 0
    a, b, mean = (Model.load(locate(f)).network.encoder.project.bias for f in (first, second, out))
    assert not torch.allclose(a, b)
    torch.testing.assert_close(mean, (a + b) / 2)
    train_segmenter(other, "bert", "--epochs", 1, "--seed", 1)
    assert "trained one from another" in cli("export", first, other, "-o", out)[2]


def test_a_wide_encoder_s_outliers_survive_export(train_segmenter, tmp_path, monkeypatch):
    train_segmenter(tmp_path / "run", "bert", "--epochs", 1)
    model = Model.load(tmp_path / "run/model")
    layer = model.network.encoder.transformer.encoder.layer[0]
    layer.intermediate.dense.bias.data[0] = 300  # a channel that runs large, and is little used
    layer.output.dense.weight.data *= 30
    layer.output.dense.weight.data[:, 0] = 0.001
    vectors, errors = model.parser().scan(rstray.Document(text=PROSE)).vectors, {}
    for name, width in {"plain": 512, "evened": 32}.items():
        monkeypatch.setattr("rstray.models.onnx_graphs._EVENED_FROM", width)
        (tmp_path / name).mkdir()
        write_exported(model, tmp_path / name)
    readers = {name: rstray.load(tmp_path / name) for name in ("plain", "evened")}
    for name, parser in (readers | {"torch": Model.load(tmp_path / "evened").parser()}).items():
        errors[name] = np.abs(parser.scan(rstray.Document(text=PROSE)).vectors - vectors).mean()
    assert errors["torch"] < errors["evened"] < errors["plain"] / 4


def test_an_interrupted_run_resumes_to_the_same_weights(train, small, tmp_path, monkeypatch):
    options = [*small(), "--epochs", 2.5]
    train(tmp_path / "whole", *options)
    calls, loss = iter(range(4)), parsing.ParsingTask.loss

    def fragile(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return loss(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(parsing.ParsingTask, "loss", fragile)
        train(tmp_path / "broken", *options, "--save-every", 0)
    assert torch.load(tmp_path / "broken/checkpoint.pt")["progress"]["step"] == 4
    train(tmp_path / "broken", *options)
    whole, broken = (torch.load(tmp_path / run / "checkpoint.pt") for run in ("whole", "broken"))
    assert whole["progress"]["step"] == 8
    torch.testing.assert_close(whole["weights"], broken["weights"], rtol=0, atol=0)
    assert "another `seed`" in train(tmp_path / "broken", *options, "--seed", 1)


def test_a_micro_batch_shares_the_encoder_and_learns_the_same(train, small, tmp_path):
    options = [*small(), "--epochs", 2, "--batch-size", 3, "--float32", "--encoding", "biedu"]
    options += ["--dropout", 0, "--encoder-dropout", 0]
    calls = {1: 0, 3: 0}
    for size in calls:

        def count(module, *_, size=size):
            calls[size] += module.training and type(module).__name__ == "TokenEncoder"

        with torch.nn.modules.module.register_module_forward_hook(count):
            train(tmp_path / str(size), *options, "--micro-batch", size)
    apart, shared = (torch.load(tmp_path / f"{size}/checkpoint.pt")["weights"] for size in calls)
    torch.testing.assert_close(apart, shared, rtol=0, atol=1e-4)
    assert 0 < calls[3] < calls[1]


def test_where_the_hardware_has_bf16_the_encoder_trains_in_it(train, small, tmp_path, monkeypatch):
    monkeypatch.setattr("rstray.models.network.has_fast_bf16", lambda device: True)
    for name, options, wanted in [("a", [], torch.bfloat16), ("b", ["--float32"], torch.float32)]:
        kinds = set()

        def note(module, _, output, kinds=kinds):
            if type(module).__name__ == "BertIntermediate":
                kinds.add(output.dtype)

        with torch.nn.modules.module.register_module_forward_hook(note):
            assert "seg" in train(
                tmp_path / name, *small(), "--lora-rank", 2, "--epochs", 1, *options
            )
        assert kinds == {wanted}


def test_bad_settings_and_occupied_folders_are_refused(cli, train, small, tmp_path):
    assert "must be positive" in train(tmp_path / "a", "--epochs", 0)
    assert "lower --window" in train(tmp_path / "a", *small(), "--window", 500)
    assert "cannot load the encoder" in train(tmp_path / "a", "--encoder", tmp_path / "none")
    (notes := tmp_path / "a" / "notes.txt").write_text("mine")
    assert "not empty" in train(tmp_path, *small())
    assert "not a model's" in cli("export", "fast", "-o", notes.parent)[2]
    assert notes.read_text() == "mine"


def test_the_shipped_folder_also_runs_in_torch(parser):
    in_torch = Model.load(locate("fast")).parser()
    assert metrics.score([(parser(SENTENCE), in_torch(SENTENCE))])["full_fine"] == 100
    reading = parser.read(rstray.Document(text=PROSE))
    assert np.abs(in_torch.read(reading.document, keep_edus=True).edus - reading.edus).mean() < 0.1
    assert shape(in_torch.build(reading))[1][0][:5] == parser.build(reading).nodes[0][:5]


def test_without_torch_the_message_names_the_extra():
    code = "import sys; sys.modules['torch'] = None; from rstray.cli.main import main; exit(main())"
    for arguments in (["parse", "-", "--model", STORED / "trained"], ["export", "fast", "-o", "x"]):
        command = [sys.executable, "-c", code, *arguments]
        done = subprocess.run(command, input="Hi", capture_output=True, text=True)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert "train extra" in done.stderr


def test_calibration_finds_a_known_overconfidence(monkeypatch):
    outcomes = [(0.9, n < 700) for n in range(1000)] + [(0.5, n < 300) for n in range(1000)]
    monkeypatch.setattr(metrics, "confidence_outcomes", lambda _: outcomes)
    fitted = calibration.calibrated(rstray.Inventory(), []).calibration
    after = decoding.calibrate(np.array([0.9, 0.5]), fitted.slope, fitted.intercept)
    assert after == pytest.approx([0.7, 0.3], abs=0.01)


@given(documents(words=("İt rained,", "“So?”", "—", "We left.")))
def test_perturbations_keep_the_labels(parsed):
    for change in perturbation.PERTURBATIONS:
        changed = change(parsed)
        assert (changed.edus, changed.nodes) == (parsed.edus, parsed.nodes)
    assert not any(mark in perturbation.transcript(parsed).text for mark in ",.?W")


def test_passages_are_shared_evenly_and_repeatably(tmp_path):
    for name, count in {"small": 5, "large": 900, "larger": 2000}.items():
        write_lines(tmp_path / f"{name}.jsonl", [{"text": PROSE}] * count)
    sources = find_sources([str(tmp_path)]).sources
    sample = passages.sample_passages(sources, 10_000, seed=1)
    assert sample == passages.sample_passages(sources, 10_000, seed=1)
    words = sum(len(p.text.split()) for p in sample if p.id.startswith("large:"))
    assert words == pytest.approx(4800, abs=200)


@pytest.mark.ray
def test_a_student_learns_its_teacher_s_tree(cli, parser, tiny_encoder, treebank, tmp_path):
    texts = write_lines(tmp_path / "texts.jsonl", [{"text": PROSE}])
    rstray.write(parser(PROSE), dev := tmp_path / "dev.jsonl")
    arguments = ["distill", "--teacher", "fast", "--text", texts, "--train", treebank, "--dev", dev]
    arguments += ["--encoder", tiny_encoder(), "--window", 64, "--epochs", 80, "--gold-repeats", 0]
    arguments += ["--encoder-lr", 5e-3, "--head-lr", 1e-3, "--torch-only", "-o", tmp_path / "run"]
    status, printed, _ = cli(*arguments)
    assert status == 0
    assert json.loads(printed)["full_fine"] > 60
    assert Manifest.read(tmp_path / "run/model").inventory.labels == parser.labels
    assert cli(*arguments)[:2] == (0, printed)


@pytest.mark.ray
@pytest.mark.usefixtures("cluster")
def test_the_bundled_models_recipes_run_at_a_small_size(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "jobs")
    marker = rstray.Signal("dm", "dm", (Range(0, 8),), 1)
    for split in ("train", "dev"):
        rstray.write(replace(STORY, id=split), tmp_path / f"gum/{split}.jsonl")
        rstray.write(replace(STORY, signals=(marker,)), tmp_path / f"rs4/{split}.rs4")
    text = write_lines(tmp_path / "texts.jsonl", [{"text": PROSE}])
    paths = tmp_path / "gum", tmp_path / "rs4", text, text, tmp_path / "out"
    small = {"encoder": str(tiny_encoder()), "window": 24, "width": 32, "lora_layers": 0}
    import_module("models").build(*map(str, paths), **small, epochs=1.0, torch_only=True)
    parser = rstray.load(tmp_path / "out/fast", any_language=True)
    assert (parser.manifest.exported, "signals.safetensors" in parser.manifest.checksums) == (
        True,
        True,
    )
    nodes = tuple(node._replace(relation="grund") for node in STORY.nodes)
    for split in ("train", "dev"):
        rstray.write(replace(STORY, id=split, nodes=nodes), tmp_path / f"pcc/{split}.jsonl")
    small |= {"encoder_layers": 1, "teacher": str(tmp_path / "out/fast"), "epochs": 1.0}
    treebanks = [str(tmp_path / name) for name in ("gum", "pcc")]
    import_module("multilingual").build(
        treebanks, *map(str, paths[1:3]), [], str(tmp_path), **small
    )
    parser = rstray.load(tmp_path / "multilingual", corpus="pcc")
    assert (parser.languages, parser.inventory.relations) == ((), {"grund"})
    assert parser(STORY.text).has_tree

import json
import shutil
import subprocess
from collections import Counter

import numpy as np
import pytest
from support import BIN, PROSE, ROOT, document, ray_head, write_lines

import rstray
from rstray.analysis.markers import Markers
from rstray.inference.manifest import Architecture

torch = pytest.importorskip("torch")

import transformers

from rstray.training.examples.clozes import Clozes
from rstray.training.examples.pairs import Triples
from rstray.training.recipes import NextEdu, Optimisation, Pretraining
from rstray.training.sampler import Partition, Sampler
from rstray.training.tasks import dmp


def article(name, sizes):
    """Each EDU says where it is: its article, its sentence and its number."""
    places = [
        (sentence, part == size - 1) for sentence, size in enumerate(sizes) for part in range(size)
    ]
    return document([f"{name} {s} {n} x{'.' * last}" for n, (s, last) in enumerate(places)])


@pytest.mark.parametrize(
    ("strategy", "allowed"),
    [
        ("sentence", lambda same, sentences: same and sentences == 0),
        ("adjacent-sentences", lambda same, sentences: same and sentences == 1),
        ("article", lambda same, sentences: same and sentences > 0),
        ("articles", lambda same, sentences: not same),
    ],
)
def test_false_pairs_are_exactly_those_that_the_strategy_allows(strategy, allowed):
    articles = [article("a", [4, 1, 3, 2]), article("b", [1, 5]), article("c", [1])]
    triples = Triples(NextEdu(negatives=strategy, pairs=4))

    def place(edu):
        name, sentence, number, _ = edu.split()
        return name, int(sentence), int(number)

    found = set()
    for seed in range(200):
        examples = triples.draw(articles, np.random.default_rng(seed))
        assert len(examples) == triples.size(np.array([triples.count(a) for a in articles]))
        for edu, following, other in (map(place, t) for example in examples for t in example):
            assert (following[0], following[2]) == (edu[0], edu[2] + 1)
            found.add((edu, other))
    assert found == {
        (edu, other)
        for edu in (place(text) for a in articles for text in a.edu_texts[:-1])
        for other in (place(text) for a in articles for text in a.edu_texts)
        if allowed(edu[0] == other[0], abs(edu[1] - other[1]))
        and (edu[0] != other[0] or abs(edu[2] - other[2]) > 1)
    }


def test_a_mask_does_not_give_its_marker_away(tiny_encoder):
    clozes = Clozes(Markers(), 100)
    settings = Pretraining(
        corpus=[], out="", architecture=Architecture(encoder=str(tiny_encoder()), window=32)
    )
    task, seen = dmp.DmpTask(settings, len(clozes.words), [], "cpu"), []
    for marker in ("So", "Notwithstanding"):
        edus = ["Butter melts.", f'"{marker} we left', "as a result", "as planned."]
        [cloze] = clozes.draw([document(edus)], None)
        assert (cloze.edus, [clozes.words[w] for w in cloze.words]) == (
            [1, 2],
            [marker.lower(), "as"],
        )
        tokens = task.masked(cloze)
        seen.append((tokens.ids.tolist(), tokens.shapes.tolist()))
    assert seen[0] == seen[1]
    assert seen[0][0].count(3) == 2


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("nep", ["--pairs", 20, "--epochs", 18]),
        ("dmp", ["--epochs", 8]),
        ("dmp", ["--epochs", 8, "--encoding", "biedu", "--random-words"]),
    ],
)
def test_pretraining_learns_and_leaves_an_ordinary_encoder(
    cli, small, articles, tmp_path, task, options
):
    command = ["pretrain", task, "--corpus", articles, *small(), "--window", 60, "-o", tmp_path]
    status, printed, _ = cli(
        *command, *options, "--encoder-lr", 3e-3, "--head-lr", 3e-3, "--dropout", 0
    )
    scores = json.loads(printed)
    assert (status, scores["accuracy"] > scores["majority"] + 15) == (0, True)
    before, after = (
        transformers.AutoModel.from_pretrained(path) for path in (small()[1], tmp_path)
    )
    assert not torch.equal(*(m.encoder.layer[0].output.dense.weight for m in (before, after)))
    assert transformers.AutoTokenizer.from_pretrained(tmp_path).mask_token == "<mask>"
    other = "dmp" if task == "nep" else "nep"
    assert "holds a run with another" in cli("pretrain", other, *command[2:])[2]


def test_own_markers_and_bad_corpora(cli, small, articles, tmp_path):
    def pretrain(corpus, *options):
        return cli(
            "pretrain", "dmp", "--corpus", corpus, *small(), "-o", tmp_path / "run", *options
        )

    assert "is empty" in pretrain(write_lines(tmp_path / "empty.jsonl", [{"text": " "}]))[2]
    assert "rstray corpus" in pretrain(write_lines(tmp_path / "raw.jsonl", [{"text": PROSE}]))[2]
    (markers := tmp_path / "markers.txt").write_text("obwohl\n")
    assert "too few articles" in pretrain(articles, "--markers", markers)[2]
    markers.write_bytes("\ufeffBecause\r\n\r\nif  the\r\n".encode())
    assert pretrain(articles, "--markers", markers)[0] == 0
    assert json.loads((tmp_path / "run/settings.json").read_text())["phrases"] == [
        "because",
        "if the",
    ]


def test_a_run_is_not_reused_once_its_encoder_is_made_anew(cli, small, articles, tmp_path):
    command = ["pretrain", "dmp", "--corpus", articles, *small()]
    for seed, status in [(0, 0), (1, 2)]:
        shutil.rmtree(first := tmp_path / "first", ignore_errors=True)
        assert cli(*command, "--seed", seed, "-o", first)[0] == 0
        assert cli(*command, "--encoder", first, "-o", tmp_path / "second")[0] == status


def steps(sampler, first, rank, workers):
    own = (each for draw in sampler.draws(first) for each in sampler.shares(draw, workers)[rank])
    return sampler.steps(first, rank, workers, own)


def test_workers_share_out_the_batches_of_one_process():
    partitions = [
        Partition.of([f"{name}{n}" for n in range(size)])
        for name, size in zip("abc", (7, 0, 12), strict=True)
    ]
    sampler = Sampler(partitions, Optimisation(epochs=2.5, batch_size=5))
    alone = list(steps(sampler, 0, 0, 1))
    assert [step.size for step in alone] == [5, 5, 5, 4] * 2 + [5, 5]
    assert set(Counter(e for step in alone[:8] for _, e in step.examples).values()) == {2}
    for first in (0, 3, 5):
        shared = zip(*(steps(sampler, first, rank, 3) for rank in range(3)), strict=True)
        assert [sorted(e for own in step for e in own.examples) for step in shared] == [
            step.examples for step in alone[first:]
        ]


DIS = """( Root (span 1 3)
  ( Nucleus (span 1 2) (rel2par span)
    ( Satellite (leaf 1) (rel2par attribution-n) (text _!The harbour master said_!) )
    ( Nucleus (leaf 2) (rel2par span) (text _!ferry %d would not sail. <P>_!) )
  )
  ( Satellite (leaf 3) (rel2par Comment-Topic) (text _!Nobody was surprised._!) )
)
"""


@pytest.fixture
def rst_dt(tmp_path):
    for number in range(4):
        (folder := tmp_path / "rst-dt" / ("TRAINING" if number else "TEST")).mkdir(
            parents=True, exist_ok=True
        )
        (folder / f"wsj_060{number}.out.dis").write_text(DIS % number)
        (folder / f"wsj_060{number}.out").write_text("The text, which is not read.")
    return tmp_path / "rst-dt"


def test_the_paper_s_preset_on_rst_dt_s_layout(cli, small, rst_dt, tmp_path):
    command = [
        "train",
        "parser",
        "--preset",
        "paper",
        "--train",
        rst_dt,
        "--torch-only",
        "-o",
        (run := tmp_path / "run"),
    ]
    assert cli(*command, "--encoder", small("xlnet")[1], "--encoder-lr", 1e-3)[0] == 0
    manifest = rstray.load(run).manifest
    assert manifest.inventory.labels == (("NS", "topic_comment"), ("SN", "attribution"))
    assert (manifest.paragraphs, manifest.architecture.linear_heads, manifest.decoding.samples) == (
        True,
        True,
        1,
    )
    _, printed, _ = cli(
        "evaluate", rst_dt, "--rst-dt", "--split", "test", "--model", run, "--keep-edus", "--json"
    )
    assert (json.loads(printed)["documents"], json.loads(printed)["full"]) == (1, 100)
    assert cli(*command[:-1], tmp_path / "flat", *small(), "--epochs", 1, "--no-paragraphs")[0] == 0
    assert not rstray.load(tmp_path / "flat").manifest.paragraphs


def test_the_pipeline_refuses_bad_settings_before_any_work(cli, rst_dt, tmp_path):
    command = [
        "pipeline",
        "--preset",
        "paper",
        "--dump",
        "none",
        "--treebank",
        rst_dt,
        "-o",
        tmp_path / "out",
    ]
    assert "must be positive" in cli(*command, "--set", "parser.epochs=0")[2]
    assert "one of segmenter, corpus" in cli(*command, "--set", "epochs=2")[2]
    with pytest.raises(SystemExit, match="2"):
        cli(*command, "--set", "dmp.epocs=2")
    assert not (tmp_path / "out").exists()


@pytest.mark.ray
def test_the_pipeline_as_a_ray_job(cli, small, treebank, tmp_path):
    dump = write_lines(tmp_path / "dump.jsonl", [{"text": PROSE}] * 6)
    command = ["--preset", "smoke", "--dump", dump, "--treebank", treebank, "--workers", 1]
    command += ["-o", tmp_path / "out", f"--set=nep.encoder={small()[1]}"]
    command += [f"--set={stage}.window=32" for stage in ("nep", "dmp", "parser")]
    with ray_head(tmp_path) as (url, environment):
        submit = [BIN / "ray", "job", "submit", "--address", url, "--working-dir", ROOT / "jobs"]
        words = map(str, [*submit, "--", "python", "pipeline.py", *command])
        done = subprocess.run(list(words), env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    parser = rstray.load(tmp_path / "out/model")
    assert (parser.manifest.exported, parser(PROSE).has_tree) == (True, True)
    assert parser.manifest.architecture.encoder == str(tmp_path / "out/dmp")

    def stamps():
        return [path.stat().st_mtime_ns for path in (tmp_path / "out").rglob("*.safetensors")]

    before = stamps()
    assert (cli("pipeline", *command)[0], stamps()) == (0, before)

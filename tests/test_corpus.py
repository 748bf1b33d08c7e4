"""Checks against the public data sets, which are not part of the project."""

import json
import subprocess
import sys
from itertools import islice

import pytest
from support import read_as, records, render

import rstray
from rstray import Failure
from rstray.analysis import metrics
from rstray.formats.reading import Reader
from rstray.formats.sources import all_sources
from rstray.formats.treebanks import rsd
from rstray.inference.language import foreign_language

pytestmark = pytest.mark.corpus


def read_all(folder):
    return list(Reader(annotated=True).read(all_sources([str(folder)], annotated=True)))


@pytest.fixture(scope="module")
def dev(data, parser):
    gold = list(rstray.read(data / "gum/dev.jsonl"))
    return list(zip(gold, parser.pipe(gold), strict=True))


def test_the_shipped_model_scores_what_its_manifest_says(dev, parser):
    scores = metrics.score(dev)
    assert scores == pytest.approx(parser.manifest.scores["dev"], abs=1.0)  # CPUs round unalike
    assert scores["full_fine"] >= 39
    assert scores["seg"] >= 94
    assert metrics.calibration_error(metrics.confidence_outcomes(dev)) < 0.06


def test_evaluate_agrees_with_the_reference_scorer(cli, data, dev, tmp_path):
    if not (scorer := data.parent / "tools/score.py").exists():
        pytest.skip("the reference scorer is not beside the data")
    gold, predicted = data / "gum/dev.jsonl", tmp_path / "predicted.jsonl"
    rstray.write([parsed for _, parsed in dev[1:]], predicted)
    theirs = json.loads(subprocess.check_output([sys.executable, scorer, gold, predicted]))
    [ours] = records(cli("evaluate", gold, "--predicted", predicted, "--json")[1])
    assert ours.items() >= theirs.items()


def test_gum_s_three_formats_hold_the_same_trees(data):
    versions = [read_all(data / "gum" / format) for format in ("rs4", "dis", "rsd")]
    assert len(versions[0]) == 237
    for source, bracketed, dependent in zip(*versions, strict=True):
        assert source.nodes == bracketed.nodes == dependent.nodes
        published = (data / f"gum/rsd/{source.id}.rsd").read_text(encoding="utf-8")
        ours, theirs = (
            [line.split("\t")[6:8] for line in text.splitlines() if line]
            for text in (rsd.write(source), published)
        )
        assert ours == theirs


def test_every_treebank_file_reads_and_round_trips_or_names_its_defect(data):
    items = read_all(data / "treebanks")
    assert len(items) > 1000
    for item in items:
        if isinstance(item, Failure):
            assert "spch007_rst_Lithuania.rs3: group" in str(item)
            assert "2 nuclei" in item.reason
        else:
            assert read_as("rs3", render(item, "rs3"), item.id) == item


def test_an_independent_reader_finds_our_spans_in_our_rs3(dev, tmp_path):
    reader = pytest.importorskip("dipo.rst.data.reader")
    for _, parsed in dev:
        rstray.write(parsed, path := tmp_path / "tree.rs3")
        spans = reader.read_rst_file(str(path)).spans()
        theirs = {(left[0], right[0], right[-1] + 1, n, r) for (left, right), n, r in spans}
        assert theirs == {node[:5] for node in parsed.nodes}


def test_disrpt_files_are_written_back_as_they_were(cli, data):
    for path in sorted(data.glob("disrpt/*/*_dev.*")):
        ours, theirs = (
            [
                line.split("\t")[1:9] + ["BeginSeg" in line]
                for line in text.split("\n")
                if "\t" in line
            ]
            for text in (cli("convert", path, "--to", path.suffix[1:])[1], path.read_text("utf-8"))
        )
        assert ours == theirs, path


def test_english_is_never_refused_and_other_languages_are(data):
    for path in [*data.glob("unlabelled/*"), data / "wikipedia/articles/enwiki-00.jsonl.gz"]:
        for document in islice(rstray.read(path), 300):
            assert foreign_language(document.text, ["en"]) is None
    parts = (p for gold in rstray.read(data / "gum/train.jsonl") for p in gold.text.split("\n\n"))
    # One paragraph is a quotation in French.
    assert [code for part in parts if (code := foreign_language(part, ["en"]))] == ["fr"]
    for path in data.glob("disrpt/*/*_dev.tok"):
        refused = [bool(foreign_language(d.text, ["en"])) for d in rstray.read(path)]
        assert refused == [not path.name.startswith("eng")] * len(refused), path

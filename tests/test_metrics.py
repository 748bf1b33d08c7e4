import json

import pytest
from support import STORY, document

import rstray
from rstray.analysis import metrics
from rstray.core.inventory import coarse

GOLD = document(
    ["a", "b", "c", "d"],
    (0, 2, 4, "NS", "causal-cause"),
    (0, 1, 2, "NN", "y"),
    (2, 3, 4, "SN", "z"),
)


def test_scores_worked_out_by_hand():
    # Two of three boundaries. Of two nodes, the root has the wrong fine relation.
    predicted = document(["a", "b", "c d"], (0, 2, 3, "NS", "causal-result"), (0, 1, 2, "NS", "y"))
    assert metrics.score([(GOLD, predicted)]) == {
        "seg": 80.0,
        "span": 80.0,
        "nuclearity": 40.0,
        "relation": 80.0,
        "full": 40.0,
        "relation_fine": 40.0,
        "full_fine": 0.0,
    }


def test_a_hyphen_alone_makes_no_class():
    pairs = [("non-volitional-cause", "non-volitional-result"), ("topic-shift", "topic-comment")]
    for names in pairs:
        gold, predicted = (document(["a", "b"], (0, 1, 2, "NS", name)) for name in names)
        assert metrics.score([(gold, predicted)])["relation"] == 0
        assert len(gold.find(names[0])) == 1
    assert coarse("evaluation-n") == "evaluation"


def test_a_missing_prediction_costs_recall():
    assert metrics.score([(GOLD, GOLD), (GOLD, None)])["full"] == 66.7


def test_other_texts_are_not_compared():
    with pytest.raises(rstray.UsageError, match="differ"):
        metrics.score([(GOLD, STORY)])


def test_calibration_error():
    outcomes = [(0.9, True), (0.9, False), (0.25, False), (0.25, False)]
    assert metrics.calibration_error(outcomes) == 0.325


def test_evaluate_scores_files_and_models(cli, tmp_path):
    rstray.write(STORY, gold := tmp_path / "story.dis")
    rstray.write(STORY, predicted := tmp_path / "predicted.jsonl")
    report = json.loads(
        cli("evaluate", gold, "--predicted", predicted, "--json", "--by", "relation")[1]
    )
    assert report["full_fine"] == 100
    assert report["by_relation"]["joint-sequence"] == {"nodes": 2, "full_fine": 100}
    assert (
        json.loads(cli("evaluate", gold, "--model", "fast", "--keep-edus", "--json")[1])["seg"]
        == 100
    )
    assert "Nuclearity" in cli("evaluate", gold)[1]

"""Scoring predictions, a rule or a model against a treebank."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from rstray.analysis import agreement, baselines, breakdowns, metrics, signal_scores, significance
from rstray.core.errors import UsageError
from rstray.core.record import Failure
from rstray.document import Document
from rstray.formats.treebanks.splits import read_treebank, select
from rstray.inference.runtime import Runtime
from rstray.settings import setting


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    gold: str
    split: str | None = None
    rst_dt: bool = False
    # What is scored: a file of predictions, else a rule, else the model.
    predicted: str | None = None
    baseline: str | None = None
    runtime: Runtime = Runtime()
    keep_edus: bool = False
    by: Sequence[str] = ()
    confusion: bool = setting(False, "add the matrix of which relation is taken for which")
    disagreements: bool = setting(False, "list each cut, span and label that differs")
    # A second system, to test the difference from.
    against: str | None = None
    against_model: str | None = None


@dataclass(frozen=True)
class Outcome:
    report: dict[str, Any]
    trees: bool  # whether the gold documents have any
    complete: bool  # whether each has a prediction


def evaluate(job: Evaluation, say: Callable[[str], None] = lambda _: None) -> Outcome:
    gold = select(read_treebank([job.gold], rst_dt=job.rst_dt), job.split)
    if not gold:
        raise UsageError(f"{job.gold} has no annotated documents")
    trees = any(document.nodes for document in gold)

    def parse(model: str) -> list[Document | None]:
        from rstray.loading import load  # scoring files needs no NumPy

        parser = load(**vars(replace(job.runtime, model=model)))
        tree = trees and parser.manifest.parses
        results = list(parser.attempt(gold, tree=tree, keep_edus=job.keep_edus))
        for result in results:
            if isinstance(result, Failure):
                say(f"rstray: {result}")
        return [None if isinstance(result, Failure) else result for result in results]

    def predict(file: str | None, model: str) -> list[metrics.Pair]:
        found = _stored(gold, file) if file else parse(model)
        if missing := found.count(None):
            say(f"{missing} of {len(gold)} documents have no prediction, and count as wrong")
        return list(zip(gold, found, strict=True))

    pairs: list[metrics.Pair]
    if job.baseline:
        pairs = [(document, baselines.baseline(document, job.baseline)) for document in gold]
    else:
        pairs = predict(job.predicted, job.runtime.model)
    report: dict[str, Any] = metrics.score(pairs)
    if (sentences := metrics.sentence_score(pairs)) is not None:
        report["sentences"] = sentences
    if outcomes := metrics.confidence_outcomes(pairs):
        report["calibration_error"] = metrics.calibration_error(outcomes)
    report["documents"] = len(gold)
    if signals := signal_scores.score(pairs):
        report["signals"] = signals
    report["kappa"] = agreement.kappas(pairs)
    if job.confusion:
        report["confusion"] = agreement.confusion(pairs)
    if job.disagreements:
        report["disagreements"] = agreement.disagreements(pairs)
    for name in job.by:
        report[f"by_{name}"] = breakdowns.breakdown(pairs, name)
    others = []
    if job.against or job.against_model:
        others = predict(job.against, job.against_model or "")
        report["against"] = significance.compare(pairs, others)
    return Outcome(report, trees, all(found for _, found in [*pairs, *others]))


def _stored(gold: list[Document], location: str) -> list[Document | None]:
    stored = select(read_treebank([location]), None)
    if len(gold) == len(stored) == 1:  # two annotators' files, whatever their names
        return [stored[0]]
    for documents in (gold, stored):
        for id, count in Counter(document.id for document in documents).most_common(1):
            if count > 1:
                raise UsageError(f"the id {id!r} is used {count} times, so it cannot be matched")
    by_id = {document.id: document for document in stored}
    return [by_id.get(document.id) for document in gold]

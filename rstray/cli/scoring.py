"""`evaluate`: score predictions, or a model, against a treebank."""

import json
from argparse import Namespace
from collections import Counter
from dataclasses import replace
from typing import Any

from rstray.cli import options
from rstray.core import analysis, metrics
from rstray.core.document import Document, Failure
from rstray.core.drawing import printable
from rstray.core.errors import UsageError
from rstray.core.runtime import Runtime
from rstray.formats.treebanks import read_treebank, select


def register(commands: Any) -> None:
    parser = options.command(commands, "evaluate", evaluate)
    parser.add_argument("gold", metavar="GOLD", help="a treebank: file, folder or s3:// URI")
    parser.add_argument("--split", choices=("train", "dev", "test"), help="only this part of GOLD")
    parser.add_argument("--predicted", metavar="FILE", help="score these, and run no model")
    parser.add_argument("--baseline", choices=analysis.BASELINES, help="score a segmenting rule")
    options.add_settings(parser, Runtime)
    options.add_keep_edus(parser)
    parser.add_argument("--rst-dt", action="store_true", help="GOLD is RST-DT: use its 18 classes")
    parser.add_argument(
        "--by",
        action="append",
        default=[],
        metavar="NAME",
        help="also score by relation, length, markers, or one of GOLD's columns, such as genre",
    )
    other = parser.add_mutually_exclusive_group()
    other.add_argument("--against", metavar="FILE", help="test the difference from these")
    other.add_argument("--against-model", metavar="NAME", help="or from this model's")
    parser.add_argument("--json", action="store_true", help="print JSON")


def evaluate(arguments: Namespace) -> int:
    """Score segmentation F1 and original Parseval against gold trees."""
    systems = [arguments.predicted, arguments.baseline, arguments.model]
    if sum(map(bool, systems)) > 1:
        raise UsageError("give only one of --predicted, --baseline and --model")
    if arguments.keep_edus and any(systems[:2]) and not arguments.against_model:
        raise UsageError("no model runs: leave out --keep-edus")
    gold = select(read_treebank([arguments.gold], rst_dt=arguments.rst_dt), arguments.split)
    if not gold:
        raise UsageError(f"{arguments.gold} has no annotated documents")
    runtime = options.get_settings(arguments, Runtime)

    def predict(file: str | None, model: str) -> list[metrics.Pair]:
        found = (
            _stored(gold, file) if file else _run(gold, replace(runtime, model=model), arguments)
        )
        if missing := found.count(None):
            options.say(
                f"{missing} of {len(gold)} documents have no prediction, and count as wrong"
            )
        return list(zip(gold, found, strict=True))

    pairs: list[metrics.Pair]
    if arguments.baseline:
        pairs = [(document, analysis.baseline(document, arguments.baseline)) for document in gold]
    else:
        pairs = predict(arguments.predicted, runtime.model)
    report: dict[str, Any] = metrics.score(pairs)
    if outcomes := metrics.confidence_outcomes(pairs):
        report["calibration_error"] = metrics.calibration_error(outcomes)
    report["documents"] = len(gold)
    for name in arguments.by:
        report[f"by_{name}"] = analysis.breakdown(pairs, name)
    others = []
    if arguments.against or arguments.against_model:
        others = predict(arguments.against, arguments.against_model)
        report["against"] = analysis.compare(pairs, others)
    trees = any(document.nodes for document in gold)
    print(json.dumps(report) if arguments.json else _table(report, trees=trees))
    return int(any(found is None for _, found in [*pairs, *others]))


def _stored(gold: list[Document], location: str) -> list[Document | None]:
    stored = select(read_treebank([location]), None)
    for documents in (gold, stored):
        for id, count in Counter(document.id for document in documents).most_common(1):
            if count > 1:
                raise UsageError(f"the id {id!r} is used {count} times, so it cannot be matched")
    by_id = {document.id: document for document in stored}
    return [by_id.get(document.id) for document in gold]


def _run(gold: list[Document], runtime: Runtime, arguments: Namespace) -> list[Document | None]:
    from rstray.loading import load

    parser = load(**vars(runtime))
    tree = bool(parser.labels) and any(document.nodes for document in gold)
    results = list(parser.attempt(gold, tree=tree, keep_edus=arguments.keep_edus))
    for result in results:
        if isinstance(result, Failure):
            options.say(f"rstray: {result}")
    return [None if isinstance(result, Failure) else result for result in results]


def _table(report: dict[str, Any], *, trees: bool) -> str:
    lines = [
        f"Documents            {report['documents']:5}",
        f"Segmentation F1      {report['seg']:5.1f}",
    ]
    for name in ("span", "nuclearity", "relation", "full") if trees else ():
        fine = report.get(f"{name}_fine")
        both = "" if fine is None else f" coarse {fine:5.1f} fine"
        lines.append(f"{name.title():21}{report[name]:5.1f}{both}")
    if "calibration_error" in report:
        lines.append(f"Calibration error    {report['calibration_error']:5.3f}")
    for key, rows in report.items():
        if isinstance(rows, dict) and rows:
            columns = list(next(iter(rows.values())))
            lines += [
                "",
                f"{key.removeprefix('by_'):26}" + "".join(f"{name:>14}" for name in columns),
            ]
            lines += [
                f"{printable(name):26}" + "".join(f"{value:14}" for value in row.values())
                for name, row in rows.items()
            ]
    return "\n".join(lines)

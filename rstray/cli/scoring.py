"""`evaluate`: score predictions, or a model, against a treebank."""

import json
from argparse import Namespace
from collections import Counter
from typing import Any

from rstray.cli import options
from rstray.core import metrics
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
    options.add_settings(parser, Runtime)
    options.add_keep_edus(parser)
    parser.add_argument(
        "--by",
        action="append",
        default=[],
        metavar="NAME",
        help="also score each relation (--by relation), or each value of a column, such as genre",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def evaluate(arguments: Namespace) -> int:
    """Score segmentation F1 and original Parseval against gold trees."""
    if arguments.predicted and (arguments.model or arguments.keep_edus):
        raise UsageError("--predicted runs no model: leave out --model and --keep-edus")
    gold = select(read_treebank([arguments.gold]), arguments.split)
    if not gold:
        raise UsageError(f"{arguments.gold} has no annotated documents")
    predicted = _stored(gold, arguments.predicted) if arguments.predicted else _run(gold, arguments)
    pairs = list(zip(gold, predicted, strict=True))
    if missing := predicted.count(None):
        options.say(f"{missing} of {len(gold)} documents have no prediction, and count as wrong")
    report: dict[str, Any] = metrics.score(pairs)
    if outcomes := metrics.confidence_outcomes(pairs):
        report["calibration_error"] = metrics.calibration_error(outcomes)
    report["documents"] = len(gold)
    for name in arguments.by:
        report[f"by_{name}"] = metrics.breakdown(pairs, name)
    print(json.dumps(report) if arguments.json else _table(report))
    return 1 if missing else 0


def _stored(gold: list[Document], location: str) -> list[Document | None]:
    stored = select(read_treebank([location]), None)
    for documents in (gold, stored):
        for id, count in Counter(document.id for document in documents).most_common(1):
            if count > 1:
                raise UsageError(f"the id {id!r} is used {count} times, so it cannot be matched")
    by_id = {document.id: document for document in stored}
    return [by_id.get(document.id) for document in gold]


def _run(gold: list[Document], arguments: Namespace) -> list[Document | None]:
    from rstray.loading import load

    parser = load(**vars(options.get_settings(arguments, Runtime)))
    results = list(parser.attempt(gold, keep_edus=arguments.keep_edus))
    for result in results:
        if isinstance(result, Failure):
            options.say(f"rstray: {result}")
    return [None if isinstance(result, Failure) else result for result in results]


def _table(report: dict[str, Any]) -> str:
    lines = [
        f"Documents            {report['documents']:5}",
        f"Segmentation F1      {report['seg']:5.1f}",
        f"Span                 {report['span']:5.1f}",
        f"Nuclearity           {report['nuclearity']:5.1f}",
    ]
    for name in ("relation", "full"):
        lines.append(
            f"{name.title():21}{report[name]:5.1f} coarse {report[f'{name}_fine']:5.1f} fine"
        )
    if "calibration_error" in report:
        lines.append(f"Calibration error    {report['calibration_error']:5.3f}")
    for key, rows in report.items():
        if key.startswith("by_") and rows:
            columns = list(next(iter(rows.values())))
            lines += ["", f"{key[3:]:26}" + "".join(f"{name:>14}" for name in columns)]
            lines += [
                f"{printable(name):26}" + "".join(f"{value:14}" for value in row.values())
                for name, row in rows.items()
            ]
    return "\n".join(lines)

"""`evaluate`: score predictions, or a model, against a treebank."""

import json
from argparse import Namespace
from typing import Any

from rstray.analysis import baselines
from rstray.cli import options
from rstray.core.errors import UsageError
from rstray.operations import evaluation
from rstray.operations.evaluation import Evaluation
from rstray.viewer.drawing import printable


def register(commands: Any) -> None:
    parser = options.command(commands, "evaluate", evaluate)
    parser.add_argument("gold", metavar="GOLD", help="a treebank: file, folder or s3:// URI")
    parser.add_argument("--split", choices=("train", "dev", "test"), help="only this part of GOLD")
    parser.add_argument("--predicted", metavar="FILE", help="score these, and run no model")
    parser.add_argument("--baseline", choices=baselines.BASELINES, help="score a segmenting rule")
    options.add_settings(parser, Evaluation(gold=""))
    options.add_keep_edus(parser)
    parser.add_argument("--rst-dt", action="store_true", help="GOLD is RST-DT: use its 18 classes")
    parser.add_argument(
        "--by",
        action="append",
        default=[],
        metavar="NAME",
        help="also score by id, relation, length, markers, or one of GOLD's columns, such as genre",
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
    job = options.filled(Evaluation(gold=arguments.gold), arguments)
    outcome = evaluation.evaluate(job, options.say)
    report = outcome.report
    print(json.dumps(report) if arguments.json else _table(report, trees=outcome.trees))
    return 0 if outcome.complete else 1


def _table(report: dict[str, Any], *, trees: bool) -> str:
    lines = [
        f"Documents            {report['documents']:5}",
        f"Segmentation F1      {report['seg']:5.1f}",
    ]
    if "sentences" in report:
        lines.append(f"Sentences F1         {report['sentences']:5.1f}")
    for name in ("span", "nuclearity", "relation", "full") if trees else ():
        fine = report.get(f"{name}_fine")
        both = "" if fine is None else f" coarse {fine:5.1f} fine"
        lines.append(f"{name.title():21}{report[name]:5.1f}{both}")
    if "calibration_error" in report:
        lines.append(f"Calibration error    {report['calibration_error']:5.3f}")
    for name, kappa in report["kappa"].items():
        if kappa is not None:
            lines.append(f"Kappa, {name:14}{kappa:5.3f}")
    for key, rows in report.items():
        if key.startswith(("by_", "against", "signals")) and rows:
            columns = list(next(iter(rows.values())))
            lines += [
                "",
                f"{key.removeprefix('by_'):26}" + "".join(f"{name:>14}" for name in columns),
            ]
            lines += [
                f"{printable(name):26}" + "".join(f"{value:14}" for value in row.values())
                for name, row in rows.items()
            ]
    lines += _matrix(report.get("confusion", {}))
    for found in report.get("disagreements", ()):
        sides = f"{found['gold'] or 'none'} / {found['predicted'] or 'none'}"
        lines += ["", printable(f"{found['id']}, {found['kind']}: {sides}")]
        lines.append(f"  {printable(found['text'])}")
    return "\n".join(lines)


def _matrix(counts: dict[str, dict[str, int]]) -> list[str]:
    """Gold relations are the rows. The columns go by the rows' numbers."""
    width = 2 + len(str(max((n for row in counts.values() for n in row.values()), default=0)))
    numbers = "".join(f"{number:{width}}" for number in range(1, len(counts) + 1))
    lines = ["", f"{'gold, by predicted':30}{numbers}"] if counts else []
    for number, (name, row) in enumerate(counts.items(), 1):
        cells = "".join(f"{count or '.':>{width}}" for count in row.values())
        lines.append(f"{number:2} {printable(name):27}{cells}")
    return lines

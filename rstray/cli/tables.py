"""`table` and `stats`."""

import json
import sys
from argparse import Namespace
from dataclasses import replace
from typing import Any

from rstray.cli import options
from rstray.cli.documents import exit_status, progress
from rstray.core.errors import UsageError
from rstray.formats.reading import Reader
from rstray.operations import tables
from rstray.operations.tables import TABLE_FORMATS, Statistics, Tabulation
from rstray.settings import leaves
from rstray.viewer.drawing import printable


def register(commands: Any) -> None:
    shown_elsewhere = [field.name for field, _ in leaves(Reader())]
    parser = options.command(commands, "table", table)
    options.add_inputs(parser)
    parser.add_argument("-o", "--out", help="file or s3:// URI (default: standard output)")
    parser.add_argument("--to", choices=TABLE_FORMATS, help="default: by OUT's suffix; else csv")
    omit = [*shown_elsewhere, "summary", "dependencies"]
    options.add_settings(parser, Tabulation(inputs=()), omit=omit)

    parser = options.command(commands, "stats", stats)
    options.add_inputs(parser)
    options.add_settings(parser, Statistics(inputs=()), omit=shown_elsewhere)
    parser.add_argument("--json", action="store_true", help="print JSON")


def table(arguments: Namespace) -> int:
    """Write a flat row for each document, relation, EDU or chunk. Raw text is parsed first."""
    job = options.filled(Tabulation(inputs=()), arguments)
    job = replace(job, out=None if job.out == "-" else job.out)
    if (terminal := not job.out and sys.stdout.isatty()) and job.to == "parquet":
        raise UsageError("parquet is binary: give -o FILE")
    with progress(shown=sys.stderr.isatty() and not terminal) as report:
        counts = tables.table(job, options.say, report)
    return exit_status(counts)


def stats(arguments: Namespace) -> int:
    """Count relations for every 1,000 EDUs, and compare groups. Raw text is parsed first."""
    job = options.filled(Statistics(inputs=()), arguments)
    with progress(shown=sys.stderr.isatty()) as report:
        found, counts = tables.stats(job, options.say, report)
    print(json.dumps(found) if arguments.json else _spell(found))
    return exit_status(counts)


def _spell(found: dict[str, Any]) -> str:
    lines = []
    for label, group in found["groups"].items():
        lines.append(
            f"{printable(label)}: {group['documents']:,} documents, {group['edus']:,} EDUs"
        )
        lines.append(f"  {'relation':28}{'count':>9}{'per 1,000':>11}  95% interval")
        for name, own in group["relations"].items():
            interval = "" if own["low"] is None else f"  {own['low']:.1f} to {own['high']:.1f}"
            lines.append(f"  {printable(name):28}{own['count']:9,}{own['rate']:11.1f}{interval}")
        lines.append("")
    if len(found["groups"]) > 1:
        lines.append("Differences from the other groups, among those of 5 documents or more:")
        lines += list(map(_difference, found["differences"])) or ["  none stands out"]
    return "\n".join(lines).rstrip()


def _difference(found: dict[str, Any]) -> str:
    group, relation, rate, others, p = found.values()
    claim = f"{group} has {'more' if rate > others else 'less'} {relation}"
    return f"  {printable(claim)}: {rate} against {others} (p = {p:g})"

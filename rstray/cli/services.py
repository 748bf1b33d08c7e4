"""`bulk`, `corpus` and `serve`, which run on Ray."""

import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rstray import storage
from rstray.cli import options
from rstray.distributed.job import BULK_FORMATS, Job, Sampling
from rstray.distributed.serving.service import Service
from rstray.formats.bulk_folder import FAILED
from rstray.formats.reading import Reader
from rstray.settings import leaves
from rstray.views import Views

if TYPE_CHECKING:
    from rstray.distributed.bulk import Progress, Report

_JOB = Job(inputs=(), out="")
_BULK_ONLY = ("rows", "skip_done_ids")
_LOG_EVERY_SECONDS = 10


def register(commands: Any) -> None:
    parser = _job_command(commands, "bulk", bulk)
    options.add_keep_edus(parser)
    parser.add_argument("--segment-only", action="store_true", help="find EDUs; build no trees")
    options.add_settings(parser, Views())
    others = [field.name for field, _ in leaves(_JOB) if field.name not in _BULK_ONLY]
    options.add_settings(parser, _JOB, omit=others)
    options.add_settings(_job_command(commands, "corpus", corpus), Sampling())

    parser = options.command(commands, "serve", serve)
    for flag, rights in {"--allow": "read and write", "--allow-read": "only read"}.items():
        help = f"let requests {rights} under this prefix (default: none)"
        parser.add_argument(flag, action="append", metavar="s3://BUCKET/PREFIX", help=help)
    help = "let requests choose this model too"
    parser.add_argument("--also-model", action="append", metavar="NAME", help=help)
    options.add_settings(parser, Service())


def _job_command(commands: Any, name: str, run: Callable[[Namespace], int]) -> ArgumentParser:
    parser = options.command(commands, name, run)
    options.add_inputs(parser)
    parser.add_argument("-o", "--out", required=True, help="folder or s3:// prefix for the parts")
    parser.add_argument("--to", choices=BULK_FORMATS, help=f"default: {BULK_FORMATS[0]}")
    shown_elsewhere = [field.name for group in (Reader(), Views()) for field, _ in leaves(group)]
    options.add_settings(parser, _JOB, omit=[*shown_elsewhere, *_BULK_ONLY])
    return parser


def serve(arguments: Namespace) -> int:
    """Parse over HTTP on Ray Serve, with a page that draws the tree."""
    from rstray.distributed.serving.deployments import run

    run(options.filled(Service(), arguments), options.say)
    return 0


def bulk(arguments: Namespace) -> int:
    """Parse many documents on Ray Data, into part files. The same command resumes."""
    from rstray.distributed.bulk import run

    job = options.filled(_JOB, arguments)
    with progress_display() as report:
        result = run(job, report)
    return _sum_up(result, job)


def corpus(arguments: Namespace) -> int:
    """Sample, clean and segment the articles of Wikipedia dumps or of JSON Lines files."""
    from rstray.distributed.data.corpus import build

    job = options.filled(_JOB, arguments)
    with progress_display() as report:
        result = build(job, options.filled(Sampling(), arguments), report)
    return _sum_up(result, job)


@contextmanager
def progress_display() -> Iterator["Report"]:
    """A bar on a terminal. A job's log gets whole lines."""
    from tqdm import tqdm

    bar, logged = None, float("-inf")

    def show(progress: "Progress") -> None:
        nonlocal bar, logged
        done = progress.parsed + progress.failed
        if sys.stderr.isatty():
            if bar is None:
                bar = tqdm(total=progress.total, initial=done, unit=" documents", leave=False)
            bar.update(done - bar.n)
        elif time.monotonic() - logged > _LOG_EVERY_SECONDS:
            logged = time.monotonic()
            options.say(f"{done:,} of {progress.total:,} documents done")

    try:
        yield show
    finally:
        if bar is not None:
            bar.close()


def _sum_up(result: "Progress", job: Job) -> int:
    """The exit status speaks only of the work that this run took up."""
    out = storage.absolute(job.out)
    fate = "skipped" if job.skip_done_ids else "parsed again (--skip-done-ids skips them)"
    if result.skipped_files:
        options.say(f"left out {result.skipped_files:,} file(s) of other formats")
    options.say(
        f"{result.parsed:,} documents in {out}, {result.failed:,} failed"
        + (f" (reasons in {storage.join(out, FAILED)})" if result.failed else "")
        + (f"; {result.kept:,} were done already" if result.kept else "")
        + (f"; {result.repeated_ids:,} repeated ids were {fate}" if result.repeated_ids else "")
        + f"; {result.words:,} words in {result.seconds:.0f} s"
    )
    return 1 if result.newly_failed else 0

"""`bulk`, `corpus` and `serve`, which run on Ray."""

import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any

from rstray import storage
from rstray.cli import options
from rstray.core.runtime import Runtime
from rstray.core.views import Views
from rstray.distributed.job import BULK_FORMATS, Job, Sampling
from rstray.distributed.serving.service import Service
from rstray.formats.rows import Columns

_LOG_EVERY_SECONDS = 10


def register(commands: Any) -> None:
    parser = _job_command(commands, "bulk", bulk)
    options.add_keep_edus(parser)
    parser.add_argument("--segment-only", action="store_true", help="find EDUs; build no trees")
    options.add_settings(parser, Views)
    options.add_settings(_job_command(commands, "corpus", corpus), Sampling)

    parser = options.command(commands, "serve", serve)
    parser.add_argument(
        "--allow",
        action="append",
        metavar="s3://BUCKET/PREFIX",
        help="let requests read and write under this prefix (default: none)",
    )
    options.add_settings(parser, Service, Runtime)


def _job_command(commands: Any, name: str, run: Callable[[Namespace], int]) -> ArgumentParser:
    parser = options.command(commands, name, run)
    options.add_inputs(parser)
    parser.add_argument("-o", "--out", required=True, help="folder or s3:// prefix for the parts")
    parser.add_argument("--to", choices=BULK_FORMATS, help=f"default: {BULK_FORMATS[0]}")
    options.add_settings(parser, Runtime, Job)
    return parser


def serve(arguments: Namespace) -> int:
    """Parse over HTTP on Ray Serve, with a page that draws the tree."""
    from rstray.distributed.serving.deployments import run

    runtime = options.get_settings(arguments, Runtime)
    run(Service(**options.given(arguments, Service), runtime=runtime), options.say)
    return 0


def bulk(arguments: Namespace) -> int:
    """Parse many documents on Ray Data, into part files. The same command resumes."""
    from rstray.distributed.bulk import run

    return _watch(_job(arguments), run)


def corpus(arguments: Namespace) -> int:
    """Sample, clean and segment the articles of Wikipedia dumps or of JSON Lines files."""
    from rstray.distributed.corpus import build

    job, sampling = _job(arguments, segment_only=True), options.get_settings(arguments, Sampling)
    return _watch(job, lambda job, report: build(job, sampling, report))


def _job(arguments: Namespace, **fixed: Any) -> Job:
    return Job(
        **options.given(arguments, Job) | fixed,
        columns=options.get_settings(arguments, Columns),
        runtime=options.get_settings(arguments, Runtime),
        views=options.get_settings(arguments, Views),
    )


def _watch(job: Job, run: Callable[[Job, Callable[[Any], None]], Any]) -> int:
    """Run a job with progress, and sum it up."""
    from tqdm import tqdm

    from rstray.distributed import bulk, ledger

    bar, logged = None, float("-inf")

    def show(progress: bulk.Progress) -> None:
        nonlocal bar, logged
        done = progress.parsed + progress.failed
        if sys.stderr.isatty():
            if bar is None:
                bar = tqdm(total=progress.total, initial=done, unit=" documents", leave=False)
            bar.update(done - bar.n)
        elif time.monotonic() - logged > _LOG_EVERY_SECONDS:  # a job's log gets whole lines
            logged = time.monotonic()
            options.say(f"{done:,} of {progress.total:,} documents done")

    try:
        result = run(job, show)
    finally:
        if bar is not None:
            bar.close()
    out = storage.absolute(job.out)
    if result.skipped_files:
        options.say(f"left out {result.skipped_files:,} file(s) of other formats")
    options.say(
        f"{result.parsed:,} documents in {out}, {result.failed:,} failed"
        + (f" (reasons in {storage.join(out, ledger.FAILED)})" if result.failed else "")
        + (f"; {result.kept:,} were done already" if result.kept else "")
        + f"; {result.words:,} words in {result.seconds:.0f} s"
    )
    return 1 if result.failed else 0

"""Timing whole processes."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

RSTRAY = ("-m", "rstray")


class Cost(NamedTuple):
    seconds: float
    mebibytes: float  # the peak of the main process


def run(*arguments: object) -> Cost:
    """Run Python with these arguments."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {arguments}")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / 1024)


def show(name: str, words: int, cost: Cost) -> None:
    print(
        f"{name:16}{words:10,} words{cost.seconds:8.2f} s{words / cost.seconds:9,.0f} words/s"
        f"{cost.mebibytes:7,.0f} MiB",
        flush=True,
    )

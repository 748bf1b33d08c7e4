"""Ray Train with DeepSpeed beside the plain loop, a core: training.py TREEBANK

It times the second epoch of the default parser on 48 documents, checkpoint included.
"""

import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

from inputs import count_words
from processes import RSTRAY

import rstray

# Workers, threads and documents a step.
CASES = [(0, 1, 1), (1, 1, 1), (0, 2, 2), (2, 1, 2), (0, 2, 8), (2, 1, 8)]


def second_epoch(*options: object) -> float:
    command = [sys.executable, *RSTRAY, "train", "parser", "--epochs=2", *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        ends = [time.perf_counter() for line in process.stderr if line.startswith(b'{"epoch"')]
    if process.returncode:
        sys.exit(f"failed: {command}")
    return ends[1] - ends[0]


def main(treebank: str) -> None:
    *documents, held_out = islice(rstray.read(treebank), 49)
    words = count_words(document.text for document in documents)
    for workers, threads, batch in CASES:
        with tempfile.TemporaryDirectory() as folder:
            rstray.write(documents, train := Path(folder, "train.jsonl"))
            rstray.write(held_out, dev := Path(folder, "dev.jsonl"))
            options = f"--workers {workers} --threads {threads} --batch-size {batch}"
            data = "--train", train, "--dev", dev, "-o", Path(folder, "run")
            seconds = second_epoch(*data, *options.split())
        rate = words / seconds / threads / max(1, workers)
        print(f"{options}{rate:8,.0f} words/s a core", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""The GPU tests, then words a second from text to tree on one GPU: gpu.py TEXTS [MODEL...]

It needs torch, but neither Ray nor a network, and takes under ten minutes. As in a bulk run, other
processes tokenise and decode, and this one only encodes. `accurate` needs its base in the cache.
"""

import multiprocessing
import subprocess
import sys
import time
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache
from itertools import cycle
from pathlib import Path

import pyarrow as pa
from inputs import articles, count_words, take

import rstray
from rstray.distributed.data import parts
from rstray.streams import batches, core_count

PART, SECONDS, TESTS = 512 << 10, 60, Path(__file__).parent.parent / "tests"


@cache
def on_cpu(model: str) -> rstray.Parser:
    return rstray.load(model, device="cpu", threads=1, any_language=True)


def tokenise(model: str, texts: list[str]) -> pa.Table:
    part = parts.pack("", [rstray.Document(text=text) for text in texts])
    items = list(map(on_cpu(model).tokenise, parts.unpack(part)))
    return parts.with_tokens(part, items, on_cpu(model).windows(items))


def decode(model: str, part: pa.Table) -> int:
    return count_words(document.text for document in on_cpu(model).pipe(parts.unpack(part)))


def time_model(model: str, texts: Iterable[str], size: int = PART, seconds: int = SECONDS) -> None:
    parser, cores = rstray.load(model, device="cuda", any_language=True), max(1, core_count() - 1)
    groups = cycle(list(batches(texts, size, 10_000, len)))
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(cores, spawn) as pool, ThreadPoolExecutor(1) as card:

        def parse_until(deadline: float) -> int:
            words = 0
            while not words or time.perf_counter() < deadline:
                part = pool.submit(tokenise, model, next(groups)).result()
                outputs = card.submit(parser.encode_windows, parts.windows_in(part)).result()
                words += pool.submit(decode, model, parts.with_encoding(part, outputs)).result()
            return words

        for limit in (0, seconds):  # the first round loads the models
            started = time.perf_counter()
            with ThreadPoolExecutor(cores + 2) as lanes:
                words = sum(lanes.map(parse_until, [started + limit] * (cores + 2)))
    print(f"{model:16}{words / (time.perf_counter() - started):10,.0f} words/s", flush=True)


def main(location: str, *models: str) -> None:
    tests = [sys.executable, "-m", "pytest", "--noconftest", "-m", "gpu", TESTS / "test_gpu.py"]
    subprocess.run(tests, check=False)
    for model in models or ("fast", "accurate"):
        time_model(model, take(articles(location), 1_000_000))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""The Ray Data commands beside their plain equals: bulk.py TEXTS DUMP s3://BUCKET/PREFIX [CASE...]

TEXTS holds long English articles, and DUMP is a Wikipedia dump. The prefix is filled with small
objects, which are left there.
"""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

from inputs import articles, count_words, save, sentences, take
from processes import RSTRAY, Cost, run, show

from rstray import storage


def parse(command: str, place: object, out: Path) -> Cost:
    """Among so many sentences, a few are in other languages."""
    return run(*RSTRAY, command, place, "--any-language", "-o", out)


def main(location: str, dump: str, prefix: str, *chosen: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "texts.jsonl")
        save(islice(sentences(location), 1), source)
        start_up = parse("bulk", source, Path(folder, "first")).seconds
        print(f"start-up {start_up:.1f} s", flush=True)

        def compare(name: str, texts: list[str], on_ray: Cost, plain_command: str) -> None:
            save(texts, source)
            plain = parse(plain_command, source, Path(folder, "plain.parquet"))
            show(plain_command, count_words(texts), plain)
            show(name, count_words(texts), on_ray)
            print(f"after start-up, {plain.seconds / (on_ray.seconds - start_up):.0%}", flush=True)

        cases = {
            "articles": take(articles(location), 600_000),
            "rows": list(islice(sentences(location), 100_000)),
            "objects": list(islice(sentences(location), 20_000)),
        }
        for name in chosen or [*cases, "corpus"]:
            out = Path(folder, name)
            if name == "corpus":
                cost = parse("corpus", dump, out)
                compare(name, list(articles(str(out))), cost, "segment")
                continue
            texts, place = cases[name], prefix if name == "objects" else source
            upload(texts, prefix) if name == "objects" else save(texts, source)
            compare(name, texts, parse("bulk", place, out), "parse")


def upload(texts: list[str], prefix: str) -> None:
    names = (storage.join(prefix, f"{index}.txt") for index in range(len(texts)))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(storage.create, names, map(str.encode, texts)))


if __name__ == "__main__":
    main(*sys.argv[1:])

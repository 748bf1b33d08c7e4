"""`table` and `stats` on stored trees, beside parsing them: tables.py TEXTS

A thousand 100-word texts are parsed, and their trees repeated to make 10,000 and 100,000.
"""

import sys
import tempfile
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

from inputs import save, snippets
from processes import RSTRAY, run, show

import rstray

WORDS, PARSED = 100, 1000


def main(location: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        texts, trees, out = (Path(name, each) for each in ("a.jsonl", "b.jsonl", "c.parquet"))
        save(islice(snippets(location, WORDS), PARSED), texts)
        show("parse", WORDS * PARSED, run(*RSTRAY, "parse", texts, "-o", trees))
        parsed = list(rstray.read(trees))
        for count in (10_000, 100_000):
            numbered = zip(range(count), cycle(parsed))
            rstray.write(
                (replace(d, id=str(n), extra={"genre": n % 5}) for n, d in numbered), trees
            )
            for rows in ("documents", "relations", "edus"):
                show(rows, WORDS * count, run(*RSTRAY, "table", trees, "--rows", rows, "-o", out))
            show("stats", WORDS * count, run(*RSTRAY, "stats", trees, "--by", "genre"))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Writers on a text and on ten times as much, then a whole treebank: formats.py TEXTS TREEBANK"""

import sys
import tempfile
from pathlib import Path

from inputs import articles, count_words, take
from processes import RSTRAY, run, show

import rstray
from rstray.formats.catalogue import OUTPUT_FORMATS


def convert(trees: object, words: int, folder: str) -> None:
    for format in OUTPUT_FORMATS:
        out = f"{tempfile.mkdtemp(dir=folder)}/"
        show(format, words, run(*RSTRAY, "convert", trees, "--to", format, "-o", out))


def main(location: str, treebank: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        text, trees = Path(folder, "text.txt"), Path(folder, "trees.jsonl")
        book = "\n\n".join(take(articles(location), 200_000))
        for part in book[: len(book) // 10], book:
            text.write_text(part, encoding="utf-8")
            show("parse", words := count_words([part]), run(*RSTRAY, "parse", text, "-o", trees))
            convert(trees, words, folder)
        convert(treebank, words := count_words(articles(treebank)), folder)
        rstray.write(rstray.read(treebank), trees)
        show("evaluate", words, run(*RSTRAY, "evaluate", trees, "--predicted", trees))


if __name__ == "__main__":
    main(*sys.argv[1:])

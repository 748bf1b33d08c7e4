"""Each format through `parse` and `bulk`, and the share of reading: documents.py FOLDER

FOLDER has files of several formats. A format's largest file is also timed alone, and so is its
smallest, which shows the start-up.
"""

import sys
import tempfile
import time
from pathlib import Path

from inputs import count_words
from processes import RSTRAY, run, show

import rstray
from rstray.formats.sources import all_sources


def main(folder: str) -> None:
    by_format: dict[str, list[str]] = {}
    for source in sorted(all_sources([folder]), key=lambda source: source.file.size):
        if source.single:
            by_format.setdefault(source.format, []).append(source.file.location)
    words = {}
    for format, files in by_format.items():
        list(rstray.read(files[0]))  # imports the format's libraries
        started = time.perf_counter()
        words |= {file: count_words(d.text for d in rstray.read(file)) for file in files}
        seconds, total = time.perf_counter() - started, sum(words[file] for file in files)
        print(f"{format}: {len(files)} files, read at {total / seconds:,.0f} words/s")
        for file in dict.fromkeys([min(files, key=words.get), max(files, key=words.get)]):
            show(f"  {Path(file).name[:13]}", words[file], run(*RSTRAY, "parse", file))
    with tempfile.TemporaryDirectory() as out:
        show("parse, all", sum(words.values()), run(*RSTRAY, "parse", *words))
        show("bulk, all", sum(words.values()), run(*RSTRAY, "bulk", *words, "-o", out))


if __name__ == "__main__":
    main(*sys.argv[1:])

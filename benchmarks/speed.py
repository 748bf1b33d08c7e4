"""Words a second and peak memory of whole commands: speed.py TEXTS [CASE...]

TEXTS is any input that rstray reads, with long English articles. Use a quiet machine.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from inputs import articles, count_words, save, sentences, take
from processes import RSTRAY, run, show

import rstray

PIPE = "import rstray, sys; sum(1 for _ in rstray.load().pipe(rstray.read(sys.argv[1])))"


def time_case(name: str, texts: list[str], command: list[str], repeats: int = 1) -> None:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "texts.jsonl")
        save(texts, source)
        costs = [run(*command, source) for _ in range(repeats)]
    show(name, count_words(texts), statistics.median_low(costs))


def time_peer(texts: list[str]) -> None:
    """dipo's parser on an encoder of its released model's shape, with untrained heads. It is given
    EDUs, and neither its start-up nor its segmenter is counted."""
    import torch
    from dipo.rst.data.reader import read_rst_file
    from dipo.rst.parsers.dmrst.configuration_dmrst import DMRSTConfig
    from dipo.rst.parsers.dmrst.modeling_dmrst import DMRSTParser

    parser = rstray.load()
    with tempfile.TemporaryDirectory() as folder:
        rstray.write(parser.pipe(texts), folder, "rs3")
        trees = [read_rst_file(str(path)) for path in Path(folder).iterdir()]
    kinds = {(name, "multinuc" if role == "NN" else "rst") for role, name in parser.labels}
    encoder = "answerdotai/ModernBERT-large"
    peer = DMRSTParser(
        DMRSTConfig(train_dir="", dev_dir="", model_name=encoder, relation_types=sorted(kinds))
    )
    with torch.no_grad():
        peer.predict(trees[0])
        started = time.perf_counter()
        for tree in trees:
            peer.predict(tree)
    print(f"{'dipo':16}{count_words(texts) / (time.perf_counter() - started):34,.0f} words/s")


def main(location: str, *chosen: str) -> None:
    parse, long = [*RSTRAY, "parse"], take(articles(location), 200_000)
    short = take(sentences(location), 60_000)
    few = take((text for text in long if 500 < len(text.split()) < 1200), 3000)
    cases = {
        "sentence": (short[:1], parse, 5),
        "parse": (long, parse),
        "pipe": (long, ["-c", PIPE]),
        "segment": (long, [*RSTRAY, "segment"]),
        "rows": (short, parse),
        "accurate": (take(long, 10_000), [*parse, "--model", "accurate"]),
        "multilingual": (take(long, 20_000), [*parse, "--model", "multilingual"]),
        "auto": (long, [*parse, "--model", "auto"]),
    }
    for name in chosen or [*cases, "dipo"]:
        if name == "dipo":
            time_peer(few)
        elif name in cases:
            time_case(name, *cases[name])
        else:  # any other name is a model, such as an exported folder
            time_case(Path(name).name, take(long, 20_000), [*parse, "--model", name])


if __name__ == "__main__":
    main(*sys.argv[1:])

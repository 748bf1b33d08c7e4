"""The ablations of Yu et al. 2022 (tables 1 to 3), at the size of a small encoder.

python jobs/ablation.py --text ARTICLES --treebank GUM -o OUT

It trains what OUT lacks, then prints a Markdown table of scores on dev, with gold EDUs.
Other options, such as --workers 4, go to every training command.
"""

import argparse
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from statistics import fmean

from rstray import storage
from rstray.cli.main import main
from rstray.core import analysis, metrics
from rstray.formats.treebanks import read_dev
from rstray.loading import locate
from rstray.models.model import Model

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
ARTICLES, NEP_ARTICLES = 480, 120  # in the paper's ratio
PRETRAINING = ["--encoder-lr=5e-5"]
PARSER = ["--epochs=3", "--detours=0", "--samples=1"]
SEEDS = (0, 1)
# Each encoder's task, and the encoder that it starts from.
ENCODERS = {"nep": ("nep", None), "dmp": ("dmp", None), "nep-dmp": ("dmp", "nep")}
VARIANTS = {
    "baseline": [],
    **{name: [] for name in ENCODERS},
    "no-paragraphs": ["--no-paragraphs"],
    "edu": ["--encoding=edu"],
    "biedu": ["--encoding=biedu"],
}
COLUMNS = ("span", "nuclearity", "relation", "full")


def run(*words: str) -> None:
    with redirect_stdout(sys.stderr):
        if status := main(words):
            sys.exit(status)


def predict(location: str, decoder: str, dev: list) -> list:
    model = Model.load(locate(location))
    decoding = replace(model.manifest.decoding, decoder=decoder)
    model.manifest = replace(model.manifest, decoding=decoding)
    model.network.place("auto")
    return list(zip(dev, model.parser().pipe(dev, keep_edus=True), strict=True))


def ablate(text: str, treebank: str, out: str, more: list[str]) -> None:
    def at(name: str) -> str:
        return storage.join(out, name)

    run("corpus", text, f"--articles={ARTICLES}", "-o", at("corpus"))
    for name, (task, start) in ENCODERS.items():
        own = [f"--encoder={at(start) if start else ENCODER}", f"--corpus={at('corpus')}"]
        own += [f"--articles={NEP_ARTICLES}"] * (task == "nep")
        run("pretrain", task, *own, *PRETRAINING, *more, "-o", at(name))
    for seed in SEEDS:
        for name, own in VARIANTS.items():
            own = [*own, f"--encoder={at(name) if name in ENCODERS else ENCODER}", f"--seed={seed}"]
            run(
                "train",
                "parser",
                "--train",
                treebank,
                *own,
                *PARSER,
                *more,
                "-o",
                at(f"{name}-{seed}"),
            )

    # Both decoders are trained together, so the top-down rows need no runs of their own.
    systems = [(name, "shift-reduce") for name in VARIANTS]
    systems += [("baseline", "top-down"), ("nep-dmp", "top-down")]
    dev, baseline = read_dev([treebank]), []
    print("| Variant | Decoder | Span | Nuclearity | Relation | Full | Full of each seed | p |")
    print("|---" * 8 + "|")
    for name, decoder in systems:
        seeds = [predict(at(f"{name}-{seed}"), decoder, dev) for seed in SEEDS]
        scores = [metrics.score(pairs) for pairs in seeds]
        baseline = baseline or seeds
        tests = [analysis.compare(*both)["full"]["p"] for both in zip(seeds, baseline, strict=True)]
        cells = [f"{fmean(score[column] for score in scores):.1f}" for column in COLUMNS]
        cells += [", ".join(str(score["full"]) for score in scores)]
        cells += [", ".join(f"{p:.2f}" for p in tests) if seeds is not baseline else ""]
        print(f"| {name} | {decoder} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for option in (["--text"], ["--treebank"], ["-o", "--out"]):
        parser.add_argument(*option, required=True)
    arguments, rest = parser.parse_known_args()
    ablate(**vars(arguments), more=rest)

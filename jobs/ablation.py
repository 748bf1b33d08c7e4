"""The ablations of Yu et al. 2022 (tables 1 to 3), at the size of a small encoder.

python jobs/ablation.py --text ARTICLES --treebank GUM -o OUT

It trains what OUT lacks, then prints a Markdown table of scores on dev, with gold EDUs.
Other options, such as --workers 4, go to every training command.
"""

import argparse
from dataclasses import replace
from statistics import fmean

from rstray import storage
from rstray.analysis import metrics, significance
from rstray.cli import options
from rstray.distributed.data import corpus
from rstray.distributed.job import Job, Sampling
from rstray.formats.treebanks.splits import read_dev
from rstray.loading import locate
from rstray.models.model import Model
from rstray.operations import training
from rstray.settings import override
from rstray.training.recipes import DmpRecipe, NepRecipe, ParserRecipe, Training

ARTICLES, NEP_ARTICLES = 480, 120  # in the paper's ratio
PRETRAINING = {"encoder_lr": 5e-5}
PARSER = {"epochs": 3.0, "detours": 0, "samples": 1}
SEEDS = (0, 1)
COLUMNS = ("span", "nuclearity", "relation", "full")


def predict(location: str, decoder: str, dev: list) -> list:
    model = Model.load(locate(location))
    decoding = replace(model.manifest.decoding, decoder=decoder)
    model.manifest = replace(model.manifest, decoding=decoding)
    model.network.place("auto")
    return list(zip(dev, model.parser().pipe(dev, keep_edus=True), strict=True))


def ablate(text: str, treebank: str, out: str, more: dict) -> None:
    def at(name: str) -> str:
        return storage.join(out, name)

    corpus.build(Job(inputs=[text], out=at("corpus")), Sampling(articles=ARTICLES))
    nep = NepRecipe(corpus=[at("corpus")], articles=NEP_ARTICLES, out=at("nep"))
    dmp = DmpRecipe(corpus=[at("corpus")], out=at("dmp"))
    both = {"encoder": at("nep"), "out": at("nep-dmp")}
    training.pretrain_nep(override(nep, PRETRAINING | more))
    training.pretrain_dmp(override(dmp, PRETRAINING | more))
    training.pretrain_dmp(override(dmp, PRETRAINING | more | both))
    variants = {
        "baseline": {},
        **{name: {"encoder": at(name)} for name in ("nep", "dmp", "nep-dmp")},
        "no-paragraphs": {"no_paragraphs": True},
        "edu": {"encoding": "edu"},
        "biedu": {"encoding": "biedu"},
    }
    for seed in SEEDS:
        for name, own in variants.items():
            recipe = ParserRecipe(train=[treebank], out=at(f"{name}-{seed}"), torch_only=True)
            training.train_parser(override(recipe, PARSER | more | own | {"seed": seed}))

    # Both decoders are trained together, so the top-down rows need no runs of their own.
    systems = [(name, "shift-reduce") for name in variants]
    systems += [("baseline", "top-down"), ("nep-dmp", "top-down")]
    dev, baseline = read_dev([treebank]), []
    print("| Variant | Decoder | Span | Nuclearity | Relation | Full | Full of each seed | p |")
    print("|---" * 8 + "|")
    for name, decoder in systems:
        seeds = [predict(at(f"{name}-{seed}"), decoder, dev) for seed in SEEDS]
        scores = [metrics.score(pairs) for pairs in seeds]
        baseline = baseline or seeds
        tests = [
            significance.compare(*both)["full"]["p"] for both in zip(seeds, baseline, strict=True)
        ]
        cells = [f"{fmean(score[column] for score in scores):.1f}" for column in COLUMNS]
        cells += [", ".join(str(score["full"]) for score in scores)]
        cells += [", ".join(f"{p:.2f}" for p in tests) if seeds is not baseline else ""]
        print(f"| {name} | {decoder} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for option in (["--text"], ["--treebank"], ["-o", "--out"]):
        parser.add_argument(*option, required=True)
    options.add_settings(parser, Training())
    more = options.given(arguments := parser.parse_args(), Training())
    ablate(arguments.text, arguments.treebank, more.pop("out"), more)

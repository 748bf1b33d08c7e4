"""Table 2 of Braud et al. 2017, for the BiLSTM and for a multilingual transformer.

python jobs/segmenter.py --disrpt FOLDER --gum FOLDER -o OUT

FOLDER has a subfolder for each DISRPT corpus. The job trains what OUT lacks, then prints a Markdown
table of test F1. Other options, such as --workers 4, go to every training command.
"""

import argparse
import sys

from rstray import storage
from rstray.cli import options
from rstray.formats.treebanks.splits import read_treebank, select
from rstray.operations import presets, training
from rstray.operations.evaluation import Evaluation, evaluate
from rstray.settings import override
from rstray.training.recipes import SegmenterRecipe, Training

GUM = "gum"
RECIPES = {
    "bilstm": presets.bilstm_segmenter(),
    "transformer": override(SegmenterRecipe(), {"encoder_dropout": 0.0}),
}
MONO_EPOCHS, ALL_EPOCHS = 6, 1.5
CROSS_WORDS = {"bilstm": 250_000, "transformer": 35_000}  # that a run without its target reads
COLUMNS = ["BiLSTM, mono", "BiLSTM, cross", "Transformer, all", "Transformer, cross"]


def language(corpus: str) -> str:
    return "eng" if corpus == GUM else corpus.partition(".")[0]


def rebuild(disrpt: str, gum: str, out: str, more: dict) -> None:
    corpora = [*sorted({n.partition("/")[0] for n in storage.names(disrpt) if "/" in n}), GUM]
    english = [corpus for corpus in corpora if language(corpus) == "eng"]

    def file(corpus: str, split: str) -> str:
        """The CoNLL-U files have the tags that the BiLSTM reads. Their sentences are not used."""
        if corpus == GUM:
            return storage.join(gum, f"{split}.jsonl")
        return storage.join(disrpt, f"{corpus}/{corpus}_{split}.conllu")

    def train(kind: str, name: str, sources: list[str], dev: list[str], epochs: float) -> str:
        print(f"run: {kind}-{name}", file=sys.stderr, flush=True)
        own = {
            "train": [file(corpus, "train") for corpus in sources],
            "dev": [file(corpus, "dev") for corpus in dev],
            "out": storage.join(out, f"{kind}-{name}"),
            "epochs": epochs,
        }
        training.train_segmenter(recipe := override(RECIPES[kind], own | more))
        return recipe.out

    def cross(kind: str, target: str) -> str:
        """A domain's dev set picks the model; for a language, no text of it is seen at all."""
        if target in english:
            name, sources, dev = target, [c for c in english if c != target], [target]
        elif kind == "bilstm":
            name, dev = language(target), english[:1]
            sources = [c for c in corpora if language(c) != name and c != GUM]  # GUM has no tags
        else:  # one run serves every other language
            name, sources, dev = "from-english", english, english[:1]
        documents = select(read_treebank([file(c, "train") for c in sources]), None)
        epochs = round(CROSS_WORDS[kind] / sum(len(d.text.split()) for d in documents), 2)
        return train(kind, f"cross-{name}", sources, dev, epochs)

    everything = train("transformer", "all", corpora, corpora, ALL_EPOCHS)
    print(f"| Corpus | {' | '.join(COLUMNS)} | Sentences | Punctuation |")
    print("|---" * (len(COLUMNS) + 3) + "|")
    for corpus in corpora:
        systems = [
            {"model": train("bilstm", corpus, [corpus], [corpus], MONO_EPOCHS)},
            {"model": cross("bilstm", corpus)},
            {"model": everything, "corpus": corpus},
            {"model": cross("transformer", corpus)},
            {"baseline": "sentences"},
            {"baseline": "punctuation"},
        ]
        test = override(Evaluation(gold=file(corpus, "test")), {"any_language": True})
        cells = [str(evaluate(override(test, system)).report["seg"]) for system in systems]
        print(f"| {corpus} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for option in (["--disrpt"], ["--gum"], ["-o", "--out"]):
        parser.add_argument(*option, required=True)
    options.add_settings(parser, Training())
    more = options.given(arguments := parser.parse_args(), Training())
    rebuild(arguments.disrpt, arguments.gum, more.pop("out"), more)

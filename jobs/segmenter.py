"""Table 2 of Braud et al. 2017, for the BiLSTM and for a multilingual transformer.

python jobs/segmenter.py --disrpt FOLDER --gum FOLDER -o OUT

FOLDER has a subfolder for each DISRPT corpus. The job trains what OUT lacks, then prints a Markdown
table of test F1. Other options, such as --workers 4, go to every training command.
"""

import argparse
import io
import json
import sys
from contextlib import redirect_stdout

from rstray import storage
from rstray.cli.main import main
from rstray.formats.treebanks import read_treebank, select

GUM = "gum"
BILSTM = ["--encoder=bilstm"]
TRANSFORMER = ["--encoder=FacebookAI/xlm-roberta-base", "--encoder-dropout=0"]
MONO_EPOCHS, ALL_EPOCHS = 6, 1.5
CROSS_WORDS = {"bilstm": 250_000, "transformer": 35_000}  # that a run without its target reads
COLUMNS = ["BiLSTM, mono", "BiLSTM, cross", "Transformer, all", "Transformer, cross"]


def run(*words: str) -> dict:
    with redirect_stdout(io.StringIO()) as printed:
        if status := main(words):
            sys.exit(status)
    return json.loads(printed.getvalue())


def language(corpus: str) -> str:
    return "eng" if corpus == GUM else corpus.partition(".")[0]


def rebuild(disrpt: str, gum: str, out: str, more: list[str]) -> None:
    corpora = [*sorted({n.partition("/")[0] for n in storage.names(disrpt) if "/" in n}), GUM]
    english = [corpus for corpus in corpora if language(corpus) == "eng"]

    def file(corpus: str, split: str) -> str:
        """The CoNLL-U files have the tags that the BiLSTM reads. Their sentences are not used."""
        if corpus == GUM:
            return storage.join(gum, f"{split}.jsonl")
        return storage.join(disrpt, f"{corpus}/{corpus}_{split}.conllu")

    def train(name: str, sources: list[str], dev: list[str], *options: str) -> str:
        print(f"run: {name}", file=sys.stderr, flush=True)
        data = ["--train", *(file(c, "train") for c in sources)]
        data += ["--dev", *(file(c, "dev") for c in dev)]
        run("train", "segmenter", *data, *options, *more, "-o", model := storage.join(out, name))
        return model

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
        options = BILSTM if kind == "bilstm" else TRANSFORMER
        return train(f"{kind}-cross-{name}", sources, dev, *options, f"--epochs={epochs}")

    everything = train("transformer-all", corpora, corpora, *TRANSFORMER, f"--epochs={ALL_EPOCHS}")
    print(f"| Corpus | {' | '.join(COLUMNS)} | Sentences | Punctuation |")
    print("|---" * (len(COLUMNS) + 3) + "|")
    for corpus in corpora:
        mono = train(f"bilstm-{corpus}", [corpus], [corpus], *BILSTM, f"--epochs={MONO_EPOCHS}")
        systems = [
            [f"--model={mono}"],
            [f"--model={cross('bilstm', corpus)}"],
            [f"--model={everything}", f"--corpus={corpus}"],
            [f"--model={cross('transformer', corpus)}"],
            ["--baseline=sentences"],
            ["--baseline=punctuation"],
        ]
        test = ["evaluate", file(corpus, "test"), "--any-language", "--json"]
        cells = [str(run(*test, *system)["seg"]) for system in systems]
        print(f"| {corpus} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for option in (["--disrpt"], ["--gum"], ["-o", "--out"]):
        parser.add_argument(*option, required=True)
    arguments, rest = parser.parse_known_args()
    rebuild(**vars(arguments), more=rest)

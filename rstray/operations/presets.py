"""Recipes for common purposes. On the command line, an option that is given wins over them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from rstray import storage
from rstray.distributed.job import Job, Sampling
from rstray.inference.manifest import Architecture, Decoding
from rstray.settings import override
from rstray.training.folder import begun_with
from rstray.training.recipes import (
    BILSTM,
    DmpRecipe,
    Hardware,
    NepRecipe,
    Optimisation,
    ParserRecipe,
    SegmenterRecipe,
)

SEGMENTER = "segmenter-int8"  # in a pipeline's folder
GENTLE = Optimisation(epochs=4.0, encoder_lr=2e-5, head_lr=5e-5, dropout=0.1, encoder_dropout=0.0)
GENTLE_SEGMENTER = replace(GENTLE, encoder_lr=2e-4, head_lr=3e-4)


def fine_tuning(start: str, out: str) -> ParserRecipe:
    """Low rates, so that a few trees do not undo what the starting model knows.

    A run that an earlier release began in `out` goes on with that release's defaults.
    """
    stored = begun_with(out)
    earlier_release = stored is not None and "replace_labels" not in stored
    return ParserRecipe(
        start=start, out=out, optimisation=Optimisation() if earlier_release else GENTLE
    )


def bilstm_segmenter() -> SegmenterRecipe:
    """Its layers count as the encoder, and it reads a whole document at once."""
    return SegmenterRecipe(
        architecture=Architecture(encoder=BILSTM, window=4096, width=100),
        optimisation=Optimisation(encoder_lr=3e-3, head_lr=2e-3, epochs=15.0),
    )


@dataclass(frozen=True, kw_only=True)
class CorpusStage:
    job: Job = Job(inputs=(), out="")
    sampling: Sampling = Sampling()


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    """The stages from a dump to a parser, in order."""

    segmenter: SegmenterRecipe | None = None  # without one, `fast` segments the corpus
    corpus: CorpusStage
    nep: NepRecipe
    dmp: DmpRecipe
    parser: ParserRecipe

    def at(self, dump: Sequence[str], treebank: str, out: str, hardware: Hardware) -> Self:
        """With each stage's inputs, its folder in `out`, and the hardware."""

        def folder(name: str) -> str:
            return storage.join(storage.absolute(out), name)

        def trained(recipe: Any, name: str, **values: Any) -> Any:
            own = {"out": folder(name), "train": [treebank], "corpus": [folder("corpus")]}
            values |= {"torch_only": True}  # a stage of its own exports each model
            return replace(override(recipe, own | values), hardware=hardware)

        model = folder(SEGMENTER) if self.segmenter else "fast"
        return replace(
            self,
            segmenter=self.segmenter and trained(self.segmenter, "segmenter"),
            corpus=override(self.corpus, {"inputs": dump, "out": folder("corpus"), "model": model}),
            nep=trained(self.nep, "nep"),
            dmp=trained(self.dmp, "dmp", encoder=folder("nep")),
            parser=trained(self.parser, "parser", encoder=folder("dmp")),
        )


def paper() -> Pipeline:
    """Yu et al. 2022, sections 4.1 and 4.2."""
    xlnet = Architecture(encoder="xlnet/xlnet-base-cased", window=4096, width=200)
    bert = replace(SegmenterRecipe.architecture, encoder="google-bert/bert-base-cased")
    pretraining = replace(NepRecipe.optimisation, epochs=10.0)
    return Pipeline(
        segmenter=SegmenterRecipe(architecture=bert, rst_dt=True),
        corpus=CorpusStage(sampling=Sampling(articles=120_000)),
        nep=NepRecipe(
            architecture=xlnet,
            optimisation=replace(pretraining, encoder_lr=5e-6, head_lr=1e-3),
            articles=30_000,
        ),
        dmp=DmpRecipe(
            architecture=xlnet,
            optimisation=replace(pretraining, encoder_lr=1e-6, head_lr=1e-4),
            articles=120_000,
        ),
        parser=ParserRecipe(
            architecture=replace(xlnet, linear_heads=True),
            optimisation=Optimisation(
                encoder_lr=2e-5, head_lr=1e-3, epochs=20.0, dropout=0.25, detours=0
            ),
            decoding=Decoding(samples=1),
            rst_dt=True,
        ),
    )


def smoke() -> Pipeline:
    """The same stages at a size for two cores."""
    half_an_epoch = replace(NepRecipe.optimisation, epochs=0.5)
    return Pipeline(
        corpus=CorpusStage(sampling=Sampling(articles=40)),
        nep=NepRecipe(optimisation=half_an_epoch, articles=12),
        dmp=DmpRecipe(optimisation=half_an_epoch),
        parser=ParserRecipe(
            optimisation=Optimisation(epochs=2.0, encoder_lr=3e-4, head_lr=1.5e-3, detours=2)
        ),
    )


PRESETS = {"paper": paper(), "smoke": smoke()}

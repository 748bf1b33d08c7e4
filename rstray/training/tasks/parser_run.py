"""From a recipe to a run that trains a parser, or fine-tunes one."""

from dataclasses import replace

from rstray.inference.manifest import Kind
from rstray.training.folder import begun_with
from rstray.training.loop import Run, Scores
from rstray.training.recipes import ParserRecipe
from rstray.training.sampler import Partition
from rstray.training.tasks import setup
from rstray.training.tasks.new_labels import fit_labels
from rstray.training.tasks.parsing import ParsingTask

_TUNING_DEV = 3  # documents, which judge whether to keep the starting model


class _TuningTask(ParsingTask):
    def score(self) -> tuple[float, Scores]:
        """On a few dev documents Full alone is mostly chance, so segmentation counts too."""
        _, scores = super().score()
        return scores["full_fine"] + scores["seg"], scores


def parser_run(recipe: ParserRecipe) -> Run:
    # A run from before this setting goes on as it began: its new labels replaced the model's.
    earlier_release = "replace_labels" not in (begun_with(recipe.out) or ["replace_labels"])
    tuning = bool(recipe.start) and not earlier_release
    train, dev = setup.read_trees(recipe, _TUNING_DEV if tuning else 1)
    inventory = setup.inventory_of(train)
    manifest = replace(setup.describe(recipe, train, Kind.PARSER), inventory=inventory)

    def task(device: str) -> ParsingTask:
        model = setup.initial_parser(recipe, manifest)
        known = model.manifest.inventory
        new = [label for label in inventory.labels if label not in known.labels]
        if recipe.replace_labels or (earlier_release and new):
            model.relabel(inventory)
        elif new or model.manifest.inventories:
            model.relabel(known.extended(inventory))
        setup.prepare(model.network, recipe, device)
        task = (_TuningTask if tuning else ParsingTask)(model, train, dev, recipe.optimisation)
        if new:
            fit_labels(task, train, new)
        return task

    documents = [*train, *dev]
    folder = setup.claim_parser(recipe, documents, replace_labels=recipe.replace_labels)
    return Run(folder, recipe.resolved, task, lambda _: [Partition.of(train)], tuning)

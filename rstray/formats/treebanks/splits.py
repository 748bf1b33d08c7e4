"""Annotated documents for training and scoring, and their division into train, dev and test."""

import hashlib
import math
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from rstray import storage
from rstray.core.errors import UsageError
from rstray.document import Document
from rstray.formats.reading import Reader, strictly
from rstray.formats.sources import SPLITS, all_sources
from rstray.formats.text import decode
from rstray.formats.treebanks.rstdt import as_rst_dt

Corpora = dict[str, list[Document]]

_SPLIT_IN_NAME = re.compile(r"(?:^|[/_.-])(train|dev|test)(?:ing)?(?:$|[/.])", re.IGNORECASE)


def read_treebank(inputs: Sequence[str], *, rst_dt: bool = False) -> dict[str, list[Document]]:
    """The documents of each split; those of no split are under the empty name.

    A folder's `splits.tsv` says which is which; else file or folder names such as `dev.jsonl`.
    """
    splits: dict[str, list[Document]] = {}
    for pattern in inputs:
        sources = all_sources([pattern], annotated=True)
        # Subfolders beside a treebank's own files hold other versions of the same documents.
        sources = [source for source in sources if "/" not in source.file.name] or sources
        listed = _listed_splits(pattern)
        seen = set()
        for source in sources:
            # One document's own name, such as `blood-test`, says nothing of its split.
            named = _SPLIT_IN_NAME.search(
                source.id.rpartition("/")[0] if source.single else source.id
            )
            for document in strictly(Reader(annotated=True).read([source])):
                if document.text.strip() and not document.edus:
                    raise UsageError(f"{source.file.location}: {document.id} has no EDUs")
                split = listed.get(document.id) or (named[1].lower() if named else "")
                if document.edus and (document.id, document.text) not in seen:
                    seen.add((document.id, document.text))
                    splits.setdefault(split, []).append(as_rst_dt(document) if rst_dt else document)
    return splits


def select(splits: dict[str, list[Document]], name: str | None) -> list[Document]:
    """One split, or without a name every document."""
    if name and name not in splits:
        raise UsageError(f"no {name} split: there is no {SPLITS} or file name that gives one")
    return splits[name] if name else [document for part in splits.values() for document in part]


def read_dev(inputs: Sequence[str], *, rst_dt: bool = False) -> list[Document]:
    """A treebank's dev split, or all of it if it has none."""
    splits = read_treebank(inputs, rst_dt=rst_dt)
    return splits.get("dev") or select(splits, None)


def train_and_dev(
    train_inputs: Sequence[str],
    dev_inputs: Sequence[str] = (),
    *,
    rst_dt: bool = False,
    least_dev: int = 1,
) -> tuple[list[Document], list[Document]]:
    """Dev is what is given, else the treebank's own, else a tenth of train.

    A small treebank gives up to a fifth, to reach `least_dev` documents.
    """
    dev = read_dev(dev_inputs, rst_dt=rst_dt) if dev_inputs else None
    return _divide(read_treebank(train_inputs, rst_dt=rst_dt), dev, least_dev)


def corpora(
    train_inputs: Sequence[str], dev_inputs: Sequence[str] = (), *, rst_dt: bool = False
) -> tuple[Corpora, Corpora]:
    """The same, for inputs that may be of several corpora, which are kept apart by name."""
    dev = {name: read_dev(own, rst_dt=rst_dt) for name, own in _by_corpus(dev_inputs).items()}
    given = [document for documents in dev.values() for document in documents]
    train = {}
    for name, own in _by_corpus(train_inputs).items():
        train[name], held_out = _divide(read_treebank(own, rst_dt=rst_dt), given or None)
        if not given:
            dev[name] = held_out
    return train, dev


def corpus_name(location: str) -> str:
    """`deu.rst.pcc` for `deu.rst.pcc_train.tok`. Else the folder's, as for `gum/dev.jsonl`."""
    path = PurePosixPath(storage.absolute(re.split(r"[*?[]", location)[0] or "."))
    if found := _SPLIT_IN_NAME.search(path.name):
        return path.name[: found.start()] or path.parent.name
    files, named = storage.find(location)
    if not named:
        return PurePosixPath(files[0].location.removesuffix(files[0].name)).name
    return path.parent.name if all_sources([location])[0].single else path.stem


def _by_corpus(inputs: Sequence[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for location in inputs:
        groups.setdefault(corpus_name(location), []).append(location)
    return groups


def _divide(
    splits: Corpora, dev: list[Document] | None, least_dev: int = 1
) -> tuple[list[Document], list[Document]]:
    train = splits.get("train", []) + splits.get("", [])
    if not train and len(splits) == 1:  # one file, named outright
        train, splits = select(splits, None), {}
    if dev is None and not (dev := splits.get("dev", [])):
        train.sort(key=lambda document: hashlib.sha1(document.id.encode()).digest())
        count = max(math.ceil(len(train) / 10), min(least_dev, len(train) // 5))
        dev, train = train[:count], train[count:]
    if not train or not dev:
        raise UsageError("training needs at least one document to learn from and one to check on")
    return train, dev


def _listed_splits(pattern: str) -> dict[str, str]:
    if storage.find(pattern)[1] or SPLITS not in storage.names(pattern):
        return {}
    lines = decode(storage.read(storage.join(pattern, SPLITS))).splitlines()
    return {name.strip(): split.strip() for name, _, split in (x.rpartition("\t") for x in lines)}

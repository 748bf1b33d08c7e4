"""A new BiLSTM segmenter: its vocabulary, and any word vectors that it is given."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import torch

from rstray import storage
from rstray.core.errors import UsageError
from rstray.document import Document
from rstray.inference.backend import Array
from rstray.inference.cleaning import clean
from rstray.inference.manifest import Manifest
from rstray.inference.tokens import NO_TAG, Splitter
from rstray.models.bilstm import Bilstm, BilstmConfig, word_tokenizer
from rstray.models.model import Model
from rstray.models.network import Network
from rstray.training.recipes import WordModel

_VECTORS_A_FILE = 100_000  # such files list the commonest words first


def word_model(manifest: Manifest, train: Sequence[Document], settings: WordModel) -> Model:
    """Words that occur once are left out, so that the model learns what to do with unknown ones."""
    blank = word_tokenizer()

    def words_in(text: str) -> list[str]:
        pieces = blank.pre_tokenizer.pre_tokenize_str(blank.normalizer.normalize_str(text))
        return [word for word, _ in pieces]

    counts = Counter(
        word
        for document in train
        for word in words_in(clean(document.text, document.flat_blocks).text)
    )
    given: dict[str, Array] = {}
    for spelling, vector in _read_vectors(settings) if settings.vectors else ():
        if len(words := words_in(spelling)) == 1:
            given.setdefault(words[0], vector)
    tags = {token.tag for document in train for token in document.tokens} | {NO_TAG}
    known = [*sorted(word for word, count in counts.items() if count > 1), *given]
    tokenizer = word_tokenizer(known, sorted(tags) if len(tags) > 1 else ())
    lstm = Bilstm(
        BilstmConfig(
            vocab_size=tokenizer.get_vocab_size(),
            dimensions=settings.dimensions,
            hidden_size=2 * settings.hidden,
            layers=settings.layers,
            noise=settings.noise,
        )
    )
    if given:
        rows = [tokenizer.token_to_id(word) for word in given]
        lstm.words.weight.data[rows] = torch.from_numpy(np.stack(list(given.values())))
    splitter = Splitter(tokenizer, manifest.architecture.window)
    return Model(manifest, splitter, Network.of(manifest, lstm))


def _read_vectors(settings: WordModel) -> Iterator[tuple[str, Array]]:
    for file in storage.find(settings.vectors)[0]:
        with io.TextIOWrapper(storage.reading(file), "utf-8-sig", "replace") as lines:
            for number, line in enumerate(islice(lines, _VECTORS_A_FILE), 1):
                word, *values = line.rstrip().replace("\t", " ").split(" ")
                if not values or (number == 1 and len(values) == 1):  # blank, or the header
                    continue
                try:
                    vector = np.array(values[: settings.dimensions], np.float32)
                    yield word, vector.reshape(settings.dimensions)
                except ValueError as error:
                    raise UsageError(
                        f"{file.location}:{number} is not a word and at least "
                        f"{settings.dimensions} numbers: check the file, or lower --dimensions"
                    ) from error

"""How likely each word and pair of words of a text is to be in a person's summary of it.

The model is logistic regression, fitted by jobs/salience.py on GUM's training summaries.
"""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import resources
from itertools import pairwise
from typing import NamedTuple

from rstray.analysis.lengths import UNSPACED

Term = tuple[str, ...]  # a word, or two in a row
Features = dict[str, float]

REPEAT = "repeat"  # the feature for the log of how often a summary has had the term, plus one
_WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")


class Sentence(NamedTuple):
    text: str
    satellites: int  # how many lie between it and the root
    opens_block: bool
    is_title: bool


def terms(text: str) -> list[Term]:
    """Words are cut short, as a rough stemmer would."""
    words = [
        word[:-1][:6] if len(word) > 3 and word[-1] == "s" else word[:6]
        for word in _WORD.findall(text.lower())
    ]
    return [*zip(words), *pairwise(words)]


def features(sentences: Sequence[Sentence]) -> dict[Term, Features]:
    places: dict[Term, list[int]] = defaultdict(list)
    capitals: Counter[Term] = Counter()
    for index, sentence in enumerate(sentences):
        for term in terms(sentence.text):
            places[term].append(index)
        inner = (word for word in _WORD.findall(sentence.text)[1:] if word[0].isupper())
        capitals.update(term for word in inner for term in terms(word))
    size, found = len(sentences), {}
    for term, indices in places.items():
        own = [sentences[index] for index in indices]
        counts = [len(places[word,]) for word in term]
        values = {
            "bias": 1.0,
            # In a text much longer than GUM's, a count is worth less.
            "count": math.log(1 + len(own) / max(1, size / 100)),
            "sentences": math.log(min(size, 150)),
            "first": math.log(1 + min(indices[0], 150)),
            "opening": indices[0] < 2,
            "spread": (indices[-1] - indices[0]) / size,
            "title": any(sentence.is_title for sentence in own),
            "opens block": sum(sentence.opens_block for sentence in own) / len(own),
            "satellites": math.log(1 + min(sentence.satellites for sentence in own)),
            "nuclear": math.log(
                1 + sum(0.5**sentence.satellites for sentence in own) / max(1, size / 100)
            ),
            "capital": min(
                capitals[word,] / count for word, count in zip(term, counts, strict=True)
            ),
            "digits": any(word.isdecimal() for word in term),
            "letters": min(map(len, term)) / 6,
            "rarer word": math.log(1 + min(counts) / max(1, size / 100)),
        }
        kind = "word" if len(term) == 1 else "pair"
        found[term] = {f"{kind} {name}": float(value) for name, value in values.items()}
        found[term] |= {f"{kind} has {word}": 1.0 for word in term}
    return found


def log_odds(sentences: Sequence[Sentence]) -> dict[Term, float]:
    weights = _weights()
    return {
        term: sum(weights.get(name, 0.0) * value for name, value in own.items())
        for term, own in features(sentences).items()
    }


def chance(odds: float, repeats: int) -> float:
    """That a summary has a term once more, after `repeats` times."""
    return 1 / (1 + math.exp(-odds - _weights()[REPEAT] * math.log(1 + repeats)))


@cache
def _weights() -> Mapping[str, float]:
    weights: dict[str, float] = json.loads(
        resources.files("rstray.analysis").joinpath("salience.json").read_bytes()
    )
    return weights

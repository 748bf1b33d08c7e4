"""Telling when a text is plainly in a language that the model does not know."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

# Rare in other languages. They clear most English at once, without loading the identifier.
_ENGLISH = re.compile(r"\b(?:the|and|that|with|this|you|have|from|which|they|were|would)\b", re.I)
_NOT_PROSE = re.compile(r"\S*[/@_=<>{}\\|\d]\S*")
_PIECE, _PIECES, _LEAST_BYTES = 400, 8, 80


def foreign_language(text: str, known: Sequence[str]) -> str | None:
    """The code of the text's language, if every part of it is surely not in a known one."""
    if not known:
        return None
    count = min(_PIECES, len(text) // _PIECE + 1)
    pieces = [text[len(text) * index // count :][:_PIECE] for index in range(count)]
    if "en" in known and any(len(_ENGLISH.findall(p)) > len(p) / 300 for p in pieces):
        return None
    votes: Counter[str] = Counter()
    for piece in pieces:
        words = _NOT_PROSE.sub(" ", piece).split() if piece.isascii() else piece.split()
        # Lists of names look like any language, so only what is not capitalised counts.
        plain = "".join(filter(str.isalpha, "".join(w for w in words if not w.istitle())))
        if len(set(plain)) < 12 or len(plain.encode()) < _LEAST_BYTES / 2:
            continue
        if len(prose := " ".join(words)) >= _LEAST_BYTES or len(plain.encode()) >= _LEAST_BYTES:
            ranking = _identifier().rank(prose)
            if any(language in known and chance > 0.02 for language, chance in ranking):
                return None
            votes[ranking[0][0]] += ranking[0][1]
    del votes["zxx"]  # the identifier's code for what is no language
    for language, weight in votes.most_common(1):
        if weight > 0.4 * count:
            return language
    return None


def main_language(text: str) -> str:
    return str(_identifier().classify(text[: _PIECE * _PIECES])[0])


@cache
def _identifier() -> Any:
    from py3langid import langid

    return langid.LanguageIdentifier.from_model_file(langid.MODEL_FILE, norm_probs=True)

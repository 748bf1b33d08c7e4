"""Telling a text's language, and when it is plainly one that the model does not know."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

# Rare in other languages. They clear most English at once, without loading the identifier.
_ENGLISH = re.compile(r"\b(?:the|and|that|with|this|you|have|from|which|they|were|would)\b", re.I)
_NOT_PROSE = re.compile(r"\S*[/@_=<>{}\\|\d]\S*")
_ADDRESS = re.compile(r"(?:https?://|www\.)[!-~]+")
_PIECE, _PIECES, _LEAST_BYTES = 400, 8, 80
_ENGLISH_WITHIN = 60  # characters; text with one of those words so often is English
# A few words could be in many languages, so the widely written ones count for more.
_PRIORS = {"en": 80} | dict.fromkeys(("de", "es", "fa", "fr", "it", "nl", "pt", "ru", "zh"), 30)


def foreign_language(text: str, known: Sequence[str]) -> str | None:
    """The code of the text's language, if every part of it is surely not in a known one."""
    if not known:
        return None
    pieces = _pieces(text)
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
        if weight > 0.4 * len(pieces):
            return language
    return None


def main_language(text: str) -> str:
    """The code of the likeliest language. Text with no words counts as English."""
    sample = " ".join(_pieces(text))
    if len(_ENGLISH.findall(sample)) > max(1, len(sample) / _ENGLISH_WITHIN):
        return "en"
    chances = dict(_identifier().rank(_ADDRESS.sub(" ", sample)))
    chances.pop("zxx", None)
    return str(max(chances, key=lambda code: chances[code] * _PRIORS.get(code, 1)))


def _pieces(text: str) -> list[str]:
    """Samples from all over the text."""
    count = min(_PIECES, len(text) // _PIECE + 1)
    starts = (len(text) * index // count for index in range(count))
    return [text[start : start + _PIECE] for start in starts]


@cache
def _identifier() -> Any:
    from py3langid import langid

    return langid.LanguageIdentifier.from_model_file(langid.MODEL_FILE, norm_probs=True)

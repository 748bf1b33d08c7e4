"""Text as it is found in the wild. Every character keeps its offset, so its labels still hold."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rstray.document import Document

_GONE = "\u200b"  # the model never sees it
_PUNCTUATION = re.compile(r"""[,;:.!?"“”()—]+(?!\w)|(?<!\w)["“(]""")


def lower_case(document: Document) -> Document:
    return _respell(document, lambda text: "".join(char.lower()[0] for char in text))


def no_punctuation(document: Document) -> Document:
    return _respell(document, lambda text: _PUNCTUATION.sub(lambda m: _GONE * len(m[0]), text))


def transcript(document: Document) -> Document:
    """As speech recognition writes."""
    return lower_case(no_punctuation(document))


def one_paragraph(document: Document) -> Document:
    return _respell(document, lambda text: re.sub(r"\s", " ", text))


def sentence_lines(document: Document) -> Document:
    """As in lists and subtitles."""
    return _break_before(document, document.openings()[0])


def bare_lines(document: Document) -> Document:
    """As in headings, bullet points and the fields of a form."""
    return no_punctuation(sentence_lines(document))


def clause_lines(document: Document) -> Document:
    """As in verse and on slides."""
    return _break_before(document, [True] * len(document.edus))


PERTURBATIONS: dict[Callable[[Document], Document], float] = {
    lower_case: 0.03,
    no_punctuation: 0.03,
    transcript: 0.04,
    one_paragraph: 0.05,
    sentence_lines: 0.03,
    bare_lines: 0.03,
    clause_lines: 0.02,
}


def perturb(document: Document, random: np.random.Generator) -> Document:
    """One of `PERTURBATIONS`, each with its chance; most often, none."""
    draw = random.random()
    for change, chance in PERTURBATIONS.items():
        if (draw := draw - chance) < 0:
            return change(document)
    return document


def _respell(document: Document, change: Callable[[str], str]) -> Document:
    return replace(document, text=change(document.text), blocks=())


def _break_before(document: Document, chosen: list[bool]) -> Document:
    characters = list(document.text)
    for edu, breaks in zip(document.edus, chosen, strict=True):
        if breaks and edu.start and characters[edu.start - 1] == " ":
            characters[edu.start - 1] = "\u2029"  # a paragraph break in one character
    return replace(document, text="".join(characters), blocks=())

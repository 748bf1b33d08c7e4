"""Subword tokens with their place in the user's text, and the windows that the encoder reads."""

import bz2
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from rstray.core.blocks import Block
from rstray.core.layout import find_blocks
from rstray.core.record import Token
from rstray.document import Document
from rstray.inference.cleaning import CleanText, Ints, Kind, clean

SHAPE_COUNT = 19  # 3 gaps before a token, by 3 letter cases, by last in a paragraph or not; and 0
NO_TAG = "_"


class Joint:
    """How the text is joined just before a token, tightest first. No EDU starts at `INSIDE`."""

    INSIDE = 0
    GLUED = 1
    SPACE = 2
    PAUSE = 3
    STOP = 4
    PARAGRAPH = 5


@dataclass(frozen=True)
class Tokens:
    """One value a token in each array. Offsets are into the user's text."""

    ids: Ints
    shapes: Ints  # spacing and case, which many tokenizers throw away
    joints: Ints
    starts: Ints  # where an EDU that starts with this token starts
    solid: Ints  # the indices of the tokens that are more than space
    tags: Ints | None = None  # the ids of their parts of speech, for a model that reads those


@dataclass(frozen=True)
class Window:
    """Encoder input, special tokens included. `body` is where the text's own tokens are."""

    ids: Ints
    shapes: Ints
    body: slice


class Splitter:
    """Turns text into tokens, and tokens into windows of at most `size`. Nothing is truncated."""

    def __init__(self, tokenizer: Tokenizer, size: int) -> None:
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.encode_special_tokens = True  # a typed "[SEP]" stays text
        self.tokenizer = tokenizer
        probe = tokenizer.encode("a")
        own = np.flatnonzero(np.array(probe.special_tokens_mask) == 0)
        ids = np.array(probe.ids, np.int64)
        self._prefix, self._filler, self._suffix = ids[: own[0]], ids[own[:1]], ids[own[-1] + 1 :]
        pair = tokenizer.encode("a", "a")
        between = np.array(pair.special_tokens_mask[len(self._prefix) : -len(self._suffix) or None])
        self._middle = np.array(pair.ids, np.int64)[len(self._prefix) + np.flatnonzero(between)]
        self._no_tag = tokenizer.token_to_id(tag_token(NO_TAG))
        self._capacity = size - len(self._prefix) - len(self._suffix)

    @classmethod
    def read(cls, path: Path, size: int) -> Self:
        with (bz2.open if path.suffix == ".bz2" else open)(path, "rb") as file:
            return cls(Tokenizer.from_buffer(file.read()), size)

    def tokens(
        self, text: str, words: Sequence[Token] = (), blocks: Sequence[Block] = ()
    ) -> Tokens:
        """The tokens of a text that is not blank. There is always at least one."""
        tokens = self._tokens(clean(text, blocks or find_blocks(text)))
        if self._no_tag is None:
            return tokens
        tags = [self.tokenizer.token_to_id(tag_token(word.tag)) or self._no_tag for word in words]
        word_of = np.searchsorted([word.start for word in words], tokens.starts, "right")
        return replace(tokens, tags=np.array([self._no_tag, *tags])[word_of])

    def _tokens(self, cleaned: CleanText) -> Tokens:
        # Unlike `encode`, `encode_batch` releases the GIL.
        [encoding] = self.tokenizer.encode_batch([cleaned.text], add_special_tokens=False)
        begin, end = np.array(encoding.offsets, np.int64).reshape(-1, 2).T
        # So that index -1 and the end are spaces.
        kinds = np.concatenate([cleaned.kinds, [Kind.SPACE] * 2])
        begin = begin + (kinds[begin] & Kind.SPACE > 0)
        solid = np.flatnonzero(begin < end)
        if not len(solid):
            zero = np.zeros(1, np.int64)
            return Tokens(self._filler, zero, zero + Joint.PARAGRAPH, cleaned.paragraphs[:1], zero)

        begin, end = begin[solid], end[solid]
        here, before = kinds[begin], kinds[begin - 1]
        starts = cleaned.source[begin]
        paragraph = np.searchsorted(cleaned.paragraphs, starts, "right") - 1
        opens = changes(paragraph)
        starts = np.where(opens, cleaned.paragraphs[paragraph], starts)
        starts[0] = cleaned.paragraphs[0]
        spaced = before & Kind.SPACE > 0
        # The mark before the gap, looking past one closing quote or bracket.
        last = np.maximum(begin - 1 - spaced, 0)
        mark = kinds[last] | np.where(kinds[last] == 0, kinds[last - 1], 0)
        inside = (
            (here & before & Kind.LETTER > 0)
            | (here & Kind.BOUND > 0)
            | ~changes(starts)  # one character in several tokens
        )
        joint = np.where(spaced, Joint.SPACE, Joint.GLUED)
        joint[mark & Kind.PAUSE > 0] = Joint.PAUSE
        joint[(spaced | (mark & Kind.UNSPACED > 0)) & (mark & Kind.STOP > 0)] = Joint.STOP
        joint[inside] = Joint.INSIDE
        joint[opens] = Joint.PARAGRAPH
        case = (here & Kind.UPPER > 0) * (1 + (kinds[begin + 1] & Kind.UPPER > 0))
        closes = np.concatenate([opens[1:], [True]])
        shape = 1 + np.where(opens, 2, spaced) + 3 * case + 9 * closes

        ids = np.array(encoding.ids, np.int64)
        shapes, joints, all_starts = np.zeros((3, len(ids)), np.int64)
        shapes[solid], joints[solid], all_starts[solid] = shape, joint, starts
        return Tokens(ids, shapes, joints, np.maximum.accumulate(all_starts), solid)

    def windows(self, tokens: Tokens, jitter: np.random.Generator | None = None) -> list[Window]:
        """Cut into windows of like length, at the loosest joints. `jitter` varies the cuts."""
        total, cuts = len(tokens.ids), [0]
        while (left := total - cuts[-1]) > self._capacity:
            even = left / -(-left // self._capacity)
            sizes = np.arange(max(1, int(even / 2)), self._capacity + 1)
            merit = tokens.joints[cuts[-1] + sizes] - 5 * np.abs(sizes - even) / even
            if jitter:
                merit += jitter.random(len(sizes)) * 0.9
            cuts.append(cuts[-1] + int(sizes[merit.argmax()]))
        return [self._window(tokens, a, b) for a, b in zip(cuts, [*cuts[1:], total], strict=True)]

    def edu_windows(self, tokens: Tokens, ranges: Ints, encoding: str) -> tuple[list[Window], Ints]:
        """The windows from whose token vectors EDUs are pooled, and each EDU's range in those.

        There is one for each EDU, with it alone or after the one before (Yu et al. 2022, equations
        3 and 4). The `document` encoding has none: its vectors are those of the running text.
        """
        if encoding == "document":
            return [], ranges
        edus = [(tokens, slice(first, last + 1)) for first, last in ranges.tolist()]
        pairs = zip([(tokens, slice(0)), *edus], edus, strict=False)
        windows = [self.summary_window(pair if encoding == "biedu" else pair[1:]) for pair in pairs]
        return windows, np.arange(len(edus)).repeat(2).reshape(-1, 2)

    def summary_window(self, parts: Sequence[tuple[Tokens, slice]]) -> Window:
        """One or two runs of tokens, cut to fit. The body is the token that sums them up, [CLS].

        The second run's shapes are raised by `SHAPE_COUNT`, which gives the encoder its segment.
        """
        capacity = max(1, (self._capacity - len(self._middle)) // len(parts))
        ids, shapes = [self._prefix], [self._prefix * 0]
        for index, (tokens, part) in enumerate(parts):
            closing = self._suffix if index == len(parts) - 1 else self._middle
            ids += [tokens.ids[part][:capacity], closing]
            shapes += [
                row + index * SHAPE_COUNT for row in (tokens.shapes[part][:capacity], closing * 0)
            ]
        body = slice(1) if len(self._prefix) else slice(-1, None)  # XLNet puts it last
        return Window(np.concatenate(ids), np.concatenate(shapes), body)

    def _window(self, tokens: Tokens, start: int, end: int) -> Window:
        if tokens.tags is not None:  # each word is followed by its tag (Braud et al. 2017)
            ids = np.stack([tokens.ids[start:end], tokens.tags[start:end]], 1).ravel()
            shapes = np.outer(tokens.shapes[start:end], [1, 0]).ravel()
            return Window(ids, shapes, slice(None, None, 2))
        ids = np.concatenate([self._prefix, tokens.ids[start:end], self._suffix])
        body = slice(len(self._prefix), len(ids) - len(self._suffix))
        shapes = np.zeros_like(ids)
        shapes[body] = tokens.shapes[start:end]
        return Window(ids, shapes, body)


def token_count(windows: Sequence[Window]) -> int:
    return sum(len(window.ids[window.body]) for window in windows)


def changes(values: Ints) -> NDArray[np.bool_]:
    """Whether each differs from the one before; the first does. `np.diff` is slow on a few."""
    return np.concatenate([[True], values[1:] != values[:-1]])


def tag_token(tag: str) -> str:
    """A part of speech as a vocabulary entry that no text can spell."""
    return f"<tag {tag}>"


def edu_token_ranges(document: Document, tokens: Tokens) -> Ints:
    """Each EDU's first and last token, `[EDUs, 2]`. Given EDUs may cut a token, and so share it."""
    starts = tokens.starts[tokens.solid]
    edus = np.array(document.edus, np.int64)
    last = np.maximum(np.searchsorted(starts, edus[:, 1]) - 1, 0)
    first = np.minimum(np.searchsorted(starts, edus[:, 0]), last)
    return np.stack([tokens.solid[first], tokens.solid[last]], 1)


def edu_counts(document: Document) -> Ints:
    """How many EDUs, sentences and paragraphs start before each EDU boundary, `[EDUs + 1, 3]`."""
    columns: Sequence[list[bool]] = [[True] * len(document.edus), *document.openings()]
    return np.cumsum([[False, *column] for column in columns], 1, dtype=np.int64).T.copy()

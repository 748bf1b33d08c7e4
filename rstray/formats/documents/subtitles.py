"""SRT and WebVTT. Cues are joined into turns and paragraphs, which keep their times."""

import html
import io
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import webvtt

from rstray.core import layout, speakers
from rstray.core.errors import DocumentError
from rstray.document import Document
from rstray.formats.documents.extraction import Piece, join, reading_as
from rstray.formats.text import one_line

_VOICE = re.compile(r"<v(?:\.[^\s>]*)?\s+([^>]*)>")
_MARKUP = re.compile(r"<[/\w][^<>]*>|\{\\[^{}]*\}")
_NEW_VOICE = re.compile(r"(?:-|>>)\s*(?=[^\s\d-])")
_SOUND = re.compile(r"\[[^][]*\]|\([^()]*\)|♪[^♪]*♪?")
_PAUSE_SECONDS = 2
_PARAGRAPH_WORDS = 80  # it then ends with its sentence; without punctuation, at twice as many


class _Line(NamedTuple):
    text: str
    speaker: str | None
    opens: bool  # whether someone else is speaking
    start: float
    end: float


def read(text: str, format: str) -> Document:
    if not text.strip():
        return Document(text="")
    with reading_as(format.upper()):
        cues = webvtt.from_buffer(io.StringIO(text.strip(), None), format).captions
    if (missing := len(re.findall(r"(?m)^\s*[\d:.,]+\s*-->.*\n[ \t]*\S", text)) - len(cues)) > 0:
        raise DocumentError(f"{missing} of its cues cannot be read: check their time codes")
    groups: list[list[_Line]] = []
    for line in _lines(cues):
        if groups and not _ends(groups[-1], line):
            groups[-1].append(line)
        else:
            groups.append([line])
    return join(map(_piece, groups))


def _lines(cues: list[Any]) -> Iterator[_Line]:
    speaker, shown = None, list[str]()
    for cue in cues:
        earlier, shown = shown, []
        for raw in re.split(r"\n|(?=<v[ .])", cue.raw_text):
            voice = _VOICE.search(raw)
            opens = bool(voice) and one_line(voice[1] if voice else "") != speaker
            speaker = one_line(voice[1]) if voice else speaker
            if not (text := one_line(html.unescape(_MARKUP.sub("", raw)))):
                continue
            shown.append(text)
            if len(shown) == 1 and earlier[-1:] == shown and text[-1].isalnum() and not opens:
                continue  # rolling captions show each line again above the next
            if dash := _NEW_VOICE.match(text):
                text, opens = text[dash.end() :], True
            opens = opens or bool(speakers.speaker_at(text, 0))
            yield _Line(
                text,
                speaker,
                opens,
                cue.start_in_milliseconds / 1000,
                cue.end_in_milliseconds / 1000,
            )


def _ends(group: list[_Line], following: _Line) -> bool:
    last = group[-1]
    if following.opens or _SOUND.fullmatch(group[0].text):
        return True
    words = sum(len(line.text.split()) for line in group)
    pause = following.start - last.end >= _PAUSE_SECONDS
    if layout.ends_sentence(last.text):
        return pause or words >= _PARAGRAPH_WORDS or bool(_SOUND.fullmatch(following.text))
    return words >= 2 * _PARAGRAPH_WORDS


def _piece(group: list[_Line]) -> Piece:
    text, speaker = " ".join(line.text for line in group), group[0].speaker
    kind = "other" if _SOUND.fullmatch(text) else "turn" if speaker else "paragraph"
    details = {"speaker": speaker, "start_time": group[0].start, "end_time": group[-1].end}
    return Piece(text, kind, details)

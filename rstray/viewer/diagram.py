"""The classic RST diagram of a whole tree, as SVG. Each EDU has a column."""

import unicodedata
from html import escape

from rstray.core.record import Record
from rstray.core.tree import Branch
from rstray.viewer.drawing import printable

_COLUMN, _LEVEL, _TOP, _ARC, _LINE = 150, 64, 30, 20, 15  # pixels
_LINE_WIDTH, _MOST_LINES = 21, 40  # the first in small letters
_INK, _ACCENT = "#39424e", "#b3401c"


def svg(document: Record) -> str:
    texts = document.edu_texts
    branches = document.branches(nary=True) or [
        Branch(edu, edu + 1, 0, True, None, None) for edu in range(len(texts))
    ]
    # Lines and arcs meet a span above its nucleus, or between its first two nuclei.
    anchors = {(edu, edu + 1): _COLUMN * edu + _COLUMN // 2 for edu in range(len(texts))}
    for start, split, end, nuclearity, *_ in reversed(document.nodes):
        nucleus = (start, split) if nuclearity == "NS" else (split, end)
        anchors[start, end] = _COLUMN * split if nuclearity == "NN" else anchors[nucleus]

    marks, height = [], 0
    for branch in branches:
        x, y = anchors[branch.extent], _TOP + branch.depth * _LEVEL
        lines = [] if branch.node else _lines(texts[branch.start])
        height = max(height, y + (len(lines) + 1) * _LINE)
        marks.append(_span(branch, x, y))
        if rows := "".join(f'<tspan x="{x}" dy="{_LINE}">{escape(line)}</tspan>' for line in lines):
            marks.append(f'<text class="words" y="{y + 14}">{rows}</text>')
        if branch.parent:
            marks.append(_link(branch, x, anchors[branch.parent.extent], y))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{max(1, len(texts)) * _COLUMN}" '
        f'height="{height + _LINE}" fill="{_INK}" font-family="Helvetica, Arial, sans-serif" '
        'font-size="12" text-anchor="middle">\n<rect width="100%" height="100%" fill="white"/>\n'
        + "\n".join(marks)
        + "\n</svg>\n"
    )


def _span(branch: Branch, x: int, y: int) -> str:
    numbers = f"{branch.start + 1}–{branch.end}" if branch.node else f"{branch.end}"
    bar = f"M{_COLUMN * branch.start + 7} {y}H{_COLUMN * branch.end - 7}"
    return (
        f'<path d="{bar}" stroke="{_INK}" stroke-width="2"/>'
        f'<text x="{x - 6}" y="{y + 13}" text-anchor="end" font-size="10">{numbers}</text>'
    )


def _link(branch: Branch, x: int, target: int, y: int) -> str:
    """A satellite's arc to its nucleus, or a nucleus's line up to its parent."""
    assert branch.parent
    relation = escape(printable(branch.parent.relation))

    def name(place: str) -> str:
        return f'<text class="relation" {place} fill="{_ACCENT}" font-size="11">{relation}</text>'

    def line(path: str, colour: str = _ACCENT) -> str:
        return f'<path d="{path}" fill="none" stroke="{colour}"/>'

    if not branch.nucleus:
        arc = line(f"M{x} {y}A{abs(target - x) / 2} {_ARC} 0 0 {int(x < target)} {target} {y}")
        pose = f"translate({target} {y - 1}) rotate({-40 if x < target else 40})"
        arrow = f'<path d="M0 0l-4-10h8z" transform="{pose}" fill="{_ACCENT}"/>'
        return arc + arrow + name(f'x="{(x + target) / 2}" y="{y - _ARC - 5}"')
    if branch.parent.nuclearity != "NN":
        return line(f"M{x} {y - _LEVEL}V{y}", _INK)
    # A fork: each nucleus rises to a shared rail, and one stem joins that to the parent.
    rail = y - _LEVEL // 2
    fork = line(f"M{target} {y - _LEVEL}V{rail}H{x}V{y}")
    first = branch.start == branch.parent.start
    return fork + name(f'x="{target + 5}" y="{rail - 5}" text-anchor="start"') if first else fork


def _lines(text: str) -> list[str]:
    lines = [""]
    for word in printable(text)[: 2 * _MOST_LINES * _LINE_WIDTH].split():
        if lines[-1]:
            lines += [f"{lines.pop()} "] if _width(f"{lines[-1]} {word}") <= _LINE_WIDTH else [""]
        for char in word:
            lines.append(lines.pop() + char if _width(lines[-1] + char) <= _LINE_WIDTH else char)
    return lines if len(lines) <= _MOST_LINES else [*lines[: _MOST_LINES - 1], "…"]


def _width(line: str) -> float:
    """Capitals are wider than small letters, and emoji and Chinese characters wider still."""
    wide = 0 if line.isascii() else sum(unicodedata.east_asian_width(c) in "WF" for c in line)
    return len(line) + 1.4 * wide + 0.5 * sum(map(str.isupper, line))

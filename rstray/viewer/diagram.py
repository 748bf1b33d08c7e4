"""The classic RST diagram as SVG, and the viewer around it: for files, notebooks and the server.

Each EDU has a column. Every mark records its place in columns, so the viewer's script folds a span
by narrowing its columns, and knows nothing else of the layout.
"""

import textwrap
from collections.abc import Iterator
from functools import cache
from html import escape
from importlib import resources

from rstray.core import tree
from rstray.core.record import Record
from rstray.core.signals import MARKER_TYPES, Range
from rstray.core.tree import Branch
from rstray.viewer.drawing import printable

_COLUMN, _LEVEL, _TOP, _ARC, _LINE = 150, 64, 30, 20, 15  # pixels
_LINE_CHARACTERS, _MOST_LINES = 21, 40
_INK, _ACCENT = "#39424e", "#b3401c"


def svg(document: Record) -> str:
    texts = document.edu_texts
    branches = document.branches(nary=True) or [
        Branch(edu, edu + 1, 0, True, None, None) for edu in range(len(texts))
    ]
    # Lines and arcs meet a span above its nucleus, or between its first two nuclei.
    anchors = {(edu, edu + 1): edu + 0.5 for edu in range(len(texts))}
    for start, split, end, nuclearity, *_ in reversed(document.nodes):
        nucleus = (start, split) if nuclearity == "NS" else (split, end)
        anchors[start, end] = split if nuclearity == "NN" else anchors[nucleus]
    heads = tree.heads(document.nodes)

    groups, height = [], 0
    for branch in branches:
        y, anchor = _TOP + branch.depth * _LEVEL, anchors[branch.extent]
        lines = [] if branch.node else _lines(texts[branch.start])
        height = max(height, y + (len(lines) + 1) * _LINE)
        marks = [_span(branch, anchor, y), _point(anchor, _words(lines, y)) if lines else ""]
        if branch.parent:
            marks.append(_link(branch, anchor, anchors[branch.parent.extent], y))
        head = heads.get(branch.extent, branch.start)
        groups.append(
            f'<g class="branch" data-start="{branch.start}" data-end="{branch.end}" '
            f'data-depth="{branch.depth}" data-head="{head}" data-y="{y}">{"".join(marks)}</g>'
        )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="diagram" data-column="{_COLUMN}" '
        f'width="{max(1, len(texts)) * _COLUMN}" height="{height + _LINE}" fill="{_INK}" '
        'font-family="Helvetica, Arial, sans-serif" font-size="12" text-anchor="middle">\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(groups) + "\n</svg>\n"
    )


def _viewer(document: Record) -> str:
    """The diagram above its text, as HTML for the viewer's script to bring to life."""
    paragraphs: list[list[str]] = []
    for markup, opens in zip(_marked(document), document.openings()[1], strict=True):
        if opens:
            paragraphs.append([])
        paragraphs[-1].append(f'<span class="edu">{markup}</span>')
    prose = "".join(f'<p dir="auto">{" ".join(edus)}</p>' for edus in paragraphs)
    return (
        '<div class="viewer"><div class="tools"><button class="unfold">Unfold all</button>'
        '<button class="overview">Overview</button>'
        "<span>Click a span to fold or unfold it. Click the text to find it in the tree.</span>"
        "</div>"
        f'<div class="canvas">{svg(document)}</div><div class="prose">{prose}</div></div>'
    )


def _marked(document: Record) -> Iterator[str]:
    """Each EDU as HTML, with its discourse markers marked, and named after their relations."""
    names: dict[Range, str] = {}
    for signal in document.signals:
        if signal.type in MARKER_TYPES:
            owners = document.secondary if signal.node is None else document.nodes
            names |= dict.fromkeys(signal.spans, owners[signal.node or signal.edge or 0].relation)
    waiting = sorted(names, reverse=True)
    for position, end in document.edus:
        markup = ""
        while waiting and waiting[-1].start < end:
            if position <= (span := waiting.pop()).start and span.end <= end:
                words, name = escape(document.text[slice(*span)]), _safe(names[span])
                markup += escape(document.text[position : span.start])
                markup += f'<mark title="{name}">{words}</mark>'
                position = span.end
        yield printable(markup + escape(document.text[position:end]))


def page(document: Record) -> str:
    """One HTML file that fetches nothing."""
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<link rel="icon" href="data:,"><title>{_safe(document.id or "Discourse tree")}</title>'
        f"<style>{asset('viewer.css')}</style></head>\n"
        f"<body>{_viewer(document)}<script>{asset('viewer.js')}</script></body></html>\n"
    )


def notebook_view(document: Record) -> str:
    """The page in a frame, which keeps its styles and the notebook's apart."""
    return (
        f'<iframe sandbox="allow-scripts" srcdoc="{escape(page(document))}" '
        'style="width:100%;height:560px;border:0"></iframe>'
    )


def _span(branch: Branch, anchor: float, y: int) -> str:
    numbers = f"{branch.start + 1}–{branch.end}" if branch.node else f"{branch.end}"
    tip = ""
    if branch.node:
        sure = (
            "" if branch.node.confidence is None else f", confidence {branch.node.confidence:.2f}"
        )
        tip = f"<title>{_safe(branch.node.relation)}{sure}</title>"
    bar = (
        f'{tip}<rect class="grip" y="{y - 6}" width="100%" height="26" fill="none"/>'
        f'<line class="bar" x2="100%" y1="{y}" y2="{y}" stroke="{_INK}" stroke-width="2"/>'
    )
    place = f'x="-6" y="{y + 13}" text-anchor="end"'
    label = f'<text class="numbers" {place} font-size="10">{numbers}</text>'
    return _stretch(branch.start, branch.end, bar, inset=7) + _point(anchor, label)


def _link(branch: Branch, anchor: float, target: float, y: int) -> str:
    """A satellite's arc to its nucleus, or a nucleus's line up to its parent."""
    assert branch.parent
    left, right = sorted((anchor, target))
    relation = _safe(branch.parent.relation)

    def name(place: str) -> str:
        return f'<text class="relation" {place} fill="{_ACCENT}" font-size="11">{relation}</text>'

    if not branch.nucleus:
        arc = (
            f'<svg y="{y - _ARC - 2}" height="{_ARC + 1}"><ellipse cx="50%" cy="{_ARC + 1}" '
            f'rx="49.7%" ry="{_ARC}" fill="none" stroke="{_ACCENT}" stroke-width="1.3"/></svg>'
        ) + name(f'x="50%" y="{y - _ARC - 5}"')
        pose = f"translate(0 {y - 1}) rotate({-40 if anchor < target else 40})"
        arrow = f'<path d="M0 0l-4-10h8z" transform="{pose}" fill="{_ACCENT}"/>'
        return _stretch(left, right, arc) + _point(target, arrow)
    if branch.parent.nuclearity != "NN":
        return _point(anchor, f'<path d="M0 {y - _LEVEL}V{y}" stroke="{_INK}"/>')
    # A fork: each nucleus rises to a shared rail, and one stem joins that to the parent.
    rail = y - _LEVEL // 2
    marks = _point(anchor, f'<path d="M0 {rail}V{y}" stroke="{_ACCENT}"/>')
    marks += _stretch(left, right, f'<line x2="100%" y1="{rail}" y2="{rail}" stroke="{_ACCENT}"/>')
    if branch.start == branch.parent.start:
        stem = f'<path d="M0 {y - _LEVEL}V{rail}" stroke="{_ACCENT}"/>'
        marks += _point(target, stem + name(f'x="5" y="{rail - 5}" text-anchor="start"'))
    return marks


def _lines(text: str) -> list[str]:
    shown = printable(text)[: 2 * _MOST_LINES * _LINE_CHARACTERS]
    wide = any(char >= "\u2e80" for char in shown if char.isalpha())  # as Chinese characters are
    return textwrap.wrap(
        shown, _LINE_CHARACTERS // (1 + wide), max_lines=_MOST_LINES, placeholder="…"
    )


def _words(lines: list[str], y: int) -> str:
    rows = "".join(f'<tspan x="0" dy="{_LINE}">{escape(line)}</tspan>' for line in lines)
    return f'<text class="words" y="{y + 14}">{rows}</text>'


def _point(at: float, content: str) -> str:
    return f'<g data-at="{at:.3f}" transform="translate({at * _COLUMN:.1f})">{content}</g>'


def _stretch(left: float, right: float, content: str, inset: int = 0) -> str:
    return (
        f'<svg data-left="{left:.3f}" data-right="{right:.3f}" data-inset="{inset}" '
        f'x="{left * _COLUMN + inset:.1f}" width="{(right - left) * _COLUMN - 2 * inset:.1f}" '
        f'overflow="visible">{content}</svg>'
    )


def _safe(text: str) -> str:
    return escape(printable(text))


@cache
def asset(name: str) -> str:
    return resources.files("rstray.viewer").joinpath(name).read_text(encoding="utf-8")

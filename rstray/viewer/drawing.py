"""A tree drawn in characters, for a terminal."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from rstray.analysis.search import shown_markers
from rstray.core.record import Record

# Controls could steer the terminal, and some cannot stand in XML.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """The text on one line, safe to show."""
    return _UNPRINTABLE.sub("\ufffd", " ".join(text.split()))


def draw(document: Record, width: int = 100) -> str:
    """Each relation stands above what it joins: N marks a nucleus, and S a satellite."""
    texts = document.edu_texts or [document.text]
    if not document.nodes:
        marks = [f"[{number}] " if document.edus else "" for number in range(1, len(texts) + 1)]
        return "\n".join(
            _wrap(text, mark, " " * len(mark), width)
            for mark, text in zip(marks, texts, strict=True)
        )
    lines, markers = [], shown_markers(document)
    rails: list[str] = []  # for each ancestor below the root, what continues under it
    deepest = max(4, width // 5)
    for branch in document.branches(nary=True):
        first = rest = ""
        if branch.parent:
            del rails[branch.depth - 1 :]
            last = branch.end == branch.parent.end
            # Past the deepest level that fits, a number gives the depth.
            left = "".join(rails[:deepest]) + (f"{branch.depth} " if len(rails) > deepest else "")
            rails.append("  " if last else "│ ")
            first = f"{left}{'└' if last else '├'}─{'N' if branch.nucleus else 'S'} "
            rest = f"{left}{rails[-1]}  "
        if branch.node:
            marker = f" ({markers[branch.extent]})" if branch.extent in markers else ""
            lines.append(first + printable(branch.node.relation + marker))
        else:
            mark = f"[{branch.end}] "
            lines.append(_wrap(texts[branch.start], first + mark, rest + " " * len(mark), width))
    return "\n".join(lines)


def report(document: Record, width: int, views: Sequence[str] = ()) -> str:
    """The drawing under the document's id, then its `views`. Matches take the tree's place."""
    parts = [f"# {printable(document.id)}"] if document.id not in ("", "stdin") else []
    if "relations" not in views:
        parts.append(draw(document, width))
    elif list(views) == ["relations"] and not document.extra["relations"]:
        return ""
    for name in filter(_VIEWS.__contains__, views):
        value = document.extra[name]
        parts.append(f"\n{name}:" if parts else f"{name}:")
        for number, entry in enumerate(value.split("\n\n") if name == "summary" else value, 1):
            mark = "" if name == "summary" else f"[{number}] "
            parts.append(_wrap(_VIEWS[name](entry), mark, " " * len(mark), width))
    return "\n".join(parts) + "\n\n"


def _relation(found: dict[str, Any]) -> str:
    spans = [("N", span) for span in found["nuclei"]] + [("S", found["satellite"])]
    return f"{found['relation']}: " + " ".join(f"({role}) {s['text']}" for role, s in spans if s)


_VIEWS: dict[str, Callable[[Any], str]] = {
    "summary": str,
    "chunks": lambda chunk: chunk["text"],
    "relations": _relation,
    "dependencies": lambda arc: (
        "root" if arc["head"] is None else f"{arc['relation']} of [{arc['head'] + 1}]"
    ),
}


def _wrap(text: str, first: str, rest: str, width: int) -> str:
    columns = max(width - len(first), 20)
    # textwrap would take quadratic time over one very long word.
    lines = re.findall(rf"\S.{{0,{columns - 1}}}(?= |$)|\S{{{columns}}}", printable(text))
    return first + f"\n{rest}".join(lines)

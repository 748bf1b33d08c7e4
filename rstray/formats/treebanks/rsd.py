"""GUM's discourse dependencies: one EDU a line, in ten columns."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from rstray.core.errors import DocumentError
from rstray.core.tree import Extent
from rstray.document import Document
from rstray.formats.text import Content, one_line
from rstray.formats.treebanks.assembly import Assembly


class Arc(NamedTuple):
    """An EDU and its link to its head, as the file spells them."""

    id: str
    text: str
    height: str
    head: str  # 0 at the root
    label: str


def read(content: Content) -> list[Document]:
    arcs = []
    for number, line in enumerate(re.split(r"\r\n?|\n", content.text()), 1):
        if line.strip() and not line.startswith("#"):
            if len(cells := line.split("\t")) < 8:
                raise DocumentError(f"line {number} has {len(cells)} tab-separated columns, not 10")
            id, text, height, _, _, _, head, label, *_ = cells
            arcs.append(Arc(id, text, height, head, label))
    return [assemble(arcs, content.id)]


def assemble(rows: Sequence[Arc], id: str) -> Document:
    index = {row.id: at for at, row in enumerate(rows)} | {"0": -1}
    dependents = defaultdict(list)
    for at, row in enumerate(rows):
        if row.head not in index:
            raise DocumentError(f"the head {row.head!r} of EDU {row.id} does not exist")
        dependents[index[row.head]].append(at)
    order = list(dependents[-1])
    for edu in order:  # grows, heads first
        order += dependents[edu]
    if len(order) < len(rows):
        raise DocumentError("some EDUs depend on themselves")

    def rank(edu: int) -> tuple[int, bool, str]:
        """The height, and at one height a list's nuclei before satellites."""
        height, label = rows[edu].height, rows[edu].label
        listed = label.endswith("_m")
        return int(height) if height.isdecimal() else 0, not listed, label if listed else ""

    assembly, extents = Assembly([row.text for row in rows]), dict[int, Extent]()
    for head in reversed(order):
        extent = (head, head + 1)
        # On each side the nearest must come first. Heights decide between the sides.
        left = [edu for edu in dependents[head] if edu < head]
        right = [edu for edu in reversed(dependents[head]) if edu > head]
        while left or right:
            leftward = not right or (left and rank(left[-1]) < rank(right[-1]))
            edu = (left if leftward else right).pop()
            relation = re.sub("_[rm]$", "", label := rows[edu].label)
            if not label.endswith("_m"):
                extent = assembly.attach(extent, [(extents[edu], relation)])
                continue
            nuclei = [extent, extents[edu]]
            while not leftward and right and rank(right[-1]) == rank(edu):
                nuclei.append(extents[right.pop()])
            extent = assembly.list(nuclei, relation)
        extents[head] = extent
    return assembly.document([extents[root] for root in dependents[-1]], id)


def write(document: Document) -> str:
    lines = []
    arcs = zip(document.edu_texts, document.dependencies(), strict=True)
    for number, (text, (head, relation, multinuclear, height)) in enumerate(arcs, 1):
        link = "0\tROOT"
        if head is not None:
            link = f"{head + 1}\t{one_line(relation)}_{'m' if multinuclear else 'r'}"
        lines.append(f"{number}\t{one_line(text)}\t{height}\t_\t_\t_\t{link}\t_\t_\n")
    return "".join(lines)

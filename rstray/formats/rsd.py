"""GUM's discourse dependencies: one EDU a line, in ten columns."""

import re
from collections import defaultdict
from typing import BinaryIO

from rstray.core.document import Document
from rstray.core.errors import DocumentError
from rstray.formats.assembly import Assembly, Extent
from rstray.formats.text import one_line, read_text


def read(stream: BinaryIO, id: str) -> Document:
    rows = []
    for number, line in enumerate(re.split(r"\r\n?|\n", read_text(stream)), 1):
        if line.strip() and not line.startswith("#"):
            if len(cells := line.split("\t")) < 8:
                raise DocumentError(f"line {number} has {len(cells)} tab-separated columns, not 10")
            rows.append(cells)
    index = {cells[0]: at for at, cells in enumerate(rows)} | {"0": -1}
    dependents = defaultdict(list)
    for at, cells in enumerate(rows):
        if cells[6] not in index:
            raise DocumentError(f"the head {cells[6]!r} of EDU {cells[0]} does not exist")
        dependents[index[cells[6]]].append(at)
    order = list(dependents[-1])
    for edu in order:  # grows, heads first
        order += dependents[edu]
    if len(order) < len(rows):
        raise DocumentError("some EDUs depend on themselves")

    def rank(edu: int) -> tuple[int, bool, str]:
        """The height, and at one height a list's nuclei before satellites."""
        height, label = rows[edu][2], rows[edu][7]
        listed = label.endswith("_m")
        return int(height) if height.isdecimal() else 0, not listed, label if listed else ""

    assembly, extents = Assembly([cells[1] for cells in rows]), dict[int, Extent]()
    for head in reversed(order):
        extent = (head, head + 1)
        # On each side the nearest must come first. Heights decide between the sides.
        left = [edu for edu in dependents[head] if edu < head]
        right = [edu for edu in reversed(dependents[head]) if edu > head]
        while left or right:
            leftward = not right or (left and rank(left[-1]) < rank(right[-1]))
            edu = (left if leftward else right).pop()
            relation = re.sub("_[rm]$", "", label := rows[edu][7])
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

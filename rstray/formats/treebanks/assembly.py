"""Building a binary tree from the looser shapes that treebank files hold."""

from collections.abc import Sequence
from dataclasses import replace

from rstray.core.errors import DocumentError
from rstray.core.inventory import UNATTACHED
from rstray.core.tree import Extent, Node
from rstray.document import Document
from rstray.formats.text import one_line


class Assembly:
    def __init__(self, edus: Sequence[str]) -> None:
        self._edus = [one_line(edu) for edu in edus]
        self._nodes: list[Node] = []
        self._last_nuclei: set[Extent] = set()

    def join(self, left: Extent, right: Extent, nuclearity: str, relation: str) -> Extent:
        if left[1] != right[0]:
            raise DocumentError(
                f"{relation!r} joins EDUs {left[0] + 1}-{left[1]} to {right[0] + 1}-{right[1]}, "
                "which are not next to them"
            )
        self._nodes.append(Node(*left, right[1], nuclearity, relation))
        return left[0], right[1]

    def list(self, nuclei: Sequence[Extent], relation: str) -> Extent:
        """Join nuclei so that they branch to the right."""
        *others, whole = sorted(nuclei)
        if others:
            self._last_nuclei.add(whole)
        for nucleus in reversed(others):
            whole = self.join(nucleus, whole, "NN", relation)
        return whole

    def attach(self, nucleus: Extent, satellites: Sequence[tuple[Extent, str]]) -> Extent:
        """Attach satellites, the nearest first; of two as near, the one that follows."""
        start, end = nucleus
        for extent, relation in sorted(
            satellites, key=lambda s: (max(start - s[0][1], s[0][0] - end), -s[0][0])
        ):
            if extent < nucleus:
                nucleus = self.join(extent, nucleus, "SN", relation)
            else:
                nucleus = self.join(nucleus, extent, "NS", relation)
        return nucleus

    def document(self, roots: Sequence[Extent], id: str) -> Document:
        """A file with no relations at all is a segmentation, and gets no tree."""
        if self._nodes:
            self.list(roots, UNATTACHED)
        document = Document.from_edus(self._edus, id=id)
        return replace(document, nodes=tuple(self._nodes), nested=frozenset(self._last_nuclei))

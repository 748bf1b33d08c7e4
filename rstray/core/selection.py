"""Choosing EDUs by the tree: runs of them for retrieval, and the most nuclear for a summary."""

from collections.abc import Sequence
from itertools import accumulate

from rstray.core import tree
from rstray.core.tree import Node

# Without the other half, these leave a broken clause, or a claim that the text does not make.
_INSEPARABLE = ("same-unit", "attribution-negative", "contingency-condition")


def chunk_starts(nodes: Sequence[Node], sizes: Sequence[int], limit: int) -> list[int]:
    """The first EDU of each run. Joints close from the strongest on, while the run fits."""
    total = [0, *accumulate(sizes)]
    before, after = (list(range(step, len(total) + step)) for step in (-1, 1))
    starts = set(range(len(sizes)))
    for cut, _ in sorted(tree.joints(nodes).items(), key=lambda joint: -joint[1].depth):
        start, end = before[cut], after[cut]
        if total[end] - total[start] <= limit:
            starts.remove(cut)
            after[start], before[end] = end, start
    return sorted(starts)


def most_nuclear(nodes: Sequence[Node], sizes: Sequence[int], limit: int) -> list[int]:
    """The EDUs under the fewest satellites that fit in `limit`, in the text's order."""
    arcs, head_of = tree.dependencies(nodes), tree.heads(nodes)
    rank: dict[int, tuple[int, int]] = {}  # satellites above an EDU, and how high it is a head
    leader: dict[int, int] = {}
    groups: dict[int, list[int]] = {}
    for branch in tree.branches(nodes):
        if (edu := head_of[branch.start, branch.end]) in rank:
            continue
        head, relation, multinuclear, _ = arcs[edu]
        rank[edu] = (0 if head is None else rank[head][0] + (not multinuclear), branch.depth)
        # In pre-order a satellite can come before its head, which an ancestor has ranked.
        bound = head is not None and relation.lower() in _INSEPARABLE
        leader[edu] = leader[head] if head is not None and bound else edu
        groups.setdefault(leader[edu], []).append(edu)
    chosen: set[int] = set()
    for edu in sorted(groups, key=rank.__getitem__):
        head, _, multinuclear, _ = arcs[edu]
        size = sum(sizes[member] for member in groups[edu])
        if size <= limit and (not chosen or multinuclear or head in chosen):
            chosen.update(groups[edu])
            limit -= size
    return sorted(chosen)

"""The shift-reduce system of Yu et al. 2022, section 3.1, and a top-down one, apart from any model.

Departure: a reduce carries no label. Nodes are labelled afterwards, in one batch.
"""

from collections.abc import Callable, Iterable, Sequence

from rstray.core.tree import Extent, Node

Bracket = tuple[int, int, int]  # start, split and end, as EDU indices
# The stack's EDU boundaries: [0, 2, 3] holds the subtrees [0, 2) and [2, 3), and EDU 3 is next.
Stack = list[int]
Chooser = Callable[[list[Stack]], Iterable[bool]]


def shift_reduce(
    edu_count: int, choose: Chooser, runs: int = 1, subtrees: Iterable[Extent] = ()
) -> list[list[Bracket]]:
    """Build `runs` trees in step. `choose` says which stacks reduce, where both moves are legal.

    Each of `subtrees`, which must not cross each other, becomes a node of every tree.
    """
    # For each boundary: how far the subtrees reach that start there, and that end there.
    last_end, first_start = [0] * (edu_count + 1), [edu_count] * (edu_count + 1)
    for start, end in [*subtrees, (0, edu_count)]:
        last_end[start], first_start[end] = max(last_end[start], end), min(first_start[end], start)
    stacks = [[0] for _ in range(runs)]
    trees: list[list[Bracket]] = [[] for _ in range(runs)]
    for _ in range(2 * edu_count - 1):
        free, their_trees = [], []
        for stack, tree in zip(stacks, trees, strict=True):
            front = stack[-1]
            if len(stack) < 3 or last_end[stack[-2]] > front:
                stack.append(front + 1)
            elif first_start[front] < stack[-2]:
                tree.append((stack[-3], stack.pop(-2), front))
            else:
                free.append(stack)
                their_trees.append(tree)
        for stack, tree, reduces in zip(
            free, their_trees, choose(free) if free else (), strict=True
        ):
            if reduces:
                tree.append((stack[-3], stack.pop(-2), stack[-1]))
            else:
                stack.append(stack[-1] + 1)
    return trees


def top_down(
    edu_count: int, choose: Callable[[list[tuple[int, int]]], Iterable[int]], runs: int = 1
) -> list[list[Bracket]]:
    """Build `runs` trees a level at a time. `choose` says where to split each span."""
    trees: list[list[Bracket]] = [[] for _ in range(runs)]
    level = [(tree, 0, edu_count) for tree in trees]
    while level := [(tree, start, end) for tree, start, end in level if end - start > 1]:
        splits = choose([(start, end) for _, start, end in level])
        level, parents = [], level
        for (tree, start, end), split in zip(parents, splits, strict=True):
            tree.append((start, split, end))
            level += [(tree, start, split), (tree, split, end)]
    return trees


def view(stack: Stack) -> tuple[int, ...]:
    """What the model sees: the four boundaries of s3, s2 and s1. The last is also q1."""
    return (stack[-4] if len(stack) > 3 else 0, stack[-3], stack[-2], stack[-1])


class Oracle:
    """The best move towards a gold tree from any stack, even after mistakes.

    This is the dynamic oracle of Cross and Huang 2016.
    """

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._ends: dict[int, list[int]] = {}
        for node in sorted(nodes, key=lambda node: node.end):
            self._ends.setdefault(node.start, []).append(node.end)

    def __call__(self, stack: Stack) -> bool | None:
        """True to reduce, False to shift, None if neither loses a gold span."""
        top, front = stack[-2:]
        if self._ends.get(top, [0])[-1] > front:
            return False
        for start in reversed(stack[:-2]):
            ends = self._ends.get(start, [0])
            if ends[-1] >= front:
                return True if front in ends else None
        return None

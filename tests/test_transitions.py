import itertools
import random

import numpy as np
import pytest
from hypothesis import given
from support import all_trees, chain, documents

from rstray import Node
from rstray.core.inventory import Inventory
from rstray.core.transitions import Oracle, shift_reduce, top_down
from rstray.inference.decoding import decode
from rstray.inference.manifest import Architecture, Decoding, Kind, Manifest


def replay(nodes, edu_count):
    oracle = Oracle(nodes)
    [tree] = shift_reduce(edu_count, lambda stacks: [oracle(stack) for stack in stacks])
    return sorted(tree)


@pytest.mark.parametrize("size", range(1, 8))
def test_every_small_tree_replays(size):
    for tree in all_trees(0, size):
        assert replay([Node(*bracket, "NN", "x") for bracket in tree], size) == sorted(tree)


@given(documents())
def test_any_tree_replays(document):
    assert replay(document.nodes, len(document.edus)) == sorted(n[:3] for n in document.nodes)


def test_a_deep_tree_replays():
    document = chain(5000)
    assert replay(document.nodes, 5000) == sorted(node[:3] for node in document.nodes)


def test_after_any_mistakes_the_oracle_saves_as_many_spans_as_can_be_saved():
    size = 6

    def run(moves, oracle=None):
        given = iter(moves)
        [tree] = shift_reduce(size, lambda s: [next(given, bool(oracle and oracle(s[0])))])
        return {bracket[::2] for bracket in tree}

    outcomes = {moves: run(moves) for moves in itertools.product([False, True], repeat=7)}
    for tree in all_trees(0, size):
        gold, oracle = {b[::2] for b in tree}, Oracle([Node(*b, "NN", "x") for b in tree])
        for start in itertools.product([False, True], repeat=3):
            best = max(len(gold & spans) for moves, spans in outcomes.items() if moves[:3] == start)
            assert len(gold & run(start, oracle)) == best


@pytest.mark.parametrize(("samples", "confidence"), [(1, 0.8), (32, 0.6)])
@pytest.mark.parametrize("head", ["move", "split"])
def test_a_node_s_confidence_is_its_share_of_the_vote_times_its_label_s(head, samples, confidence):
    labels = (("NS", "a"), ("SN", "b"))
    manifest = Manifest(
        kind=Kind.PARSER,
        architecture=Architecture(),
        inventory=Inventory(labels),
        decoding=Decoding(samples=samples),
    )
    # Either decoder joins the first two EDUs three times out of four.
    scorers = {
        "move": lambda views: [np.full((len(views), 1), np.log(3))],
        "split": lambda brackets: [np.log(3) * (brackets[:, 1:2] == 2)],
    }
    label = {"label": lambda brackets: [np.tile([0.2, 0.8], (len(brackets), 1))]}
    nodes = decode(3, {head: scorers[head], **label}, manifest)
    assert nodes == (Node(0, 2, 3, "SN", "b", 0.8), Node(0, 1, 2, "SN", "b", confidence))


def test_top_down_builds_every_tree():
    trees = list(all_trees(0, 6))
    for tree in trees:
        splits = {(start, end): split for start, split, end in tree}
        [built] = top_down(6, lambda spans, splits=splits: [splits[span] for span in spans])
        assert sorted(built) == sorted(tree)


def test_with_given_subtrees_exactly_the_trees_that_have_them_can_be_built():
    subtrees = [(1, 5), (1, 3), (5, 7)]
    wanted = {
        frozenset(tree)
        for tree in all_trees(0, 7)
        if set(subtrees) <= {(start, end) for start, _, end in tree}
    }
    coin = random.Random(0)
    trees = shift_reduce(7, lambda stacks: [coin.random() < 0.5 for _ in stacks], 300, subtrees)
    assert set(map(frozenset, trees)) == wanted

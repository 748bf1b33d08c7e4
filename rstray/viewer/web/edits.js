// Corrections. Each gives a new document. A node that a person has decided has no confidence.
import { eduAt, find, isNucleus, link, sibling } from "rstray/tree";

export function relabel(doc, node, relation, nuclearity) {
  const fixed = { ...node, relation, nuclearity, confidence: null };
  return { ...doc, nodes: doc.nodes.map((own) => (own === node ? fixed : own)) };
}

export function splitEdu(doc, offset, label) {
  const index = eduAt(doc, offset);
  const { start, end } = doc.edus[index];
  const halves = [{ start, end: start + doc.text.slice(start, offset).trimEnd().length }, { start: offset, end }];
  const tree = link(doc);
  const node = { ...label, confidence: 0, signals: [] };
  const root = swap(tree, tree.leaves[index], { node, children: [{ children: [] }, { children: [] }] });
  return { ...doc, edus: doc.edus.toSpliced(index, 1, ...halves), nodes: flatten(root) };
}

// Of the EDU and the next, the one that lies deeper gives up its place in the tree.
export function mergeEdus(doc, index) {
  const tree = link(doc);
  const [first, second] = tree.leaves.slice(index, index + 2);
  const gone = first.parent.end > index + 1 ? first : second;
  const merged = { start: doc.edus[index].start, end: doc.edus[index + 1].end };
  const nodes = flatten(swap(tree, gone.parent, sibling(gone)));
  return { ...doc, edus: doc.edus.toSpliced(index, 2, merged), nodes };
}

// A tree keeps the text's order, so a span can only join one that ends before it, or starts after it.
export function destinations(doc, span) {
  if (!span.parent) return [];
  const tree = link(doc);
  const moving = find(doc, span, tree);
  const partner = sibling(moving);
  swap(tree, moving.parent, partner);
  const found = [];
  for (const [side, edu] of [[1, span.start - 1], [0, span.end]]) {
    for (let target = tree.leaves[edu], level = 0; target; target = target.parent, level++) {
      if (target !== partner) found.push({ edu, level, head: target.head, first: outermost(target, 0), last: outermost(target, 1) });
      if (target.parent?.children[side] !== target) break;
    }
  }
  return found;
}

export function move(doc, span, { edu, level }) {
  const tree = link(doc);
  const moving = find(doc, span, tree);
  const [old, own] = [moving.parent.node, isNucleus(moving) ? "N" : "S"];
  const other = isNucleus(sibling(moving)) ? "N" : "S";
  tree.root = swap(tree, moving.parent, sibling(moving));
  let target = tree.leaves[edu];
  for (let step = 0; step < level; step++) target = target.parent;
  const after = edu < span.start;
  const node = { ...old, nuclearity: after ? other + own : own + other, confidence: null };
  const joined = { node, children: after ? [target, moving] : [moving, target] };
  return { ...doc, nodes: flatten(swap(tree, target, joined)) };
}

function outermost(span, side) {
  let leaf = span;
  while (leaf.children.length) leaf = leaf.children[side];
  return leaf.start;
}

// Puts one span in another's place, and gives the root.
function swap(tree, old, span) {
  const { parent } = old;
  span.parent = parent;
  if (!parent) return span;
  parent.children[parent.children.indexOf(old)] = span;
  return tree.root;
}

// A book's tree is too deep for recursion.
function flatten(root) {
  const [nodes, pending] = [[], [root]];
  let edu = 0;
  while (pending.length) {
    const next = pending.pop();
    if (next.mark) next.of[next.mark] = edu;
    else if (!next.children.length) edu++;
    else {
      const node = { ...next.node, start: edu };
      nodes.push(node);
      pending.push({ of: node, mark: "end" }, next.children[1], { of: node, mark: "split" }, next.children[0]);
    }
  }
  return nodes;
}

// A record as the page holds it: offsets in UTF-16, as JavaScript counts, and signals on their owners.

export function fromRecord(record) {
  const place = converter(record.text, "units");
  const range = (span) => ({ ...span, start: place(span.start), end: place(span.end) });
  const edus = record.edus.map(range);
  const nodes = record.nodes.map((node) => ({ ...node, signals: [] }));
  // An edge keeps its places in the text, so that it outlives a change to other EDUs.
  const inText = (span) => ({ start: edus[span.start].start, end: edus[span.end - 1].end });
  const edges = (record.secondary ?? []).map((edge) => ({
    ...edge, source: inText(edge.source), target: inText(edge.target), signals: [],
  }));
  for (const { node, edge, ...signal } of record.signals ?? []) {
    (nodes[node] ?? edges[edge]).signals.push({ ...signal, spans: signal.spans.map(range) });
  }
  const [blocks, chunks] = [record.blocks, record.chunks].map((list) => (list ?? []).map(range));
  return { record, text: record.text, edus, nodes, edges, blocks, chunks };
}

export function toRecord(doc) {
  const place = converter(doc.text, "points");
  const range = ({ start, end }) => ({ start: place(start), end: place(end) });
  const edges = liveEdges(doc);
  const owned = (owners, key) => owners.flatMap((owner, index) =>
    owner.signals.map((signal) => ({ ...signal, spans: signal.spans.map(range), [key]: index })));
  const edus = doc.edus.map(range);
  const starts = new Set(edus.map((edu) => edu.start));
  return {
    ...doc.record,
    edus,
    nodes: doc.nodes.map(({ signals, ...node }) => node),
    sentence_starts: (doc.record.sentence_starts ?? []).filter((start) => starts.has(start)),
    signals: [...owned(doc.nodes, "node"), ...owned(edges, "edge")],
    secondary: edges.map(({ signals, ...edge }) => edge),
  };
}

// The secondary edges whose two ends are still spans of the tree, with those in EDUs.
export function liveEdges(doc) {
  const inEdus = (span) => ({ start: eduAt(doc, span.start), end: eduAt(doc, span.end - 1) + 1 });
  return doc.edges
    .map((edge) => ({ ...edge, source: inEdus(edge.source), target: inEdus(edge.target) }))
    .filter(({ source, target }) => find(doc, source) && find(doc, target) && key(source) !== key(target));
}

// Records count code points, in which an emoji is one and not two.
function converter(text, to) {
  const pairs = [...text.matchAll(/[\u{10000}-\u{10ffff}]/gu)]
    .map((found, count) => found.index - (to === "units" ? count : 0));
  return (offset) => offset + (to === "units" ? 1 : -1) * countBefore(pairs, (at) => at < offset);
}

export function countBefore(sorted, isBefore) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isBefore(sorted[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}

export const eduAt = (doc, offset) => Math.max(0, countBefore(doc.edus, (edu) => edu.start <= offset) - 1);
export const key = (span) => `${span.start}-${span.end}`;
export const textOf = (doc, span) => doc.text.slice(doc.edus[span.start].start, doc.edus[span.end - 1].end);

// Every node and EDU as a span with its `parent`, `children`, `node` and `head` EDU, in pre-order.
export function link(doc) {
  const leaves = doc.edus.map((_, edu) => ({ start: edu, end: edu + 1, head: edu, children: [] }));
  const inner = doc.nodes.map((node) => ({ start: node.start, end: node.end, node }));
  for (let at = inner.length - 1; at >= 0; at--) {
    const { start, split, end, nuclearity } = inner[at].node;
    const left = split - start > 1 ? inner[at + 1] : leaves[start];
    const right = end - split > 1 ? inner[at + split - start] : leaves[split];
    Object.assign(inner[at], { children: [left, right], head: (nuclearity === "SN" ? right : left).head });
    left.parent = right.parent = inner[at];
  }
  return { root: inner[0] ?? leaves[0], leaves, inner };
}

const linked = new WeakMap();
export function treeOf(doc) {
  if (!linked.has(doc)) linked.set(doc, link(doc));
  return linked.get(doc);
}

export function find(doc, { start, end }, tree = treeOf(doc)) {
  let span = tree.leaves[start];
  while (span && span.end < end && span.start === start) span = span.parent;
  return span?.start === start && span.end === end ? span : undefined;
}

export const sibling = (span) => span.parent.children.find((child) => child !== span);
export const isNucleus = (span) => span.parent?.node.nuclearity[span.parent.children.indexOf(span)] !== "S";
// The side that stands for a node's relation: its satellite, or its second nucleus.
export const dependent = (span) => span.children[span.node.nuclearity === "SN" ? 0 : 1];

// A list of nuclei branches to the right. These are its members, or else the two children.
export function members(span, isOwnList = () => false) {
  const found = [...span.children];
  const goesOn = (rest) => span.node.nuclearity === "NN" && rest.node?.nuclearity === "NN"
    && rest.node.relation === span.node.relation && !isOwnList(rest);
  while (found.length && goesOn(found.at(-1))) found.push(...found.pop().children);
  return found;
}

export function markersOf(doc, node) {
  const spell = ({ spans }) => spans.map(({ start, end }) => doc.text.slice(start, end)).join(" ");
  return node.signals.filter((signal) => signal.type === "dm").map((signal) => spell(signal).toLowerCase());
}

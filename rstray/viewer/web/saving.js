// The downloads. They are made in the page, so that a stand-alone file can save its corrections.
import { picture } from "rstray/diagram";
import { make } from "rstray/dom";
import { about, relations } from "rstray/labels";
import { countBefore, isNucleus, key, liveEdges, markersOf, members, textOf, toRecord, treeOf } from "rstray/tree";

const WRITERS = {
  rs4: (doc) => rstWeb(doc, true),
  rs3: (doc) => rstWeb(doc, false),
  json: (doc) => `${JSON.stringify(toRecord(doc))}\n`,
  csv: table,
  svg: (doc, selected) => new XMLSerializer().serializeToString(picture(doc, selected)),
  png: bitmap,
};

export async function download(doc, selected, format) {
  const content = await WRITERS[format](doc, selected);
  const words = doc.text.match(/[\p{L}\p{N}]+/gu)?.slice(0, 5).join("-").toLowerCase();
  const name = (doc.record.id || words || "tree").slice(0, 80).replace(/[^\p{L}\p{N}_.-]+/gu, "_");
  const href = URL.createObjectURL(new Blob([content]));
  make("a", { href, download: `${name}.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function bitmap(doc, selected) {
  const svg = picture(doc, selected);
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(new XMLSerializer().serializeToString(svg))}`;
  await image.decode();
  const { width, height } = svg.viewBox.baseVal;
  const canvas = new OffscreenCanvas(2 * width, 2 * height);
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}

// The apostrophe keeps a spreadsheet from running text as a formula, and no cell holds more than this.
function table(doc) {
  const cut = (text) => (text.length > 32_000 ? `${text.slice(0, 32_000)} […]` : text);
  const cell = (value) => `"${cut(`${value ?? ""}`).replace(/^(?=\s*[-+=@]|[\t\r])/, "'").replaceAll('"', '""')}"`;
  const rows = treeOf(doc).inner.map(({ node, children }) => {
    const sides = (node.nuclearity === "SN" ? children.toReversed() : children).map((side) => textOf(doc, side));
    return [node.relation, about(node.relation).class, node.nuclearity, markersOf(doc, node)[0], node.confidence, ...sides];
  });
  const header = ["relation", "class", "nuclearity", "marker", "confidence", "nucleus", "satellite"];
  return `\ufeff${[header, ...rows].map((row) => `${row.map(cell).join()}\r\n`).join("")}`;
}

function rstWeb(doc, withSignals) {
  const xml = document.implementation.createDocument(null, "rst");
  const clean = (text) => `${text}`.toWellFormed().replace(/\s+/g, " ").replace(/[\p{Cc}\ufffe\uffff]/gu, "\ufffd");
  const add = (parent, tag, attributes = {}) => {
    const element = parent.appendChild(xml.createElement(tag));
    for (const [name, value] of Object.entries(attributes)) if (value != null) element.setAttribute(name, clean(value));
    parent.append("\n");
    return element;
  };
  const [header, body] = ["header", "body"].map((tag) => add(xml.documentElement, tag));
  const declared = add(header, "relations");
  for (const { relation, kinds } of relations()) for (const type of kinds) add(declared, "rel", { name: safe(relation), type });
  const edges = withSignals ? liveEdges(doc) : [];
  const elements = structure(doc, edges, (tag, attributes) => add(body, tag, attributes));
  for (const leaf of treeOf(doc).leaves) elements.get(key(leaf)).textContent = clean(textOf(doc, leaf));
  if (withSignals) signals(doc, edges, (span) => elements.get(key(span))?.getAttribute("id"), add, header, body);
  return `${new XMLSerializer().serializeToString(xml)}\n`;
}

const safe = (relation) => relation.replace(/[:;,]/g, "_");

function structure(doc, edges, add) {
  const { root, leaves } = treeOf(doc);
  const elements = new Map(leaves.map((leaf) => [key(leaf), add("segment", { id: leaf.end })]));
  const named = new Set(edges.flatMap((edge) => [key(edge.source), key(edge.target)]));
  const isOwnList = (rest) => named.has(key(rest)) || rest.node.signals.some((signal) => signal.first);
  let ids = leaves.length;
  const element = (span) => {
    if (!elements.has(key(span))) elements.set(key(span), add("group", { id: ++ids, type: span.node.nuclearity === "NN" ? "multinuc" : "span" }));
    return elements.get(key(span));
  };
  const attach = (child, parent, relation) => {
    child.setAttribute("parent", parent.getAttribute("id"));
    child.setAttribute("relname", safe(relation));
    return parent;
  };
  for (const pending = root?.node ? [root] : []; pending.length; ) {
    const span = pending.pop();
    const [inside, above, { nuclearity, relation }] = [members(span, isOwnList), element(span), span.node];
    pending.push(...inside.filter((member) => member.node));
    if (nuclearity === "NN") for (const member of inside) attach(element(member), above, relation);
    else {
      let nucleus = element(inside.find(isNucleus));
      // Directly under a list, a satellite of such a relation would read as one more nucleus.
      if (nucleus.getAttribute("type") === "multinuc" && about(relation).kinds.has("multinuc")) {
        nucleus = attach(nucleus, add("group", { id: ++ids, type: "span" }), "span");
      }
      attach(nucleus, above, "span");
      attach(element(inside.find((member) => !isNucleus(member))), nucleus, relation);
    }
  }
  return elements;
}

function signals(doc, edges, idOf, add, header, body) {
  const words = doc.edus.flatMap(({ start, end }) =>
    [...doc.text.slice(start, end).matchAll(/\S+/g)].map((word) => [start + word.index, start + word.index + word[0].length]));
  const numbers = ({ start, end }) => {
    const first = countBefore(words, (word) => word[1] <= start);
    return Array.from({ length: countBefore(words, (word) => word[0] < end) - first }, (_, index) => first + index + 1);
  };
  const [types, listedEdges, listed, kinds] = [add(header, "sigtypes"), add(body, "secedges"), add(body, "signals"), new Map()];
  const write = (source, { type, subtype, spans, status }) => {
    kinds.set(type, new Set([...(kinds.get(type) ?? []), subtype]));
    add(listed, "signal", { source, type, subtype, tokens: [...new Set(spans.flatMap(numbers))].join(), status });
  };
  for (const { node, children } of treeOf(doc).inner) {
    for (const signal of node.signals) {
      const side = children[node.nuclearity === "SN" || (node.nuclearity === "NN" && signal.first) ? 0 : 1];
      write(idOf(side) ?? idOf(side.children[0]), signal);
    }
  }
  for (const edge of edges) {
    const [source, target] = [edge.source, edge.target].map(idOf);
    add(listedEdges, "secedge", { id: `${source}-${target}`, source, target, relname: safe(edge.relation) });
    for (const signal of edge.signals) write(`${source}-${target}`, signal);
  }
  for (const [type, subtypes] of kinds) add(types, "sig", { type, subtypes: [...subtypes].sort().join(";") });
}

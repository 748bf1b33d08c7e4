// The running text. Each relation's label stands before the span that it attaches.
import { make } from "rstray/dom";
import { chipLook, percent } from "rstray/labels";
import { dependent, eduAt, isNucleus, sibling, treeOf } from "rstray/tree";

let built = new Map(); // each paragraph's element, under all that it shows, for the next drawing
let shownText;
const elements = new Map(); // each EDU's, under its offset

// The attached spans that start at each EDU, the widest first.
function attachments(doc) {
  const found = doc.edus.map(() => []);
  for (const span of treeOf(doc).inner.map(dependent)) found[span.start].push(span);
  return found;
}

export function draw(pane, doc, select) {
  if (shownText !== doc.text) [built, shownText] = [new Map(), doc.text];
  const [attached, next] = [attachments(doc), new Map()];
  const kinds = new Map(doc.blocks.map((block) => [block.start, block.kind]));
  const firsts = doc.edus.flatMap((edu, index) =>
    (!index || kinds.has(edu.start) || /\n\s*\n/.test(doc.text.slice(doc.edus[index - 1].end, edu.start)) ? [index] : []));
  for (const [number, first] of firsts.entries()) {
    const edus = doc.edus.slice(first, firsts[number + 1]);
    const nodes = edus.map((_, index) => attached[first + index].map((span) => span.parent.node));
    const state = edus.map((edu, index) => `${edu.start} ${edu.end} ${nodes[index].map((node) => node.relation + node.confidence)}`).join();
    next.set(state, built.get(state) ?? paragraph(doc, edus, nodes, kinds.get(edus[0].start)));
  }
  for (const [state, element] of built) if (!next.has(state)) element.remove();
  if (!pane.firstChild?.edus || !next.size || ![...next.values()].includes(pane.firstChild)) pane.replaceChildren();
  let place = pane.firstChild;
  for (const element of next.values()) {
    if (element === place) place = place.nextSibling;
    else pane.insertBefore(element, place);
    for (const [start, edu] of element.edus) elements.set(start, edu);
  }
  built = next;
  pane.onclick = ({ target }) => {
    if (!target.dataset.start || !getSelection().isCollapsed) return;
    const edu = eduAt(doc, +target.dataset.start);
    select(target.matches(".chip") ? attached[edu][target.dataset.rank] : treeOf(doc).leaves[edu], { scroll: false });
  };
}

function paragraph(doc, edus, nodes, kind) {
  const element = make("p", { class: kind, dir: "auto" });
  element.edus = edus.map(({ start, end }, index) => {
    const edu = make("span", { class: "edu", "data-start": start }, doc.text.slice(start, end));
    for (const [rank, node] of nodes[index].entries()) {
      const label = node.relation + percent(node);
      element.append(make("span", { ...chipLook(node), "data-start": start, "data-rank": rank, "data-label": label }));
    }
    element.append(edu, " ");
    return [start, edu];
  });
  return element;
}

// Highlights are ranges, so that marking a whole book costs no more than marking a clause.
export function mark(_pane, doc, span, scroll) {
  const range = ({ start, end }) => {
    const [first, last] = [start, end - 1].map((offset) => doc.edus[eduAt(doc, offset)]);
    const [from, to] = [first, last].map((edu) => elements.get(edu.start).firstChild);
    const found = new Range();
    found.setStart(from, Math.min(from.length, start - first.start));
    found.setEnd(to, Math.min(to.length, end - last.start));
    return found;
  };
  const light = (name, ranges) => CSS.highlights.set(name, new Highlight(...ranges.map(range)));
  const sides = span.parent ? [span, sibling(span)] : [span];
  const inText = (own) => ({ start: doc.edus[own.start].start, end: doc.edus[own.end - 1].end });
  light("nucleus", sides.filter(isNucleus).map(inText));
  light("satellite", sides.filter((side) => !isNucleus(side)).map(inText));
  light("selected", [inText(span)]);
  light("signal", (span.parent?.node.signals ?? []).flatMap((signal) => signal.spans));
  if (scroll) elements.get(doc.edus[span.head].start).scrollIntoView({ block: "center" });
}

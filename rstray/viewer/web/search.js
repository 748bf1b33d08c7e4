// Finding relations by their words, name, marker and confidence.
import { abridged, button, byId, make } from "rstray/dom";
import { about, chip, relations } from "rstray/labels";
import { dependent, markersOf, textOf, treeOf } from "rstray/tree";

const MOST_SHOWN = 100;

// The menu says how many of each relation and class the document has.
export function fillMenu(doc) {
  const counts = new Map();
  for (const { relation } of doc.nodes) {
    for (const name of new Set([relation, about(relation).class])) counts.set(name, (counts.get(name) ?? 0) + 1);
  }
  const names = new Set(relations().flatMap((label) => [label.class, label.relation]).filter((name) => counts.has(name)));
  const menu = byId("find-relation");
  const options = [...names].map((name) => make("option", { value: name, selected: name === menu.value }, `${name} (${counts.get(name)})`));
  menu.replaceChildren(make("option", { value: "" }, "any relation"), ...options);
}

export function search(doc, select) {
  const [words, name, marker] = ["words", "relation", "marker"].map((id) => byId(`find-${id}`).value.trim().toLowerCase());
  const least = byId("find-confidence").valueAsNumber / 100;
  byId("least").textContent = `${Math.round(100 * least)}%`;
  const { root, inner } = treeOf(doc);
  const holds = (span) => textOf(doc, { start: span.head, end: span.head + 1 }).toLowerCase().includes(words);
  const fits = ({ node }) => (node.confidence ?? 1) >= least
    && (!name || [node.relation, about(node.relation).class].some((own) => own.toLowerCase() === name))
    && (!marker || markersOf(doc, node).includes(marker));
  // Each clause is searched once, as the head of the span that attaches by a relation.
  const others = name || marker || least;
  const candidates = !words && !others ? [] : [...(others ? [] : [root]), ...inner.filter(fits).map(dependent)];
  const found = (words ? candidates.filter(holds) : candidates).sort((a, b) => a.head - b.head);
  const item = (span) => make("li", {}, button([span.parent && chip(span.parent.node), abridged(textOf(doc, { start: span.head, end: span.head + 1 }))], () => select(span)));
  const more = found.length > MOST_SHOWN ? `, of which the first ${MOST_SHOWN} are shown` : "";
  byId("count").textContent = words || others ? `${found.length} found${more}` : "";
  byId("found").replaceChildren(...found.slice(0, MOST_SHOWN).map(item));
}

// The next least confident relation after the one that is selected, or the very least.
export function nextUnsure(doc, selected, isFirst) {
  const unsure = treeOf(doc).inner.filter(({ node }) => node.confidence != null).sort((a, b) => a.node.confidence - b.node.confidence);
  const next = unsure[(isFirst ? 0 : unsure.indexOf(selected.parent) + 1) % unsure.length];
  return next && dependent(next);
}

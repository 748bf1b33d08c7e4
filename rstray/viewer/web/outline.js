// The tree as an indented list. A closed span shows its most nuclear clause.
import { abridged, button, make } from "rstray/dom";
import { chip } from "rstray/labels";
import { isNucleus, key, members, textOf, treeOf } from "rstray/tree";

const FIRST_ROWS = 40;
const DEEPEST = 10;
let [open, openedText, choose] = [new Set(), null, null];

// The widest spans open first, so that no row hides most of the text.
export function widestFirst(root, most, opened = new Set()) {
  let shown = [root];
  for (;;) {
    const closed = shown.filter((span) => span.node).sort((a, b) => b.end - b.start - (a.end - a.start));
    const next = closed.find((span) => opened.has(key(span))) ?? (shown.length < most && closed[0]);
    if (!next) return opened;
    opened.add(key(next));
    shown = [...shown.filter((span) => span !== next), ...members(next)];
  }
}

export function draw(_pane, doc, select) {
  if (openedText !== doc.text) [open, openedText] = [widestFirst(treeOf(doc).root, FIRST_ROWS), doc.text];
  choose = select;
}

export function mark(pane, doc, selected, scroll) {
  for (let above = selected.parent; above; above = above.parent) open.add(key(above));
  const [rows, pending] = [[], [[treeOf(doc).root, 0]]];
  while (pending.length) {
    const [span, depth] = pending.pop();
    const isOpen = span.node && open.has(key(span));
    rows.push(row(doc, span, depth, isOpen, span === selected));
    const inside = isOpen ? members(span, (rest) => rest === selected) : [];
    pending.push(...inside.reverse().map((member) => [member, depth + 1]));
  }
  const top = pane.scrollTop;
  pane.replaceChildren(make("div", { role: "tree", "aria-label": "Outline" }, rows));
  pane.scrollTop = top;
  if (scroll) pane.querySelector("[aria-selected=true]").scrollIntoView({ block: "center" });
}

function row(doc, span, depth, isOpen, selected) {
  const toggle = (event) => {
    event.stopPropagation();
    if (!open.delete(key(span))) open.add(key(span));
    choose(span, { scroll: false });
  };
  const attributes = {
    role: "treeitem", "aria-level": depth + 1, "aria-selected": `${selected}`, "aria-expanded": span.node && `${isOpen}`,
    style: `--depth: ${Math.min(depth, DEEPEST)}`, onclick: () => choose(span, { scroll: false }),
  };
  const gist = textOf(doc, { start: span.head, end: span.head + 1 });
  return make("div", attributes,
    span.node ? button(isOpen ? "▾" : "▸", toggle, { "aria-label": isOpen ? "Close" : "Open" }) : make("span", { class: "leaf" }),
    span.parent && make("b", {}, isNucleus(span) ? "N" : "S"),
    span.node && chip(span.node),
    !isOpen && make("span", { dir: "auto", class: span.node ? "gist" : null }, span.node ? `${abridged(gist)} (${span.end - span.start} clauses)` : gist));
}

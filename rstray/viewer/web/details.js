// The panel that explains the selection's relation, and corrects it.
import { abridged, button, make } from "rstray/dom";
import { destinations, mergeEdus, move, relabel, splitEdu } from "rstray/edits";
import { about, chip, explanation, relations } from "rstray/labels";
import { isNucleus, sibling, textOf } from "rstray/tree";

const NUCLEARITIES = { NS: "the first part", SN: "the second part", NN: "both parts" };
const MOST_CHOICES = 300;

export function details(doc, span, { select, change }) {
  const node = span.parent?.node;
  const narrower = span.children.find(isNucleus);
  const steps = make("p", { class: "row" },
    button("Wider", () => select(span.parent), { id: "wider", disabled: !node }),
    button("Narrower", () => select(narrower), { id: "narrower", disabled: !narrower }));
  const explained = node ? relation(doc, span) : [make("p", {}, "This is the whole text. Click a clause or a label to see how it attaches.")];
  const fields = [...(node ? labelFields(doc, span, change) : []), ...(span.node ? [] : eduFields(doc, span, change))];
  return [...explained, steps, fields.length > 0 && make("h2", {}, "Correct"), ...fields];
}

function relation(doc, span) {
  const { node } = span.parent;
  const side = (own) => make("p", { class: isNucleus(own) ? "nucleus" : "satellite", dir: "auto" },
    make("b", {}, `${isNucleus(own) ? "Nucleus" : "Satellite"}${own === span ? " (selected)" : ""}: `), abridged(textOf(doc, own), 160));
  const signal = ({ type, subtype, spans }) => {
    const words = spans.map(({ start, end }) => doc.text.slice(start, end)).join(" … ");
    return `${type === "dm" ? "marker" : subtype.replaceAll("_", " ")}${words && ` “${abridged(words, 40)}”`}`;
  };
  return [
    make("p", {}, chip(node)), ...explanation(node.relation), ...span.parent.children.map(side),
    node.signals.length > 0 && make("p", { class: "signals" }, make("b", {}, "Signals: "), node.signals.map(signal).join("; ")),
  ];
}

function choice(id, label, options, chosen, onchange) {
  const items = options.map(([value, name]) => make("option", { value, selected: value === chosen }, name));
  return make("label", {}, label, make("select", { id, onchange: ({ target }) => onchange(target.value) }, items));
}

function labelFields(doc, span, change) {
  const { node } = span.parent;
  const takes = (name, nuclearity) => about(name).kinds.has(nuclearity === "NN" ? "multinuc" : "rst");
  const setRelation = (name) => {
    const nuclearity = [node.nuclearity, "NS", "NN"].find((own) => takes(name, own));
    change(relabel(doc, node, name, nuclearity), span);
  };
  const roles = Object.entries(NUCLEARITIES).filter(([own]) => takes(node.relation, own));
  const places = destinations(doc, span).slice(0, MOST_CHOICES);
  const name = ({ edu, first, last, head }) => `${edu < span.start ? "↑" : "↓"} ${last - first + 1} clause(s): ${abridged(textOf(doc, { start: head, end: head + 1 }), 40)}`;
  const now = abridged(textOf(doc, sibling(span)), 40);
  return [
    choice("relation", "Relation", relations().map((own) => [own.relation, own.relation]), node.relation, setRelation),
    choice("nuclearity", "Nucleus", roles, node.nuclearity, (own) => change(relabel(doc, node, node.relation, own), span)),
    choice("move", "Attach to", [["", now], ...places.map((place, index) => [index, name(place)])], "", (index) => change(move(doc, span, places[index]), span)),
    make("p", { class: "row" }, button("This is right", () => setRelation(node.relation), { id: "confirm", disabled: node.confidence == null })),
  ];
}

function eduFields(doc, span, change) {
  const { start, end } = doc.edus[span.start];
  // In a script without spaces, a cut may fall before any character.
  const words = [...doc.text.slice(start, end).matchAll(/\p{sc=Han}|[^\s\p{sc=Han}]+/gu)].slice(1, MOST_CHOICES);
  const first = about("elaboration-additional") ?? relations()[0];
  const label = { relation: first.relation, nuclearity: first.kinds.has("rst") ? "NS" : "NN" };
  const split = (offset) => change(splitEdu(doc, +offset, label), { start: span.end, end: span.end + 1 });
  const merge = () => change(mergeEdus(doc, span.start), span);
  return [
    choice("split", "Split before", [["", "…"], ...words.map((word) => [start + word.index, word[0]])], "", split),
    make("p", { class: "row" }, button("Merge with the next clause", merge, { id: "merge", disabled: span.end === doc.edus.length })),
  ];
}

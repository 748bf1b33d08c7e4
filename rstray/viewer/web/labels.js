// What is known of each relation: its class, colour, meaning and nuclearities.
import { make } from "rstray/dom";

const known = new Map();
const hues = new Map();

export function learn(labels) {
  for (const label of labels) {
    if (!known.has(label.relation)) known.set(label.relation, { class: label.relation, ...label, kinds: new Set() });
    known.get(label.relation).kinds.add(label.nuclearity === "NN" ? "multinuc" : "rst");
  }
  hues.clear();
  const classes = [...new Set([...known.values()].map((label) => label.class))].sort();
  for (const [index, name] of classes.entries()) hues.set(name, Math.round((index * 137.5) % 360));
}

export const relations = () => [...known.values()].sort((a, b) => a.relation.localeCompare(b.relation));
export const about = (relation) => known.get(relation);
export const hue = (relation) => hues.get(known.get(relation).class);
export const percent = (node) => (node.confidence == null ? "" : ` ${Math.round(100 * node.confidence)}%`);

export function chipLook(node) {
  const unsure = node.confidence != null && node.confidence < 0.5;
  return { class: unsure ? "chip unsure" : "chip", style: `--hue: ${hue(node.relation)}` };
}

export const chip = (node, more = {}) => make("span", { ...chipLook(node), ...more }, node.relation + percent(node));

// An example marks its satellite with asterisks, and parts two nuclei with a bar.
export function explanation(relation) {
  const { meaning, example } = about(relation);
  const parts = (example ?? "").split("*").map((part, index) => (index % 2 ? make("i", {}, part) : part));
  return [meaning && make("p", {}, `${meaning[0].toUpperCase()}${meaning.slice(1)}.`), example && make("p", { class: "example" }, parts)];
}

export function legend() {
  const intro = "A relation joins two neighbouring spans. The nucleus (N) carries the main point, and its "
    + "satellite (S, in italics below) supports it. A percentage is the chance that the relation is right; "
    + "under 50% its outline is dashed.";
  return [
    make("p", {}, intro),
    make("p", {}, "In the text, use the arrow keys: left and right for the next clause, up for a wider span, down for a narrower."),
    make("dl", {}, relations().flatMap(({ relation }) => [make("dt", {}, chip({ relation })), make("dd", {}, explanation(relation))])),
  ];
}

// The classic diagram, for the part of the tree around the selection.
import { button, make } from "rstray/dom";
import { hue, percent } from "rstray/labels";
import { widestFirst } from "rstray/outline";
import { isNucleus, key, members, textOf } from "rstray/tree";

const [COLUMN, LEVEL, TOP, LINE, MOST_COLUMNS, MOST_LINES] = [170, 58, 34, 15, 10, 14];
const FONT = "12px Helvetica, Arial, sans-serif";
const ruler = new OffscreenCanvas(1, 1).getContext("2d");
let [zoom, choose] = [1, null];

export function draw(_pane, _doc, select) {
  choose = select;
}

export function mark(pane, doc, selected, scroll) {
  const svg = picture(doc, selected);
  const resize = (factor) => {
    zoom = Math.min(3, Math.max(0.2, zoom * factor));
    svg.style.width = `${svg.viewBox.baseVal.width * zoom}px`;
  };
  const fit = () => resize(Math.min(1, (pane.clientWidth - 32) / svg.viewBox.baseVal.width) / zoom);
  const tools = [button("−", () => resize(0.8), { "aria-label": "Zoom out" }), button("+", () => resize(1.25), { "aria-label": "Zoom in" }), button("Fit", fit)];
  pane.replaceChildren(make("div", { class: "zoom" }, tools), svg);
  resize(1);
  svg.querySelector(".selected").scrollIntoView({ block: "nearest", inline: scroll ? "center" : "nearest" });
}

export function picture(doc, selected) {
  let root = selected.parent ?? selected;
  while (root.parent && root.parent.end - root.parent.start <= MOST_COLUMNS) root = root.parent;
  const path = new Set();
  for (let span = selected.parent; span && span !== root.parent; span = span.parent) path.add(key(span));
  const [open, marks] = [widestFirst(root, MOST_COLUMNS, path), []];
  let [columns, height] = [0, 0];

  // Gives the x at which lines meet the span.
  function place(span, y) {
    const left = columns * COLUMN;
    let anchor = left + COLUMN / 2;
    if (span.node && open.has(key(span))) anchor = join(span, y);
    else {
      const count = span.node ? ` (${span.end - span.start} clauses)` : "";
      const lines = wrap(textOf(doc, { start: span.head, end: span.head + 1 }) + count);
      const rows = lines.map((line) => make("svg:tspan", { x: anchor, dy: LINE }, line));
      marks.push(make("svg:text", { y: y + 4, class: "words", "font-style": span.node && "italic" }, rows));
      [columns, height] = [columns + 1, Math.max(height, y + (lines.length + 1) * LINE)];
    }
    const bar = { x: left + 6, width: columns * COLUMN - left - 12 };
    const [fill, size] = span === selected ? ["#e09b00", 6] : ["#39424e", 2];
    marks.push(make("svg:rect", { ...bar, y: y - size / 2, height: size, fill, class: span === selected && "selected" }));
    marks.push(make("svg:rect", { ...bar, y: y - 12, height: 36, fill: "transparent", class: "grip", onclick: () => choose(span, { scroll: false }) }));
    return anchor;
  }

  function join(span, y) {
    const [inside, below] = [members(span, (rest) => rest === selected), y + LEVEL];
    const anchors = inside.map((member) => place(member, below));
    const colour = `hsl(${hue(span.node.relation)} 70% 32%)`;
    const line = (d, stroke) => marks.push(make("svg:path", { d, stroke, fill: "none" }));
    const name = (x, at) => marks.push(make("svg:text", { x, y: at, fill: colour, class: "relation", stroke: "white", "stroke-width": 4, "paint-order": "stroke" }, span.node.relation + percent(span.node)));
    const middle = (anchors[0] + anchors.at(-1)) / 2;
    if (span.node.nuclearity === "NN") {
      for (const x of anchors) line(`M${middle} ${y}V${y + LEVEL / 2}H${x}V${below}`, colour);
      name(middle, y + LEVEL / 2 - 6);
      return middle;
    }
    const [nucleus, satellite] = isNucleus(inside[0]) ? anchors : anchors.toReversed();
    const side = Math.sign(satellite - nucleus);
    line(`M${nucleus} ${y}V${below}`, "#39424e");
    line(`M${satellite} ${below}C${satellite} ${below - 30} ${nucleus + 20 * side} ${below - 30} ${nucleus + 4 * side} ${below - 3}l${side} -9m${-side} 9l${9 * side} -2`, colour);
    name(middle, below - 28);
    return nucleus;
  }

  place(root, TOP);
  const size = { viewBox: `0 0 ${columns * COLUMN} ${height}`, role: "img", "aria-label": "The diagram around the selection" };
  const paper = make("svg:rect", { width: "100%", height: "100%", fill: "white" });
  return make("svg:svg", { ...size, class: "diagram", fill: "#222a33", "text-anchor": "middle", style: `font: ${FONT}` }, paper, marks);
}

// Lines are measured, since capitals and emoji are wider than other letters.
function wrap(text) {
  ruler.font = FONT;
  const fits = (line) => ruler.measureText(line).width <= COLUMN - 18;
  const lines = [""];
  // XML cannot hold most control characters.
  for (const word of text.slice(0, 1000).toWellFormed().replace(/[\p{Cc}\ufffe\uffff]/gu, " ").split(/\s+/)) {
    if (fits(`${lines.at(-1)} ${word}`)) lines.push(`${lines.pop()} ${word}`.trim());
    else {
      if (lines.at(-1)) lines.push("");
      for (const letter of word) lines.push(fits(lines.at(-1) + letter) ? lines.pop() + letter : letter);
    }
  }
  return lines.length > MOST_LINES ? [...lines.slice(0, MOST_LINES), "…"] : lines;
}

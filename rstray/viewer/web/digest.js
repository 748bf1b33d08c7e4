// The summary and the chunks, as they were when the text was parsed.
import { make } from "rstray/dom";
import { eduAt, treeOf } from "rstray/tree";

export function draw(pane, doc, select) {
  const chunks = doc.chunks.map((chunk) => {
    const onclick = () => select(treeOf(doc).leaves[eduAt(doc, chunk.start)], { scroll: false });
    return make("li", { dir: "auto", onclick }, make("b", {}, chunk.headings.join(" > ")), make("p", {}, doc.text.slice(chunk.start, chunk.end)));
  });
  pane.replaceChildren(
    make("h2", {}, "Summary"), make("p", { dir: "auto" }, doc.record.summary || "No whole sentence is short enough."),
    make("h2", {}, "Chunks"), make("ol", { class: "chunks" }, chunks));
}

export function mark(pane, doc, span, scroll) {
  const offset = doc.edus[span.head].start;
  const item = pane.querySelector("ol").children[doc.chunks.findLastIndex((chunk) => chunk.start <= offset)];
  pane.querySelector("[aria-current]")?.removeAttribute("aria-current");
  item?.setAttribute("aria-current", "true");
  if (scroll) item?.scrollIntoView({ block: "nearest" });
}

// The page's state: its documents, the selection and the view. The browser's history keeps it.
import { details } from "rstray/details";
import * as diagram from "rstray/diagram";
import * as digest from "rstray/digest";
import { byId, make } from "rstray/dom";
import { learn, legend } from "rstray/labels";
import * as outline from "rstray/outline";
import { download } from "rstray/saving";
import { fillMenu, nextUnsure, search } from "rstray/search";
import { connect } from "rstray/service";
import * as text from "rstray/text";
import { find, fromRecord, isNucleus, treeOf } from "rstray/tree";

const VIEWS = { text, outline, diagram, digest };
const MOST_UNDONE = 50;
const data = JSON.parse(byId("data").textContent);
let state = { stamp: data.stamp, labels: data.labels, docs: data.records.map(fromRecord), current: 0, view: "text", undo: [] };
let [selected, saving, reviewing] = [null, 0, false];

const doc = () => state.docs[state.current];

function select(span, { scroll = true } = {}) {
  if (!span) return;
  selected = span;
  state.selection = { start: span.start, end: span.end };
  VIEWS[state.view].mark(byId(state.view), doc(), span, scroll);
  const focused = document.activeElement.id;
  byId("details").replaceChildren(...details(doc(), span, { select, change }).filter(Boolean));
  if (focused) (byId(focused)?.disabled === false ? byId(focused) : byId(state.view))?.focus({ preventScroll: true });
  remember();
}

function change(changed, selection) {
  state.undo = [...state.undo.slice(-MOST_UNDONE), { doc: doc(), current: state.current, selection: state.selection }];
  state.docs[state.current] = changed;
  state.selection = selection;
  show({ scroll: false });
}

function undo() {
  const last = state.undo.pop();
  if (!last) return;
  state.docs[last.current] = last.doc;
  Object.assign(state, { current: last.current, selection: last.selection });
  show();
}

function show(options) {
  const hasTree = doc()?.edus.length > 0 && doc().nodes.length === doc().edus.length - 1;
  byId("viewer").hidden = !doc();
  byId("undo").disabled = !state.undo.length;
  byId("documents").value = state.current;
  for (const name of Object.keys(VIEWS)) {
    byId(name).hidden = name !== state.view || !hasTree;
    byId(`show-${name}`).setAttribute("aria-pressed", name === state.view);
  }
  byId("bare").hidden = hasTree;
  byId("side").hidden = !hasTree;
  byId("save").disabled = byId("review").disabled = !hasTree;
  if (!hasTree) {
    const parts = doc()?.edus.map(({ start, end }) => make("li", {}, doc().text.slice(start, end))) ?? [];
    byId("bare").replaceChildren(make("p", {}, "This document has no tree."), make("ol", {}, parts));
    return;
  }
  VIEWS[state.view].draw(byId(state.view), doc(), select);
  fillMenu(doc());
  search(doc(), select);
  const first = treeOf(doc()).leaves[0];
  select((state.selection && find(doc(), state.selection)) || first, options);
}

function start(next) {
  state = next;
  learn([...state.labels, ...state.docs.flatMap((own) => [...own.nodes, ...own.edges]).map(({ relation, nuclearity }) => ({ relation, nuclearity }))]);
  byId("legend").replaceChildren(...legend());
  byId("documents").hidden = state.docs.length < 2;
  byId("documents").replaceChildren(...state.docs.map((own, value) => make("option", { value }, own.record.id || `Document ${value + 1}`)));
  show();
}

// Copying a book takes a moment, so it waits until the clicks have stopped.
function remember() {
  clearTimeout(saving);
  saving = setTimeout(save, state.docs.reduce((sum, own) => sum + own.edus.length, 0) > 1000 ? 1000 : 0);
}

function save() {
  clearTimeout(saving);
  try {
    history.replaceState({ ...state, input: byId("input").value }, "");
  } catch {
    // Too large for the browser's history, or in a notebook's frame, which has none.
    window.onbeforeunload = () => (state.undo.length ? "" : undefined);
  }
}

function restore() {
  const stored = history.state?.stamp === data.stamp ? history.state : state;
  byId("input").value = stored.input ?? byId("input").value;
  start(stored);
}

function step(event) {
  const { leaves } = treeOf(doc());
  const moves = {
    ArrowLeft: leaves[selected.start - 1], ArrowRight: leaves[selected.end],
    ArrowUp: selected.parent, ArrowDown: selected.children.find(isNucleus),
  };
  if (!(event.key in moves) || event.altKey || event.shiftKey) return;
  event.preventDefault();
  select(moves[event.key]);
}

for (const name of Object.keys(VIEWS)) {
  byId(name).onkeydown = step;
  byId(`show-${name}`).onclick = () => { state.view = name; show(); };
}
byId("documents").onchange = ({ target }) => { Object.assign(state, { current: +target.value, selection: null }); show(); };
byId("find").oninput = () => search(doc(), select);
byId("undo").onclick = undo;
byId("review").onclick = () => { select(nextUnsure(doc(), selected, !reviewing)); reviewing = true; };
byId("save").onchange = ({ target }) => { download(doc(), selected, target.value); target.value = ""; };
byId("input").oninput = remember;
addEventListener("keydown", (event) => {
  if (event.key === "z" && (event.ctrlKey || event.metaKey) && !event.target.matches("input, textarea")) undo();
});
addEventListener("beforeunload", save);
addEventListener("popstate", () => { clearTimeout(saving); restore(); });
if (data.views) {
  connect(data.views, (records, labels) => {
    const input = byId("input").value;
    if (doc()) {
      history.replaceState({ ...state, input: doc().record.id ? "" : doc().text }, "");
      history.pushState(null, "");
    }
    reviewing = false;
    start({ ...state, labels, docs: records.map(fromRecord), current: 0, selection: null, undo: [], input });
  });
}
restore();

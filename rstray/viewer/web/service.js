// The form that asks the server to parse a text or a file. Only the latest request is ever shown.
import { byId, make } from "rstray/dom";

const ADVICE = {
  401: "This server needs its API key. Enter it above, and try again.",
  413: "That is more than this server takes at once. Try a part of it.",
  415: "That kind of file cannot be read. Save it as PDF, Word, HTML or plain text.",
  503: "The server is busy. Try again in a moment.",
};
let running;

const say = (message) => byId("message").replaceChildren(message);

async function ask(path, options = {}) {
  const headers = { ...options.headers, "X-API-Key": byId("key").value };
  const answer = await fetch(path, { ...options, headers }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server did not answer. Check that it is running, and try again.");
  });
  if (answer.ok) return answer.json();
  if (answer.status === 401) byId("key").hidden = false;
  const { detail } = await answer.json().catch(() => ({}));
  throw new Error(ADVICE[answer.status] ?? inPlainWords(detail ?? `The server failed (${answer.status}). Try again.`));
}

// The server's remedies name options of the command line, which the page does not have.
function inPlainWords(reason) {
  if (reason.includes("any_language")) {
    byId("any-language").parentNode.hidden = false;
    return "This model does not know the text's language. Choose another, or tick “any language”.";
  }
  if (reason.includes("--encoding")) return "The file's encoding is unclear. Save it as UTF-8, and open it again.";
  if (reason.includes("--text-field")) return "The table needs a column named “text”.";
  return `It could not be read: ${reason}.`;
}

async function listModels() {
  const names = await ask("models");
  if (!byId("model").length) byId("model").append(...names.map((name) => make("option", {}, name)));
  byId("model").hidden = names.length < 2;
}

async function parse(request, views, show) {
  running?.abort();
  const own = new AbortController();
  const started = Date.now();
  const clock = setInterval(() => running === own && say(`Parsing, ${Math.round((Date.now() - started) / 1000)} s`), 1000);
  const busy = (state) => { byId("cancel").hidden = byId("progress").hidden = !state; };
  running = own;
  busy(true);
  say("");
  try {
    await listModels();
    const model = byId("model").value;
    const query = new URLSearchParams({ ...views, model, keep_trees: true, any_language: byId("any-language").checked });
    const [answer, labels] = await Promise.all([
      ask(`parse?${query}`, { ...request, method: "POST", signal: own.signal }),
      ask(`labels?${new URLSearchParams({ model })}`),
    ]);
    own.signal.throwIfAborted();
    const [records, failed] = [false, true].map((bad) => [answer].flat().filter((record) => !record.edus === bad));
    if (records.some((record) => record.edus.length)) show(records, labels);
    else if (!failed.length) throw new Error("There is no text in it.");
    say(failed.length ? `${failed.length} failed. ${inPlainWords(failed[0].error)}` : "");
  } catch (error) {
    if (running === own) say(own.signal.aborted ? "Cancelled." : error.message);
  } finally {
    clearInterval(clock);
    if (running === own) busy(false);
  }
}

export function connect(views, show) {
  const [form, input] = [byId("ask"), byId("input")];
  const open = (file) => {
    const body = new FormData();
    body.append("file", file);
    parse({ body }, views, (...found) => { input.value = ""; show(...found); });
  };
  form.hidden = false;
  form.onsubmit = (event) => {
    event.preventDefault();
    const request = { body: JSON.stringify({ text: input.value }), headers: { "Content-Type": "application/json" } };
    if (input.value.trim()) parse(request, views, show);
    else say("Paste or type a text first, or open a file.");
  };
  input.onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) ? form.requestSubmit() : undefined;
  byId("cancel").onclick = () => running.abort();
  byId("open").onclick = () => byId("file").click();
  byId("file").onchange = ({ target }) => { open(target.files[0]); target.value = ""; };
  addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  addEventListener("drop", (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    open(event.dataTransfer.files[0]);
  });
  listModels().catch(() => {}); // it may need the key, which the first parse asks for
}

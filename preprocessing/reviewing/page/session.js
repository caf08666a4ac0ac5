// Talks to the server. Steps run one after another, so fast keys cannot overtake the edit before them.
import { find } from "./dom.js";

export const session = { view: "shots", item: null, start: null, draw: null };
const history = [];
let queue = Promise.resolve();
let waiting = 0;

export const isBusy = () => waiting > 0;

export async function ask(path, body) {
  const sent = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const reply = await fetch(path, sent).catch(() => {
    throw new Error("The app does not answer, so this was not saved. Start `bac review` again and open its address.");
  });
  if (reply.ok) return reply.json();
  const isOurs = reply.headers.get("Content-Type")?.includes("json");
  throw Object.assign(new Error(isOurs ? (await reply.json()).detail : await reply.text()), { status: reply.status });
}

export function report(problem) {
  Object.assign(find("#problem"), { textContent: problem, hidden: !problem });
}

// What was asked for after a step that failed is dropped, since it counted on that step.
export function step(work) {
  if (!waiting++) queue = Promise.resolve();
  document.body.ariaBusy = true;
  queue = queue.then(work);
  queue.catch((error) => report(error.message)).finally(() => (document.body.ariaBusy = --waiting > 0));
}

function present(view, item, status = "") {
  Object.assign(session, { view, item });
  report("");
  find("#status").textContent = status;
  session.draw();
}

export async function open(view, number, status) {
  present(view, await ask(`api/${view}/${number}`), status);
}

async function send(action, what) {
  const { view, item } = session;
  try {
    const saved = await ask(`api/${view}/${item.number}`, { version: item.version, action });
    history.push({ view, number: item.number, line: saved.line, what });
    return saved;
  } catch (error) {
    if (error.status === 409) {
      await open(view, item.number);
      const typed = action.text || action.name || action.reason;
      error.message += ` It is shown as it is now.${typed ? ` You had written: ${typed}` : ""}`;
    }
    throw error;
  }
}

export async function save(action, what) {
  present(session.view, await send(action, what), `Saved: ${what}`);
}

export async function decide(action, what) {
  const { view } = session;
  const saved = await send(action, what);
  const next = saved.next !== null && (await ask(`api/${view}/${saved.next}`).catch(() => null));
  const end = saved.next === null ? `. All ${view} are done, and x exports them.` : "";
  present(view, next || saved, `Saved: ${what}${end}`);
}

export async function undo() {
  const last = history.at(-1);
  if (!last) throw new Error("This tab has nothing to undo.");
  const item = await ask(`api/${last.view}/${last.number}/undo/${last.line}`, {}).catch((error) => {
    if (error.status === 409) history.pop();
    throw error;
  });
  history.pop();
  present(last.view, item, `Undone: ${last.what}`);
}

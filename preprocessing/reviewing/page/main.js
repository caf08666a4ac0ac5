// The frame around both views: keys, progress and moving about.
import { dialog, el, find, key } from "./dom.js";
import { ask, isBusy, open, report, session, step, undo } from "./session.js";
import * as shots from "./shots.js";
import * as tracks from "./tracks.js";

const views = { shots, tracks };
const places = {};
const unsaved = () => find("form.changed");

function move(number) {
  const { view, item } = session;
  if (number !== null && number >= 0 && number < item.progress[view].of) return open(view, number);
}

async function switchTo(view) {
  if (!session.item.progress[view].of) throw new Error("This dataset has no anonymous face that is worth naming.");
  await open(view, places[view]);
}

function goTo() {
  const number = el("input", { type: "number", min: 1, max: session.item.progress[session.view].of, required: true });
  const onsubmit = () => step(() => move(number.valueAsNumber - 1));
  dialog("Go to number", el("form", { method: "dialog", onsubmit }, number));
}

async function exportAll() {
  find("#status").textContent = "Exporting…";
  const { folder, report } = await ask("api/export", {}).finally(() => (find("#status").textContent = ""));
  dialog("Exported", el("p", {}, el("code", {}, folder)), el("ul", {}, report.map((line) => el("li", {}, line))));
}

// Each is its keys, what it is called, and what it does.
const common = [
  ["k ArrowLeft", "back", () => move(session.item.number - 1)],
  ["j ArrowRight", "forward", () => move(session.item.number + 1)],
  ["n", "next undecided", () => move(session.item.next)],
  ["/", "go to", goTo],
  ["u", "undo", undo],
  ["t", "other view", () => switchTo(session.view === "shots" ? "tracks" : "shots")],
  ["x", "export", exportAll],
];
const commands = () => [...views[session.view].commands, ...common];

// A key that had to wait is dropped if it was meant for another item, or as text for a field that has opened since.
function performKey(pressed, command) {
  const { view, item } = session;
  const hadToWait = isBusy();
  perform(() => {
    const hasMoved = session.view !== view || session.item.number !== item.number;
    const isTyping = find("dialog").open || document.activeElement.closest("main form");
    if (!hadToWait || !(isTyping || (hasMoved && !common.includes(command)))) return command[2](pressed);
  });
}

function perform(work, savesTheForm = false) {
  step(() => {
    if (!unsaved() || savesTheForm) return work();
    unsaved().elements[0].focus();
    throw new Error("This change is not saved yet. Enter saves it, and Esc takes it back.");
  });
}

session.draw = () => {
  const { view, item } = session;
  places[view] = item.number;
  history.replaceState(null, "", `#${view}/${item.number + 1}`);
  for (const button of document.querySelectorAll("nav button")) {
    const { done, of } = item.progress[button.dataset.view];
    Object.assign(button, { ariaCurrent: button.dataset.view === view ? "page" : null, hidden: !of });
    Object.assign(button.querySelector("progress"), { max: of || 1, value: done });
    button.querySelector("small").textContent = `${done.toLocaleString("en")} of ${of.toLocaleString("en")}`;
  }
  find("main").className = view;
  find("main").replaceChildren(...views[view].draw(item));
  const buttons = commands().map(([keys, name, work]) => {
    const [first, ...others] = keys.split(" ");
    const shown = first === "1" ? [`1–${others.at(-1)}`] : [first, ...others.filter((other) => other.length === 1)];
    return el("button", { onclick: () => perform(() => work(first), first === "Enter"), tabIndex: -1 }, shown.map(key), name);
  });
  find("footer").replaceChildren(...buttons);
};

function inForm(event, form) {
  if (event.key === "Escape") {
    form.reset();
    form.classList.remove("changed");
    event.target.blur();
    report("");
  } else if (event.key === "Enter" && !event.isComposing && event.target.tagName !== "BUTTON") {
    event.preventDefault();
    form.requestSubmit();
  }
}

document.addEventListener("keydown", (event) => {
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || find("dialog").open || !session.item) return;
  const form = event.target.closest("main form");
  if (form) return inForm(event, form);
  const pressed = event.key === " " ? "Space" : event.key;
  const isNative = event.target.matches("button") ? ["Enter", "Space"].includes(pressed) : event.target.type === "range";
  const command = commands().find(([keys]) => keys.split(" ").includes(pressed));
  if (!command || (isNative && /^(Arrow|Enter|Space)/.test(pressed))) return;
  event.preventDefault();
  // A key that is held down may page, but must not judge shots that nobody has seen.
  if (!event.repeat || (!isBusy() && /^(Arrow|[jk,.]$)/.test(pressed))) performKey(pressed, command);
});

// One form at a time may hold unsaved text, since saving another would draw the page afresh.
find("main").addEventListener("input", (event) => event.target.closest("form")?.classList.add("changed"));
find("main").addEventListener("focusin", (event) => {
  if (unsaved() && !unsaved().contains(event.target) && event.target.closest("form")) perform(() => {});
});
find("footer").addEventListener("mousedown", (event) => event.preventDefault());
addEventListener("beforeunload", (event) => (unsaved() || isBusy()) && event.preventDefault());
for (const button of document.querySelectorAll("nav button")) {
  button.onclick = () => (button.blur(), perform(() => switchTo(button.dataset.view)));
}

step(async () => {
  const start = (session.start = await ask("api/start"));
  document.title = `${start.dataset}: BAC review`;
  find("#dataset").textContent = start.dataset;
  find("#reviewer").textContent = start.reviewer;
  Object.assign(places, { shots: start.first.shots ?? 0, tracks: start.first.tracks ?? 0 });
  const [, view, number] = location.hash.match(/^#(shots|tracks)\/([1-9]\d*)$/) ?? [];
  if (view && number <= start.progress[view].of) return open(view, number - 1);
  const first = start.first.tracks !== null && !start.has_text ? "tracks" : "shots";
  return open(first, places[first]);
});

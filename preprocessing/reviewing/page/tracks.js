// The Tracks view.
import { clock, el, find, focus, key, select, suggestions, tag } from "./dom.js";
import { jump, playerFor, seek, skip, toggle } from "./player.js";
import { decide, session, step } from "./session.js";

const EVIDENCE = { o: "on screen", a: "addressed", s: "self-introduced", l: "subtitle label", "": "other" };
const fields = () => find("#naming").elements;
const strongest = (clues) => clues.toSorted((one, other) => other.weight - one.weight)[0];

// Its own candidates, then the video's other names.
function choices(track) {
  const candidates = track.proposal?.candidates ?? [];
  const others = track.names.filter((name) => !candidates.some((candidate) => candidate.name === name));
  return [...candidates, ...others.map((name) => ({ name, clues: [] }))].slice(0, 9);
}

function pick(digit) {
  const choice = choices(session.item)[digit - 1];
  if (!choice) return;
  const clue = strongest(choice.clues);
  fields().name.value = choice.name;
  fields().evidence.value = clue?.kind ?? "";
  mark();
  if (clue) seek(clue.time - (clue.kind === "on screen" ? 0 : 1.5));
}

function mark() {
  for (const button of document.querySelectorAll(".choice")) button.ariaPressed = button.value === fields().name.value;
}

function confirm() {
  const { name, evidence } = fields();
  return decide({ outcome: "named", name: name.value, evidence: evidence.value || null }, name.value);
}

function choiceButton(track, choice, place, chosen) {
  const clues = choice.clues.slice(0, 4).map(({ kind, time, text, weight }) =>
    el("small", {}, `${clock(time)} ${kind}${weight < 0 ? ", against" : ""}: “${text}”`),
  );
  const onclick = (event) => (event.currentTarget.blur(), pick(place + 1));
  return el(
    "button",
    { className: "choice", value: choice.name, ariaPressed: choice.name === chosen, onclick },
    key(place + 1),
    el("b", {}, choice.name),
    choice.clues.length > 0 && tag(choice.name === track.proposal.name ? "good" : "", choice.confidence.toFixed(2)),
    clues,
  );
}

export function draw(track) {
  const { decision, proposal } = track;
  const chosen = decision ? (decision.name ?? "") : (proposal?.name ?? track.current ?? "");
  const kind = decision ? decision.evidence : proposal?.name && strongest(proposal.candidates[0].clues).kind;
  const name = el("input", { name: "name", defaultValue: chosen, placeholder: "a name", ariaLabel: "name", oninput: mark });
  name.setAttribute("list", "names");
  const kinds = Object.entries(EVIDENCE).map(([letter, text]) => [text, letter ? `${text} (${letter})` : text]);
  const evidence = select("evidence", [["", "the evidence"], ...kinds], kind);
  const onsubmit = (event) => (event.preventDefault(), step(() => name.isConnected && confirm()));
  const portraits = track.portraits.map((time, at) =>
    el("img", { src: `portraits/${track.number}/${at}`, alt: `at ${clock(time)}`, onclick: () => seek(time) }),
  );
  const earlier = track.reviewed ? `${track.current ?? "no name"}, from an earlier review` : "undecided";
  const state = decision ? tag(decision.name ? "good" : "bad", decision.name ?? decision.outcome) : tag("", earlier);
  const buttons = choices(track).map((choice, place) => choiceButton(track, choice, place, chosen));
  const lack = proposal ? "No name was shown or said." : "`bac name` has not proposed any.";
  const title = `${track.file}, person #${track.person}`;
  return [
    el("h1", {}, el("b", {}, `${track.number + 1}. `), title, tag("", `${track.seconds.toFixed(1)} s on screen`), state),
    el("section", {}, playerFor(track), el("div", { className: "portraits" }, portraits)),
    el(
      "section",
      {},
      el("h2", {}, "Who is this?"),
      el("form", { id: "naming", onsubmit }, key("i"), name, evidence),
      el("h2", {}, "Candidates"),
      buttons.length ? buttons : el("small", {}, lack),
    ),
    suggestions("names", track.names),
  ];
}

const without = (outcome) => () => decide({ outcome }, outcome);

export const commands = [
  ["1 2 3 4 5 6 7 8 9", "pick", pick],
  ["i", "type a name", () => focus("#naming input")],
  ["o a s l", "evidence", (letter) => (fields().evidence.value = EVIDENCE[letter])],
  ["Enter", "confirm", confirm],
  ["e", "transcription error", without("transcription error")],
  ["w", "never named", without("never named")],
  ["m", "several people", without("several people")],
  ["Space", "play", toggle],
  ["] [", "next time on screen", (bracket) => jump(bracket === "]" ? 1 : -1)],
  [". ,", "skip 2 s", (mark) => skip(mark === "." ? 2 : -2)],
];

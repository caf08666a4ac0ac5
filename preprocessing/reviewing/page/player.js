// Plays a video with one person's face boxed, and their time on screen marked on the slider.
import { clock, el } from "./dom.js";
import { ask } from "./session.js";

const percent = (share) => `${100 * share}%`;
const video = el("video", { preload: "auto", playsInline: true, onclick: toggle });
const box = el("div", { className: "box", hidden: true });
const note = el("p", { className: "note" });
const screen = el("div", { className: "screen" }, video, box, note);
const slider = el("input", { type: "range", step: 0.04, ariaLabel: "time", oninput: () => seek(slider.valueAsNumber) });
const lane = el("div", { className: "lane" });
const time = el("output");
const player = el("div", { className: "player" }, screen, el("div", { className: "slider" }, lane, slider), time);
let track = null;
let appearances = [];

// Boxes are known only in a shot's stored frames, and move evenly between those of one track.
function boxAt(now) {
  const place = track.marks.findIndex((mark) => mark.start <= now && now < mark.end);
  const mark = track.marks[place];
  const other = mark && track.marks[place + (now < mark.time ? -1 : 1)];
  if (!other || other.track !== mark.track || (other.start !== mark.end && other.end !== mark.start)) return mark?.box;
  const share = (now - mark.time) / (other.time - mark.time);
  return mark.box.map((value, corner) => value + share * (other.box[corner] - value));
}

function follow() {
  if (!player.isConnected) return;
  const corners = video.readyState > 0 && boxAt(video.currentTime);
  box.hidden = !corners;
  if (corners) {
    const [x1, y1, x2, y2] = corners;
    Object.assign(box.style, { left: percent(x1), top: percent(y1), width: percent(x2 - x1), height: percent(y2 - y1) });
  }
  slider.value = video.currentTime;
  time.textContent = `${clock(video.currentTime)} of ${clock(track.length)}`;
}

async function load(wanted) {
  while (track === wanted && !video.src.endsWith(wanted.video)) {
    const { ready, share, problem } = await ask(`videos/${wanted.video}/state`).catch((e) => ({ problem: e.message }));
    if (track !== wanted) return;
    note.textContent = problem || (ready ? "" : `Converting for the browser: ${Math.round(100 * share)}%`);
    if (problem) return;
    if (ready) video.src = `videos/${wanted.video}`;
    else await new Promise((resume) => setTimeout(resume, 250));
  }
  if (track !== wanted) return;
  seek(appearances[0]?.start ?? 0);
  play(true);
}

// A browser refuses sound until a key has been pressed.
function play(mayMute) {
  video.muted = mayMute && !navigator.userActivation.hasBeenActive;
  video.play().catch(() => {});
}

export function toggle() {
  if (video.paused || video.muted) play(false);
  else video.pause();
}

export function seek(seconds) {
  video.currentTime = Math.max(0, seconds) + 0.01;
}

export const skip = (seconds) => seek(video.currentTime + seconds);

export function jump(direction) {
  const starts = appearances.map(({ start }) => start);
  const now = video.currentTime;
  seek((direction > 0 ? starts.find((start) => start > now) : starts.findLast((start) => start < now - 1)) ?? starts[0] ?? 0);
}

export function playerFor(wanted) {
  if (track?.number === wanted.number) return player;
  if (track?.video !== wanted.video) video.removeAttribute("src"), video.load();
  track = wanted;
  appearances = [];
  for (const { start, end } of track.marks) {
    if (appearances.length && start - appearances.at(-1).end < 0.01) appearances.at(-1).end = end;
    else appearances.push({ start, end });
  }
  lane.replaceChildren(...appearances.map(() => el("i")));
  appearances.forEach(({ start, end }, at) =>
    Object.assign(lane.children[at].style, { left: percent(start / track.length), width: percent((end - start) / track.length) }),
  );
  slider.max = track.length;
  screen.style.setProperty("--shape", track.size[0] / track.size[1]);
  load(track);
  return player;
}

video.onerror = () => (note.textContent = "This browser cannot play the video.");
requestAnimationFrame(function again() {
  follow();
  requestAnimationFrame(again);
});

// Draws the open thread. A part is built again only when what it shows has changed.
import { approvals } from "./approval.js";
import { drawComposer } from "./composer.js";
import { $, button, el, fill } from "./dom.js";
import { message } from "./messages.js";
import { drawPlan } from "./plan.js";
import { words } from "./words.js";

const drawn = new Map();

function part(id, shows, build) {
  const hasChanged = drawn.get(id) !== JSON.stringify(shows);
  drawn.set(id, JSON.stringify(shows));
  if (hasChanged) fill($(id), build());
  return hasChanged;
}

export function drawThread(thread) {
  const { record, sent, steps } = thread;
  const scroll = $("scroll");
  const wasAtEnd = scroll.scrollHeight - scroll.scrollTop - scroll.clientHeight < 60;
  const asked = sent ? [{ role: "user", text: [sent.input.task, sent.input.draft].join("\n\n").trim() }] : [];
  const said = [...record.messages, ...asked];
  // The plan stands between the last request and its result.
  const split = said.findLastIndex(({ role }) => role === "user") + 1;
  const messages = (id, some) =>
    part(id, [thread.id, some.length, some.at(-1)], () => some.map((one) => message(one, thread)));

  $("title").textContent = record.title || words.newThread;
  document.title = record.title ? `${record.title} · Teamwright` : "Teamwright";
  $("delete").hidden = !thread.id || thread.isBusy;
  $("welcome").hidden = said.length > 0;
  const isNewTurn = messages("earlier", said.slice(0, split));
  drawPlan(steps, thread.id);
  const hasNewResult = messages("latest", said.slice(split));
  const busy = thread.isBusy && (thread.live?.isPlanning ? words.planning : words.working);
  const waits = [thread.id, thread.error, thread.isUnfinished, thread.state.checkpoint?.checkpoint_id];
  part("next", busy || waits, () => (busy ? el("p.busy", {}, busy) : whatWaits(thread)));
  drawComposer();

  if (isNewTurn || wasAtEnd) scroll.scrollTop = scroll.scrollHeight;
  // A long result is read from its start.
  if ((isNewTurn || wasAtEnd) && hasNewResult && said.length > split) {
    scroll.scrollTop = Math.min(scroll.scrollTop, ($("plan").hidden ? $("latest") : $("plan")).offsetTop - 16);
  }
}

function whatWaits(thread) {
  if (thread.requests.length) return approvals(thread.requests, (decisions) => thread.decide(decisions));
  const resume = button(".primary", words.resume, () => thread.resume());
  return [
    thread.error && el("p.banner", {}, thread.error),
    thread.isUnfinished && el("section.ask.row", {}, el("p", {}, words.stopped), resume),
  ];
}

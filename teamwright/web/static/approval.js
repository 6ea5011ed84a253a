// The calls, or the plan, that wait for the user. Each decision goes to the server as it is made.
import { button, el } from "./dom.js";
import { translated } from "./translation.js";
import { words } from "./words.js";

export function approvals(thread) {
  const { requests, checkpoint } = thread;
  return requests.map((request, at) => card(request, thread, (decision) => thread.decide(checkpoint, at, decision)));
}

function card({ name, description, explanation }, thread, decide) {
  const isPlan = name === "plan";
  const [reason, ...preview] = description.split("\n\n");
  const hint = isPlan ? words.amend : words.reason;
  const note = el("input", { placeholder: hint, ariaLabel: hint, value: thread.notes.get(description) ?? "" });
  const choice = (kind, type) => button(kind, words[type], () => decide({ type, message: note.value }));
  const [approve, reject] = [choice(".primary", "approve"), choice("", "reject")];
  note.oninput = () => {
    thread.notes.set(description, note.value);
    // To a plan, a rejection with a message is an amendment, and an approval would drop the message.
    approve.disabled = isPlan && Boolean(note.value.trim());
    reject.textContent = approve.disabled ? words.amendPlan : words.reject;
  };
  note.oninput();
  return el(
    "section.ask",
    {},
    el("h2", {}, isPlan ? (thread.state.values.round_count > 1 ? words.askNewPlan : words.askPlan) : words.askCall(name)),
    explanation && el("p.said", {}, el("span.muted", {}, words.agentSays), el("q", {}, explanation)),
    !isPlan && [el("p.muted", {}, translated(reason)), el("pre", { tabIndex: 0 }, lines(preview.join("\n\n")))],
    el("div.row", {}, note, reject, approve),
  );
}

function lines(preview) {
  const tags = /^@@ /m.test(preview) ? { "+": "ins", "-": "del" } : {};
  // An invisible character could make a command read as another.
  const visible = preview.replace(/\p{Cf}/gu, (hidden) => `\\u{${hidden.codePointAt(0).toString(16)}}`);
  return visible.split(/(?<=\n)/).map((line) => el(tags[line[0]] ?? "span", {}, line));
}

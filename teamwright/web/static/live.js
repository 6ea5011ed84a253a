// What a run's events have told so far.

export class Live {
  lastEventId = null;
  isPlanning = false;
  error = "";
  #planned = null;
  #ended = new Map();
  #atWork = new Map();

  note({ id, kind, data }) {
    this.lastEventId = id || this.lastEventId;
    if (kind === "error") this.error = data.message ?? data.error;
    if (kind === "messages") this.#noteChunk(data[0], this.#atWork.get(data[1]?.step));
    if (kind !== "custom") return;
    this.isPlanning = data.type === "planning";
    if (data.type === "plan") this.#planned = data.steps;
    if (data.type === "started") this.#atWork.set(data.id, { since: data.at, reply: null, text: "", calls: [] });
    if (data.type === "ended") {
      this.#atWork.delete(data.step.id);
      this.#ended.set(data.step.key, data.step);
    }
  }

  /** The stored steps, brought up to date. One that is at work has `progress`. */
  steps(stored) {
    return (this.#planned ?? stored).map((step) => ({
      ...(this.#ended.get(step.key) ?? step),
      progress: this.#atWork.get(step.id),
    }));
  }

  #noteChunk(chunk, progress) {
    if (!progress || chunk.tool_call_id) return;
    // Each try has its own id.
    if (chunk.id !== progress.reply) Object.assign(progress, { reply: chunk.id, text: "" });
    if (typeof chunk.content === "string") progress.text += chunk.content;
    for (const { name, args } of chunk.tool_call_chunks ?? []) {
      if (name) progress.calls.push({ tool: name, arguments: "" });
      if (progress.calls.length) progress.calls.at(-1).arguments += args ?? "";
    }
  }
}

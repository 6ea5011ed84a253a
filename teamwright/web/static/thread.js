// The open thread: loads it, follows its run, and starts the next.
import { json, pause, request, Unreachable, withQuery } from "./api.js";
import { Live } from "./live.js";
import * as runs from "./runs.js";
import { words } from "./words.js";

const POLL_MILLISECONDS = 2000;
const NO_STATE = { values: {}, tasks: [] };

export class Thread {
  record = { title: "", graph: "", messages: [], documents: [] };
  state = NO_STATE;
  run = null;
  live = null;
  error = "";
  /** A task that was sent and is not yet in the stored conversation. The browser keeps it until then. */
  sent = null;
  #following = new AbortController();
  #isClosed = false;
  #making = null;
  #hasFailed = false;

  /** With no `id`, the thread is made when it is first needed. */
  constructor(project, id, listener) {
    Object.assign(this, { project, id, listener });
    this.sent = JSON.parse(localStorage[`sent ${id}`] ?? "null");
  }

  get steps() {
    const stored = this.sent ? [] : (this.state.values.steps ?? []);
    return this.live ? this.live.steps(this.isUnfinished ? stored : []) : stored;
  }

  get isBusy() {
    return Boolean(this.live || this.sent);
  }

  get requests() {
    return this.state.tasks.flatMap((task) => task.interrupts ?? [])[0]?.value.action_requests ?? [];
  }

  get isUnfinished() {
    return ["running", "partial"].includes(this.state.values.status);
  }

  async path() {
    if (!this.id) {
      this.#making ??= json("POST", withQuery("/page/threads", { project: this.project }));
      this.id = (await this.#making.finally(() => (this.#making = null))).id;
      this.#tell("made");
    }
    return `/page/threads/${this.id}`;
  }

  /** Shows the thread as it is stored, and follows its run to the end if it has one. */
  async load() {
    this.#following.abort();
    if (!this.id || this.#isClosed) return this.#tell("changed");
    const { signal } = (this.#following = new AbortController());
    try {
      await this.#load(signal);
    } catch (error) {
      // A server that was gone is watched for. Nothing else would take the run up again.
      if (!this.isBusy || signal.aborted || error instanceof Unreachable) throw error;
      this.#hasFailed = true;
      this.#tell("failed", error.message);
      pause(POLL_MILLISECONDS).then(() => signal.aborted || this.load());
    }
  }

  async #load(signal) {
    await this.loadRecord();
    await runs.introduce(this.id);
    for (;;) {
      const run = await runs.latestRun(this.id);
      await this.#loadState();
      if (!runs.isActive(run) && (await runs.correctGraph(this.id, this.record.graph))) await this.#loadState();
      signal.throwIfAborted();
      if (!runs.isActive(run)) return this.#settle(run);
      if (run.run_id !== this.run?.run_id) this.live = new Live();
      this.run = run;
      this.#tell("changed");
      await this.#follow(signal);
    }
  }

  async loadRecord() {
    this.record = await json("GET", await this.path());
  }

  async send({ graph, input, plan, web }) {
    this.sent = { input, after: this.state.values.request_id };
    this.#tell("changed");
    let isOnItsWay = false;
    try {
      const path = await this.path();
      localStorage[`sent ${this.id}`] = JSON.stringify(this.sent);
      await request("POST", `${path}/task`, { plan, web });
      await runs.introduce(this.id);
      isOnItsWay = true;
      await runs.start(this.id, graph, { input });
    } catch (error) {
      // With no reply the run may have begun all the same. The next `load` finds out.
      if (!(isOnItsWay && error instanceof Unreachable)) this.#settle();
      throw error;
    }
    await this.load();
  }

  /** The server gives an answer to whatever waits now, and another tab or the command line may have moved on. */
  async decide(decisions) {
    const shown = this.state.checkpoint?.checkpoint_id;
    if ((await runs.stateOf(this.id)).checkpoint?.checkpoint_id === shown) {
      this.#tell("failed", "");
      return this.#carryOn({ command: { resume: { decisions } } });
    }
    this.#tell("failed", words.movedOn);
    await this.load();
  }

  resume() {
    return this.#carryOn(runs.resumption(this.state));
  }

  async stop() {
    if (this.run) await runs.cancel(this.run);
  }

  async delete() {
    await request("DELETE", await this.path());
    await runs.forget(this.id);
  }

  close() {
    this.#isClosed = true;
    this.#following.abort();
  }

  async #carryOn(given) {
    if (this.isBusy) return;
    this.live = new Live();
    this.#tell("changed");
    try {
      await runs.start(this.id, this.record.graph, given);
    } catch (error) {
      this.#settle();
      throw error;
    }
    await this.load();
  }

  async #loadState() {
    const state = await runs.stateOf(this.id);
    const told = ({ values }) => `${values.request_id} ${values.messages?.at(-1)?.id}`;
    state.values ??= {};
    if (told(state) !== told(this.state)) {
      await this.loadRecord();
      this.#tell("spoke");
    }
    this.state = state;
    if (this.sent && state.values.request_id !== this.sent.after) this.#dropSent();
    if (this.#hasFailed) this.#tell("failed", "");
    this.#hasFailed = false;
  }

  /** Until the stream ends. Meanwhile the state is polled, for what a stream that was joined late has missed. */
  async #follow(signal) {
    const leaving = new AbortController();
    const events = runs.eventsOf(this.run, this.live.lastEventId, AbortSignal.any([signal, leaving.signal]));
    const listen = async () => {
      for await (const event of events) {
        this.live.note(event);
        this.#tell("changed");
      }
    };
    // A stream that breaks is joined again, though not at once. The next request tells whether the server is gone.
    const ended = Promise.allSettled([listen(), pause(POLL_MILLISECONDS / 4)]).then(() => false);
    try {
      while (await Promise.race([ended, pause(POLL_MILLISECONDS).then(() => true)])) {
        signal.throwIfAborted();
        if (!runs.isActive(await runs.latestRun(this.id))) break;
        await this.#loadState();
        this.#tell("changed");
      }
    } finally {
      leaving.abort();
    }
  }

  #settle(run) {
    const stored = this.state.tasks.find((task) => task.error)?.error;
    const error = run?.status === "error" ? run.error_message || this.live?.error || stored : !run && stored;
    // A stored error is Python's repr of it.
    this.error = String(error || "").replace(/^\w+\((["'])(.*)\1\)$/s, "$2").replace(/^CancelledError.*/s, "");
    if (this.sent) this.#tell("refused", this.sent.input);
    if (this.sent && !this.#isClosed) this.#dropSent();
    this.live = this.run = null;
    this.#tell("changed");
  }

  #dropSent() {
    this.sent = null;
    localStorage.removeItem(`sent ${this.id}`);
  }

  #tell(what, ...details) {
    if (!this.#isClosed) this.listener[what](...details);
  }
}

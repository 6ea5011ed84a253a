// LangGraph's server API, as far as both its local server and Aegra have it.
import { json, request } from "./api.js";

export const isActive = (run) => ["pending", "running"].includes(run?.status);

/** A thread that was begun elsewhere is unknown to the server. */
export const introduce = (id) => request("POST", "/threads", { thread_id: id, if_exists: "do_nothing" });

/** The server reads a state with the graph that it ran last, and the command line may have run another since. */
export async function correctGraph(id, graph) {
  const isWrong = graph && (await json("GET", `/threads/${id}`)).metadata.graph_id !== graph;
  if (isWrong) await request("PATCH", `/threads/${id}`, { metadata: { graph_id: graph } });
  return isWrong;
}

/** The server keeps a thread's runs, unless it never knew the thread. */
export const forget = (id) => request("DELETE", `/threads/${id}`).catch(() => {});

export const stateOf = (id) => json("GET", `/threads/${id}/state`);

export const latestRun = async (id) => (await json("GET", `/threads/${id}/runs?limit=1`))[0];

export const start = (id, graph, given) =>
  json("POST", `/threads/${id}/runs`, {
    assistant_id: graph,
    stream_mode: ["custom", "messages-tuple"],
    stream_subgraphs: true,
    stream_resumable: true,
    multitask_strategy: "reject",
    durability: "sync",
    ...given,
  });

export const cancel = (run) => request("POST", `/threads/${run.thread_id}/runs/${run.run_id}/cancel?action=interrupt`);

/** What carries an unfinished turn on. Going on from the checkpoint would leave failed steps failed. */
export function resumption({ values, tasks }) {
  const isUnderWay = tasks.length && !tasks.some((task) => ["__start__", "begin"].includes(task.name));
  const hasFailed = values.steps.some((step) => step.status === "failed");
  return isUnderWay && !hasFailed ? { input: null, checkpoint: {} } : { input: { resume: true } };
}

/** The run's events after the one with the id `after`, or all of them. EventSource cannot send a token. */
export async function* eventsOf(run, after, signal) {
  const options = { headers: { "Last-Event-ID": after ?? "-1" }, signal };
  const response = await request("GET", `/threads/${run.thread_id}/runs/${run.run_id}/stream`, undefined, options);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece; !(piece = await reader.read()).done; ) {
    const blocks = (rest + piece.value).split(/\r?\n\r?\n/);
    rest = blocks.pop();
    for (const block of blocks) {
      const lines = block.split(/\r?\n/);
      const field = (name) =>
        lines.flatMap((line) => (line.startsWith(`${name}:`) ? line.slice(name.length + 1).trim() : [])).join("\n");
      if (field("data")) yield { id: field("id"), kind: field("event").split("|")[0], data: JSON.parse(field("data")) };
    }
  }
}

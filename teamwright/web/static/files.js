// Files in and out: choosing, dropping, uploading and downloading.
import { request, withQuery } from "./api.js";
import { button, el } from "./dom.js";
import { words } from "./words.js";

export const limits = { upload: Infinity };

export function choose(take) {
  const field = el("input", { type: "file", multiple: true, onchange: () => take([...field.files]) });
  field.click();
}

export function acceptDrops(take) {
  const over = (isOver) => (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", isOver);
    if (event.type === "drop") take([...event.dataTransfer.files]);
  };
  Object.assign(document, { ondragover: over(true), ondragleave: over(false), ondrop: over(false) });
}

/** One after another, each shown in `list` meanwhile. Returns a line for each that was refused or read in part. */
export async function upload(files, path, query, list) {
  const problems = [];
  for (const file of files) {
    const chip = list.appendChild(el("li.chip.busy", {}, words.reading(file.name)));
    try {
      if (file.size > limits.upload) throw new Error(`${words.refusals.too_large} (${limits.upload / 2 ** 20} MB)`);
      const leftOut = await (await request("PUT", withQuery(path, { ...query, name: file.name }), file)).json();
      if (leftOut) problems.push(`${file.name}: ${leftOut}`);
    } catch (error) {
      problems.push(`${file.name}: ${error.message || words.offline}`);
    }
    chip.remove();
  }
  return problems.join("\n");
}

/** Only an upload can be removed here: the others are the user's own files. */
export function documentChip({ name, uploaded }, remove) {
  const cross = Object.assign(button(".quiet", "✕", () => remove(name)), { ariaLabel: words.remove(name) });
  return el("li.chip", {}, name, uploaded && cross);
}

export const madeFile = (threadId, path) => request("GET", withQuery(`/page/threads/${threadId}/file`, { path }));

export async function save(response, name) {
  const href = URL.createObjectURL(await response.blob());
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

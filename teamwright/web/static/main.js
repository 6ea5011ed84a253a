// Joins the parts, and opens what the address names.
import { Unreachable, watchServer } from "./api.js";
import { attach, composeFor, moveTypedToThread, restoreTyped } from "./composer.js";
import { $, showProblem } from "./dom.js";
import { acceptDrops } from "./files.js";
import { addToLibrary, isLibraryOpen, openLibrary } from "./library.js";
import { addressOf, drawSidebar, showSidebar } from "./sidebar.js";
import { Thread } from "./thread.js";
import { drawThread } from "./view.js";
import { switchLanguage, translatePage, words } from "./words.js";

let thread = null;
let frame = 0;

const listener = {
  changed() {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(() => drawThread(thread));
  },
  made() {
    history.replaceState(null, "", addressOf(thread.project, thread.id));
    moveTypedToThread();
  },
  spoke: () => drawSidebar(thread),
  refused: restoreTyped,
  failed: showProblem,
};

function open() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    localStorage.token = token;
    // The token leaves the address. A restarted server's new link goes back to where the user was.
    history.replaceState(null, "", sessionStorage.place ?? "#");
    $("sheet").close();
  }
  const place = new URLSearchParams(location.hash.slice(1));
  thread?.close();
  thread = new Thread(place.get("project") || "default", place.get("thread")?.match(/^[\w-]+$/)?.[0], listener);
  showProblem("");
  if ($("threads").contains(document.activeElement)) $("scroll").focus();
  showSidebar(false);
  composeFor(thread);
  load();
}

function load() {
  drawSidebar(thread);
  thread.load();
}

function setTheme(theme) {
  if (theme) document.documentElement.dataset.theme = localStorage.theme = theme;
}

addEventListener("hashchange", ({ oldURL }) => {
  sessionStorage.place = new URL(oldURL).hash || "#";
  open();
});
addEventListener("unhandledrejection", (event) => {
  const isTold = event.reason instanceof Unreachable || event.reason.name === "AbortError";
  if (isTold) event.preventDefault();
  else showProblem(event.reason.message);
  listener.changed();
});
$("new-thread").onclick = () => {
  location.hash = addressOf(thread.project);
  $("task").focus();
};
$("delete").onclick = async () => {
  if (!confirm(words.deleteThread)) return;
  await thread.delete();
  location.replace(addressOf(thread.project));
};
$("theme").onclick = () => {
  const isDark = (localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
  setTheme(isDark ? "light" : "dark");
};
$("language").onclick = switchLanguage;
$("library").onclick = () => openLibrary(thread.project);
$("close").onclick = () => $("sheet").close();
$("sheet").addEventListener("click", ({ target }) => target === $("sheet") && $("sheet").close());
acceptDrops((files) => (isLibraryOpen() ? addToLibrary(thread.project, files) : attach(files)));

setTheme(localStorage.theme);
translatePage();
open();
watchServer(load);
// For the clocks of the steps at work.
setInterval(() => thread.live && listener.changed(), 1000);

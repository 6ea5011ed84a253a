// Building elements. Strings always become text.

export const $ = (id) => document.getElementById(id);

const present = (children) => children.flat(2).filter(Boolean);

/** el("p.note", {title: "…"}, "text", child). Children that are empty or false are left out. */
export function el(kind, properties, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...present(children));
  return element;
}

export const fill = (element, ...children) => element.replaceChildren(...present(children));

export const button = (kind, label, onclick) => el(`button${kind}`, { type: "button", onclick }, label);

/** Of a file. An address or a tool call holds slashes too, and stays whole. */
export const nameOf = (path) => (/^([A-Za-z]:)?[\\/]/.test(path) ? path.split(/[\\/]/).pop() : path);

/** A panel over the page. The browser keeps the focus in it, and closes it on Escape. */
export function openSheet(title, ...children) {
  $("sheet-title").textContent = title;
  fill($("sheet-body"), ...children);
  if (!$("sheet").open) $("sheet").showModal();
}

export function showProblem(text) {
  $("problem").textContent = text;
  $("problem").hidden = !text;
}

// Strings become text nodes, so nothing from a dataset is ever read as markup.
export function el(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

export const find = (selector) => document.querySelector(selector);
export const key = (name) => el("kbd", {}, name);
export const tag = (kind, text) => el("span", { className: `tag ${kind}` }, text);
export const clock = (seconds) => `${Math.floor(seconds / 60)}:${(seconds % 60).toFixed(1).padStart(4, "0")}`;

export function select(name, options, chosen) {
  const choices = options.map(([value, text]) => el("option", { value, selected: value === chosen }, text));
  return el("select", { name, ariaLabel: name }, choices);
}

export function suggestions(id, names) {
  return el("datalist", { id }, [...new Set(names)].map((value) => el("option", { value })));
}

export function focus(selector) {
  const field = find(selector);
  field?.focus();
  field?.setSelectionRange?.(field.tagName === "INPUT" ? 0 : field.value.length, field.value.length);
}

export function dialog(title, ...content) {
  const box = find("dialog");
  box.replaceChildren(el("h2", {}, title), ...content.flat(), el("small", {}, key("Esc"), " closes this"));
  box.showModal();
  return box;
}

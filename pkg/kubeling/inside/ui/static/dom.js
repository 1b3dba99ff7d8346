// Small helpers. Strings only ever become text nodes, so nothing from the cluster is read as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

export const clockTime = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" }).format;

// A button that opens an object's details.
export function objectButton({ kind, namespace, name }, className, text = name) {
  const button = element("button", className, text);
  Object.assign(button.dataset, { kind, namespace, name });
  return button;
}

// Whether what an element is drawn from has changed since the last call.
export function differs(target, sources) {
  const before = target.sources;
  target.sources = sources;
  return before?.length !== sources.length || sources.some((source, index) => source !== before[index]);
}

// Makes a parent's children follow a list of [key, value]. Those that stay are not moved, and so keep the focus.
export function reconcile(parent, entries, create, update = () => {}) {
  const [before, after] = [parent.byKey ?? new Map(), new Map()];
  for (const [key, value] of entries) {
    const child = before.get(key) ?? create(value);
    if (child.shown !== value) update(child, value);
    child.shown = value;
    after.set(key, child);
  }
  before.forEach((child, key) => after.has(key) || child.remove());
  let next = parent.firstElementChild;
  for (const child of after.values()) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
  parent.byKey = after;
  if ("arrows" in parent.dataset) keepOneTabStop(parent);
}

// Runs a drawing. If that takes the focused element away, the focus goes to its twin, or else stays nearby.
export function keepingFocus(draw) {
  const focused = document.activeElement;
  const around = [];
  for (let parent = focused.parentElement; parent; parent = parent.parentElement) around.push(parent);
  draw();
  if (document.activeElement !== document.body || focused === document.body) return;
  const standing = around.filter((parent) => parent.isConnected);
  const section = standing.find((parent) => parent.id);
  const { kind, namespace, name } = focused.dataset;
  const twin = [...(section?.querySelectorAll("button[data-kind]") ?? [])].find(
    ({ dataset }) => dataset.kind === kind && dataset.namespace === namespace && dataset.name === name,
  );
  const nearby = standing.map((parent) => parent.querySelector("button")).find(Boolean);
  (focused.isConnected ? focused : (twin ?? nearby))?.focus({ preventScroll: true });
}

export const counted = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

export const diffOf = (lines) =>
  element("pre", "", ...lines.map((line) => element({ "+": "ins", "-": "del" }[line[0]] ?? "span", "", `${line}\n`)));

// A long list is one stop for the Tab key, and the arrow keys move within it.
function keepOneTabStop(list) {
  for (const button of list.querySelectorAll("button:not([tabindex])")) button.tabIndex = -1;
  if (!list.querySelector('[tabindex="0"]')) list.querySelector("button")?.setAttribute("tabindex", 0);
}

document.addEventListener("keydown", (event) => {
  const list = event.target.closest("[data-arrows]");
  if (!list || event.altKey) return;
  const buttons = [...list.querySelectorAll("button")];
  const at = buttons.indexOf(event.target);
  const moves = { ArrowRight: at + 1, ArrowDown: at + 1, ArrowLeft: at - 1, ArrowUp: at - 1 };
  const target = buttons[{ ...moves, Home: 0, End: buttons.length - 1 }[event.key]];
  if (!target) return;
  event.preventDefault();
  for (const button of list.querySelectorAll('[tabindex="0"]')) button.tabIndex = -1;
  target.tabIndex = 0;
  target.focus();
});

export async function ask(path, options) {
  const response = await fetch(path, options);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

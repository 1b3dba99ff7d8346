// The panel with one object's why, history and logs.
import { recall, remember } from "./address.js";
import { ask, byId, clockTime, diffOf, element, keepingFocus, objectButton, reconcile, setText } from "./dom.js";
import { showLogs } from "./logs.js";
import { ownersOf } from "./map.js";

const REFRESH_MILLISECONDS = { why: 3000, history: 2000, logs: 1000 };
const [panel, body, previous] = [byId("detail"), byId("detail-body"), byId("previous")];
const tabButtons = byId("tabs").querySelectorAll("button");
let opener, subject, tab, timer, shown, request;

const withCode = (text) => text.split("`").map((part, place) => (place % 2 ? element("code", "", part) : part));
const fixOf = (fix) => (fix ? element("p", "fix", "Fix: ", ...withCode(fix)) : "");
const causesOf = (causes) =>
  element("ul", "", ...causes.map(({ text, causes, fix }) =>
    element("li", text.startsWith("| ") ? "log-line" : "", text, causesOf(causes), fixOf(fix))));

function showWhy({ summary, causes, fix, timeline, unseen }) {
  body.replaceChildren(
    element("p", "summary", summary),
    causesOf(causes),
    fixOf(fix),
    element("table", "", ...timeline.map((step) => element("tr", "",
      element("td", "took", `${step.exact ? "+" : "~"}${step.milliseconds} ms`),
      element("td", "component", step.program),
      element("td", "", step.text),
    ))),
    element("p", "quiet", unseen.length ? `You are forbidden to read ${unseen.join(", ")}.` : ""),
  );
}

const changeOf = ({ time, action, user, diff }) =>
  element("div", "", element("h3", "", `${clockTime(new Date(time))} ${action} by ${user || "an unknown user"}`), diffOf(diff));

// The newest first. A run of status updates is known by the edit before it, so it stays open while it grows.
function showHistory({ runs, note }) {
  const versionOf = (run) => run?.changes[0].resourceVersion;
  const entries = runs.map((run, place) => [run.folded ? `after ${versionOf(runs[place - 1])}` : versionOf(run), run]);
  const create = (run) => {
    if (!run.changes) return element("p", "quiet");
    return run.folded ? element("details", "", element("summary", "quiet"), element("div")) : changeOf(run.changes[0]);
  };
  reconcile(body, [...entries.toReversed(), ["note", { note }]], create, (row, run) => {
    if (!run.changes) return setText(row, run.note);
    if (!run.folded) return;
    setText(row.firstChild, `${clockTime(new Date(run.changes.at(-1).time))} ${run.heading}`);
    reconcile(row.lastChild, run.changes.toReversed().map((change) => [change.resourceVersion, change]), changeOf);
  });
}

const VIEWS = { why: showWhy, history: showHistory, logs: (logs) => showLogs(body, logs) };

async function refresh() {
  stopRefreshing();
  const { signal } = (request = new AbortController());
  const query = new URLSearchParams({ ...subject, previous: previous.checked });
  const answer = await ask(`${tab}?${query}`, { signal }).catch((error) => error);
  if (signal.aborted) return;
  // What was there stays: the log of a pod that has just gone is still worth reading.
  setText(byId("detail-trouble"), answer instanceof Error ? answer.message : "");
  if (!shown || (answer instanceof Error && tab === "why")) clearBody();
  const fingerprint = JSON.stringify(answer);
  if (fingerprint !== shown && !(answer instanceof Error)) keepingFocus(() => VIEWS[tab](answer));
  shown = fingerprint;
  const owners = ownersOf(subject).map((owner) => [owner.uid, owner]);
  reconcile(byId("owners"), owners, (owner) =>
    element("span", "", " Belongs to ", objectButton(owner, "link", `${owner.kind}/${owner.name}`), "."));
  if (!document.hidden) timer = setTimeout(refresh, REFRESH_MILLISECONDS[tab]);
}

function stopRefreshing() {
  clearTimeout(timer);
  request?.abort();
}

function clearBody() {
  body.replaceChildren();
  body.byKey = null;
}

function showTab(name) {
  [tab, shown] = [name, ""];
  for (const button of tabButtons) {
    button.ariaPressed = String(button.dataset.tab === name);
    button.hidden = button.dataset.tab === "logs" && subject.kind !== "pod";
  }
  byId("previous-choice").hidden = name !== "logs";
  setText(byId("detail-trouble"), "");
  body.replaceChildren(element("p", "quiet", "Loading"));
  remember({ ...subject, tab, previous: name === "logs" && previous.checked });
  refresh();
}

function open({ kind, namespace, name }, firstTab) {
  subject = { kind, namespace, name };
  setText(byId("detail-title"), `${kind}/${name}${namespace && ` in ${namespace}`}`);
  reconcile(byId("owners"), []);
  panel.hidden = false;
  showTab(firstTab);
  panel.focus();
}

export function openDetail(button) {
  if (!panel.contains(button)) opener = button;
  previous.checked = false;
  open(button.dataset, "why");
}

export function closeDetail() {
  if (panel.hidden) return;
  stopRefreshing();
  panel.hidden = true;
  remember({ kind: "", namespace: "", name: "", tab: "", previous: "" });
  (opener?.isConnected ? opener : byId("filter")).focus();
}

byId("close").addEventListener("click", closeDetail);
for (const button of tabButtons) button.addEventListener("click", () => showTab(button.dataset.tab));
previous.addEventListener("change", () => showTab("logs"));
document.addEventListener("visibilitychange", () => document.hidden || panel.hidden || refresh());

if (recall("kind") && recall("name")) {
  previous.checked = Boolean(recall("previous"));
  const wanted = { kind: recall("kind"), namespace: recall("namespace"), name: recall("name") };
  open(wanted, Object.hasOwn(VIEWS, recall("tab")) ? recall("tab") : "why");
}

// The panel with one object's why, history and logs.
import { ask, byId, clockTime, element, setText } from "./dom.js";

const REFRESH_MILLISECONDS = 3000;
const [panel, body] = [byId("detail"), byId("detail-body")];
let opener, subject, tab, timer, shown, latestRequest;

const causesOf = (causes) =>
  element("ul", "", ...causes.map((cause) => element("li", "", cause.text, causesOf(cause.causes))));

const VIEWS = {
  why: ({ summary, causes, timeline, unseen }) => [
    element("p", "summary", summary),
    causesOf(causes),
    element("table", "", ...timeline.map((step) => element("tr", "",
      element("td", "took", `${step.exact ? "+" : "~"}${step.milliseconds} ms`),
      element("td", "component", step.program),
      element("td", "", step.text),
    ))),
    element("p", "quiet", unseen.length ? `You are forbidden to read ${unseen.join(", ")}.` : ""),
  ],
  history: ({ changes, note }) => [
    ...changes.toReversed().flatMap(({ time, action, user, diff }) => [
      element("h3", "", `${clockTime(new Date(time))} ${action} by ${user || "an unknown user"}`),
      element("pre", "", ...diff.map((line) => element({ "+": "ins", "-": "del" }[line[0]] ?? "span", "", `${line}\n`))),
    ]),
    element("p", "quiet", note),
  ],
  logs: (logs) => logs.flatMap(({ container, text, error }) => [
    element("h3", "", container),
    text ? element("pre", "", text) : element("p", "quiet", error ?? "Nothing was logged."),
  ]),
};

async function refresh() {
  clearTimeout(timer);
  const request = (latestRequest = Symbol());
  const answer = await ask(`${tab}?${new URLSearchParams(subject)}`).catch((error) => ({ failure: error.message }));
  if (request !== latestRequest) return;
  const fingerprint = JSON.stringify(answer);
  if (fingerprint !== shown) {
    body.replaceChildren(...("failure" in answer ? [element("p", "", answer.failure)] : VIEWS[tab](answer)));
  }
  shown = fingerprint;
  timer = setTimeout(refresh, REFRESH_MILLISECONDS);
}

function showTab(name) {
  [tab, shown] = [name, ""];
  for (const button of byId("tabs").children) {
    button.ariaPressed = String(button.dataset.tab === name);
    button.hidden = button.dataset.tab === "logs" && subject.kind !== "pod";
  }
  body.replaceChildren(element("p", "quiet", "Loading"));
  refresh();
}

export function openDetail(button) {
  const { kind, namespace, name } = button.dataset;
  [opener, subject] = [button, { kind, namespace, name }];
  setText(byId("detail-title"), `${kind}/${name}${namespace && ` in ${namespace}`}`);
  panel.hidden = false;
  showTab("why");
  panel.focus();
}

export function closeDetail() {
  if (panel.hidden) return;
  clearTimeout(timer);
  latestRequest = null;
  panel.hidden = true;
  (opener.isConnected ? opener : byId("filter")).focus();
}

byId("close").addEventListener("click", closeDetail);
for (const button of byId("tabs").children) button.addEventListener("click", () => showTab(button.dataset.tab));

// Holds the state that the server streams, and draws it at most once a frame.
import { recall, remember } from "./address.js";
import { closeDetail, openDetail } from "./detail.js";
import { byId, clockTime, element, keepingFocus, objectButton, reconcile, setText } from "./dom.js";
import { matcherOf } from "./filter.js";
import { clearMap, drawMap, sortIn } from "./map.js";

const TIMELINE_LENGTH = 200;
const items = new Map();
const stream = new SharedWorker("stream.js").port;
let timeline = [];
let lost = "Connecting";
let matches = matcherOf((byId("filter").value = recall("filter")));
let frame = 0;

stream.onmessage = ({ data: update }) => {
  if (update.fresh) {
    items.clear();
    clearMap();
    timeline = [];
  }
  for (const [key, item] of Object.entries(update.items)) {
    if (item) items.set(key, item);
    else items.delete(key);
    sortIn(key, item);
  }
  timeline = [...timeline, ...update.timeline].sort((a, b) => a.time - b.time).slice(-TIMELINE_LENGTH);
  lost = update.lost;
  drawSoon();
};

function drawSoon() {
  frame ||= requestAnimationFrame(() => {
    frame = 0;
    drawStatus(items.get("status") ?? { trouble: "It has not answered yet.", forbidden: [] });
    keepingFocus(() => {
      drawMap(items, matches);
      reconcile(byId("timeline"), timeline.toReversed().map((entry) => [entry, entry]), timelineRow);
    });
  });
}

function drawStatus({ server, trouble, forbidden }) {
  const problem = lost || (trouble && "Waiting for the API server");
  const hidden = forbidden.length ? `, without ${forbidden.join(", ")}: forbidden (try -n NAMESPACE)` : "";
  setText(byId("connection"), problem || `Live${hidden}`);
  byId("connection").dataset.tone = problem ? "bad" : "good";
  byId("connection").title = trouble || server || "";
}

function timelineRow(entry) {
  return element("li", entry.warning ? "warning" : "",
    element("time", "quiet", clockTime(new Date(entry.time * 1000))),
    element("span", "component", entry.component),
    objectButton(entry, "link", `${entry.kind}/${entry.name}`),
    element("p", "", entry.text),
  );
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("button[data-kind]")) openDetail(target);
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") closeDetail();
  if (event.key === "/" && event.target !== byId("filter")) {
    event.preventDefault();
    byId("filter").focus();
  }
});
byId("filter").addEventListener("input", ({ target }) => {
  matches = matcherOf(target.value);
  remember({ filter: target.value });
  drawSoon();
});
byId("timeline").addEventListener("scroll", ({ target }) => target.classList.toggle("scrolled", target.scrollTop > 0));
addEventListener("pageshow", () => stream.postMessage(true));
addEventListener("pagehide", () => stream.postMessage(false));

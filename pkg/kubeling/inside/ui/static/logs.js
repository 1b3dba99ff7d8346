// A pod's logs. New lines are only ever appended, so what the reader has scrolled to or selected stays in place.
import { element, reconcile, setText } from "./dom.js";

const MOST_LINES = 5000;

export function showLogs(body, logs) {
  const following = body.scrollHeight - body.scrollTop - body.clientHeight < 8;
  reconcile(body, logs.map((log) => [log.container, log]), logSection, (section, log) => append(section, log, following));
  if (following) body.scrollTop = body.scrollHeight;
}

function logSection({ container }) {
  const [lines, remark] = [element("pre"), element("p", "quiet")];
  return Object.assign(element("div", "", element("h3", "", container), lines, remark), { lines, remark });
}

function append(section, { lines = [], restarts, error }, following) {
  const shown = section.lines;
  const known = lines.lastIndexOf(section.lastLine);
  if (section.lastLine && lines.length && known < 0) {
    const reason = restarts === section.restarts ? "some lines were missed" : "the container was restarted";
    shown.append(element("span", "quiet", `(${reason})\n`));
  }
  shown.append(...lines.slice(known + 1).map((line) => element("span", "", `${line.slice(line.indexOf(" ") + 1)}\n`)));
  if (lines.length > known + 1) Object.assign(section, { lastLine: lines.at(-1), restarts });
  // A reader who has scrolled back gets more room before lines are taken away above.
  while (shown.childElementCount > MOST_LINES * (following ? 1 : 10)) shown.firstChild.remove();
  shown.hidden = !shown.firstChild;
  setText(section.remark, error ?? (shown.hidden ? "Nothing was logged." : ""));
}

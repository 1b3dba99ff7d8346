// Each workload with its last edit, its revisions and their pods.
import { MOST_NAMED_PODS, card, describePod, podChip, setBadge, setFacts } from "./cards.js";
import { showChips } from "./chips.js";
import { byId, clockTime, counted, diffOf, differs, element, objectButton, reconcile, setText } from "./dom.js";

const TONES = { Ready: "good", Complete: "done", Suspended: "going", Stuck: "bad", Failed: "bad" };
const MOST_EMPTY_REVISIONS = 2;
const ownerOf = ([, item]) => item.owner?.uid;

export function drawWorkloads(all, items, matches) {
  const [podsOf, revisionsOf] = [Map.groupBy(all.pod, ownerOf), Map.groupBy(all.revision, ownerOf)];
  const groups = [];
  for (const [, workload] of all.workload) {
    const rows = rowsOf(workload, revisionsOf.get(workload.uid) ?? [], podsOf);
    const whole = matches(workload);
    for (const row of rows) row.shown = row.pods.filter(([, pod]) => whole || matches(pod));
    if (whole || rows.some((row) => row.shown.length)) groups.push([workload.uid, { workload, rows }]);
  }
  reconcile(byId("workloads"), groups, workloadCard, (card, group) => updateWorkload(card, group, items));
}

// The newest revision first. A ReplicaSet owns its pods; a ControllerRevision only has its hash in their labels.
function rowsOf(workload, revisions, podsOf) {
  const own = podsOf.get(workload.uid) ?? [];
  const hashOf = ([, pod]) => pod.labels["controller-revision-hash"];
  const rows = revisions.map(([, revision]) => ({
    revision,
    pods: revision.hashes ? own.filter((pod) => revision.hashes.includes(hashOf(pod))) : (podsOf.get(revision.uid) ?? []),
  }));
  rows.sort((a, b) => b.revision.number - a.revision.number);
  const placed = new Set(rows.flatMap((row) => row.pods));
  const others = own.filter((pod) => !placed.has(pod));
  const kept = rows.filter((row, place) => row.pods.length || place <= MOST_EMPTY_REVISIONS);
  return others.length ? [...kept, { pods: others }] : kept;
}

function workloadCard({ workload }) {
  const [edit, revisions] = [element("div", "edit"), element("div")];
  return Object.assign(card(objectButton(workload, "link"), edit, revisions), { edit, revisions });
}

function updateWorkload(card, { workload, rows }, items) {
  setBadge(card, workload.progress, TONES[workload.state] ?? "waiting");
  setFacts(card, [workload.kind, workload.namespace, ...workload.facts]);
  const edit = items.get(`edit/${workload.uid}`);
  if (differs(card.edit, [edit])) card.edit.replaceChildren(...(edit ? describeEdit(edit) : []));
  reconcile(card.revisions, rows.map((row) => [row.revision?.uid, row]), revisionRow, updateRevision);
}

function describeEdit({ time, action, user, diff, more }) {
  const who = element("p", "quiet", `${clockTime(new Date(time))} ${action} by ${user || "an unknown user"}`);
  return diff.length ? [who, diffOf(more ? [...diff, `and ${counted(more, "more line")}`] : diff)] : [who];
}

function revisionRow({ revision }) {
  const [title, facts] = [revision ? objectButton(revision, "link") : "", element("span")];
  return Object.assign(element("div", "revision", element("p", "quiet", title, facts)), { link: title, facts });
}

function updateRevision(row, { revision, pods, shown }) {
  if (!differs(row, [revision, shown.length, ...shown.map(([, pod]) => pod), ...pods.map(([, pod]) => pod)])) return;
  const ready = pods.filter(([, pod]) => pod.state === "Ready").length;
  const going = pods.filter(([, pod]) => pod.state === "Terminating").length;
  const staying = pods.length > going ? `${ready} of ${counted(pods.length - going, "pod")} ready` : "no pods";
  const count = going ? `${staying}, ${going} terminating` : staying;
  if (revision) setText(row.link, `Revision ${revision.number}`);
  setText(row.facts, revision ? ["", ...revision.images, count].join(" · ") : counted(pods.length, "pod"));
  showChips(row, shown, MOST_NAMED_PODS / 2, podChip, (chip, pod) => describePod(chip, pod, `, on ${pod.node || "no node"}`));
}

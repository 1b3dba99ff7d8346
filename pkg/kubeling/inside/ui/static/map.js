// Keeps the objects sorted by kind, and has each part of the map drawn.
import { byId, setText } from "./dom.js";
import { drawIngresses, drawPolicies, drawServices } from "./network.js";
import { drawNodes } from "./nodes.js";
import { drawWorkloads } from "./workloads.js";

// By kind, [key, item] in the order of the keys.
const all = { node: [], pod: [], workload: [], revision: [], service: [], slice: [], ingress: [], policy: [] };

export function sortIn(key, item) {
  const list = all[key.split("/", 1)[0]];
  if (!list) return;
  let [next, end] = [0, list.length];
  while (next < end) {
    const middle = (next + end) >> 1;
    if (list[middle][0] < key) next = middle + 1;
    else end = middle;
  }
  list.splice(next, list[next]?.[0] === key ? 1 : 0, ...(item ? [[key, item]] : []));
}

export function clearMap() {
  for (const kind in all) all[kind] = [];
}

// An object's controller, that one's, and so on.
export function ownersOf({ kind, namespace, name }) {
  const known = [...all.pod, ...all.revision, ...all.workload].map(([, item]) => item);
  const owners = [];
  let item = known.find((each) => each.kind === kind && each.namespace === namespace && each.name === name);
  while (item?.owner && owners.length < 3) {
    const { owner } = item;
    owners.push({ ...owner, namespace });
    item = known.find((each) => each.uid === owner.uid);
  }
  return owners;
}

export function drawMap(items, matches) {
  drawNodes(all, items, matches);
  drawWorkloads(all, items, matches);
  drawServices(all, items, matches);
  drawIngresses(all, matches);
  drawPolicies(all, matches);
  const ready = all.pod.filter(([, pod]) => pod.state === "Ready").length;
  const shown = matches.active ? `, ${all.pod.filter(([, pod]) => matches(pod)).length} shown` : "";
  setText(byId("totals"), `${ready} of ${all.pod.length} pods ready${shown}`);
}

// Draws the nodes with their pods, and the Services with their endpoints.
import { describeChip, showChips } from "./chips.js";
import { ask, byId, differs, element, objectButton, reconcile, setText } from "./dom.js";

const MOST_NAMED_PODS = 16;
const MOST_ENDPOINTS = 24;
const TONES = { Ready: "good", Succeeded: "done", Terminating: "going" };
for (const state of ["Pending", "ContainerCreating", "PodInitializing"]) TONES[state] = "waiting";

// By kind, [key, item] in the order of the keys.
const all = { node: [], pod: [], service: [], slice: [] };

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

export function drawMap(items, filter) {
  const matches = ([key]) => key.includes(filter, key.indexOf("/") + 1);

  const nodes = new Map(all.node.map(([, node]) => [node.name, { name: node.name, node, pods: [] }]));
  for (const entry of all.pod.filter(matches)) {
    const name = entry[1].node;
    if (!nodes.has(name)) nodes.set(name, { name, pods: [] });
    nodes.get(name).pods.push(entry);
  }
  reconcile(byId("nodes"), [...nodes], nodeCard, (card, group) => updateNode(card, group, items));

  const services = new Map(all.service.filter(matches).map(([key, service]) => [key, { service, slices: [] }]));
  for (const [, slice] of all.slice) services.get(`service/${slice.service}`)?.slices.push(slice);
  reconcile(byId("services"), [...services], serviceCard, updateService);

  const ready = all.pod.filter(([, pod]) => pod.state === "Ready").length;
  setText(byId("totals"), `${ready} of ${all.pod.length} pods ready`);
}

function card(title, ...rest) {
  const [badge, facts] = [element("span", "badge"), element("p", "quiet")];
  const made = element("section", "card", element("div", "row", element("h3", "", title), badge), facts, ...rest);
  return Object.assign(made, { badge, facts });
}

function setBadge({ badge }, text, tone) {
  setText(badge, text);
  badge.dataset.tone = tone;
}

function nodeCard({ name }) {
  if (!name) return card("Waiting for a node");
  const meters = { cpu: meter("CPU"), memory: meter("Memory") };
  const controls = element("div", "row controls", actionButton(name), actionButton(name));
  const title = objectButton({ kind: "node", namespace: "", name }, "link");
  return Object.assign(card(title, meters.cpu, meters.memory, controls), { meters, controls });
}

function meter(label) {
  const [bar, figure] = [element("meter"), element("span")];
  return Object.assign(element("label", "meter quiet", label, bar, figure), { bar, figure });
}

function updateNode(card, { name, node, pods }, items) {
  const [host, measured] = [items.get("hosts")?.[name], items.get("usage")?.[name]];
  if (!differs(card, [node, host, measured, ...pods.map(([, pod]) => pod)])) return;
  showChips(card, pods, MOST_NAMED_PODS, (pod) => objectButton(pod, "chip"), updatePod);
  if (!name) return;
  setBadge(card, !node ? "" : node.ready ? "Ready" : "NotReady", node?.ready ? "good" : "bad");
  card.classList.toggle("broken", Boolean(host) && host !== "running");
  const facts = [`${pods.length} pod${pods.length === 1 ? "" : "s"}`, node?.simulated && "simulated", host !== "running" && host];
  setText(card.facts, [...facts, ...(node?.taints ?? [])].filter(Boolean).join(" · "));

  const usage = node?.simulated ? requestsOf(pods) : node && measured;
  for (const [resource, shown] of Object.entries(card.meters)) {
    shown.hidden = !usage;
    if (!usage) continue;
    shown.bar.value = usage[resource] / (node.allocatable[resource] || 1);
    const amount = resource === "cpu" ? `${usage.cpu}m` : `${Math.round(usage.memory / 2 ** 20)}Mi`;
    setText(shown.figure, node.simulated ? `${amount} requested` : amount);
  }
  const [power, network] = card.controls.children;
  card.controls.hidden = !host;
  card.classList.toggle("simulated", Boolean(node?.simulated));
  setAction(power, host === "stopped" ? "Start" : "Stop", name);
  setAction(network, host === "partitioned" ? "Heal" : "Partition", name);
  network.disabled = host === "stopped";
}

// Nothing runs on a simulated node, so its meters show what its pods ask for.
function requestsOf(pods) {
  const total = (resource) => pods.reduce((sum, [, pod]) => sum + pod.requests[resource], 0);
  return { cpu: total("cpu"), memory: total("memory") };
}

function updatePod(chip, pod) {
  describeChip(chip, TONES[pod.state] ?? "bad", `${pod.namespace}/${pod.name}: ${pod.state}`);
}

function setAction(button, action, name) {
  setText(button, action);
  button.ariaLabel = `${action} ${name}`;
}

function actionButton(name) {
  const button = element("button");
  button.addEventListener("click", async () => {
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    setText(byId("notice"), "");
    try {
      await ask(`nodes/${encodeURIComponent(name)}/${button.textContent.toLowerCase()}`, { method: "POST" });
    } catch (error) {
      setText(byId("notice"), error.message);
    }
    button.ariaBusy = null;
  });
  return button;
}

function serviceCard({ service }) {
  return card(objectButton(service, "link"));
}

function updateService(card, { service, slices }) {
  if (!differs(card, [service, ...slices])) return;
  const endpoints = slices.flatMap((slice) => slice.endpoints);
  const ready = endpoints.filter((endpoint) => endpoint.ready).length;
  if (service.alias) setBadge(card, "alias", "done");
  else setBadge(card, `${ready} of ${endpoints.length} ready`, ready ? "good" : "bad");
  setText(card.facts, [service.namespace, service.address, service.ports.join(", ")].filter(Boolean).join(" · "));
  const chipOf = ({ pod, address }) =>
    pod ? objectButton({ ...service, kind: "pod", name: pod }, "chip", address) : element("span", "chip", address);
  const keyed = new Map(endpoints.map((endpoint) => [(endpoint.key ??= `${endpoint.address} ${endpoint.pod}`), endpoint]));
  showChips(card, [...keyed], MOST_ENDPOINTS, chipOf, (chip, { pod, address, ready }) =>
    describeChip(chip, ready ? "good" : "bad", `${pod ?? address}: ${ready ? "ready" : "not ready"}`),
  );
}

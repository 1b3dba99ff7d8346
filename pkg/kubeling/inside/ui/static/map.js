// Draws the nodes with their pods, and the Services with their endpoints.
import { ask, byId, element, objectButton, reconcile, setText } from "./dom.js";

const MOST_NAMED_PODS = 16;
const MOST_ENDPOINTS = 24;
const TONES = { Ready: "good", Succeeded: "done", Terminating: "going" };
for (const state of ["Pending", "ContainerCreating", "PodInitializing"]) TONES[state] = "waiting";

export function drawMap(items, filter) {
  const all = { node: [], pod: [], service: [], slice: [] };
  for (const key of [...items.keys()].sort()) all[key.split("/", 1)[0]]?.push([key, items.get(key)]);
  const matches = ([key]) => key.slice(key.indexOf("/") + 1).includes(filter);

  const nodes = new Map(all.node.map(([, node]) => [node.name, { name: node.name, node, pods: [] }]));
  for (const entry of all.pod.filter(matches)) {
    const name = entry[1].node;
    if (!nodes.has(name)) nodes.set(name, { name, pods: [] });
    nodes.get(name).pods.push(entry);
  }
  reconcile(byId("nodes"), [...nodes], nodeCard, (card, group) => updateNode(card, group, items));

  const services = new Map(all.service.filter(matches).map(([key, service]) => [key, { service, endpoints: [] }]));
  for (const [, slice] of all.slice) services.get(`service/${slice.service}`)?.endpoints.push(...slice.endpoints);
  reconcile(byId("services"), [...services], serviceCard, updateService);

  const ready = all.pod.filter(([, pod]) => pod.state === "Ready").length;
  setText(byId("totals"), `${ready} of ${all.pod.length} pods ready`);
}

function card(title, ...rest) {
  const [badge, facts, list] = [element("span", "badge"), element("p", "quiet"), element("div", "chips")];
  list.dataset.arrows = "";
  const made = element("section", "card", element("div", "row", element("h3", "", title), badge), facts, ...rest, list);
  return Object.assign(made, { badge, facts, list });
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
  card.list.classList.toggle("dense", pods.length > MOST_NAMED_PODS);
  reconcile(card.list, pods, (pod) => objectButton(pod, "chip"), updatePod);
  if (!name) return;
  const host = items.get("hosts")?.[name];
  setBadge(card, !node ? "" : node.ready ? "Ready" : "NotReady", node?.ready ? "good" : "bad");
  card.classList.toggle("broken", Boolean(host) && host !== "running");
  const facts = [`${pods.length} pod${pods.length === 1 ? "" : "s"}`, node?.simulated && "simulated", host !== "running" && host];
  setText(card.facts, [...facts, ...(node?.taints ?? [])].filter(Boolean).join(" · "));

  const usage = node && items.get("usage")?.[name];
  for (const [resource, shown] of Object.entries(card.meters)) {
    shown.hidden = !usage;
    if (!usage) continue;
    shown.bar.value = usage[resource] / (node.allocatable[resource] || 1);
    setText(shown.figure, resource === "cpu" ? `${usage.cpu}m` : `${Math.round(usage.memory / 2 ** 20)}Mi`);
  }
  const [power, network] = card.controls.children;
  card.controls.hidden = !host;
  setAction(power, host === "stopped" ? "Start" : "Stop", name);
  setAction(network, host === "partitioned" ? "Heal" : "Partition", name);
  network.disabled = host === "stopped";
}

function updatePod(chip, pod) {
  chip.dataset.tone = TONES[pod.state] ?? "bad";
  chip.title = chip.ariaLabel = `${pod.namespace}/${pod.name}: ${pod.state}`;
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

function updateService(card, { service, endpoints }) {
  const ready = endpoints.filter((endpoint) => endpoint.ready).length;
  if (service.alias) setBadge(card, "alias", "done");
  else setBadge(card, `${ready} of ${endpoints.length} ready`, ready ? "good" : "bad");
  setText(card.facts, [service.namespace, service.address, service.ports.join(", ")].filter(Boolean).join(" · "));
  card.list.classList.toggle("dense", endpoints.length > MOST_ENDPOINTS);
  const chipOf = ({ pod, address }) =>
    pod ? objectButton({ ...service, kind: "pod", name: pod }, "chip", address) : element("span", "chip", address);
  const keyed = new Map(endpoints.map((endpoint) => [`${endpoint.address} ${endpoint.pod}`, endpoint]));
  reconcile(card.list, [...keyed], chipOf, (chip, endpoint) => {
    chip.dataset.tone = endpoint.ready ? "good" : "bad";
    chip.title = `${endpoint.pod ?? endpoint.address}: ${endpoint.ready ? "ready" : "not ready"}`;
  });
}

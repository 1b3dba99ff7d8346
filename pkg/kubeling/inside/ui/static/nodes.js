// Each node with its pods. Its figures are of all of them, whatever the filter shows.
import { MOST_NAMED_PODS, card, describePod, podChip, setBadge, setFacts } from "./cards.js";
import { showChips } from "./chips.js";
import { ask, byId, counted, differs, element, objectButton, reconcile, setText } from "./dom.js";

// A button's meaning flips, so the second half of a double click must not reach it.
const DOUBLE_CLICK_MILLISECONDS = 700;
const AMOUNTS = { cpu: (millis) => `${millis}m`, memory: (bytes) => `${Math.round(bytes / 2 ** 20)}Mi` };

export function drawNodes(all, items, matches) {
  const nodes = new Map(all.node.map(([, node]) => [node.name, { name: node.name, node, pods: [] }]));
  for (const entry of all.pod) {
    if (entry[1].program) continue;
    const name = entry[1].node;
    if (!nodes.has(name)) nodes.set(name, { name, pods: [] });
    nodes.get(name).pods.push(entry);
  }
  // A lab shows its own programs as pods, on hosts that are no nodes.
  const programs = all.pod.filter(([, pod]) => pod.program && matches(pod));
  reconcile(byId("programs"), programs.length ? [["all", programs]] : [], () => card("In kube-system"), (card, pods) =>
    showChips(card, pods, 2 * MOST_NAMED_PODS, podChip, describePod));
  reconcile(byId("nodes"), [...nodes], nodeCard, (card, group) => updateNode(card, group, items, matches));
}

function nodeCard({ name }) {
  if (!name) return card("Waiting for a node");
  const meters = { cpu: meter("CPU"), memory: meter("Memory") };
  const requested = element("p", "quiet");
  const controls = element("div", "row controls", actionButton(name), actionButton(name));
  const title = objectButton({ kind: "node", namespace: "", name }, "link");
  return Object.assign(card(title, meters.cpu, meters.memory, requested, controls), { meters, requested, controls });
}

function meter(label) {
  const [bar, figure] = [element("meter"), element("span")];
  return Object.assign(element("label", "meter quiet", label, bar, figure), { bar, figure });
}

function updateNode(card, { name, node, pods }, items, matches) {
  const [host, measured, status] = [items.get("hosts")?.[name], items.get("usage")?.[name], items.get("status")];
  if (!differs(card, [node, host, measured, status, matches, ...pods.map(([, pod]) => pod)])) return;
  const shown = pods.filter(([, pod]) => matches(pod));
  showChips(card, shown, MOST_NAMED_PODS, podChip, describePod);
  // With `kubeling ui -n`, the other namespaces' pods are not known.
  const scope = status?.namespace ? ` in ${status.namespace}` : "";
  const count = [counted(pods.length, "pod") + scope, matches.active && `${shown.length} shown`];
  setFacts(card, [...count, node?.simulated && "simulated", host !== "running" && host, ...(node?.taints ?? [])]);
  if (!name) return;
  setBadge(card, !node ? "" : node.ready ? "Ready" : "NotReady", node?.ready ? "good" : "bad");
  card.classList.toggle("broken", Boolean(host) && host !== "running");
  card.classList.toggle("simulated", Boolean(node?.simulated));

  const total = (resource) => pods.reduce((sum, [, pod]) => sum + pod.requests[resource], 0);
  const requests = { cpu: total("cpu"), memory: total("memory") };
  card.requested.hidden = Boolean(node?.simulated);
  setText(card.requested, `They request ${AMOUNTS.cpu(requests.cpu)} CPU and ${AMOUNTS.memory(requests.memory)}`);
  // Nothing runs on a simulated node, so its meters show what its pods ask for.
  const usage = node?.simulated ? requests : node && measured;
  for (const [resource, meter] of Object.entries(card.meters)) {
    meter.hidden = !usage;
    if (!usage) continue;
    meter.bar.value = usage[resource] / (node.allocatable[resource] || 1);
    setText(meter.figure, AMOUNTS[resource](usage[resource]) + (node.simulated ? " requested" : ""));
  }
  const [power, network] = card.controls.children;
  card.controls.hidden = !host;
  setAction(power, host === "stopped" ? "Start" : "Stop", name);
  setAction(network, host === "partitioned" ? "Heal" : "Partition", name);
  network.disabled = host === "stopped";
}

function setAction(button, action, name) {
  setText(button, action);
  button.ariaLabel = `${action} ${name}`;
}

function actionButton(name) {
  const button = element("button");
  button.addEventListener("click", async ({ detail: clicks }) => {
    if (button.ariaBusy || clicks > 1) return;
    button.ariaBusy = "true";
    setText(byId("notice"), "");
    const pause = new Promise((resolve) => setTimeout(resolve, DOUBLE_CLICK_MILLISECONDS));
    try {
      await ask(`nodes/${encodeURIComponent(name)}/${button.textContent.toLowerCase()}`, { method: "POST" });
    } catch (error) {
      setText(byId("notice"), error.message);
    }
    await pause;
    button.ariaBusy = null;
  });
  return button;
}

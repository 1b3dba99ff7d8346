// Services with their endpoints, Ingresses with their routes, and policies with the pods that they select.
import { MOST_NAMED_PODS, card, describePod, podChip, setBadge, setFacts } from "./cards.js";
import { describeChip, showChips } from "./chips.js";
import { byId, counted, differs, element, objectButton, reconcile } from "./dom.js";

const MOST_ENDPOINTS = 24;
const titledCard = (item, ...rest) => card(objectButton(item, "link"), ...rest);

export function drawServices(all, items, matches) {
  const slicesOf = Map.groupBy(all.slice.map(([, slice]) => slice), (slice) => `service/${slice.service}`);
  const groups = all.service.map(([key, service]) => [key, { service, slices: slicesOf.get(key) ?? [] }]);
  const leadsToMatch = ({ service, slices }) =>
    slices.flatMap((slice) => slice.endpoints).some(({ pod }) => {
      const item = items.get(`pod/${service.namespace}/${pod}`);
      return item && matches(item);
    });
  const shown = groups.filter(([, group]) => matches(group.service) || leadsToMatch(group));
  reconcile(byId("services"), shown, ({ service }) => titledCard(service), updateService);
}

// One pod can be in several slices, and counts once. A slice without ports takes no traffic.
function endpointsOf(service, slices) {
  const endpoints = new Map();
  for (const slice of slices) {
    for (const endpoint of slice.endpoints) {
      const usable = slice.hasPorts || !service.ports.length;
      if (!endpoints.get(endpoint.identity)?.ready) {
        endpoints.set(endpoint.identity, usable ? endpoint : { ...endpoint, ready: false });
      }
    }
  }
  return [...endpoints.values()];
}

function updateService(card, { service, slices }) {
  if (!differs(card, [service, ...slices])) return;
  const endpoints = endpointsOf(service, slices);
  const ready = endpoints.filter((endpoint) => endpoint.ready).length;
  const going = endpoints.filter((endpoint) => endpoint.terminating && !endpoint.ready).length;
  if (service.alias) setBadge(card, "alias", "done");
  else setBadge(card, `${ready} of ${endpoints.length - going} ready`, ready ? "good" : "bad");
  setFacts(card, [service.namespace, service.address, service.ports.join(", "), going && `${going} more terminating`]);
  const chipOf = ({ pod, address }) =>
    pod ? objectButton({ ...service, kind: "pod", name: pod }, "chip", address) : element("span", "chip", address);
  const keyed = endpoints.map((endpoint) => [(endpoint.key ??= `${endpoint.address} ${endpoint.pod}`), endpoint]);
  showChips(card, keyed, MOST_ENDPOINTS, chipOf, (chip, { pod, address, ready, terminating }) => {
    const [tone, state] = ready ? ["good", "ready"] : terminating ? ["going", "terminating"] : ["bad", "not ready"];
    describeChip(chip, tone, `${pod ?? address}: ${state}`);
  });
}

function cardWithLines(item) {
  const lines = element("ul", "lines");
  return Object.assign(titledCard(item, lines), { lines });
}

export function drawIngresses(all, matches) {
  reconcile(byId("ingresses"), all.ingress.filter(([, ingress]) => matches(ingress)), cardWithLines, (card, ingress) => {
    setBadge(card, ingress.addresses.join(", ") || "no address", ingress.addresses.length ? "good" : "waiting");
    setFacts(card, [ingress.namespace, ingress.class && `class ${ingress.class}`]);
    card.lines.replaceChildren(...ingress.routes.map(({ match, service, port }) => {
      const target = { kind: "service", namespace: ingress.namespace, name: service };
      return element("li", "", `${match} → `, service ? objectButton(target, "link", `${service}:${port}`) : "a resource");
    }));
  });
}

function selects({ namespace, terms }, pod) {
  return namespace === pod.namespace && terms.every(({ key, operator, values }) => {
    const present = Object.hasOwn(pod.labels, key);
    const listed = present && values.includes(pod.labels[key]);
    return { In: listed, NotIn: !listed, Exists: present, DoesNotExist: !present }[operator];
  });
}

export function drawPolicies(all, matches) {
  const groups = all.policy.map(([key, policy]) => [key, { policy, pods: all.pod.filter(([, pod]) => selects(policy, pod)) }]);
  const shown = groups.filter(([, { policy, pods }]) => matches(policy) || pods.some(([, pod]) => matches(pod)));
  reconcile(byId("policies"), shown, ({ policy }) => cardWithLines(policy), (card, { policy, pods }) => {
    if (!differs(card, [policy, ...pods.map(([, pod]) => pod)])) return;
    setBadge(card, `selects ${counted(pods.length, "pod")}`, pods.length ? "good" : "waiting");
    setFacts(card, [policy.namespace, policy.selector || "all pods"]);
    card.lines.replaceChildren(...policy.rules.map((rule) => element("li", "", rule)));
    showChips(card, pods, MOST_NAMED_PODS / 2, podChip, (chip, pod) => describePod(chip, pod, ", isolated"));
  });
}

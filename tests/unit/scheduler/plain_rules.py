"""The scheduling rules read plainly: one pod and one node at a time, with no arrays and no memory."""

import math

from kubekit.apimachinery.objects import dig, labels_of
from kubekit.apimachinery.quantity import Quantity
from kubekit.apimachinery.selectors import Selector
from kubekit.component_helpers.node_affinity import required_affinity_matches, term_matches
from kubekit.component_helpers.pod_resources import amounts_of, pod_requests
from kubekit.component_helpers.taints import untolerated
from kubeling.scheduler.pod_info import PREFERRED, REQUIRED

TOKEN = amounts_of({"cpu": "100m", "memory": "200Mi"})


def name_of(obj):
    return obj["metadata"]["name"]


def selects(rule, owner, other):
    same_namespace = owner["metadata"]["namespace"] == other["metadata"]["namespace"]
    return same_namespace and Selector.from_api(rule["labelSelector"]).matches(labels_of(other))


def terms(pod, kind, when):
    return dig(pod, "spec", "affinity", kind, when, default=[])


def ports(pod):
    return [(p["hostPort"], p["hostIP"]) for p in pod["spec"]["containers"][0].get("ports", [])]


def taints(node, pod, *effects):
    return untolerated(node["spec"].get("taints", []), pod["spec"].get("tolerations", []), effects)


def to_highest(values):
    return {name: 100 * value // (max(values.values()) or 1) for name, value in values.items()}


class PlainRules:
    def __init__(self, nodes, pods):
        self.nodes, self.pods = list(nodes), list(pods)

    def on(self, node):
        return [pod for pod in self.pods if pod["spec"]["nodeName"] == name_of(node)]

    def near(self, node, key, nodes=None):
        domain = [
            n for n in self.nodes if key in labels_of(n) and labels_of(n)[key] == labels_of(node).get(key)
        ]
        return [pod for n in domain if nodes is None or n in nodes for pod in self.on(n)]

    def usage(self, node, pod, resource, missing=None):
        requests = [pod_requests(p["spec"], missing).get(resource, Quantity()) for p in [*self.on(node), pod]]
        return sum(r.millis for r in requests), Quantity.parse(node["status"]["allocatable"][resource]).millis

    def refusing_plugin(self, pod, node):
        if node["spec"].get("unschedulable"):
            return "NodeUnschedulable"
        if taints(node, pod, "NoSchedule", "NoExecute"):
            return "TaintToleration"
        if not required_affinity_matches(pod["spec"], node):
            return "NodeAffinity"
        for port, address in (used for other in self.on(node) for used in ports(other)):
            if any(port == p and (address == a or "0.0.0.0" in (a, address)) for p, a in ports(pod)):
                return "NodePorts"
        usages = [self.usage(node, pod, name) for name, amount in pod_requests(pod["spec"]).items() if amount]
        if any(u > room for u, room in usages) or len(self.on(node)) >= int(
            node["status"]["allocatable"]["pods"]
        ):
            return "NodeResourcesFit"
        if not all(self.within_skew(pod, node, rule) for rule in self.spread_rules(pod, "DoNotSchedule")):
            return "PodTopologySpread"
        return None if self.among_the_right_pods(pod, node) else "InterPodAffinity"

    def spread_rules(self, pod, action):
        return [
            r for r in pod["spec"].get("topologySpreadConstraints", []) if r["whenUnsatisfiable"] == action
        ]

    def spread_count(self, pod, node, rule):
        eligible = [n for n in self.nodes if required_affinity_matches(pod["spec"], n)]
        near = self.near(node, rule["topologyKey"], eligible)
        return sum(selects(rule, pod, p) and "deletionTimestamp" not in p["metadata"] for p in near)

    def within_skew(self, pod, node, rule):
        key = rule["topologyKey"]
        eligible = [
            n for n in self.nodes if key in labels_of(n) and required_affinity_matches(pod["spec"], n)
        ]
        counts = {labels_of(n)[key]: self.spread_count(pod, n, rule) for n in eligible}
        fewest = min(counts.values()) if len(counts) >= rule["minDomains"] else 0
        own = selects(rule, pod, pod)
        return key in labels_of(node) and self.spread_count(pod, node, rule) + own - fewest <= rule["maxSkew"]

    def among_the_right_pods(self, pod, node):
        def has_partner(term, place):
            return any(selects(term, pod, other) for other in self.near(place, term["topologyKey"]))

        for term in terms(pod, "podAffinity", REQUIRED):
            is_first = selects(term, pod, pod) and not any(has_partner(term, n) for n in self.nodes)
            if term["topologyKey"] not in labels_of(node) or not (is_first or has_partner(term, node)):
                return False
        return not any(
            has_partner(term, node) for term in terms(pod, "podAntiAffinity", REQUIRED)
        ) and not any(
            selects(term, other, pod) and other in self.near(node, term["topologyKey"])
            for other in self.pods
            for term in terms(other, "podAntiAffinity", REQUIRED)
        )

    def scores(self, pod, nodes):
        """By plugin, then by node."""

        def each(score):
            return {name_of(node): score(pod, node) for node in nodes}

        pulls = each(self.pull)
        disliked = to_highest(each(lambda pod, node: len(taints(node, pod, "PreferNoSchedule"))))
        return {
            "TaintToleration": {name: 100 - value for name, value in disliked.items()},
            "NodeAffinity": to_highest(each(self.preference)),
            "NodeResourcesFit": each(self.least_allocated),
            "NodeResourcesBalancedAllocation": each(self.balance),
            "InterPodAffinity": to_highest(
                {name: pull - min(pulls.values()) for name, pull in pulls.items()}
            ),
            "PodTopologySpread": each(lambda pod, node: self.spread_score(pod, node, nodes)),
        }

    def preference(self, pod, node):
        return sum(
            w["weight"] for w in terms(pod, "nodeAffinity", PREFERRED) if term_matches(w["preference"], node)
        )

    def least_allocated(self, pod, node):
        usages = [self.usage(node, pod, resource, TOKEN) for resource in ("cpu", "memory")]
        return sum(max(room - used, 0) * 100 // room for used, room in usages) // 2

    def balance(self, pod, node):
        if not any(pod_requests(pod["spec"]).values()):
            return 0
        cpu, memory = (min(u / room, 1) for u, room in (self.usage(node, pod, r) for r in ("cpu", "memory")))
        return int((1 - abs(cpu - memory) / 2) * 100)

    def pull(self, pod, node):
        def weighted_terms(owner):
            for kind, sign in ("podAffinity", 1), ("podAntiAffinity", -1):
                yield from ((sign * w["weight"], w["podAffinityTerm"]) for w in terms(owner, kind, PREFERRED))
            if owner is not pod:
                yield from ((1, term) for term in terms(owner, "podAffinity", REQUIRED))

        return sum(
            weight
            for other in self.pods
            for owner, target in ((pod, other), (other, pod))
            for weight, term in weighted_terms(owner)
            if selects(term, owner, target) and other in self.near(node, term["topologyKey"])
        )

    def spread_score(self, pod, node, feasible):
        for rule in self.spread_rules(pod, "ScheduleAnyway"):
            labelled = [n for n in feasible if rule["topologyKey"] in labels_of(n)]
            if node in labelled:
                weight = math.log(len({labels_of(n)[rule["topologyKey"]] for n in labelled}) + 2)
                crowding = [
                    round(self.spread_count(pod, n, rule) * weight + rule["maxSkew"] - 1) for n in labelled
                ]
                own, most = crowding[labelled.index(node)], max(crowding)
                return 100 * (most + min(crowding) - own) // most if most else 100
        return 0

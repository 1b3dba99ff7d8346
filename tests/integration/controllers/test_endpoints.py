from tests.integration.controllers.builders import APP, NEVER_READY, PROBED, manifest
from tests.manifests import core, pod


def sliced(slices):
    return {
        (
            endpoint.get("targetRef", {}).get("name") or endpoint["addresses"][0],
            port["port"],
            endpoint["conditions"]["ready"],
        )
        for part in slices
        for endpoint in part["endpoints"] or ()
        for port in part["ports"]
    }


def listed(endpoints):
    return {
        (address["targetRef"]["name"], port["port"], field == "addresses")
        for subset in endpoints.get("subsets", ())
        for field in ("addresses", "notReadyAddresses")
        for address in subset.get(field, ())
        for port in subset["ports"]
    }


def test_both_forms_follow_readiness_named_ports_and_termination(ns):
    ns.create(manifest("v1", "Service", selector=APP, ports=[{"port": 80, "targetPort": "http"}]))
    ns.wait_all("endpointslices", lambda slices: len(slices) == 1)
    ns.create(pod("a", main={"ports": [{"name": "http", "containerPort": 8080}]}, labels=APP))
    unready = pod("b", main={"ports": [{"name": "http", "containerPort": 9090}], **PROBED}, labels=APP)
    unready["metadata"]["annotations"] = NEVER_READY
    ns.create(unready)
    both = {("a", 8080, True), ("b", 9090, False)}
    ns.wait_all("endpointslices", lambda slices: sliced(slices) == both)
    ns.wait("endpoints", "web", lambda found: listed(found) == both)
    ns.delete("pods", "a")
    ns.wait_all("endpointslices", lambda slices: len(slices) == 1 and sliced(slices) == {("b", 9090, False)})
    ns.wait("endpoints", "web", lambda found: listed(found) == {("b", 9090, False)})
    ns.delete("services", "web")
    ns.wait_gone("endpoints", "web")
    ns.wait_all("endpointslices", lambda slices: not slices)


def test_hand_made_endpoints_are_mirrored_even_if_they_come_first(ns):
    subset = {
        "addresses": [{"ip": "10.9.8.7"}],
        "notReadyAddresses": [{"ip": "10.9.8.6"}],
        "ports": [{"port": 5432}],
    }
    ns.create(core("Endpoints", "web", subsets=[subset]))
    ns.create(manifest("v1", "Service", ports=[{"port": 5432}]))
    ns.wait_all(
        "endpointslices",
        lambda slices: sliced(slices) == {("10.9.8.7", 5432, True), ("10.9.8.6", 5432, False)},
    )
    ns.patch(
        "endpoints", "web", {"metadata": {"labels": {"endpointslice.kubernetes.io/skip-mirror": "true"}}}
    )
    ns.wait_all("endpointslices", lambda slices: not slices)

from tests.manifests import core, pod

SERVE = "mkdir /www; echo hello > /www/greeting; trap exit TERM; httpd -f -p 8080 -h /www & wait"


def test_pods_services_and_nodes_answer_through_the_api_server(ns):
    main = {
        "ports": [{"containerPort": 8080}],
        "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1},
    }
    ns.create(pod("web", SERVE, main, labels={"app": "web"}))
    ports = [{"name": "http", "port": 80, "targetPort": 8080}]
    ns.create(core("Service", "web", spec={"selector": {"app": "web"}, "ports": ports}))
    node = ns.wait("pods", "web", "Ready")["spec"]["nodeName"]
    ns.wait_all("endpointslices", lambda found: (found[0]["endpoints"] or [])[0]["conditions"]["ready"])
    for resource, name in (
        ("pods", "web"),
        ("pods", "http:web:8080"),
        ("services", "web:http"),
        ("services", "web:80"),
    ):
        place = f"namespaces/{ns.namespace}/{resource}/{name}"
        for path in f"/api/v1/{place}/proxy/greeting", f"/api/v1/proxy/{place}/greeting":
            assert ns.kubectl("get", "--raw", path).stdout == "hello\n"
    assert ns.kubectl("get", "--raw", f"/api/v1/nodes/{node}/proxy/healthz").stdout == "ok"

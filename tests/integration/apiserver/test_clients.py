"""Unmodified clients."""

import kr8s
import kubernetes
import pytest
from kr8s.objects import ConfigMap, Deployment
from tests.integration.apiserver.wire import idle_pod, service, workload
from tests.manifests import core


def test_the_official_python_client(cluster, ns):
    with kubernetes.config.new_client_from_config(str(cluster.kubeconfig)) as connection:
        v1, apps = kubernetes.client.CoreV1Api(connection), kubernetes.client.AppsV1Api(connection)
        assert kubernetes.client.VersionApi(connection).get_code().minor == "34"
        start = v1.list_namespaced_pod(ns.namespace).metadata.resource_version
        assert v1.create_namespaced_pod(ns.namespace, idle_pod()).status.qos_class == "BestEffort"
        v1.patch_namespaced_pod("x", ns.namespace, {"metadata": {"labels": {"a": "b"}}})
        v1.create_namespaced_pod_eviction("x", ns.namespace, {"metadata": {"name": "x"}})
        types = []
        for event in kubernetes.watch.Watch().stream(
            v1.list_namespaced_pod, ns.namespace, resource_version=start, timeout_seconds=20
        ):
            types.append(event["type"])
            if event["type"] == "DELETED":
                break
        assert (types[0], types[1], types[-1]) == ("ADDED", "MODIFIED", "DELETED")
        apps.create_namespaced_deployment(ns.namespace, workload(paused=True))
        assert (
            apps.patch_namespaced_deployment_scale("x", ns.namespace, {"spec": {"replicas": 2}}).spec.replicas
            == 2
        )
        with pytest.raises(kubernetes.client.ApiException, match="404"):
            v1.read_namespaced_secret("absent", ns.namespace)
        for name in "service", "endpoints", "event", "service_account", "config_map":
            assert getattr(v1, f"list_{name}_for_all_namespaces")().metadata.resource_version


def test_the_dynamic_client_applies_on_the_server(cluster, ns, tmp_path):
    with kubernetes.config.new_client_from_config(str(cluster.kubeconfig)) as connection:
        client = kubernetes.dynamic.DynamicClient(connection, cache_file=str(tmp_path / "discovery"))
        services = client.resources.get(api_version="v1", kind="Service")
        applied = client.server_side_apply(
            services, body=service(), namespace=ns.namespace, field_manager="me"
        )
        assert applied.metadata.managedFields[0].manager == "me"


def test_kr8s(cluster, ns):
    api = kr8s.api(kubeconfig=str(cluster.kubeconfig), namespace=ns.namespace)
    config = ConfigMap(core("ConfigMap", "x", data={"a": "1"}), namespace=ns.namespace, api=api)
    config.create()
    config.label({"by": "kr8s"})
    assert [found.data["a"] for found in api.get("cm", label_selector={"by": "kr8s"})] == ["1"]
    deployment = Deployment(workload(paused=True), namespace=ns.namespace, api=api)
    deployment.create()
    deployment.scale(2)
    assert ns.get("deployments", "x")["spec"]["replicas"] == 2
    config.delete()
    assert not config.exists()


def test_kubectl_describes_the_cluster_and_its_api(ns):
    assert "control plane" in ns.kubectl("cluster-info").stdout
    assert (
        "restarted when this check fails" in ns.kubectl("explain", "pod.spec.containers.livenessProbe").stdout
    )
    assert "etcd-0" in ns.kubectl("get", "componentstatuses").stdout
    assert "deployments" in ns.kubectl("api-resources").stdout

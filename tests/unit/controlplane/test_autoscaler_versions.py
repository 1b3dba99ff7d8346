import threading

from kubekit.api.resources import AUTOSCALING_V1_HORIZONTAL_POD_AUTOSCALERS as AUTOSCALERS_V1
from kubekit.api.resources import HORIZONTAL_POD_AUTOSCALERS as AUTOSCALERS
from kubeling.controlplane.kinds import autoscalers


async def test_a_large_autoscaler_is_converted_beside_the_event_loop(api, monkeypatch):
    threads = set()

    def noting_its_thread(convert):
        def noted(obj):
            threads.add(threading.current_thread())
            return convert(obj)

        return noted

    for name in "as_v1", "as_v2":
        monkeypatch.setattr(autoscalers, name, noting_its_thread(getattr(autoscalers, name)))
    source = {"metric": {"name": "load"}, "target": {"type": "AverageValue", "averageValue": "1"}}
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "maxReplicas": 2,
        "metrics": [{"type": "Pods", "pods": source}] * 400,
    }
    await api.create(AUTOSCALERS, {"metadata": {"namespace": "ns", "name": "a"}, "spec": spec})
    patched = await api.patch(AUTOSCALERS_V1, "ns", "a", {"spec": {"maxReplicas": 3}})
    assert patched["spec"]["maxReplicas"] == 3
    assert threads
    assert threading.current_thread() not in threads

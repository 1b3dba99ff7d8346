"""The parts of why and history that need no cluster."""

import pytest

from kubekit.apimachinery.quantity import Quantity
from kubekit.apimachinery.selectors import Selector
from kubeling.inside.reader import first_seen
from kubeling.inside.sockets import Socket, parse_sockets
from kubeling.inside.ui.view_model import ViewModel
from kubeling.inside.why.placement import lacks_by_node, lacks_of
from kubeling.inside.why.pods import why_pod
from kubeling.inside.why.selection import near_misses
from kubeling_cli.cluster import printable


def test_a_node_is_told_all_that_it_lacks():
    wishes = {"resources": {"requests": {"cpu": "2", "memory": "1Gi"}}}
    pod = {"spec": {"containers": [wishes], "nodeSelector": {"disk": "ssd"}}}
    node = {
        "metadata": {"name": "n"},
        "spec": {"taints": [{"key": "gpu", "value": "yes", "effect": "NoSchedule"}]},
        "status": {"allocatable": {"cpu": "2", "memory": "1Gi", "pods": "10"}},
    }
    assert [lack.text for lack in lacks_of(pod, node, {"cpu": Quantity.parse("500m")})] == [
        "has the untolerated taint gpu=yes:NoSchedule",
        "lacks the label disk=ssd of the pod's node selector",
        "has insufficient cpu (2 wanted, 1500m free)",
    ]


def test_no_node_goes_unnamed_without_the_schedulers_account():
    node = {"metadata": {"name": "n"}, "status": {"allocatable": {"pods": "10"}}}
    [finding] = lacks_by_node({"spec": {"containers": []}}, [node], None, {})
    assert finding.text == "n: refused for a reason that only the summary above gives"


def test_an_events_name_refines_its_time_only_if_it_agrees():
    def time_of(name):
        return first_seen({"firstTimestamp": "1970-01-01T00:01:40Z", "metadata": {"name": name}})

    assert time_of(f"web.{100_250_000_000:x}") == 100.25
    assert time_of("web.beef") == time_of("web") == 100


def test_a_slow_page_gets_only_the_latest_state():
    model = ViewModel()
    model.put("a", {"n": 1})
    with model.viewer() as viewer:
        assert viewer.take()["items"] == {"a": {"n": 1}}
        for number in range(5):
            model.put("b", {"n": number})
        model.put("a", None)
        assert viewer.take()["items"] == {"a": None, "b": {"n": 4}}


def test_text_cannot_steer_the_terminal():
    assert printable("é\x1b[2J\r\u202e") == "é\\x1b[2J\\r\\u202e"


@pytest.mark.parametrize(
    ("labels", "difference"),
    [({"app": "webb"}, "has app=webb, not app=web"), ({"run": "web"}, "lacks app=web")],
)
def test_the_likeliest_slip_comes_first_among_many_pods(labels, difference):
    others = [{"metadata": {"name": name, "labels": {"app": name}}} for name in "acdfghij"]
    bare, meant = {"metadata": {"name": "bare"}}, {"metadata": {"name": "meant", "labels": labels}}
    assert (
        near_misses(Selector.from_labels({"app": "web"}), [*others, bare, meant])[0].text
        == f"meant: {difference}"
    )


def test_only_listening_sockets_count_and_the_loopback_is_told_apart():
    tables = """  sl  local_address rem_address   st tx_queue rx_queue
   0: 0100007F:1F90 00000000:0000 0A 00000000:00000000
   1: 0500F40A:0050 0600F40A:9C40 01 00000000:00000000
   0: 00000000000000000000000000000000:0050 00000000000000000000000000000000:0000 0A 00000000:00000000
   1: 00000000000000000000000001000000:0051 00000000000000000000000000000000:0000 0A 00000000:00000000
  12: 00000000:0035 00000000:0000 07 00000000:00000000
"""
    assert parse_sockets(tables) == [
        Socket(53, "UDP", False),
        Socket(80, "TCP", False),
        Socket(81, "TCP", True),
        Socket(8080, "TCP", True),
    ]


@pytest.mark.parametrize("ready", ["True", "False"])
async def test_a_labs_own_program_is_not_blamed_for_having_no_node(ready):
    marks = {"labels": {"kubeling.io/process": "true"}, "annotations": {"kubernetes.io/config.mirror": "x"}}
    pod = {
        "kind": "Pod",
        "metadata": {"namespace": "kube-system", "name": "etcd-control", **marks},
        "spec": {"nodeName": "control.lab"},
        "status": {"conditions": [{"type": "Ready", "status": ready}]},
    }
    finding = await why_pod(None, pod)
    assert finding.healthy == (ready == "True") and "the lab's own programs" in finding.text

import asyncio
import dataclasses
import textwrap
from types import SimpleNamespace

import pytest
from tests.unit.scheduler.world import LiveWorld, World, node, pod

from kubekit.api.resources import PODS
from kubeling.scheduler import plugin_api
from kubeling.scheduler.examples.gang import GANG, SIZE, Gang
from kubeling.scheduler.examples.low_carbon import CARBON, LIMIT
from kubeling.scheduler.framework import BuiltInPlugin
from kubeling.scheduler.plugins.registry import BUILT_IN
from kubeling.scheduler.pod_info import PodInfo
from kubeling.scheduler.views import pod_view

pytestmark = pytest.mark.virtual_time


def with_plugin(name, disabled=(), kind=World, **args):
    plugins = {"enabled": [{"name": name, "weight": 5}], "disabled": [{"name": n} for n in disabled]}
    return kind({"plugins": {"multiPoint": plugins}, "pluginConfig": [{"name": name, "args": args}]})


@pytest.fixture
def world_with(tmp_path):
    """A world with two nodes, and a plugin with the given methods whose `self.calls` is `world.calls`."""

    def build(methods, kind=LiveWorld, **options):
        header = "from kubeling.scheduler.plugin_api import Plugin\nclass Mine(Plugin):\n"
        body = "def __init__(self, calls): self.calls = calls\n" + textwrap.dedent(methods)
        (tmp_path / "mine.py").write_text(header + textwrap.indent(body, "    "))
        calls = []
        world = with_plugin(f"{tmp_path}/mine.py:Mine", calls=calls, kind=kind, **options)
        world.calls = calls
        world.nodes(node("a"), node("b"))
        return world

    return build


@pytest.mark.parametrize(("key", "later_calls"), [(None, ["a", "b"]), ("same", ["b"])])
def test_answers_are_reused_only_on_request_and_until_the_node_changes(world_with, key, later_calls):
    world = world_with(
        f"""
        def reuse_key(self, pod): return {key!r}
        def filter(self, pod, node):
            self.calls.append(node.name)
            return "occupied" if node.pods else None
    """,
        kind=World,
    )
    assert world.feasible(pod("one")) == {"a", "b"}
    world.pods(pod("resident", nodeName="b"))
    assert world.feasible(pod("two")) == {"a"}
    assert world.calls == ["a", "b", *later_calls]


@pytest.mark.parametrize(
    ("method", "statement", "complaint"),
    [
        ("filter", "1 / 0", 'running Filter plugin "Mine": ZeroDivisionError: division by zero'),
        ("filter", "raise SystemExit(3)", "SystemExit"),
        ("filter", "return True", "it returned True; return None to agree"),
        ("filter", "node.labels['x'] = 'y'", "TypeError"),
        ("filter", "node.requested['cpu'] = 0", "TypeError"),
        ("filter", "node.object['status']['allocatable'].clear()", "AttributeError"),
        ("filter", "pod.object['spec']['containers'][0]['image'] = ''", "TypeError"),
        ("score", "return 101", "a score is a number from 0 to 100"),
        ("score", "return float('nan')", "a score is a number from 0 to 100"),
        ("reserve", "return 'sold out'", 'rejected by plugin "Mine": sold out'),
        ("permit", "raise TimeoutError('slow')", 'running Permit plugin "Mine": TimeoutError: slow'),
        ("pre_bind", "1 / 0", 'running PreBind plugin "Mine"'),
        ("bind", "1 / 0", 'running Bind plugin "Mine"'),
    ],
)
async def test_misbehaviour_fails_one_pod_and_no_other(world_with, method, statement, complaint):
    world = world_with(f"""
        def {method}(self, pod, node):
            if pod.name == "unlucky":
                {statement}
            return {0 if method == "score" else None}
    """)
    world.pods(pod("unlucky"), pod("lucky"))
    async with world.running():
        assert any(e[:2] == ("unlucky", "FailedScheduling") and complaint in e[2] for e in world.events)
        assert world.placement()["lucky"]
        assert list(world.handle.cache.pods) == [world.uid("lucky")]


async def test_points_run_in_order_and_a_refusal_is_undone(world_with):
    world = world_with(
        """
        def pre_enqueue(self, pod): self.calls.append("pre_enqueue")
        def queue_sort(self, pod): return 0
        def pre_filter(self, pod): self.calls.append("pre_filter")
        def reserve(self, pod, node_name): self.calls.append("reserve")
        def unreserve(self, pod, node_name): self.calls.append("unreserve")
        async def permit(self, pod, node_name): return None if "unreserve" in self.calls else "not yet"
        async def pre_bind(self, pod, node_name): self.calls.append("pre_bind")
        async def bind(self, pod, node_name): self.calls.append("bind")
        async def post_bind(self, pod, node_name): self.calls.append("post_bind")
        """,
        disabled=["PrioritySort"],
    )
    world.pods(pod("p"))
    async with world.running():
        await world.settle(2)
    assert (
        " ".join(world.calls)
        == "pre_enqueue pre_filter reserve unreserve pre_filter reserve pre_bind bind post_bind"
    )


async def test_post_filter_sees_the_reasons_and_may_nominate(world_with):
    world = world_with("def post_filter(self, pod, reasons): self.calls.append(reasons); return 'b'")
    world.pods(pod("p", "9"))
    async with world.running():
        assert world.calls == [{"a": ["Insufficient cpu"], "b": ["Insufficient cpu"]}]
        assert world.get(PODS, "p")["status"]["nominatedNodeName"] == "b"


def test_plugin_is_found_by_entry_point(tmp_path, monkeypatch):
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[kubeling.scheduler.plugins]\nTeam = kubeling.scheduler.examples.gang:Gang"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert [plugin.name for plugin in with_plugin("Team").profile.plugins["permit"]] == ["Gang"]


def test_low_carbon_example():
    world = with_plugin("kubeling.scheduler.examples.low_carbon:LowCarbon", worst=400)
    world.nodes(node("wind", {CARBON: "20"}), node("gas", {CARBON: "300"}), node("unknown"))
    assert world.scores(pod("p"), "LowCarbon") == {"wind": 95, "gas": 25, "unknown": 0}
    strict = pod("p", metadata={"annotations": {LIMIT: "10"}})
    assert world.place(strict).summary() == "0/3 nodes are available: 3 node(s) emitted too much carbon."
    world.nodes(node("gas", {CARBON: "5"}))
    assert world.feasible(strict) == {"gas"}


def member(name):
    return pod(name, "1", {GANG: "job", SIZE: "3"})


def gang_world(cpu, **args):
    world = with_plugin("kubeling.scheduler.examples.gang:Gang", kind=LiveWorld, **args)
    world.nodes(node("n", cpu=cpu))
    return world


async def test_gang_starts_together_and_replaces_a_lost_member():
    async with gang_world("4").running() as world:
        world.pods(member("quitter"), member("a"))
        await world.settle()
        world.remove(PODS, "ns/quitter")
        world.pods(member("b"))
        await world.settle()
        assert world.placement() == {"a": None, "b": None}
        world.pods(member("c"))
        await world.settle()
        assert world.placement() == dict.fromkeys("abc", "n")
        world.remove(PODS, "ns/a")
        world.pods(member("d"))
        await world.settle()
        assert world.placement() == dict.fromkeys("bcd", "n")


async def test_gang_that_cannot_fit_gives_its_room_back():
    async with gang_world("2", timeout=0).running() as world:
        world.pods(*map(member, "abc"), pod("single", "2"))
        await world.settle()
        assert world.placement() == {"a": None, "b": None, "c": None, "single": "n"}
        assert "gang job found no room for 3 pods" in world.condition("a")["message"]


async def test_waiting_member_is_preempted_without_being_deleted():
    async with gang_world("1").running() as world:
        world.pods(member("a"))
        await world.settle()
        world.pods(pod("vip", "1", priority=9))
        await world.settle()
        assert world.placement() == {"a": None, "vip": "n"}
        assert world.condition("a")["message"] == "preempted while waiting for a permit"


def test_the_same_methods_work_in_a_built_in_plugin(monkeypatch):
    class Named(BuiltInPlugin):
        def filter(self, pod, node):
            assert all(hasattr(pod, field.name) for field in dataclasses.fields(plugin_api.Pod))
            return None if node.name == pod.annotations["on"] else "not named"

    monkeypatch.setitem(BUILT_IN, "Named", Named)
    world = with_plugin("Named")
    world.nodes(node("a"), node("b"))
    assert world.feasible(pod("p", metadata={"annotations": {"on": "b"}})) == {"b"}


async def test_a_gangs_member_does_not_count_those_that_were_just_refused():
    gang = Gang(timeout=1)
    members = [pod_view(PodInfo(member(name))) for name in "abc"]
    placed = members[:2]
    gang.cluster = SimpleNamespace(placed_pods=lambda *_: placed)
    waiting = [asyncio.create_task(gang.permit(each, "n")) for each in placed]
    await asyncio.sleep(0)
    await next(iter(gang.verdicts.values()))
    placed = members
    assert not any(task.done() for task in waiting)
    assert "found no room" in await gang.permit(members[2], "n")

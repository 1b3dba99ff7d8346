import subprocess
import sys
from pathlib import Path

import pytest

from kubeling.scheduler.plugin_api import Plugin
from kubeling.testing import Simulation
from kubeling.testing.simulation.faults import KINDS

EXAMPLE = Path(__file__).parents[3] / "examples/simulation/compare_schedulers.py"
GREETER = """
from kubekit.api.resources import CONFIG_MAPS, NAMESPACES
from kubekit.controller import Controller

class Greeter(Controller):
    rules = ("create on configmaps",)

    def __init__(self, context):
        super().__init__(context, NAMESPACES)
        self.made = self.informer(CONFIG_MAPS)

    async def reconcile(self, namespace):
        name = namespace["metadata"]["name"]
        if name == "default":
            raise KeyError("a bug of the user's")
        if not self.made.get(name, "hello"):
            await self.client.create(CONFIG_MAPS, {"metadata": {"namespace": name, "name": "hello"}})
"""
ONLY_SSD = """
from kubeling.scheduler.plugin_api import Plugin

class OnlySsd(Plugin):
    def filter(self, pod, node):
        return None if node.labels.get("disk") == "ssd" else "node(s) had no SSD"
"""


def web(replicas):
    template = {
        "metadata": {"labels": {"app": "web"}},
        "spec": {"containers": [{"name": "main", "image": "web"}]},
    }
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": "web"}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}


@pytest.mark.parametrize("scheduling_only", [True, False])
def test_waits_placements_evictions_and_use_are_recorded(scheduling_only):
    simulation = Simulation(scheduling_only=scheduling_only)
    simulation.add_node("one", cpu=2, memory="4Gi")
    simulation.add_pod("first", at=5, runs_for=30, cpu=2, memory="1Gi")
    simulation.add_pod("second", at=15, cpu=1)
    simulation.add_pod("urgent", at=65, cpu=2, priority=10)
    simulation.add_pod("huge", at=75, cpu=3)

    result = simulation.run(90, sample_every=30)

    assert [(it.pod, round(it.seconds), it.placed) for it in result.waits if it.pod != "default/urgent"] == [
        ("default/first", 0, True),
        ("default/second", 20, True),
        ("default/huge", 15, False),
    ]
    assert [it.pod for it in result.placements] == ["default/first", "default/second", "default/urgent"]
    assert [(round(it.at), it.pod, it.node, it.reason) for it in result.evictions] == [
        (65, "default/second", "one", "PreemptionByScheduler")
    ]
    assert [(it.at, it.cpu, it.memory, it.waiting_pods, it.nodes_in_use) for it in result.usage] == [
        (0, 0, 0, 0, 0),
        (30, 2, 2**30, 1, 1),
        (60, 1, 0, 0, 1),
        (90, 2, 0, 1, 1),
    ]
    assert (result.usage[0].cpu_allocatable, result.broken) == (2, [])


@pytest.mark.no_cover
def test_the_pods_of_a_lost_node_are_evicted_and_replaced():
    simulation = Simulation()
    simulation.add_node("old")
    simulation.add_node("new", at=20)
    simulation.apply(web(1))
    simulation.add_fault("lose-node", at=30, target="old", seconds=1000)

    result = simulation.run(420)

    assert [(it.at, it.kind, it.victim) for it in result.faults] == [(pytest.approx(30), "lose-node", "old")]
    assert [it.node for it in result.placements] == ["old", "new"]
    assert [(it.node, it.reason) for it in result.evictions] == [("old", "DeletionByTaintManager")]
    assert result.objects["deployments"]["default/web"]["status"]["readyReplicas"] == 1


def named(api_version, kind, name="x", **content):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **content}


def test_steps_that_the_cluster_has_not_taken_by_the_end_are_told_of():
    simulation = Simulation(scheduling_only=True)
    simulation.apply(named("example.com/v1", "Unknown"))
    simulation.add_pod("held-up", at=1)
    simulation.add_pod("not-due", at=9)
    assert [it.step for it in simulation.run(5).refusals] == ["apply Unknown x", "create Pod default/held-up"]


def test_a_custom_kind_is_not_taken_for_the_built_in_of_its_plural():
    schema = {"openAPIV3Schema": {"type": "object"}}
    spec = {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"kind": "Job", "plural": "jobs"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    simulation = Simulation(scheduling_only=True)
    simulation.apply(
        named("apiextensions.k8s.io/v1", "CustomResourceDefinition", "jobs.example.com", spec=spec)
    )
    simulation.apply(named("example.com/v1", "Job"))
    result = simulation.run(10)
    assert (list(result.objects["jobs.example.com"]), result.broken, result.refusals) == (
        ["default/x"],
        [],
        [],
    )


def test_a_quota_that_is_set_below_the_use_breaks_no_promise():
    simulation = Simulation()
    simulation.add_pod("before", spec={"activeDeadlineSeconds": 99})
    quota = {"hard": {"pods": "0"}, "scopes": ["Terminating"]}
    simulation.apply(named("v1", "ResourceQuota", spec=quota), at=1)
    simulation.add_pod("out-of-scope", at=8)
    result = simulation.run(10)
    assert (len(result.waits), result.broken) == (2, [])


def test_a_quota_that_nothing_enforces_is_found_exceeded():
    simulation = Simulation(flags={"kube-apiserver": ["--disable-admission-plugins=ResourceQuota"]})
    simulation.apply(named("v1", "ResourceQuota", spec={"hard": {"pods": "1"}}))
    simulation.add_pod("first", at=7)
    simulation.add_pod("second", at=8)
    assert [it.promise for it in simulation.run(10).broken] == ["no_quota_is_exceeded"]


def test_a_scheduler_that_ignores_requests_is_found_to_overfill_a_node():
    profile = {"plugins": {"multiPoint": {"disabled": [{"name": "NodeResourcesFit"}]}}}
    simulation = Simulation(scheduler_config={"profiles": [profile]}, scheduling_only=True)
    simulation.add_node("one", cpu=1)
    simulation.add_pod("big", cpu=2)
    assert [it.promise for it in simulation.run(5).broken] == ["no_node_is_overcommitted"]


@pytest.mark.no_cover
def test_deleting_the_node_of_a_machine_that_still_runs_is_found_to_run_a_stateful_pod_twice():
    simulation = Simulation()
    simulation.add_node("old")
    simulation.add_node("new", at=10)
    simulation.apply({**web(1), "kind": "StatefulSet"})
    simulation.add_fault("partition", at=15, target="old", seconds=200)
    simulation.delete(named("v1", "Node", "old"), at=20)
    assert [it.promise for it in simulation.run(90).broken] == ["no_stateful_pod_runs_twice"]


class NotOnB(Plugin):
    def filter(self, pod, node):
        return "node(s) were b" if node.name == "b" else None


def test_the_users_plugins_run_from_a_file_and_as_a_class(tmp_path):
    (tmp_path / "only_ssd.py").write_text(ONLY_SSD)
    (tmp_path / "scheduler.yaml").write_text(
        "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
        "profiles: [{plugins: {multiPoint: {enabled: [{name: 'only_ssd.py:OnlySsd'}]}}}]"
    )
    simulation = Simulation(
        scheduler_config=tmp_path / "scheduler.yaml", plugins=[NotOnB], scheduling_only=True
    )
    for name, disk in ("a", "slow"), ("b", "ssd"), ("c", "ssd"):
        simulation.add_node(name, labels={"disk": disk})
    for number in range(3):
        simulation.add_pod(f"pod-{number}", cpu=1)
    assert [it.node for it in simulation.run(5).placements] == ["c"] * 3


def test_the_users_controller_runs_and_its_bug_is_reported(tmp_path):
    (tmp_path / "greeter.py").write_text(GREETER)
    simulation = Simulation(controller_files=[tmp_path / "greeter.py"])
    simulation.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "new"}}, at=1)
    simulation.add_pod("homeless", at=2, spec={"serviceAccountName": "nobody"})
    result = simulation.run(5)
    assert "new/hello" in result.objects["configmaps"]
    assert [(it.promise, "a bug of the user's" in it.detail) for it in result.broken] == [
        ("no_program_crashes", True)
    ]
    assert [(it.step, "nobody" in it.message) for it in result.refusals] == [
        ("create Pod default/homeless", True)
    ]


@pytest.mark.no_cover
def test_the_manuals_example_holds():
    manual = (EXAMPLE.parents[2] / "docs/simulation.md").read_text()
    names = {}
    exec(manual.split("```python\n")[1].split("```")[0], names)
    assert [it.kind for it in names["result"].faults] == ["lose-node"]


@pytest.mark.long
@pytest.mark.parametrize("control_planes", [1, 2])
def test_every_kind_of_fault_strikes_and_heals(control_planes):
    simulation = Simulation(control_planes=control_planes)
    simulation.add_node("one")
    for number, kind in enumerate(KINDS):
        simulation.add_fault(kind, at=10 * number, seconds=3)
        simulation.apply(web(1 + number % 3), at=10 * number + 1)
    result = simulation.run(400)
    assert sorted(it.kind for it in result.faults) == sorted(KINDS)
    assert (result.objects["deployments"]["default/web"]["status"]["readyReplicas"], result.broken) == (3, [])


@pytest.mark.no_cover
def test_the_seed_decides_the_run():
    def run(seed):
        simulation = Simulation(seed)
        simulation.add_node("one")
        simulation.apply(web(2))
        simulation.delete(web(2), at=10)
        simulation.add_random_faults(10, until=10)
        return simulation.run(20)

    first = run(1)
    assert first == run(1) and first.digest != run(2).digest
    assert first.faults and not first.broken


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda it: it.add_fault("crahs", at=1), "did you mean crash"),
        (lambda it: it.add_fault("crash", at=1, target="nobody"), "finds no 'nobody'"),
        (lambda it: it.add_fault("lag-cache", at=1, target="kube-scheduler"), "only a kube-apiserver"),
        (lambda it: it.add_fault("lose-node", at=1), "finds no 'kubelet'"),
        (lambda it: it.add_pod("a", at=-1), "at must be"),
        (lambda it: it.add_pod("a", cpu="lots"), "cannot create Pod default/a: .*quantit"),
        (lambda it: it.add_node("Big Node"), "cannot add the node Big Node"),
        (lambda it: it.apply({"kind": "Pod"}), "apiVersion, kind and metadata.name"),
        (lambda it: it.apply({**web(1), "kind": "Deploy"}), "serves no kind Deploy"),
        (lambda it: it.apply(named("v1", "ConfigMap", dta={})), "cannot apply ConfigMap x: .*dta"),
        (lambda it: it.apply(named("v1", "ConfigMap", data={"a": 1})), "cannot apply ConfigMap x"),
        (lambda it: it.add_pod("a", spec={"nodeSelecter": {}}), "unknown field spec.nodeSelecter"),
        (
            lambda it: (it.add_pod("a", spec={"nodeSelecter": {}}), it.add_fault("compact", at=1)),
            "unknown field .*nodeSelecter",
        ),
        (lambda it: it.apply(web(1)), "no controller would make its pods"),
        (lambda it: it.apply(named("v1", "ValidatingWebhookConfiguration", webhooks=[{}])), "no network"),
        (lambda _: Simulation(plugins=NotOnB), "a list of classes"),
        (lambda _: Simulation(controller_files=Path("a.py")), "must be a list"),
        (lambda _: Simulation(flags={"scheduler": ["--v=2"]}), "'scheduler' is not one of"),
        (lambda _: Simulation(flags={"kube-scheduler": ["--nope"]}).run(1), "--nope"),
        (lambda _: Simulation(scheduler_config={"profile": []}), "profile"),
        (lambda _: Simulation(controller_files=["missing.py"]).run(1), "missing.py"),
    ],
)
def test_a_mistake_is_named(misuse, message):
    simulation = Simulation(scheduling_only=True)
    with pytest.raises(ValueError, match=message):
        misuse(simulation)
        simulation.run(60)


@pytest.mark.long
def test_the_example_gives_a_table_and_a_plot(tmp_path):
    command = [sys.executable, EXAMPLE, "--pods=300", "--nodes=6"]
    printed = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    assert "spread" in printed and "Mean wait" in printed
    assert (tmp_path / "schedulers.svg").read_text().count("<polyline") == 4

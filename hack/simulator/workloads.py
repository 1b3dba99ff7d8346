"""What a simulated cluster is asked to do, all at once: the objects it starts with, and a user who changes them."""

import asyncio
import contextlib
from random import Random
from typing import Any

from fault_run.clients import SPARE_NODES, Actor, Habits
from fault_run.history import Object
from fault_run.workloads import NAMESPACE, REGISTER_NAMES, SECRET_QUOTA, leaving_after
from kubekit.api import resources
from kubekit.api.resource import Resource
from kubekit.api.resources import (
    CONFIG_MAPS,
    CRON_JOBS,
    CUSTOM_RESOURCE_DEFINITIONS,
    DEPLOYMENTS,
    JOBS,
    NAMESPACES,
    NODES,
    PERSISTENT_VOLUME_CLAIMS,
    PERSISTENT_VOLUMES,
    PODS,
    STATEFUL_SETS,
)
from kubekit.apimachinery.errors import AlreadyExists, ApiError
from kubekit.apimachinery.objects import controller_reference, is_terminating, random_suffix
from kubekit.apimachinery.tasks import gather_all
from kubekit.client.rest import Client
from kubekit.component_helpers.hollow import EXIT_AFTER, EXIT_CODE
from kubekit.component_helpers.volumes import LOCAL_PATH

NODE_NAMES = ("n1", "n2", "n3")
NODE_CAPACITY = {"cpu": "3"}
# Its pods are under a quota.
TEAM = "team"
WIDGETS: Resource[Any] = Resource("example.com", "v1", "Widget", "widgets", namespaced=True)
_BY_KIND = {each.kind: each for each in vars(resources).values() if isinstance(each, Resource)}
_PROPAGATIONS = ("Background", "Foreground", "Orphan")
_LEAVE_SOON = leaving_after(2)


def _object(kind: str, name: str, namespace: str = NAMESPACE, **content: object) -> Object:
    metadata = {"name": name, "namespace": namespace} if _BY_KIND[kind].namespaced else {"name": name}
    return {"kind": kind, "metadata": metadata, **content}


def _template(app: str, cpu: str = "0", exit_code: int | None = None, **spec: object) -> Object:
    container = {"name": "main", "image": "app", "resources": {"requests": {"cpu": cpu}}}
    metadata: Object = {"labels": {"app": app}}
    if exit_code is not None:
        metadata["annotations"] = {EXIT_CODE: str(exit_code), EXIT_AFTER: "3s"}
        spec["restartPolicy"] = "Never"
    spec = {
        "containers": [container],
        "tolerations": _LEAVE_SOON,
        "automountServiceAccountToken": False,
        **spec,
    }
    return {"metadata": metadata, "spec": spec}


def _workload(kind: str, name: str, template: Object, namespace: str = NAMESPACE, **spec: object) -> Object:
    selector = {"matchLabels": {"app": name}}
    return _object(kind, name, namespace, spec={"selector": selector, "template": template, **spec})


def _pod(name: str, template: Object, namespace: str = NAMESPACE) -> Object:
    return {**template, "metadata": {**template["metadata"], "name": name, "namespace": namespace}}


def widget_definition() -> Object:
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": WIDGETS.group,
        "scope": "Namespaced",
        "names": {"kind": WIDGETS.kind, "plural": WIDGETS.plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    return _object("CustomResourceDefinition", WIDGETS.qualified_name, spec=spec)


def _storage(chance: Random) -> list[Object]:
    """Volumes of the class `local` are made on demand. Those of `shelf` are there beforehand."""
    mode = chance.choice(["WaitForFirstConsumer", "Immediate"])
    return [
        _object("StorageClass", "local", provisioner=LOCAL_PATH, volumeBindingMode="WaitForFirstConsumer"),
        _object("StorageClass", "shelf", provisioner="kubernetes.io/no-provisioner", volumeBindingMode=mode),
        *(_volume(f"disk-{number}") for number in range(4)),
    ]


def _volume(name: str) -> Object:
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"}}
    return _object("PersistentVolume", name, spec={**spec, "storageClassName": "shelf"})


def _claim_spec(chance: Random) -> Object:
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return {**spec, "storageClassName": chance.choice(["local", "shelf"])}


def _first_objects(chance: Random) -> list[Object]:
    registers = [_object("ConfigMap", name, data={"count": "0", "token": "first"}) for name in REGISTER_NAMES]
    for register in registers:
        register["metadata"]["labels"] = {"register": "true"}
    tick = {"spec": {"template": _template("tick", exit_code=0)}}
    return [
        _object("Namespace", NAMESPACE),
        _object("Namespace", TEAM),
        _object("PriorityClass", "high", value=1000),
        *registers,
        *_storage(chance),
        widget_definition(),
        _object("ResourceQuota", "quota", spec={"hard": {"secrets": str(SECRET_QUOTA)}}),
        _object("ResourceQuota", "quota", TEAM, spec={"hard": {"pods": "2"}}),
        _object("Service", "web", spec={"selector": {"app": "web"}, "ports": [{"port": 80}]}),
        _object(
            "PodDisruptionBudget",
            "web",
            spec={"maxUnavailable": 1, "selector": {"matchLabels": {"app": "web"}}},
        ),
        _workload("Deployment", "web", _template("web", "1500m"), replicas=2),
        _workload(
            "StatefulSet",
            "db",
            _template("db", "500m", priorityClassName="high"),
            replicas=2,
            podManagementPolicy=chance.choice(["OrderedReady", "Parallel"]),
            volumeClaimTemplates=[{"metadata": {"name": "data"}, "spec": _claim_spec(chance)}],
        ),
        _object(
            "CronJob",
            "tick",
            spec={
                "schedule": "*/2 * * * *",
                "concurrencyPolicy": chance.choice(["Allow", "Forbid", "Replace"]),
                "successfulJobsHistoryLimit": 1,
                "jobTemplate": tick,
            },
        ),
    ]


async def populate(admin: Client, chance: Random) -> None:
    for obj in _first_objects(chance):
        await admin.create(_BY_KIND[obj["kind"]], obj)


async def ask_for_the_possible(admin: Client) -> None:
    """The user may have left wishes that cannot be met. Raises ApiError, and can be called again."""
    for name in NODE_NAMES:
        await admin.patch(NODES, "", name, {"spec": {"unschedulable": None}})
    for name in SPARE_NODES:
        await admin.delete(NODES, "", name)
    await admin.patch(CRON_JOBS, NAMESPACE, "tick", {"spec": {"suspend": True}})
    await admin.patch(DEPLOYMENTS, NAMESPACE, "web", {"spec": {"replicas": 2}})
    for pod in (await admin.list(PODS, NAMESPACE, labels="app=scratch")).items:
        if not await admin.find(PERSISTENT_VOLUME_CLAIMS, NAMESPACE, pod["metadata"]["name"]):
            await admin.delete(PODS, NAMESPACE, pod["metadata"]["name"])
    for claim in (await admin.list(PERSISTENT_VOLUME_CLAIMS, NAMESPACE)).items:
        if is_terminating(claim):
            await admin.delete(PODS, NAMESPACE, claim["metadata"]["name"])
    # The collector cannot tell that an owner is gone while its kind is not served.
    try:
        await admin.create(CUSTOM_RESOURCE_DEFINITIONS, widget_definition())
    except AlreadyExists:
        definition = await admin.get(CUSTOM_RESOURCE_DEFINITIONS, "", WIDGETS.qualified_name)
        if "deletionTimestamp" in definition["metadata"]:
            raise


class User(Actor):
    """Has the habits of the clients in hack/chaos, at a slower pace, and many more."""

    def _pick(self, count: int) -> int:
        return self._chance.randrange(count)

    def habits(self) -> Habits:
        mean_pauses = [
            (self._swap, 3),
            (self._swap, 6),
            (self._list, 10),
            (self._use_quota, 6),
            (self._claim_addresses, 5),
            (self._change_nodes, 20),
            (self._roll_out, 40),
            (self._change_stateful_set, 25),
            (self._use_volumes, 40),
            (self._run_job, 35),
            (self._drain, 80),
            (self._preempt, 50),
            (self._crowd_the_team, 15),
            (self._change_widgets, 10),
            (self._delete_owner, 40),
            (self._change_namespaces, 60),
        ]
        # Each seed favours other habits.
        return [(step, pause * self._seeds.choice([0.5, 1, 2])) for step, pause in mean_pauses]

    async def _roll_out(self) -> None:
        rolled = {"template": {"metadata": {"annotations": {"roll": str(self._pick(3))}}}}
        spec = self._chance.choice([rolled, {"replicas": 1 + self._pick(5)}])
        await self.client.patch(DEPLOYMENTS, NAMESPACE, "web", {"spec": spec})

    async def _change_stateful_set(self) -> None:
        match self._pick(5):
            case 0:
                rolled = {"template": {"metadata": {"annotations": {"roll": str(self._pick(3))}}}}
                await self.client.patch(STATEFUL_SETS, NAMESPACE, "db", {"spec": rolled})
            case 1:
                await self.client.patch(
                    STATEFUL_SETS, NAMESPACE, "db", {"spec": {"replicas": 1 + self._pick(3)}}
                )
            case _:
                await self.client.delete(PODS, NAMESPACE, f"db-{self._pick(2)}")

    async def _use_volumes(self) -> None:
        """Two claims at once, which reach for the same volumes. Each has a pod of its name."""
        old = (await self.client.list(PERSISTENT_VOLUME_CLAIMS, NAMESPACE, labels="app=scratch")).items
        for claim in old:
            await self.client.delete(PERSISTENT_VOLUME_CLAIMS, NAMESPACE, claim["metadata"]["name"])
            await self.client.delete(PODS, NAMESPACE, claim["metadata"]["name"])
        if not old:
            await gather_all(self._use_volume(f"scratch-{random_suffix()}") for _ in range(2))

    async def _use_volume(self, name: str) -> None:
        claim = _object("PersistentVolumeClaim", name, spec=_claim_spec(self._chance))
        claim["metadata"]["labels"] = {"app": "scratch"}
        if claim["spec"]["storageClassName"] == "shelf":
            await self.client.create(PERSISTENT_VOLUMES, _volume(name))
        await self.client.create(PERSISTENT_VOLUME_CLAIMS, claim)
        volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
        await self.client.create(PODS, _pod(name, _template("scratch", volumes=volumes)))

    async def _run_job(self) -> None:
        spec = {
            "completions": 2,
            "parallelism": 1 + self._pick(2),
            "completionMode": self._chance.choice(["NonIndexed", "NonIndexed", "Indexed"]),
            "backoffLimit": 1,
            "template": _template("job", "500m", exit_code=self._chance.choice([0, 0, 0, 1])),
        }
        if self._pick(2):
            spec["ttlSecondsAfterFinished"] = 10
        await self.client.create(JOBS, _object("Job", f"job-{random_suffix()}", spec=spec))

    async def _drain(self) -> None:
        """As `kubectl drain` does. The budget may refuse an eviction."""
        node = self._chance.choice(NODE_NAMES)
        await self.client.patch(NODES, "", node, {"spec": {"unschedulable": True}})
        for pod in (await self.client.list(PODS, NAMESPACE, fields=f"spec.nodeName={node}")).items:
            name = pod["metadata"]["name"]
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
            with contextlib.suppress(ApiError):
                await self.client.request("POST", PODS.path(NAMESPACE, name, "eviction"), eviction)
        await asyncio.sleep(2)
        await self.client.patch(NODES, "", node, {"spec": {"unschedulable": None}})

    async def _preempt(self) -> None:
        template = _template("urgent", "2", exit_code=0, priorityClassName="high")
        await self.client.create(PODS, _pod(f"urgent-{random_suffix()}", template))

    async def _crowd_the_team(self) -> None:
        await self._make_or_delete(PODS, _pod(f"member-{self._pick(4)}", _template("member"), TEAM))

    async def _change_widgets(self) -> None:
        """Each widget owns a ConfigMap, and some of those have two owners."""
        name = f"widget-{self._pick(3)}"
        match self._pick(20):
            case 0:
                await self.client.delete(CUSTOM_RESOURCE_DEFINITIONS, "", WIDGETS.qualified_name)
            case 1 | 2 | 3 | 4:
                await self.client.create(CUSTOM_RESOURCE_DEFINITIONS, widget_definition())
            case number if number < 10:
                await self.client.delete(
                    WIDGETS, NAMESPACE, name, propagation=self._chance.choice(_PROPAGATIONS)
                )
            case _:
                widget = await self.client.create(
                    WIDGETS, {"metadata": {"namespace": NAMESPACE, "name": name}}
                )
                owners = [controller_reference(WIDGETS, widget)]
                other = await self.client.find(WIDGETS, NAMESPACE, f"widget-{self._pick(3)}")
                if other and other["metadata"]["name"] != name:
                    owners.append({**controller_reference(WIDGETS, other), "controller": False})
                part = _object("ConfigMap", f"part-{random_suffix()}")
                part["metadata"]["ownerReferences"] = owners
                await self.client.create(CONFIG_MAPS, part)

    async def _delete_owner(self) -> None:
        """The next Deployment of that name adopts what the last one has orphaned."""
        if not await self.client.delete(
            DEPLOYMENTS, NAMESPACE, "brief", propagation=self._chance.choice(_PROPAGATIONS)
        ):
            await self.client.create(
                DEPLOYMENTS, _workload("Deployment", "brief", _template("brief"), replicas=1)
            )

    async def _change_namespaces(self) -> None:
        passing = (await self.client.list(NAMESPACES, labels="passing")).items
        for namespace in passing:
            await self.client.delete(NAMESPACES, "", namespace["metadata"]["name"])
        if not passing:
            name = f"passing-{random_suffix()}"
            await self.client.create(NAMESPACES, {"metadata": {"name": name, "labels": {"passing": "true"}}})
            await self.client.create(
                DEPLOYMENTS, _workload("Deployment", "app", _template("app"), name, replicas=1)
            )

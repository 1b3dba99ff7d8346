import asyncio

import pytest

from kubekit.api.resources import API_SERVICES
from kubeling.controlplane.aggregation.local import LocalServices

pytestmark = pytest.mark.virtual_time

# As Kubernetes 1.34.3 lists them.
BUILT_IN = (
    "apiregistration apps events authentication authorization autoscaling batch certificates networking policy rbac"
    " storage admissionregistration apiextensions scheduling coordination node discovery resource flowcontrol"
)


async def register(api, group, version, of_group, of_version):
    spec = {
        "group": group,
        "version": version,
        "groupPriorityMinimum": of_group,
        "versionPriority": of_version,
    }
    spec["service"] = {"namespace": "ns", "name": "absent"}
    await api.create(API_SERVICES, {"metadata": {"name": f"{version}.{group}"}, "spec": spec})


async def test_groups_and_versions_are_listed_by_their_priorities(api):
    await register(api, "last.test", "v1", 1, 1)
    await register(api, "first.test", "v2", 1, 1)
    await register(api, "first.test", "v1alpha1", 19000, 2)
    await register(api, "first.test", "v3", 1, 1)
    groups = (await api.request("GET", "/apis"))["groups"]
    assert " ".join(group["name"].split(".")[0] for group in groups) == f"first {BUILT_IN} metrics last"
    assert [each["version"] for each in groups[0]["versions"]] == ["v1alpha1", "v3", "v2"]
    assert groups[0]["preferredVersion"]["version"] == "v1alpha1"


async def test_a_built_in_group_gets_its_usual_priority_back_at_the_next_start(api):
    await asyncio.sleep(1)
    await api.patch(
        API_SERVICES, "", "v1.apps", {"spec": {"groupPriorityMinimum": 18000, "versionPriority": 100}}
    )
    await asyncio.sleep(1)
    assert (await api.get(API_SERVICES, "", "v1.apps"))["spec"]["versionPriority"] == 100
    await LocalServices(api.cluster.server.plane.api).sync("all")
    spec = (await api.get(API_SERVICES, "", "v1.apps"))["spec"]
    assert (spec["groupPriorityMinimum"], spec["versionPriority"]) == (17800, 15)

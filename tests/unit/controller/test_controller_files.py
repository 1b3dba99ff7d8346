import pytest
from tests.unit.controller.world import names, running

from kubekit.api.resource import Resource
from kubekit.api.resources import CLUSTER_ROLES, CONFIG_MAPS, CUSTOM_RESOURCE_DEFINITIONS, EVENTS, SECRETS
from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.errors import NotFound
from kubekit.apimachinery.virtual_time import advance
from kubekit.client.informer import Informers
from kubekit.controller import Context, Controller
from kubeling.controller.user_controllers import load_user_controllers

MAKER = """\
from kubekit.api.resources import CONFIG_MAPS, NAMESPACES, SECRETS
from kubekit.controller import Controller

class MapMaker(Controller):
    rules = ["create on configmaps"]

    def __init__(self, context):
        super().__init__(context, NAMESPACES)

    async def reconcile(self, namespace):
        if namespace["metadata"]["name"] == "ns":
            self.events.normal(namespace, "Seen", "seen")
            made = {"metadata": {"namespace": "ns", "name": "made"}}
            await self.client.create(CONFIG_MAPS, made)
            await self.client.create(SECRETS, made)
"""


@pytest.mark.virtual_time
async def test_a_controller_gets_the_rights_that_it_declares_and_no_others(tmp_path):
    (tmp_path / "mine.py").write_text(MAKER)
    async with running("map-maker", f"--controller-file={tmp_path}/mine.py") as api:
        await advance(1)
        assert (names(api.all(CONFIG_MAPS, "ns")), api.all(SECRETS, "ns")) == (["made"], [])
        assert [event["reason"] for event in api.all(EVENTS)] == ["Seen"]
        assert "kubeling:controller:map-maker" in names(api.all(CLUSTER_ROLES))


@pytest.mark.parametrize("saved", [b"\xef\xbb\xbf" + MAKER.encode(), MAKER.replace("\n", "\r\n").encode()])
def test_a_file_loads_however_it_was_saved_and_only_once(tmp_path, saved):
    path = tmp_path / "my controller, v2"
    path.write_bytes(saved)
    assert [entry.name for entry in load_user_controllers([path, path])] == ["map-maker"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("x = 1", "defines no subclass"),
        ("x = 1\n1 / 0", "line 2: ZeroDivisionError"),
        ("def", "SyntaxError"),
        (MAKER.replace("MapMaker", "Deployment"), "there is a controller named deployment already"),
        (MAKER.replace("MapMaker", "Größe"), "cannot have the service account"),
        (MAKER.replace("create on", "create"), "is not of a form such as"),
        (MAKER.replace("create on", "get, create on"), "is not of a form such as"),
        (MAKER.replace('["create on configmaps"]', '"create on configmaps"'), "must be a list of strings"),
        (MAKER.replace("__init__", "start"), "needs an __init__"),
        (MAKER.replace("reconcile", "reconsile"), "needs an `async def reconcile"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(tmp_path, text, complaint):
    (tmp_path / "mine.py").write_text(text)
    with pytest.raises(ConfigError, match=f"--controller-file: .*mine.py: .*{complaint}"):
        load_user_controllers([tmp_path / "mine.py"])


@pytest.mark.virtual_time
async def test_a_controller_that_cannot_be_made_is_named_with_its_line(tmp_path):
    (tmp_path / "mine.py").write_text(MAKER.replace("context, NAMESPACES", "context"))
    with pytest.raises(ConfigError, match=r"mine\.py: line 8: TypeError"):
        async with running("map-maker", f"--controller-file={tmp_path}/mine.py"):
            pass


@pytest.mark.virtual_time
@pytest.mark.parametrize("subresources", [{"status": {}}, {}])
async def test_a_custom_status_keeps_its_zeros_and_needs_its_subresource(api, subresources):
    widgets = Resource("example.com", "v1", "Widget", "widgets", namespaced=True)
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1", "served": True, "storage": True, "schema": schema, "subresources": subresources}
    spec = {"group": "example.com", "scope": "Namespaced", "versions": [version]}
    spec["names"] = {"kind": "Widget", "plural": "widgets"}
    await api.create(CUSTOM_RESOURCE_DEFINITIONS, {"metadata": {"name": "widgets.example.com"}, "spec": spec})
    await advance()
    widget = await api.create(widgets, {"metadata": {"namespace": "ns", "name": "a"}})
    controller = Controller(Context("test", api, None, Informers(api)), widgets)
    status = {"ready": False, "count": 0, "bytes": 2**40}
    if not subresources:
        with pytest.raises(NotFound, match="has no status subresource"):
            await controller.write_status(widget, status)
        return
    assert (await controller.write_status(widget, status))["status"] == status
    await api.delete(widgets, "ns", "a")
    assert await controller.write_status(widget, status) == widget

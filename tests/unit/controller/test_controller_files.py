import pytest
from tests.unit.controller.world import names, running

from kubekit.api.resources import CLUSTER_ROLES, CONFIG_MAPS, EVENTS, SECRETS
from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.virtual_time import advance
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
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(tmp_path, text, complaint):
    (tmp_path / "mine.py").write_text(text)
    with pytest.raises(ConfigError, match=f"--controller-file: .*mine.py: .*{complaint}"):
        load_user_controllers([tmp_path / "mine.py"])

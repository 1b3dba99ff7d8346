import os

import httpx
import pytest

from kubekit.apimachinery.errors import NotFound
from kubekit.component_base.routing import application
from kubeling.kubelet.server.node_logs import node_log_routes


@pytest.fixture
async def http(tmp_path):
    logs = tmp_path / "log"
    (logs / "pods").mkdir(parents=True)
    (logs / "pods/0.log").write_text("<b>a line</b>\n")
    (logs / "<link>").symlink_to(logs / "pods/0.log")
    (tmp_path / "key").write_text("secret")
    (logs / "outside").symlink_to(tmp_path)
    os.mkfifo(logs / "pipe")
    transport = httpx.ASGITransport(application(node_log_routes(logs)))
    async with httpx.AsyncClient(
        transport=transport, base_url="http://node", follow_redirects=True
    ) as client:
        yield client


async def test_folders_are_listed_and_files_are_text(http):
    assert '<a href="%3Clink%3E">&lt;link&gt;</a>' in (await http.get("/logs")).text
    assert (await http.get("/logs/pods")).url.path == "/logs/pods/"
    answer = await http.get("/logs/<link>")
    assert answer.text == "<b>a line</b>\n"
    assert answer.headers["content-type"].startswith("text/plain")


@pytest.mark.parametrize(
    "path", ["outside/key", "outside/", "%2E%2E/key", "/{}/key", "pipe", "missing", "a%00"]
)
async def test_nothing_else_is_served(http, tmp_path, path):
    with pytest.raises(NotFound):
        await http.get("/logs/" + path.format(tmp_path))

import contextlib
import json
import signal
import subprocess

import httpx
import pytest

from kubeling.testing import Cluster
from tests.e2e.lab.command import KUBELING


@contextlib.contextmanager
def open_page(*flags):
    """The command, and the stream of updates that its page would get."""

    def hear_ctrl_c():  # a shell's background job inherits deafness
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command, pipe = [KUBELING, "ui", "-o", "json", *flags], subprocess.PIPE
    with (
        subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, preexec_fn=hear_ctrl_c) as ui,
        httpx.Client(follow_redirects=True, trust_env=False, timeout=60) as browser,
    ):
        try:
            page = browser.get(json.loads(ui.stdout.readline())["url"]).url
            with browser.stream("GET", page.join("updates")) as updates:
                yield ui, updates
        finally:
            ui.kill()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_it_ends_in_order_while_a_page_is_open(flags, ending):
    with open_page(*flags) as (ui, updates):
        ui.send_signal(ending)
        updates.read()  # raises if the stream is cut off
        assert "Traceback" not in ui.communicate(timeout=60)[1]


def test_what_may_be_listed_but_not_watched_is_called_forbidden(cluster, here):
    user = cluster.user(groups=())
    here.kubectl("create", "role", "lister", "--verb=list", "--resource=pods")
    here.kubectl("create", "rolebinding", "lister", "--role=lister", f"--user={user.name}")
    with open_page("--kubeconfig", user.kubeconfig, "-n", here.namespace) as (_, updates):
        sent = (json.loads(line.removeprefix("data: ")) for line in updates.iter_lines() if "items" in line)
        assert any("pods" in update["items"].get("status", {}).get("forbidden", ()) for update in sent)


@pytest.mark.long
def test_a_warning_names_its_cause():
    with contextlib.ExitStack() as page:
        with Cluster.start() as lost:
            ui, _ = page.enter_context(open_page("--kubeconfig", lost.kubeconfig))
        warning = ui.stderr.readline()
        assert '"Watch failed" resource=' in warning and "err=" in warning

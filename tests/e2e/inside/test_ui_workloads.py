"""Rollouts, figures, filters, logs and failures on the live map. Screenshots go to each test's temporary folder."""

import os
import signal

import pytest
from selenium.webdriver import ActionChains, Keys

from kubekit.apimachinery.quantity import Quantity
from tests.e2e.inside.page import Page
from tests.manifests import core, deployment, pod, pod_spec
from tests.polling import eventually

REQUESTS = {"resources": {"requests": {"cpu": "10m", "memory": "8Mi"}}}


@pytest.fixture
def hollow(cluster):
    """Room for many pods. Gives the fields that put a pod there."""
    node = cluster.add_node(hollow=True)
    yield {"nodeSelector": {"kubernetes.io/hostname": node}, "tolerations": [{"operator": "Exists"}]}
    cluster.remove_node(node)


def card_of(page, section, name):
    return page.text(f'#{section} .card:has(h3 [data-name="{name}"])')


def filter_by(page, text):
    page.all("#filter")[0].send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.BACKSPACE, text)


@pytest.mark.long
def test_a_rollout_of_forty_pods_keeps_who_did_it_and_the_difference(cluster, here, page, hollow, tmp_path):
    web = deployment("web", pod_spec(**hollow), replicas=40)
    web["spec"]["strategy"] = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
    here.create(web)
    page.wait_for_text("#workloads", "40 of 40 ready")
    here.kubectl(
        "set", "image", "deployment/web", "main=web:2", f"--kubeconfig={cluster.user('ann').kubeconfig}"
    )
    page.wait_for_text("#workloads", "Revision 2")
    page.photograph(tmp_path, "dark")
    page.wait_for_text("#workloads", "Revision 2 · web:2 · 40 of 40 pods ready")
    page.wait_for_text("#workloads", "Revision 1 · localhost/busybox:lab · no pods")
    assert "changed by ann" in page.text("#workloads") and "+ image: web:2" in page.text("#workloads")

    page.browser.execute_script("document.querySelector('#workloads .chip').click()")
    page.click('#owners [data-kind="deployment"]')
    page.wait_for_text("#detail-body", "deployment/web is healthy")
    page.click('[data-tab="history"]')
    page.wait_for_text("#detail-body", "changed by ann")
    assert "+        image: web:2" in page.text("#detail-body") and "readyReplicas" not in page.text(
        "#detail-body"
    )
    page.photograph(tmp_path, "light")
    page.click("#detail-body summary")
    page.wait_for_text("#detail-body", "Replicas")


def test_every_figure_is_the_clusters_own_whatever_the_filter(cluster, here, page, hollow, tmp_path):
    def workload(kind, name, version="apps/v1", **fields):
        spec = deployment(name, pod_spec(main=REQUESTS, **hollow))["spec"]
        del spec["replicas"]
        return core(kind, name, apiVersion=version, spec=spec | fields)

    node = hollow["nodeSelector"]["kubernetes.io/hostname"]
    here.create(workload("Deployment", "web", replicas=3))
    here.create(workload("StatefulSet", "db", replicas=2))
    here.create(workload("DaemonSet", "agent"))
    done = {
        "metadata": {"annotations": {"kubeling.io/exit-code": "0"}},
        "spec": pod_spec(main=REQUESTS, restartPolicy="Never", **hollow),
    }
    here.create(core("Job", "once", apiVersion="batch/v1", spec={"template": done}))
    here.create(pod("stuck", labels={"app": "web", "Tier": "Front"}, schedulerName="none"))
    here.create(core("Service", "web", spec={"selector": {"app": "web"}, "ports": [{"port": 80}]}))
    here.kubectl("create", "ingress", "site", "--rule=site.example/*=web:80")
    policy = {
        "podSelector": {"matchLabels": {"app": "db"}},
        "ingress": [{"from": [{"podSelector": {"matchLabels": {"app": "web"}}}]}],
    }
    here.create(core("NetworkPolicy", "db", apiVersion="networking.k8s.io/v1", spec=policy))
    page.wait_for_text("#totals", "6 of 8 pods ready")
    page.wait_for_text("#workloads", "1 of 1 done")
    # The same pods in a second slice, as with two kinds of address.
    (first,) = here.wait_all("endpointslices", lambda slices: len(slices[0]["endpoints"] or ()) == 3)
    metadata = {"name": "twin", "labels": {"kubernetes.io/service-name": "web"}}
    here.create(first | {"metadata": metadata, "ports": [{"name": "other", "port": 81}]})

    pods = here.list("pods", fields=f"spec.nodeName={node}")
    holding = [each["spec"]["containers"][0] for each in pods if each["status"]["phase"] != "Succeeded"]
    cpu = sum(Quantity.parse(each["resources"]["requests"]["cpu"]).millis for each in holding)
    memory = sum(Quantity.parse(each["resources"]["requests"]["memory"]).value for each in holding) // 2**20
    for text, shown in (
        ("", 8),
        ("APP=db", 2),
        ("tier=front", 1),
        ("State:pending", 1),
        ("succeeded", 1),
        (f"node:{node.upper()} app=web", 3),
        ("app!=web", 4),
        ("WEB", 4),
    ):
        filter_by(page, text)
        page.wait("#nodes .chip", shown)
        for figure in f"{len(pods)} pods", f"{cpu}m requested", f"{memory}Mi requested":
            assert figure in card_of(page, "nodes", node), text
        assert page.text("#totals").startswith(f"6 of {len(here.list('pods'))} pods ready")
    assert "3 of 3 ready" in card_of(page, "services", "web")

    filter_by(page, "")
    page.wait("#workloads .card", 4)
    for kind, name, field in (
        ("deploy", "web", "readyReplicas"),
        ("sts", "db", "readyReplicas"),
        ("ds", "agent", "numberReady"),
    ):
        ready = int(here.kubectl("get", kind, name, "-o", f"jsonpath={{.status.{field}}}").stdout)
        assert f"{ready} of {ready} ready" in card_of(page, "workloads", name)
        assert f"Revision 1 · localhost/busybox:lab · {ready} of {ready} pod" in card_of(
            page, "workloads", name
        )
    assert "site.example/ → web:80" in card_of(page, "ingresses", "site")
    assert f"selects {len(here.list('pods', labels='app=db'))} pods" in card_of(page, "policies", "db")
    assert "Allows ingress from app=web" in card_of(page, "policies", "db")
    page.browser.execute_script("document.querySelector('#policies').scrollIntoView()")
    page.photograph(tmp_path, "light")


@pytest.mark.long
def test_logs_are_followed_and_the_reader_keeps_their_place(here, page, tmp_path):
    script = "test -e /v/ran || { touch /v/ran; echo first run; exit 1; }; seq 300;"
    script += "while sleep 0.2; do echo tick; done"
    mounts = {"volumeMounts": [{"name": "v", "mountPath": "/v"}]}
    here.create(
        pod(
            "talker-with-a-name-as-long-as-those-of-a-real-chart-0",
            script,
            main=mounts,
            volumes=[{"name": "v", "emptyDir": {}}],
        )
    )
    here.wait_all("pods", lambda pods: pods[0]["status"]["containerStatuses"][0]["restartCount"])
    filter_by(page, "talker")
    page.click('#nodes .chip[data-tone="good"]')
    page.click('[data-tab="logs"]')
    page.wait_for_text("#detail-body", "tick")
    (body,) = page.all("#detail-body")

    def wait_for_more():
        ticks = page.text("#detail-body").count("tick")
        eventually(lambda: page.text("#detail-body").count("tick") > ticks + 3)

    wait_for_more()
    below = "return arguments[0].scrollHeight - arguments[0].scrollTop - arguments[0].clientHeight"
    assert page.browser.execute_script(below, body) < 8
    page.browser.execute_script("arguments[0].focus(); arguments[0].scrollTop = 500", body)
    wait_for_more()
    assert body.get_property("scrollTop") == 500 and page.browser.switch_to.active_element == body

    page.click("#previous")
    page.wait_for_text("#detail-body", "first run")
    page.browser.refresh()
    page.wait_for_text("#detail-body", "first run")
    assert page.all("#filter")[0].get_property("value") == "talker"

    phone = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": True}
    page.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    try:
        for tab, text in ("why", "Container main"), ("history", "created by"), ("logs", "first run"):
            page.click(f'[data-tab="{tab}"]')
            page.wait_for_text("#detail-body", text)
            page.browser.save_screenshot(tmp_path / f"phone-{tab}.png")
            assert page.all("#detail")[0].rect["width"] == 390
            for part in "html", "#detail", "#detail-body":
                assert page.all(part)[0].get_property("scrollWidth") <= 390
        page.click("#close")
        page.browser.save_screenshot(tmp_path / "phone-map.png")
    finally:
        page.browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_the_focus_follows_a_pod_to_its_node_and_stays_near_when_it_goes(here, page):
    for name in "a", "b":
        here.create(pod(name, schedulingGates=[{"name": "example.com/wait"}]))
    page.browser.execute_script("arguments[0].focus()", page.wait("#nodes .chip", 2)[0])
    here.patch("pods", "a", {"spec": {"schedulingGates": None}})
    page.wait('#nodes .card:has(.controls) [data-name="a"]')
    assert page.browser.switch_to.active_element.text == "a"
    here.delete("pods", "a", grace_seconds=0)
    page.wait("#nodes .chip", 1)
    assert page.all("#nodes :focus")


@pytest.mark.long
def test_eight_tabs_all_answer(here, page):
    here.create(pod("one"))
    page.click('#nodes .chip[data-tone="good"]')
    page.click('[data-tab="logs"]')
    browser = page.browser
    url = browser.current_url
    first = browser.current_window_handle
    try:
        for _ in range(7):
            browser.switch_to.new_window("window")
            Page(browser, url).wait_for_text("#detail-body", "Nothing was logged.")
        here.create(pod("two"))
        for handle in browser.window_handles:
            browser.switch_to.window(handle)
            page.wait_for_text("#totals", "2 of 2 pods ready")
    finally:
        for handle in set(browser.window_handles) - {first}:
            browser.switch_to.window(handle)
            browser.close()
        browser.switch_to.window(first)


@pytest.mark.long
def test_a_double_click_partitions_once(cluster, page):
    def state():
        return next(node["state"] for node in cluster.status()["nodes"] if node["name"] == "node2")

    for pause in 0, 0.25:
        (button,) = page.wait('[aria-label="Partition node2"]:not([aria-busy])')
        ActionChains(page.browser).click(button).pause(pause).click().perform()
        (button,) = page.wait('[aria-label="Heal node2"]:not([aria-busy])')
        assert state() == "partitioned"
        button.click()
        eventually(lambda: state() == "running")
    cluster.wait("nodes", "node2", "Ready")


@pytest.mark.long
def test_it_is_not_live_while_the_api_server_is_frozen(cluster, page, tmp_path):
    (server,) = [
        each["pid"] for each in cluster.status()["processes"] if each["name"].endswith("kube-apiserver")
    ]
    os.kill(server, signal.SIGSTOP)
    try:
        page.wait_for_text("#connection", "Waiting for the API server")
        page.photograph(tmp_path, "light")
    finally:
        os.kill(server, signal.SIGCONT)
    page.wait_for_text("#connection", "Live")

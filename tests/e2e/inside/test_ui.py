"""The live map in headless Chromium. Screenshots go to each test's temporary folder."""

import json
from pathlib import Path

import httpx
import pytest
from selenium.webdriver import ActionChains, Keys

from tests.e2e.inside.page import Page
from tests.e2e.lab.command import kubeling
from tests.manifests import IDLE, core, deployment, pod, pod_spec
from tests.polling import eventually

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


def test_a_link_works_once_and_only_the_page_may_act(cluster, start_ui):
    link = httpx.URL(start_ui("--dir", cluster.directory))
    with httpx.Client(follow_redirects=True, trust_env=False) as own, httpx.Client(trust_env=False) as other:
        assert other.get(link.copy_with(query=None)).status_code == 403
        root = own.get(link).raise_for_status().url
        for url in link, root, root.join("updates"):
            assert other.get(url).status_code == 403
        assert own.get(root, headers={"host": "example.com"}).status_code == 403
        stop = root.join("nodes/node1/stop")
        assert own.post(stop, headers={"origin": "http://127.0.0.1:1"}).status_code == 403
        remove = root.join("nodes/node1/remove")
        assert own.post(remove, headers={"origin": f"http://127.0.0.1:{link.port}"}).status_code == 404


def test_details_open_by_keyboard_and_everything_is_text(here, page):
    for name in "one", "two":
        here.create(pod(name, f"echo '{MARKUP}'; {IDLE}", nodeName="node1"))
    about = {"kind": "Pod", "namespace": here.namespace, "name": MARKUP}
    here.create(core("Event", "odd", involvedObject=about, message=MARKUP, source={"component": MARKUP}))
    page.wait('#nodes .chip[data-tone="good"]', 2)
    page.wait_for_text("#timeline", f"pod/{MARKUP}")

    assert page.press("/", Keys.TAB, Keys.TAB, Keys.TAB, Keys.TAB).text == "one"
    page.press(Keys.ARROW_RIGHT, Keys.ENTER)
    page.wait_for_text("#detail-body", "pod/two is Running and Ready on node1.")
    page.press(Keys.TAB, Keys.TAB, Keys.TAB, Keys.ENTER)
    page.wait_for_text("#detail-body", "created by kubernetes-admin\n+apiVersion")
    assert MARKUP in page.text("#detail-body") and not page.all("main img, main b")
    page.press(Keys.TAB, Keys.ENTER)
    page.wait_for_text("#detail-body", f"main\n{MARKUP}")
    assert not page.all("main img, main b")
    assert page.press(Keys.ESCAPE).text == "two"


@pytest.mark.long
def test_a_class_watches_a_node_fail_and_return(cluster, here, page, tmp_path):
    here.apply_yaml(Path("examples/hello.yaml"))
    here.kubectl("scale", "deployment/hello", "--replicas=4")
    page.wait_for_text("#services", "4 of 4 ready")
    page.wait("#nodes .meter:not([hidden])", 4)
    first = here.list("pods")[0]["metadata"]["name"]
    why = "why", "pod", first, "--dir", cluster.directory, "-n", here.namespace, "-o", "json"
    five = {"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy"}
    eventually(lambda: {step["program"] for step in json.loads(kubeling(*why).stdout)["timeline"]} == five)

    page.click('[aria-label="Partition node2"]')
    page.wait('.broken .chip[data-tone="going"]')
    eventually(lambda: "Node is not ready" in page.all("#timeline")[0].get_attribute("textContent"))
    page.wait('.card:not(.broken) .chip[data-tone="good"][title$=": Ready"]', 4)
    page.click('#nodes .chip[data-tone="good"]')
    page.wait_for_text("#detail-body", "reported it Ready")
    assert page.photograph(tmp_path, "dark") != page.photograph(tmp_path, "light")

    page.click('[aria-label="Heal node2"]:not([aria-busy])')
    page.wait("#nodes .chip", 4)
    page.click('[aria-label="Stop node2"]')
    page.click('[aria-label="Start node2"]:not([aria-busy])')
    page.wait('[aria-label="Stop node2"]:not([aria-busy])')
    page.wait('#nodes .badge[data-tone="good"]', 2)


def test_why_names_the_image_behind_a_rollout(cluster, here):
    here.create(deployment("web", pod_spec(main={"image": "localhost/none:1", "imagePullPolicy": "Never"})))
    here.wait_all("pods", lambda pods: "ErrImageNeverPull" in str(pods))
    answer = kubeling("why", "deployment/web", "--dir", cluster.directory, "-n", here.namespace).stdout
    assert "Container main cannot get its image localhost/none:1" in answer


def test_another_user_gets_no_buttons_and_only_what_they_may_read(cluster, here, browser, start_ui):
    user = cluster.user(groups=())
    here.kubectl("create", "rolebinding", "view", "--clusterrole=view", f"--user={user.name}")
    here.create(pod("mine"))
    page = Page(browser, start_ui("--kubeconfig", user.kubeconfig, "-n", here.namespace))
    page.wait('.chip[data-name="mine"][data-tone="good"]')
    page.wait_for_text("#connection", "without nodes: forbidden")
    assert not page.all(".controls:not([hidden])")


@pytest.mark.long
def test_it_reconnects_and_follows_a_thousand_pods(cluster, here, page, tmp_path):
    cluster.restart("kube-apiserver")
    page.browser.execute_script("window.stop()")  # cuts the page's own stream
    here.create(deployment("many", pod_spec(schedulerName="none"), replicas=1000))
    page.wait_for_text("#totals", "0 of 1000 pods ready")
    page.photograph(tmp_path, "light")
    kept = page.all("#nodes .chip")[-1]
    here.delete("pods", gone := page.all("#nodes .chip")[0].get_attribute("data-name"))
    page.wait(f'#nodes [data-name="{gone}"]', 0)
    assert kept.get_attribute("title").endswith(": Pending")  # the others were not drawn anew


def test_many_pods_are_signs_that_open_by_pointer_and_by_keyboard(here, page):
    def create(numbers):
        for number in numbers:
            here.create(pod(f"p{number:02}", schedulerName="none"))

    create(range(16))
    page.wait("#nodes .chips .chip", 16)[0].send_keys(Keys.ARROW_RIGHT)
    create(range(16, 40))
    page.wait("#nodes .mosaic .chip", 40)
    page.press(Keys.ARROW_RIGHT, Keys.ENTER)  # the focus has come along
    page.wait_for_text("#detail-body", "pod/p02 is Pending")

    (mosaic,) = page.wait('#nodes .mosaic[style*="height"]')
    width, height = mosaic.size["width"], mosaic.size["height"]
    second_row = 10 - width // 2, 30 - height // 2
    ActionChains(page.browser).move_to_element_with_offset(mosaic, *second_row).click().perform()
    page.wait_for_text("#detail-body", f"pod/p{width // 20} is Pending")
    opacity = "return arguments[0].getContext('2d').getImageData(9, 29, 1, 1).data[3]"
    assert page.browser.execute_script(opacity, mosaic) > 0


def test_a_simulated_nodes_meters_show_what_its_pods_request(cluster, here, page):
    node = cluster.add_node(hollow=True)
    try:
        for name in "one", "two":
            here.create(pod(name, nodeName=node, main={"resources": {"requests": {"cpu": "250m"}}}))
        page.wait(".simulated .chip", 2)
        page.wait_for_text(".simulated:has(.chip)", "500m requested")
    finally:
        cluster.remove_node(node)

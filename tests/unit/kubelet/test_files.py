"""The files that a kubelet reads, as people write them."""

import json
import re

import pytest

from kubekit.apimachinery.config_files import ConfigError
from kubekit.component_base.flags import parse_flags
from kubelet.app.options import KubeletOptions
from kubeling.kubelet.pod.dns import Resolver, parse_resolv_conf
from kubeling.kubelet.sources.manifests import parse_manifest

HEAD = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
MANIFEST = (
    "apiVersion: v1\nkind: Pod\nmetadata:\n  name: web\nspec:\n  containers:\n  - {name: c, image: app}\n"
)
VARIATIONS = [
    lambda text: text.encode(),
    lambda text: text.replace("\n", "\r\n").encode(),
    lambda text: text.encode("utf-8-sig"),
    lambda text: f"\n\n{text}\n\n".encode(),
    lambda text: text.rstrip().encode(),
]


def options_for(*argv):
    return parse_flags(KubeletOptions, "kubelet", "", list(map(str, argv)), KubeletOptions.retired)


def problems_of(*argv):
    with pytest.raises(ConfigError) as failure:
        options_for(*argv)
    return "\n".join(failure.value.problems)


@pytest.mark.parametrize("saved", VARIATIONS)
def test_a_flag_overrides_the_config_file_however_that_was_saved(tmp_path, saved):
    (tmp_path / "config").write_bytes(saved(HEAD + "maxPods: 7\nclusterDomain: a.b\nstaticPodPath: pods\n"))
    options = options_for("--config", tmp_path / "config", "--max-pods=9")
    assert (options.resources.max_pods, options.pods.cluster_domain) == (9, "a.b")
    assert options.sources.pod_manifest_path == str(tmp_path / "pods")


def test_the_config_file_may_be_json_and_a_field_without_effect_is_noted(tmp_path):
    config = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "kubeAPIQPS": 5}
    (tmp_path / "config").write_text(json.dumps(config))
    assert options_for("--config", tmp_path / "config").fields_without_effect == ["kubeAPIQPS"]


def test_a_misspelt_field_is_named_with_the_nearest_known_one(tmp_path):
    (tmp_path / "config").write_text(HEAD + "maxPod: 7\n")
    assert re.search(r"maxPod\b.*maxPods", problems_of("--config", tmp_path / "config"))


def test_retired_flags_name_their_successors(tmp_path):
    assert "use --kubeconfig" in problems_of("--api-servers=http://a")
    assert "use --container-runtime-endpoint" in problems_of("--docker-root=/a")
    assert "--pod-manifest-path" in problems_of("--config", tmp_path)


@pytest.mark.parametrize("saved", VARIATIONS)
def test_a_static_pod_keeps_its_uid_however_its_file_was_saved(saved):
    (plain,), (varied,) = (
        parse_manifest(text, "node1", "file") for text in (MANIFEST.encode(), saved(MANIFEST))
    )
    assert (varied["metadata"]["name"], varied["metadata"]["uid"]) == ("web-node1", plain["metadata"]["uid"])


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("app}", "app, ports: [{containerPort: 99999}]}", "ports[0].containerPort"),
        ("app}", "app, env: [{value: a}]}", "env[0].name: Required"),
        ("app}", "app, livenessProbe: {}}", "livenessProbe"),
        ("app}", "app, resources: {limits: {cpu: -1}}}", "limits[cpu]"),
        ("app}", "app, volumeMounts: [{name: v, mountPath: /v}]}", 'Not found: "v"'),
        (", image: app", "", "image: Required"),
        ("name: c", "name: ../c", "containers[0].name"),
        ("spec:", "spec:\n  volumes: [{name: ../v}]", "volumes[0].name"),
        ("spec:", "spec:\n  dnsPolicy: Mine", "dnsPolicy: Unsupported"),
        ("spec:", "spec:\n  volumes: [{name: v, projected: {sources: [secret: {name: s}]}}]", "API objects"),
        ("web", "web\n  labels: {a: b c}", "metadata.labels"),
        ("v1", "v7", "apiVersion: v1"),
        ("Pod", "List\nitems: 5", "items: must be a list"),
    ],
)
def test_an_invalid_static_pod_is_refused_with_the_field_at_fault(old, new, complaint):
    with pytest.raises(ValueError, match=re.escape(complaint)):
        parse_manifest(MANIFEST.replace(old, new).encode(), "node1", "file")


def test_resolv_conf_is_read_as_the_c_library_would():
    text = "# mine\r\nnameserver 10.0.0.1 # first\r\n\r\nsearch old\r\nsearch a. b\r\noptions ndots:2\r\n"
    assert parse_resolv_conf(text) == Resolver(["10.0.0.1"], ["a", "b"], ["ndots:2"])
    crowded = Resolver([f"10.0.0.{n}" for n in range(4)], [f"d{n}" for n in range(33)])
    assert len(crowded.trim()) == 2 and (len(crowded.servers), len(crowded.searches)) == (3, 32)

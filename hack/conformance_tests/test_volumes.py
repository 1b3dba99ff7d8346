"""Volumes of each type that needs no storage system."""

import base64

import pytest

from conformance_tests.manifests import amount, container, field, manifest, mounted, pod, pod_spec, workload
from conformance_tests.space import eventually, is_live, refusal, status_of
from kubekit.apimachinery.quantity import Quantity

covers = pytest.mark.covers


def holder(kind, name, **data):
    return manifest(kind, name, **{"data" if kind == "ConfigMap" else "stringData": data})


def source(kind, projected, name="s", mode=None, **fields):
    key = kind[0].lower() + kind[1:]
    default = {} if mode is None else {"defaultMode": mode}
    if projected:
        return {"projected": {"sources": [{key: {"name": name, **fields}}], **default}}
    return {key: {"secretName" if kind == "Secret" else "name": name, **fields, **default}}


def downward(projected, items, **default):
    return (
        {"projected": {"sources": [{"downwardAPI": {"items": items}}], **default}}
        if projected
        else {"downwardAPI": {"items": items, **default}}
    )


def of_each_source(of_config_maps, of_secrets, only=None):
    """Cases for the four ways to mount keys. The lists have the ends of the behaviours' names."""
    sources = {
        "ConfigMap": ("ConfigMap", False, of_config_maps),
        "Projected configMap": ("ConfigMap", True, of_config_maps),
        "Secrets": ("Secret", False, of_secrets),
        "Projected secret": ("Secret", True, of_secrets),
    }
    cases = [
        pytest.param(
            kind,
            projected,
            id=title,
            marks=covers(*(f"{title} {end}" for end in ends + (only or {}).get(title, []))),
        )
        for title, (kind, projected, ends) in sources.items()
    ]
    return pytest.mark.parametrize(("kind", "projected"), cases)


IN_VOLUME = "should be consumable from pods in volume"
IN_BOTH = [IN_VOLUME, f"{IN_VOLUME} with defaultMode set", f"{IN_VOLUME} with mappings"]


@of_each_source(
    [
        *IN_BOTH,
        f"{IN_VOLUME} with mappings and Item mode set",
        "should be consumable in multiple volumes in the same pod",
    ],
    [
        *IN_BOTH,
        f"{IN_VOLUME} with mappings and Item Mode set",
        "should be consumable in multiple volumes in a pod",
    ],
    {"Secrets": ["should be able to mount in a volume regardless of a different secret"]},
)
def test_keys_become_files(ns, kubeling_cluster, kind, projected):
    ns.create(holder(kind, "s", a="one", b="two"))
    ns.undo.enter_context(kubeling_cluster.temporary_namespace()).create(holder(kind, "s", a="other"))
    items = [{"key": "a", "path": "in/plain"}, {"key": "b", "path": "in/strict", "mode": 0o400}]
    volumes = mounted(
        all=source(kind, projected),
        strict=source(kind, projected, mode=0o400),
        some=source(kind, projected, items=items),
    )
    script = "for f in /all/* /strict/a /some/*/*; do echo $f,$(cat $f),$(stat -Lc %a $f); done"
    assert ns.output(script, **volumes) == [
        "/all/a,one,644",
        "/all/b,two,644",
        "/strict/a,one,400",
        "/some/in/plain,one,644",
        "/some/in/strict,two,400",
    ]


@of_each_source(
    [f"{IN_VOLUME} as non-root", f"{IN_VOLUME} with mappings as non-root"],
    [f"{IN_VOLUME} as non-root with defaultMode and fsGroup set"],
)
def test_a_user_other_than_root_can_read_them(ns, kind, projected):
    ns.create(holder(kind, "s", a="one"))
    context = {"runAsUser": 1000} | ({"fsGroup": 1001} if kind == "Secret" else {})
    mode = 0o440 if kind == "Secret" else None
    volumes = mounted(
        all=source(kind, projected, mode=mode),
        some=source(kind, projected, items=[{"key": "a", "path": "in/a"}]),
    )
    words = ns.output("cat /all/a /some/in/a; stat -Lc ' %a %g' /all/a", securityContext=context, **volumes)
    assert words == ["oneone", *(["440", "1001"] if kind == "Secret" else ["644", "0"])]


OPTIONAL = "optional updates should be reflected in volume"


@of_each_source([OPTIONAL, "updates should be reflected in volume"], [OPTIONAL])
def test_the_files_follow_their_sources(ns, kind, projected):
    for name in "goes", "changes":
        ns.create(holder(kind, name, a="old"))
    ns.start(
        "p",
        **mounted(
            **{name: source(kind, projected, name, optional=True) for name in ("goes", "changes", "comes")}
        ),
    )

    def files():
        return ns.shell("p", "grep -s . /goes/* /changes/* /comes/*").split()

    assert files() == ["/goes/a:old", "/changes/a:old"]
    ns.delete(kind, "goes")
    ns.request("PUT", ns.path(kind, "changes"), holder(kind, "changes", b="new"))
    ns.create(holder(kind, "comes", a="new"))
    eventually(lambda: files() == ["/changes/b:new", "/comes/a:new"])


@covers("ConfigMap binary data should be reflected in volume")
def test_binary_data(ns):
    ns.create(manifest("ConfigMap", "s", binaryData={"a": base64.b64encode(b"\xde\x00\xff").decode()}))
    assert ns.output("xxd -p /v/a", **mounted(v=source("ConfigMap", False))) == ["de00ff"]


@pytest.mark.parametrize(
    "kind",
    [
        pytest.param("ConfigMap", marks=covers("ConfigMap should be immutable")),
        pytest.param("Secret", marks=covers("Secrets should be immutable")),
    ],
)
def test_immutable_data_stays(ns, kind):
    ns.create(holder(kind, "s", a="old"))
    ns.patch(kind, "s", {"data": {"a": "bmV3"}, "immutable": True})
    for patch in {"data": {"a": "b2xk"}}, {"immutable": False}:
        assert refusal(ns.patch, kind, "s", patch).code == 422
    ns.patch(kind, "s", {"metadata": {"labels": {"a": "b"}}})
    assert ns.delete(kind, "s")


def of_each_downward_volume(*ends):
    titles = {"Downward API volume": False, "Projected downwardAPI": True}
    cases = [
        pytest.param(projected, id=title, marks=covers(*(f"{title} should {end}" for end in ends)))
        for title, projected in titles.items()
    ]
    return pytest.mark.parametrize("projected", cases)


@of_each_downward_volume(
    "provide podname only",
    "set DefaultMode on files",
    "set mode on item file",
    *(
        f"provide container's {resource} {bound}"
        for resource in ("cpu", "memory")
        for bound in ("limit", "request")
    ),
    "provide node allocatable (cpu)",
    "provide node allocatable (memory)",
)
def test_a_pods_own_fields_become_files(ns, projected):
    sources = [field("metadata.name") | {"mode": 0o600}]
    sources += [
        amount(f"{bound}.{name}", unit)
        for name, unit in (("cpu", "1m"), ("memory", "1Mi"))
        for bound in ("limits", "requests")
    ]
    sources += [amount("limits.cpu", "1m", "free"), amount("limits.memory", "1", "free")]
    volumes = mounted(
        v=downward(projected, [each | {"path": str(n)} for n, each in enumerate(sources)], defaultMode=0o400)
    )
    resources = {"limits": {"cpu": "1250m", "memory": "64Mi"}, "requests": {"cpu": "10m", "memory": "32Mi"}}
    main = container(
        script="stat -Lc %a /v/0 /v/1; for f in /v/*; do cat $f; echo; done",
        resources=resources,
        **volumes["main"],
    )
    *words, cpu, memory = ns.output(
        "", containers=[main, container("free", "true")], volumes=volumes["volumes"]
    )
    assert words == ["600", "400", "once", "1250", "10", "64", "32"]
    allocatable = ns.get("nodes", ns.get("pods", "once")["spec"]["nodeName"])["status"]["allocatable"]
    assert [Quantity.parse(f"{cpu}m"), Quantity.parse(memory)] == [
        Quantity.parse(allocatable[name]) for name in ("cpu", "memory")
    ]


@of_each_downward_volume("update labels on modification", "update annotations on modification")
def test_labels_and_annotations_are_kept_current(ns, projected):
    items = [field(f"metadata.{name}") | {"path": name} for name in ("labels", "annotations")]
    ns.start("p", labels={"a": "1"}, annotations={"a": "1"}, **mounted(v=downward(projected, items)))
    assert ns.shell("p", "grep -h ^a= /v/*").split() == ['a="1"', 'a="1"']
    ns.patch("pods", "p", {"metadata": {"labels": {"a": "2"}, "annotations": {"a": "3"}}})
    eventually(lambda: ns.shell("p", "grep -h ^a= /v/*").split() == ['a="3"', 'a="2"'])


@covers(
    "should project all components that make up the projection API",
    "EmptyDir wrapper volumes should not conflict",
)
def test_several_sources_side_by_side(ns):
    ns.create(holder("ConfigMap", "s", a="map"))
    ns.create(holder("Secret", "s", b="secret"))
    sources = [
        {"configMap": {"name": "s"}},
        {"secret": {"name": "s"}},
        {"downwardAPI": {"items": [field("metadata.name") | {"path": "c"}]}},
    ]
    volumes = mounted(
        all={"projected": {"sources": sources}},
        map=source("ConfigMap", False),
        secret=source("Secret", False),
    )
    assert ns.output("grep -h . /all/* /map/* /secret/*", **volumes) == [
        "map",
        "secret",
        "once",
        "map",
        "secret",
    ]


@covers("should not cause race condition when used for configmaps")
def test_many_pods_mount_many_config_maps_at_once(ns):
    names = [f"c{number}" for number in range(20)]
    for name in names:
        ns.create(holder("ConfigMap", name, a=name))
    volumes = mounted(**{name: source("ConfigMap", False, name) for name in names})
    node = ns.workers()[0]["metadata"]["name"]
    ns.create(workload("ReplicationController", spec=pod_spec(nodeName=node, **volumes), replicas=4))
    for each in ns.live_pods(4):
        assert sorted(ns.shell(each["metadata"]["name"], "grep -h . /c*/a").split()) == sorted(names)


MODES = ("0644", "0666", "0777")
MEDIA = {"default": {}, "tmpfs": {"medium": "Memory"}}


@covers(
    *(
        f"should support ({user},{mode},{medium})"
        for user in ("root", "non-root")
        for mode in MODES
        for medium in MEDIA
    ),
    "volume on default medium should have the correct mode",
    "volume on tmpfs should have the correct mode",
    "pod should support shared volumes between containers",
)
def test_an_empty_dir_is_open_to_every_user_and_container(ns):
    volumes = mounted(**{medium: {"emptyDir": fields} for medium, fields in MEDIA.items()})
    users = {"root": 0, "user": 1001}
    ns.start(
        "p",
        containers=[
            container(name, securityContext={"runAsUser": uid}, **volumes["main"])
            for name, uid in users.items()
        ],
        volumes=volumes["volumes"],
    )
    assert ns.shell("p", "stat -c %a /default /tmpfs; stat -fc %T /tmpfs", "root").split() == [
        "777",
        "1777",
        "tmpfs",
    ]
    for writer, reader in ("root", "user"), ("user", "root"):
        files = {f"/{medium}/{writer}{mode}": mode for medium in MEDIA for mode in MODES}
        ns.shell(
            "p", "; ".join(f"echo hi >{path}; chmod {mode} {path}" for path, mode in files.items()), writer
        )
        seen = ns.shell(
            "p", f"for f in {' '.join(files)}; do echo $(cat $f),$(stat -c 0%a,%u $f); done", reader
        )
        assert seen.split() == [f"hi,{mode},{users[writer]}" for mode in files.values()]


@covers(
    *(
        f"should support subpaths with {name} pod"
        for name in ("configmap", "secret", "downward", "projected")
    ),
    "should support subpaths with configmap pod with mountPath of existing file",
)
def test_one_file_of_a_volume_can_be_mounted(ns):
    ns.create(holder("ConfigMap", "s", a="map"))
    ns.create(holder("Secret", "s", a="secret"))
    sources = {
        "map": source("ConfigMap", False),
        "secret": source("Secret", False),
        "projected": source("Secret", True),
    }
    sources["downward"] = downward(False, [field("metadata.name") | {"path": "a"}])
    mounts = [{"name": name, "mountPath": f"/{name}", "subPath": "a"} for name in sources]
    mounts.append({"name": "map", "mountPath": "/etc/group", "subPath": "a"})
    words = ns.output(
        "grep -h . /map /secret /projected /downward /etc/group",
        {"volumeMounts": mounts},
        volumes=mounted(**sources)["volumes"],
    )
    assert words == ["map", "secret", "secret", "once", "map"]


def with_sub_path_from_annotation(name, value):
    volumes = mounted(whole={"emptyDir": {}})
    volumes["main"]["volumeMounts"].append({"name": "whole", "mountPath": "/part", "subPathExpr": "$(PART)"})
    volumes["main"]["env"] = [{"name": "PART", "valueFrom": field("metadata.annotations['part']")}]
    return pod(name, annotations={"part": value} if value else {}, **volumes)


@covers(
    "should allow substituting values in a volume subpath",
    "should succeed in writing subpaths in container",
    "should fail substituting values in a volume subpath with absolute path",
    "should fail substituting values in a volume subpath with backticks",
    "should verify that a failing subpath expansion can be modified during the lifecycle of a container",
)
def test_a_sub_path_from_a_variable_must_stay_inside(ns):
    values = {"absolute": "/tmp", "upward": "..", "missing": ""}
    for name, value in values.items():
        ns.create(with_sub_path_from_annotation(name, value))
    for name in values:
        ns.wait(
            "pods",
            name,
            lambda obj: status_of(obj)["state"]["waiting"]["reason"] == "CreateContainerConfigError",
        )
    ns.patch("pods", "missing", {"metadata": {"annotations": {"part": "a/b"}}})
    ns.wait("pods", "missing", is_live)
    assert ns.shell("missing", "echo hi >/part/file; cat /whole/a/b/file") == "hi"


@covers("should support CSIVolumeSource in Pod API")
def test_a_pod_can_name_an_inline_csi_volume(ns):
    volume = {"csi": {"driver": "none.example.com", "volumeAttributes": {"size": "1"}}}
    ns.create(pod("p", nodeSelector={"no": "where"}, **mounted(v=volume)))
    patched = ns.patch("pods", "p", {"metadata": {"annotations": {"a": "b"}}})
    assert patched["spec"]["volumes"][0] == {"name": "v", **volume}
    assert ns.delete("pods", "p")

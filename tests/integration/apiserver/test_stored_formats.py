"""What earlier releases stored opens whole."""

import json
import tarfile
from pathlib import Path

import pytest
from tests.integration.apiserver.servers import eventually
from tests.integration.apiserver.test_servers import etcd
from tests.integration.apiserver.wire import Wire, administrator, faulty_fields, ok, service

from kubeling.lab.control.lab import Lab
from kubeling.testing import Cluster

FORMATS = sorted((Path(__file__).parents[2] / "samples").glob("format-*"))
each_format = pytest.mark.parametrize("sample", FORMATS, ids=lambda folder: folder.name)


def check_objects(api):
    assert ok(api.get("secrets/kept"))["data"] == {"word": "Z3LDvMOfZQ=="}
    assert ok(api.http.get("/apis/example.com/v1/namespaces/default/widgets/kept"))["size"] == 3
    assert faulty_fields(api.post("services", service(clusterIP="10.96.0.77"))) == {"spec.clusterIPs"}
    rival = service(type="NodePort", ports=[{"port": 80, "nodePort": 30077}])
    assert faulty_fields(api.post("services", rival)) == {"spec.ports[0].nodePort"}


@each_format
def test_etcds_layout_opens(servers, sample):
    stored = json.loads((sample / "etcd.json").read_bytes())
    eventually(servers.etcd_answers)
    for key, value in stored.items():
        etcd(servers, "put", key, value=value)
    api = servers.start("--service-cluster-ip-range=10.96.0.0/16")
    check_objects(api)
    served = ok(api.get("deployments/kept"))
    del served["metadata"]["resourceVersion"]
    assert served == json.loads(stored["/registry/apps/deployments/default/kept"].partition("\n")[2])


@each_format
def test_a_labs_folder_opens(tmp_path, sample):
    with tarfile.open(sample / "lab.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path)
    lab = Lab(tmp_path)
    try:
        lab.up()
        assert lab.folder.load().settings.fast
        with administrator(lab.folder.kubeconfig) as http, Cluster(lab.folder.kubeconfig) as cluster:
            check_objects(Wire(http, "default"))
            cluster.patch("deployments", "kept", {"spec": {"replicas": 2}})
            cluster.wait("deployments", "kept", lambda it: it["status"]["readyReplicas"] == 2)
    finally:
        lab.down()

import tomllib

from kubeling.lab.hosts import node_files


def test_on_an_overlay_containerd_2_runs_pulls_and_imports_with_the_native_snapshotter(tmp_path, monkeypatch):
    monkeypatch.setattr(node_files, "is_on_overlay", lambda path: True)
    node_files.write_node_files(tmp_path, tmp_path, tmp_path / "ca.crt", None, 100)

    plugins = tomllib.loads((tmp_path / "containerd.toml").read_text())["plugins"]
    runtime = plugins["io.containerd.grpc.v1.cri"]["containerd"]
    assert runtime["snapshotter"] == "native"
    assert runtime["runtimes"], "without one, containerd 2 overlooks the snapshotter"
    [unpacking] = plugins["io.containerd.transfer.v1.local"]["unpack_config"]
    assert unpacking["snapshotter"] == "native"

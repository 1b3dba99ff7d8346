import os
import stat

from tests.deep_trees import make_deep

from kubekit.apimachinery import trees
from kubeling.lab.disk import archive
from kubeling.lab.disk.named_paths import named_paths
from kubeling.lab.disk.node_disk import lay_copy


def test_an_archive_keeps_depth_holes_links_and_attributes_in_little_room(tmp_path):
    (source := tmp_path / "from/layer").mkdir(parents=True)
    (target := tmp_path / "to").mkdir()
    (source / "deep").mkdir()
    make_deep(source / "deep", 3000)
    with (source / "sparse").open("wb") as file:
        file.seek(2**39)
        file.write(b"middle")
        file.truncate(2**40)
    (source / "a\udcff\n").write_bytes(b"\n\nx" * 500_000)
    (source / "a\udcff\n").chmod(0o4751)
    os.link(source / "a\udcff\n", source / "same")
    (source / "link").symlink_to("/nowhere")
    os.mkfifo(source / "pipe")
    os.setxattr(source / "deep", "user.note", b"\xff")
    try:
        archive.save(source.parent, tmp_path / "archive")
        archive.restore(tmp_path / "archive", target)

        copy = target / "layer"
        assert (tmp_path / "archive").stat().st_size < 3 * 2**20
        assert os.listdir(target) == ["layer"]
        assert trees.disk_usage(copy).inodes == trees.disk_usage(source).inodes
        assert trees.disk_usage(copy).bytes < 2**25
        with (copy / "sparse").open("rb") as file:
            assert (os.pread(file.fileno(), 7, 2**39), file.seek(0, os.SEEK_END)) == (b"middle\0", 2**40)
        assert (copy / "same").read_bytes() == b"\n\nx" * 500_000
        assert (copy / "same").samefile(copy / "a\udcff\n")
        assert stat.S_IMODE((copy / "same").stat().st_mode) == 0o4751
        assert os.readlink(copy / "link") == "/nowhere" and (copy / "pipe").is_fifo()
        assert os.getxattr(copy / "deep", "user.note") == b"\xff"
    finally:
        trees.remove_tree(source)
        trees.remove_tree(target)


def test_a_node_is_shown_what_a_named_kubeconfig_names_and_may_write_its_logs(tmp_path):
    for name in "ca.crt", "my.key", "other.key":
        (tmp_path / name).touch()
    (tmp_path / "config").write_text(
        f"clusters: [{{cluster: {{certificate-authority: {tmp_path}/ca.crt}}}}]\n"
        "users: [{user: {client-key: my.key}}, 7]"
    )
    argv = [f"--kubeconfig={tmp_path}/config", "--pod-logs-dir", f"{tmp_path}/logs"]
    shown = {mount.host.name: mount.read_only for mount in named_paths(argv, tmp_path / "lab")}
    assert shown == {"config": True, "ca.crt": True, "my.key": True, "logs": False}


def test_the_copy_under_a_mounted_runc_can_run_and_replaces_a_link_that_a_pod_left(tmp_path):
    (tmp_path / "runc").write_bytes(b"the program")
    (tmp_path / "other").write_bytes(b"kept")
    place = tmp_path / "place"
    place.symlink_to(tmp_path / "other")

    lay_copy((tmp_path / "runc").open("rb"), place)

    assert place.read_bytes() == b"the program"
    assert place.lstat().st_mode == stat.S_IFREG | 0o755
    assert (tmp_path / "other").read_bytes() == b"kept"

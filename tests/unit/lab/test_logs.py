from kubeling.lab.folder.logs import rotate


def test_a_long_log_is_moved_aside_under_its_writer(tmp_path):
    log = tmp_path / "etcd.log"
    with log.open("ab", buffering=0) as writer:
        writer.write(b"short\n")
        rotate(log, limit=10)
        writer.write(b"and longer\n")
        rotate(log, limit=10)
        writer.write(b"new\n")
    assert (tmp_path / "etcd.log.1").read_text() == "short\nand longer\n"
    assert log.read_text() == "new\n"

import pwd

from kubeling.lab.folder import engines


def test_under_sudo_the_users_docker_is_still_told_where_its_engine_is(tmp_path, monkeypatch):
    for name, script in ("sudo", 'echo "$@"'), ("docker", "exit 1"):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/docker.sock")
    monkeypatch.setattr(engines, "invoking_user", lambda: pwd.getpwuid(0))

    with engines.saved_image("myapp:dev", tmp_path) as said:
        assert b"--preserve-env=DOCKER_HOST" in said.read().split()

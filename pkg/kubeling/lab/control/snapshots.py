"""Saving and restoring a lab's objects with etcd's own tools."""

import asyncio
import hashlib
import json
import shutil
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from kubekit.apimachinery.commands import CommandError, run_command
from kubeling.lab.errors import LabError
from kubeling.lab.folder.layout import LabFolder
from kubeling.lab.folder.spec import LabSpec
from kubeling.lab.hosts.control_planes import LabControlPlane
from kubeling.lab.programs import tools
from kubeling.lab.programs.members import Member, members_of

_COMMAND_SECONDS = 240
_BLOCK_BYTES = 2**20


def etcdctl_command(folder: LabFolder, member: Member) -> list[str]:
    """To be run on the member's host."""
    client = folder.pki / "apiserver-etcd-client"
    credentials = f"--cacert={folder.pki}/etcd-ca.crt", f"--cert={client}.crt", f"--key={client}.key"
    return [tools.require_etcdctl(), f"--endpoints={member.etcd_url()}", *credentials]


async def _etcdctl(plane: LabControlPlane, *arguments: str) -> str:
    folder = plane.components.folder
    member = plane.member
    command = [*plane.running_host().command_prefix(), *etcdctl_command(folder, member), *arguments]
    try:
        return await run_command(*command, timeout=_COMMAND_SECONDS)
    except CommandError as error:
        raise LabError(f"etcd on {member.name}: {str(error).splitlines()[-1]}") from None


async def save(planes: Sequence[LabControlPlane], file: str) -> None:
    """From the first member that is in touch with a leader, and so has every acknowledged write."""
    failures = []
    for plane in planes:
        try:
            await _etcdctl(plane, "get", "any-key")
            await _etcdctl(plane, "snapshot", "save", file)
        except LabError as error:
            failures.append(str(error))
        else:
            return
    raise LabError("\n  ".join(["no etcd member that has a majority gave a snapshot:", *failures]))


def require_whole(snapshot: Path) -> None:
    """etcd ends a snapshot with the SHA-256 of the rest. Its own words for a mismatch name no cause."""
    digest = hashlib.sha256()
    try:
        if not snapshot.is_file():
            raise _unfit(snapshot, "it is not a regular file")
        if not (size := snapshot.stat().st_size):
            raise _unfit(snapshot, "it is empty")
        with snapshot.open("rb") as file:
            for left in range(size - digest.digest_size, 0, -_BLOCK_BYTES):
                digest.update(file.read(min(left, _BLOCK_BYTES)))
            if file.read() != digest.digest():
                raise _unfit(
                    snapshot, "its checksum is wrong, so it is cut short, damaged, compressed or another file"
                )
    except OSError as error:
        raise LabError(f"cannot read {snapshot}: {error.strerror}") from None


def _unfit(snapshot: Path, cause: str) -> LabError:
    return LabError(f"{snapshot} cannot be restored as a snapshot of etcd: {cause}")


async def restore(planes: Sequence[LabControlPlane], tasks: asyncio.TaskGroup) -> None:
    """Before any API server starts. The spec notes each step, so that the next start can finish it."""
    folder = planes[0].components.folder
    spec = planes[0].components.spec
    if spec.restore_from:
        await asyncio.to_thread(_unpack, Path(spec.restore_from), folder, spec)
        spec.restore_from = ""
        spec.restoring = True
        folder.save(spec)
    _put_in_place(folder, spec)
    for plane in planes:
        plane.start(tasks, only=["etcd"])
    await planes[0].processes[0].wait_until_listening()
    await _raise_versions(planes[0])


def _unpack(snapshot: Path, folder: LabFolder, spec: LabSpec) -> None:
    """Makes each member's data beside what it has, which stays as it is if the snapshot is unsound."""
    program = tools.find("etcdutl") or tools.require_etcdctl()
    for member in members_of(spec):
        restored = folder.etcd_data(member.name).with_suffix(".restored")
        shutil.rmtree(restored, ignore_errors=True)
        flags = [f"--{name}={value}" for name, value in member.etcd_identity().items()]
        command = [program, "snapshot", "restore", str(snapshot), f"--data-dir={restored}", *flags]
        done = subprocess.run(command, capture_output=True, text=True, timeout=_COMMAND_SECONDS, check=False)
        if done.returncode:
            lines = [line for line in done.stderr.splitlines() if line.startswith(("Error", "panic"))]
            for each in members_of(spec):
                shutil.rmtree(folder.etcd_data(each.name).with_suffix(".restored"), ignore_errors=True)
            raise _unfit(snapshot, lines[0].partition(": ")[2] if lines else "it is damaged")
    for member in members_of(spec):
        shutil.rmtree(folder.etcd_data(member.name).with_suffix(".replaced"), ignore_errors=True)


def _put_in_place(folder: LabFolder, spec: LabSpec) -> None:
    """The data that is replaced is kept until the next restore."""
    for member in members_of(spec):
        data = folder.etcd_data(member.name)
        if data.with_suffix(".restored").exists():
            if data.exists():
                data.rename(data.with_suffix(".replaced"))
            data.with_suffix(".restored").rename(data)


def take_back(folder: LabFolder, spec: LabSpec) -> None:
    """When the lab has not started on the restored data."""
    for member in members_of(spec):
        data = folder.etcd_data(member.name)
        if not data.with_suffix(".restored").exists():
            shutil.rmtree(data, ignore_errors=True)
        if data.with_suffix(".replaced").exists():
            data.with_suffix(".replaced").rename(data)


async def _raise_versions(plane: LabControlPlane) -> None:
    """Above all that were given after the snapshot, even by an earlier restore: etcd is slower than the clock."""
    given = plane.member.spec.settings.flags.get("kube-apiserver", ())
    flags = dict(flag.partition("=")[::2] for flag in given)
    key = flags.get("--etcd-prefix", "/registry").rstrip("/") + "/format"
    stored = await _etcdctl(plane, "--command-timeout=60s", "get", "--print-value-only", key)
    try:
        mark = json.loads(stored)
        mark["versionOffset"] = max(time.time_ns() // 1000, mark.get("versionOffset", 0) + 10**6)
    except (ValueError, AttributeError, TypeError):
        raise LabError(f"the snapshot is not of a Kubeling cluster: it has no format at {key}") from None
    await _etcdctl(plane, "alarm", "disarm")  # the snapshot of a full etcd has its alarm too
    await _etcdctl(plane, "put", key, json.dumps(mark, separators=(",", ":")))

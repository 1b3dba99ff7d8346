"""A node's /proc, /sys and /dev. Most of what they offer belongs to the whole machine, and is read-only or absent."""

from pathlib import Path

from kubekit.component_helpers import linux
from kubeling.lab.hosts import cgroups

# No disks, no memory, no watchdog. Upstream's kubelet does not start without kmsg.
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "kmsg", "fuse", "net/tun")
_DEVICE_LINKS = {
    "fd": "/proc/self/fd",
    "stdin": "/proc/self/fd/0",
    "stdout": "/proc/self/fd/1",
    "stderr": "/proc/self/fd/2",
    "ptmx": "pts/ptmx",
}
_OF_THE_MACHINE = ("acpi", "asound", "bus", "fs", "irq", "mtrr", "scsi", "sys", "sysrq-trigger")
# Upstream's kubelet and kube-proxy insist on writing these. A node gets plain files in their place.
_SHIELDED = (
    "/proc/sys/vm/overcommit_memory",
    "/proc/sys/vm/panic_on_oom",
    "/proc/sys/kernel/panic",
    "/proc/sys/kernel/panic_on_oops",
    "/proc/sys/kernel/keys/root_maxkeys",
    "/proc/sys/kernel/keys/root_maxbytes",
    "/proc/sys/net/netfilter/nf_conntrack_max",
    "/sys/module/nf_conntrack/parameters/hashsize",
)


def harmless_devices() -> dict[Path, int]:
    """Read-only, which lets a device be used, but keeps its owner and mode from being changed."""
    devices = [Path("/dev", name) for name in _DEVICES]
    return {device: linux.detached_copy(device, read_only=True) for device in devices if device.exists()}


def mount_dev(devices: dict[Path, int]) -> None:
    linux.mount("tmpfs", "/dev", "tmpfs", options="mode=755")
    for device, tree in devices.items():
        device.parent.mkdir(exist_ok=True)
        device.touch()
        linux.attach(tree, device)
    for name, file_system, options in (
        ("pts", "devpts", "newinstance,ptmxmode=0666"),
        ("shm", "tmpfs", "mode=1777"),
    ):
        Path("/dev", name).mkdir()
        linux.mount(file_system, f"/dev/{name}", file_system, options=options)
    for name, text in _DEVICE_LINKS.items():
        Path("/dev", name).symlink_to(text)


def mount_proc_and_sys(cgroup_hierarchies: list[str]) -> None:
    linux.mount("sysfs", "/sys", "sysfs")  # one that shows this network namespace
    linux.mount("", "/sys", flags=linux.MS_REMOUNT | linux.MS_BIND | linux.MS_RDONLY)
    cgroups.mount_own_view(cgroup_hierarchies)
    linux.mount("proc", "/proc", "proc")
    own_settings = linux.detached_copy("/proc/sys/net")
    for path in (Path("/proc", name) for name in _OF_THE_MACHINE):
        if path.exists():
            linux.attach(linux.detached_copy(path, read_only=True), path)
    linux.attach(own_settings, "/proc/sys/net")
    _shield_machine_settings()


def _shield_machine_settings() -> None:
    stand_ins = Path("/run/machine-settings")
    stand_ins.mkdir()
    for setting in filter(Path.exists, map(Path, _SHIELDED)):
        (stand_ins / setting.name).write_text(setting.read_text())
        linux.bind(stand_ins / setting.name, setting)

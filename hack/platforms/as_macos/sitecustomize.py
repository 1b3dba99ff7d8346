"""Makes Python on Linux lack what it lacks on macOS. With this folder on PYTHONPATH, every process gets it."""

import os
import select
import signal
import socket
import sys
import sysconfig
import urllib.request  # noqa: F401 - on macOS it needs a module that Linux has not

# These look at the platform when they are first used, and must go on seeing Linux.
sysconfig.get_config_vars()
for library in "asyncio", "ctypes.util", "subprocess", "uvloop", "setproctitle", "uuid":
    __import__(library)

LINUX_ONLY = {
    os: "O_PATH eventfd memfd_create pidfd_open pipe2 sched_getaffinity setns splice unshare fdatasync"
    " getxattr listxattr setxattr posix_fadvise",
    select: "epoll",
    signal: "pidfd_send_signal",
    socket: "AF_NETLINK SOCK_CLOEXEC SO_PEERCRED TCP_USER_TIMEOUT TCP_QUICKACK",
}
for module, names in LINUX_ONLY.items():
    for name in names.split():
        if hasattr(module, name):
            delattr(module, name)
socket.TCP_KEEPALIVE = socket.TCP_KEEPIDLE  # type: ignore[attr-defined]
del socket.TCP_KEEPIDLE
sys.platform = "darwin"
sys.modules["trio"] = None  # the browser tests bring it, and it would want a real kqueue


def refuse_kernel_files(event: str, arguments: tuple[object, ...]) -> None:
    if event in ("open", "os.listdir", "os.scandir") and str(arguments[0]).startswith(
        ("/proc", "/sys", "/dev/fd")
    ):
        raise FileNotFoundError(2, "macOS has no such file", arguments[0])


sys.addaudithook(refuse_kernel_files)

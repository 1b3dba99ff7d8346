"""Kernel settings. One that cannot be changed, as in a container, is worth a warning and no more."""

from pathlib import Path

from kubekit.apimachinery.klog import get_logger

log = get_logger(__name__)


def set_kernel_value(path: str, value: int, *, only_raise: bool = False) -> None:
    """`path` is below /proc."""
    setting = Path("/proc", path)
    try:
        current = int(setting.read_text())
        if current < value or (current > value and not only_raise):
            setting.write_text(str(value))
    except OSError as error:
        log.warning("Could not change a kernel setting", path=str(setting), value=value, err=error.strerror)

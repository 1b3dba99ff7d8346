"""Finds a user's plugin class by the name that the configuration gives it."""

import importlib.metadata
import pkgutil
from pathlib import Path

from kubekit.apimachinery.config_files import ConfigError, nearest
from kubekit.component_base.user_files import import_file
from kubeling.scheduler import plugin_api
from kubeling.scheduler.plugins.registry import BUILT_IN

ENTRY_POINT_GROUP = "kubeling.scheduler.plugins"


def load_user_plugin(name: str, folder: Path) -> type[plugin_api.Plugin]:
    """`name` is `file.py:Class` (relative to `folder`), `package.module:Class` or an entry point."""
    source, _, attribute = name.rpartition(":")
    installed = importlib.metadata.entry_points(group=ENTRY_POINT_GROUP) if not source else None
    if installed is not None and name not in installed.names:
        known = sorted([*BUILT_IN, *installed.names])
        raise ConfigError(
            f"unknown plugin {name!r}{nearest(name, known)}; name your own as file.py:Class or"
            f" package.module:Class, or use one of: {', '.join(known)}"
        )
    try:
        if installed is not None:
            found = installed[name].load()
        elif source.endswith(".py"):
            found = getattr(import_file(folder / source), attribute)
        else:
            found = pkgutil.resolve_name(name)
    except Exception as error:
        raise ConfigError(f"cannot load the plugin {name}: {type(error).__name__}: {error}") from None
    if not (isinstance(found, type) and issubclass(found, plugin_api.Plugin)):
        raise ConfigError(f"the plugin {name} must be a subclass of {plugin_api.__name__}.Plugin")
    return found

"""Importing a Python file that a user names in a flag or a config, such as a plugin or a controller."""

import importlib.util
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType


def import_file(path: Path) -> ModuleType:
    """Runs the file, once. Raises whatever the file raises."""
    name = f"user file {path.resolve()}".replace(".", "_")  # so that it cannot shadow a real module
    if name not in sys.modules:
        loader = SourceFileLoader(name, str(path.resolve()))
        spec = importlib.util.spec_from_file_location(name, loader.path, loader=loader)
        assert spec
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            loader.exec_module(sys.modules[name])
        except Exception:
            del sys.modules[name]
            raise
    return sys.modules[name]

"""--controller-file: a user's own controllers, which run beside the built-in ones with the rights they declare."""

import asyncio
import inspect
import re
import traceback
from collections.abc import Sequence
from pathlib import Path

from kubekit.api.rbac_v1 import ClusterRole, ClusterRoleBinding
from kubekit.api.resources import CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES
from kubekit.apimachinery import names
from kubekit.apimachinery.backoff import Backoff
from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.errors import ApiError, Forbidden, Invalid
from kubekit.apimachinery.klog import get_logger
from kubekit.client.rest import Client
from kubekit.component_base.user_files import import_file
from kubekit.controller import Controller, Loop
from kubekit.controller.rules import RECORD_EVENTS, parse_rule
from kubeling.controller.registry import CONTROLLERS, Entry

log = get_logger(__name__)

# A service account in kube-system, which the default roles allow to write ClusterRoles and their bindings.
INSTALLER = "controller-installer"


def load_user_controllers(paths: Sequence[Path]) -> list[Entry]:
    """Raises ConfigError."""
    taken = {name for entry in CONTROLLERS for name in (entry.name, entry.alias)}
    entries = []
    for path in dict.fromkeys(path.resolve() for path in paths):
        try:
            for loop in _loops_in(path):
                entry = _entry_for(loop)
                if entry.name in taken:
                    raise ValueError(
                        f"there is a controller named {entry.name} already: rename {loop.__name__}"
                    )
                taken.add(entry.name)
                entries.append(entry)
        except ValueError as error:
            raise ConfigError(f"--controller-file: {path}: {error}") from None
    return entries


async def grant_rights(installer: Client, entry: Entry) -> None:
    """Writes the controller's role as its file now declares it, and binds its service account to that."""
    name = f"kubeling:controller:{entry.name}"
    rules = [parse_rule(text) for text in (*entry.rules, RECORD_EVENTS)]
    role: ClusterRole = {"metadata": {"name": name}, "rules": rules}
    binding: ClusterRoleBinding = {
        "metadata": {"name": name},
        "roleRef": {"apiGroup": CLUSTER_ROLES.group, "kind": CLUSTER_ROLES.kind, "name": name},
        "subjects": [{"kind": "ServiceAccount", "namespace": "kube-system", "name": entry.account}],
    }
    backoff = Backoff(0.1, 10)
    while True:
        try:
            await installer.apply(CLUSTER_ROLES, role, INSTALLER)
            await installer.apply(CLUSTER_ROLE_BINDINGS, binding, INSTALLER)
            return
        except (Forbidden, Invalid) as error:
            raise ConfigError(f"--controller-file: cannot give {entry.name} its rights: {error}") from None
        except ApiError as error:
            log.error("Could not give a controller its rights", error, controller=entry.name)
            await asyncio.sleep(backoff.next_delay())


def what_failed(error: Exception, path: Path) -> str:
    """The error, after the last line of that file on the way to it."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(path)]
    place = f"line {lines[-1]}: " if lines else ""
    return f"{place}{type(error).__name__}: {error}"


def _loops_in(path: Path) -> list[type[Loop]]:
    """The controllers that the file defines, but for those that are only the base of another."""
    try:
        module = import_file(path)
    except Exception as error:
        raise ValueError(what_failed(error, path)) from None
    defined = [
        value
        for _, value in inspect.getmembers(module, inspect.isclass)
        if issubclass(value, Loop) and value.__module__ == module.__name__
    ]
    if not defined:
        raise ValueError("it defines no subclass of kubekit.controller.Controller")
    return [loop for loop in defined if not any(loop in other.__mro__[1:] for other in defined)]


def _entry_for(loop: type[Loop]) -> Entry:
    """The class `TeamQuotas` goes by the name `team-quotas`."""
    name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|_", "-", loop.__name__).strip("-").lower()
    account = f"custom-{name}"
    if complaint := names.dns_label(account):
        raise ValueError(f"{loop.__name__} cannot have the service account {account!r}: {complaint}")
    try:
        inspect.signature(loop).bind("a context")
    except TypeError:
        raise ValueError(
            f"{loop.__name__} needs an __init__(self, context) that names its resource"
        ) from None
    if issubclass(loop, Controller):
        works = loop.reconcile is not Controller.reconcile and inspect.iscoroutinefunction(loop.reconcile)
        if not works:
            raise ValueError(f"{loop.__name__} needs an `async def reconcile(self, obj)`")
    if isinstance(loop.rules, str) or not all(isinstance(rule, str) for rule in loop.rules):
        raise ValueError(f"{loop.__name__}.rules must be a list of strings")
    for rule in loop.rules:
        parse_rule(rule)
    return Entry(name, name, [loop], account)

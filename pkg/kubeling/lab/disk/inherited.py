"""The step from folder format 1, whose nodes kept their `hostPath` volumes among the machine's own files.

Those volumes must open whole. So the lab notes which paths its objects name, once, and from then on its
nodes see each of them copy-on-write.
"""

import os
import pwd
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kubekit.api import resources
from kubekit.api.resource import Resource
from kubekit.apimachinery.objects import AnyObject, dig
from kubekit.client.rest import Client
from kubeling.lab.disk import contents

_IN_TEMPLATE = ("spec", "template", "spec")
_POD_SPECS: dict[Resource[Any], tuple[str, ...]] = {
    resources.PODS: ("spec",),
    resources.CRON_JOBS: ("spec", "jobTemplate", *_IN_TEMPLATE),
    resources.DAEMON_SETS: _IN_TEMPLATE,
    resources.DEPLOYMENTS: _IN_TEMPLATE,
    resources.JOBS: _IN_TEMPLATE,
    resources.REPLICA_SETS: _IN_TEMPLATE,
    resources.REPLICATION_CONTROLLERS: _IN_TEMPLATE,
    resources.STATEFUL_SETS: _IN_TEMPLATE,
}


async def paths_in_use(client: Client, lab_folder: Path) -> list[Path]:
    sources: list[AnyObject] = [
        each["spec"] for each in (await client.list(resources.PERSISTENT_VOLUMES)).items
    ]
    for resource, place in _POD_SPECS.items():
        for obj in (await client.list(resource)).items:
            sources += dig(obj, *place, "volumes", default=[])
    return sorted({path for path in _paths_of(sources) if is_data(path, lab_folder)})


def is_data(path: Path, lab_folder: Path) -> bool:
    """As against the machine itself, which a pod that mounts `/` or `/etc` only looks at."""
    real = path.resolve()
    wide = [lab_folder, Path("/tmp"), Path("/var/tmp"), Path("/usr/local"), Path("/etc")]
    wide += [Path(user.pw_dir) for user in pwd.getpwall() if user.pw_uid == 0 or user.pw_uid >= 1000]
    if any(folder.is_relative_to(real) for folder in wide) or real == Path("/home"):
        return False
    if real.is_relative_to("/etc") and not real.is_dir():  # a node has its own accounts and names
        return False
    of_the_system = [lab_folder, Path("/boot"), *contents.outermost(contents.system_folders())]
    return real.exists() and not contents.is_nodes_own(real) and not contents.is_within(real, of_the_system)


def _paths_of(sources: list[AnyObject]) -> Iterator[Path]:
    for source in sources:
        if path := dig(source, "hostPath", "path") or dig(source, "local", "path"):
            yield Path(os.path.normpath(Path("/", path)))

"""Work on a node's disk, done by a short-lived pod: a controller can reach a node in no other way."""

import hashlib
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from kubekit.api.core_v1 import Pod
from kubekit.api.resources import PODS
from kubekit.apimachinery import alarms
from kubekit.apimachinery.objects import AnyObject, annotations_of, dig, is_terminating, key_of
from kubekit.component_helpers import hollow
from kubekit.controller import Controller
from kubeling.controller.metadata import delete, uid_of

_NAMESPACE = "kube-system"
_RETRY_SECONDS = 15
# `rm` gives up on a folder that is deeper than a path can name. Then each round lifts whatever lies twelve
# levels down to the top, and removes what was above it.
_EMPTY = """empty() {
  test -d "$1" -a ! -L "$1" || return 0
  cd "$1" || exit
  find . -mindepth 1 -maxdepth 1 -exec rm -rf {} + 2>/dev/null
  while test -n "`ls -A | head -c 1`"; do
    lifted=`mktemp -d ./.XXXXXX` || exit
    find . -mindepth 12 -maxdepth 12 -type d -exec sh -c 'mv "$1" "`mktemp -d $0/XXXXXX`/d"' $lifted {} ';'
    find . -mindepth 1 -maxdepth 1 ! -path $lifted -exec rm -rf {} + || exit
    rmdir $lifted 2>/dev/null
  done
  cd /
}
"""
# Each gets the folder as $1. Any user's pod may write to a new one, but nobody on the node can get at it.
_SCRIPTS = {
    "create": 'chmod 700 /parent && mkdir -p "$1" && chmod 777 "$1"',
    # A mount point cannot be removed, only emptied.
    "delete": _EMPTY + 'empty "$1" && { rm -rf "$1" || mountpoint -q "$1"; }',
    "recycle": _EMPTY + 'empty "$1"',
}


class FolderTask(NamedTuple):
    verb: str  # a key of _SCRIPTS
    node: str
    folder: PurePosixPath


class HelperPods:
    """The helper pods of one controller. A change to one queues the object that it runs for."""

    def __init__(self, controller: Controller[Any], image: str) -> None:
        self._controller = controller
        self._image = image
        # Helper pods in stored clusters carry this key.
        self._mark = f"kubeling.io/errand-for-{controller.resource.kind.lower()}"
        self._pods = controller.follow(
            PODS, self._subject_of, only=lambda pod: pod.get("status", {}).get("phase")
        )
        self._by_subject = self._pods.index(self._subject_of)
        self._retry_at: dict[str, float] = {}

    async def are_done(self, subject: AnyObject, tasks: Iterable[FolderTask]) -> bool:
        """Starts those that have not been started. Call `dismiss` once their result is on record."""
        return all([await self._is_done(subject, task) for task in tasks])

    async def dismiss(self, key: str) -> None:
        self._retry_at.pop(key, None)
        for pod in self._by_subject.get(key):
            if not is_terminating(pod):
                await delete(self._controller.client, PODS, pod)

    def _subject_of(self, pod: Pod) -> list[str]:
        key = annotations_of(pod).get(self._mark)
        return [key] if key and pod["metadata"]["namespace"] == _NAMESPACE else []

    async def _is_done(self, subject: AnyObject, task: FolderTask) -> bool:
        controller = self._controller
        wanted = self._pod_for(subject, task)
        pod = self._pods.objects.get(key_of(wanted))
        now = alarms.elapsed()
        if pod is None:
            if (wait := self._retry_at.get(key_of(subject), now) - now) > 0:
                controller.revisit(subject, wait)
            else:
                await controller.client.create(PODS, wanted)
                message = f"Pod {key_of(wanted)} is to {task.verb} {task.folder} on {task.node}"
                controller.events.normal(subject, "FolderHelper", message)
        elif pod.get("status", {}).get("phase") == "Failed" and not is_terminating(pod):
            why = pod.get("status", {}).get("message", "its pod failed")
            message = f"Could not {task.verb} {task.folder} on {task.node}: {why}"
            controller.events.warning(subject, "FolderHelperFailed", message)
            self._retry_at[key_of(subject)] = now + _RETRY_SECONDS
            await delete(controller.client, PODS, pod)
        return bool((pod or {}).get("status", {}).get("phase") == "Succeeded")

    def _pod_for(self, subject: AnyObject, task: FolderTask) -> Pod:
        # A recycled volume is released many times, and each time needs a task of its own.
        occasion = uid_of(subject), dig(subject, "spec", "claimRef", "uid"), task.node
        name = f"{task.verb}-folder-{hashlib.sha256(repr(occasion).encode()).hexdigest()[:16]}"
        # A hollow node has no folders, and there the task succeeds at once.
        annotations = {self._mark: key_of(subject), hollow.EXIT_CODE: "0"}
        return {
            "metadata": {"namespace": _NAMESPACE, "name": name, "annotations": annotations},
            "spec": {
                "nodeName": task.node,
                "restartPolicy": "OnFailure",
                "tolerations": [{"operator": "Exists"}],
                "hostNetwork": True,  # it needs no address
                "automountServiceAccountToken": False,
                "terminationGracePeriodSeconds": 1,
                "containers": [
                    {
                        "name": task.verb,
                        "image": self._image,
                        "imagePullPolicy": "IfNotPresent",
                        "command": ["sh", "-c", _SCRIPTS[task.verb], "sh"],
                        # `$$` is how a container's arguments spell `$`.
                        "args": [f"/parent/{task.folder.name}".replace("$", "$$")],
                        "volumeMounts": [{"name": "parent", "mountPath": "/parent"}],
                    }
                ],
                "volumes": [
                    {
                        "name": "parent",
                        "hostPath": {"path": str(task.folder.parent), "type": "DirectoryOrCreate"},
                    }
                ],
            },
        }

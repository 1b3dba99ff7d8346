"""What a simulated container is told to do, and by whom.

The first of these that says anything counts: the pod's own annotations, the newest script of a test that selects
it, and the rule that Helm's hooks succeed. A chart waits for its hooks, and a simulated one would run for ever.
"""

import json
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from kubekit.api.core_v1 import ConfigMap, Container, Pod
from kubekit.api.resources import CONFIG_MAPS, JOBS
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import AnyObject, annotations_of, controller_of, key_of, labels_of
from kubekit.apimachinery.selectors import Selector, parse_label_selector
from kubekit.apimachinery.tasks import run_all
from kubekit.client.discovery import METADATA_ONLY
from kubekit.client.informer import Informer
from kubekit.client.rest import Client
from kubekit.component_helpers.hollow import (
    EXIT_AFTER,
    EXIT_CODE,
    FAILING_PROBE,
    POD_SCRIPT,
    POD_SCRIPTS_NAMESPACE,
)

log = get_logger(__name__)

_HELM_HOOK = "helm.sh/hook"
_SUCCEED = {EXIT_CODE: "0"}


class _Script(NamedTuple):
    namespace: str
    labels: Selector
    image: str
    annotations: Mapping[str, str]

    def selects(self, pod: Pod, container: Container) -> bool:
        return (
            self.namespace in ("", pod["metadata"]["namespace"])
            and self.labels.matches(labels_of(pod))
            and (not self.image or _is_image(container.get("image", ""), self.image))
        )


class Directions:
    def __init__(self, client: Client, changed: Callable[[Callable[[Pod], bool]], None]) -> None:
        """`changed` is called with a test for the pods whose directions may have changed."""
        self._changed = changed
        self._scripts: list[_Script] = []  # the newest first
        self._config_maps = Informer(client, CONFIG_MAPS, POD_SCRIPTS_NAMESPACE, labels=f"{POD_SCRIPT}=true")
        self._config_maps.on_change(self._scripts_changed)
        self._jobs = Informer(client, JOBS, accept=METADATA_ONLY)
        self._jobs.on_change(self._job_changed)

    async def run(self) -> None:
        await run_all(self._config_maps.run(), self._jobs.run())

    def for_container(self, pod: Pod, container: Container) -> Mapping[str, str]:
        """As annotations."""
        own = annotations_of(pod)
        if EXIT_CODE in own or EXIT_AFTER in own or FAILING_PROBE in own:
            return own
        for script in self._scripts:
            if script.selects(pod, container):
                return script.annotations
        return _SUCCEED if self._is_hook(pod) else {}

    def for_init_container(self, pod: Pod, container: Container) -> Mapping[str, str]:
        """It succeeds at once, unless a script names its image."""
        for script in self._scripts:
            if script.image and script.selects(pod, container):
                return script.annotations
        return _SUCCEED

    def _is_hook(self, pod: Pod) -> bool:
        if pod["spec"].get("restartPolicy") == "Always":
            return False
        owner = controller_of(pod)
        job = (
            self._jobs.get(pod["metadata"]["namespace"], owner["name"])
            if owner and owner["kind"] == "Job"
            else None
        )
        return _HELM_HOOK in annotations_of(job or pod)

    def _job_changed(self, old: AnyObject | None, new: AnyObject | None) -> None:
        if new and not old and _HELM_HOOK in annotations_of(new):  # its pod may have reached us first
            self._changed(self._is_hook)

    def _scripts_changed(self, *_: object) -> None:
        by_age = sorted(self._config_maps.all(), key=lambda each: -int(each["metadata"]["resourceVersion"]))
        self._scripts = [script for each in by_age if (script := _script_in(each))]
        self._changed(lambda _: True)


def _script_in(config_map: ConfigMap) -> _Script | None:
    try:
        script = json.loads(config_map["data"]["script"])
        annotations = {key: str(value) for key, value in script["annotations"].items()}
        return _Script(
            script["namespace"], parse_label_selector(script["labels"]), str(script["image"]), annotations
        )
    except (LookupError, ValueError, TypeError, AttributeError) as error:
        log.error("This is not a pod script", error, config_map=key_of(config_map))
        return None


def _is_image(image: str, pattern: str) -> bool:
    """The pattern may leave out the registry, and the tag or digest."""
    return any(fnmatchcase(image, start + pattern + end) for start in ("", "*/") for end in ("", ":*", "@*"))

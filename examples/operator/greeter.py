"""An operator that keeps a ConfigMap for each Greeting. Run it with `kopf run greeter.py`."""

from collections.abc import Mapping
from typing import Any

import kopf
import kubernetes


@kopf.on.create("example.com", "greetings")
@kopf.on.update("example.com", "greetings", field="spec")
def write_config_map(spec: Mapping[str, str], name: str, namespace: str, patch: kopf.Patch, **_: Any) -> None:
    text = f"{spec['word']}, {spec['whom']}!"
    config_map = {"metadata": {"name": name}, "data": {"text": text}}
    kopf.adopt(config_map)  # so that the garbage collector deletes it with its Greeting
    api = kubernetes.client.CoreV1Api()
    try:
        api.create_namespaced_config_map(namespace, config_map)
    except kubernetes.client.ApiException as error:
        if error.status != 409:
            raise
        api.patch_namespaced_config_map(name, namespace, config_map)
    patch.status["text"] = text

"""What the map shows: a small summary of each object, and a timeline of who did what."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from kubekit.api.core_v1 import Service
from kubekit.api.discovery_v1 import EndpointSlice
from kubekit.apimachinery import clock
from kubekit.apimachinery.objects import Object, has_condition, is_terminating, key_of, labels_of
from kubeling.inside.reader import component_of, first_seen, last_seen
from kubeling.inside.ui import summaries
from kubeling.inside.why.endpoints import endpoints_of, identity_of, is_serving
from kubeling.inside.why.findings import counted

TIMELINE_LENGTH = 200
_MOST_UNSENT = 100_000


class Viewer:
    """What one page has not been sent yet. Later changes replace earlier ones, so a slow page skips some."""

    def __init__(self, items: dict[str, Object | None], timeline: deque[Object]) -> None:
        self.items = items
        self.timeline = timeline
        self.wake = asyncio.Event()
        self.closed = False

    def take(self) -> Object:
        update = {"items": self.items, "timeline": list(self.timeline)}
        self.items = {}
        self.timeline.clear()
        self.wake.clear()
        return update

    def close(self) -> None:
        self.closed = True
        self.wake.set()


class ViewModel:
    def __init__(self) -> None:
        self._items: dict[str, Object] = {}
        self._timeline: deque[Object] = deque(maxlen=TIMELINE_LENGTH)
        self._viewers: set[Viewer] = set()

    @contextlib.contextmanager
    def viewer(self) -> Iterator[Viewer]:
        viewer = Viewer(dict(self._items), self._timeline.copy())
        self._viewers.add(viewer)
        try:
            yield viewer
        finally:
            self._viewers.discard(viewer)

    def close(self) -> None:
        for viewer in self._viewers:
            viewer.close()

    def has(self, key: str) -> bool:
        return key in self._items

    def put(self, key: str, item: Object | None) -> None:
        if self._items.get(key) == item:
            return
        if item is None:
            del self._items[key]
        else:
            self._items[key] = item
        for viewer in list(self._viewers):
            viewer.items[key] = item
            viewer.wake.set()
            if len(viewer.items) > len(self._items) + _MOST_UNSENT:
                viewer.close()  # it will connect again, and start afresh
                self._viewers.discard(viewer)

    def handler(self, group: str, summary_of: Callable[[Any], Object]) -> Callable[[Any, Any], None]:
        """For an informer, whose objects become the items `GROUP/NAMESPACE/NAME/KIND`."""

        def on_change(old: Any, new: Any) -> None:
            latest = new or old
            self.put(f"{group}/{key_of(latest)}/{latest['kind']}", new and summary_of(new))

        return on_change

    def on_node(self, old: Any, new: Any) -> None:
        self.put(f"node/{key_of(new or old)}", new and summaries.of_node(new))

    def on_pod(self, old: Any, new: Any) -> None:
        item = new and summaries.of_pod(new)
        self.put(f"pod/{key_of(new or old)}", item)
        if not new:
            self._tell(old, "kube-apiserver", "Removed the pod")
        elif old and not is_terminating(new) and has_condition(old, "Ready") != has_condition(new, "Ready"):
            node = self._items.get(f"node/{item['node']}", {})
            if has_condition(new, "Ready"):
                self._tell(new, "kubelet", "Reported the pod ready")
            elif node.get("ready", True):  # or else the node controller did, and has an event for it
                self._tell(new, "kubelet", f"Reported the pod {item['state']}", item["state"] != "Succeeded")

    def on_service(self, old: Service | None, new: Service | None) -> None:
        self.put(f"service/{key_of(new or old or {})}", summaries.of_service(new) if new else None)

    def on_slice(self, old: EndpointSlice | None, new: EndpointSlice | None) -> None:
        latest = new or old or {}
        labels = labels_of(latest)
        service = {
            "kind": "Service",
            "metadata": {**latest["metadata"], "name": labels.get("kubernetes.io/service-name", "")},
        }
        listed = list(endpoints_of([new or {}]))
        endpoints = [
            {
                "address": each["addresses"][0],
                "identity": identity_of(each),
                "ready": is_serving(each),
                "terminating": bool(each.get("conditions", {}).get("terminating")),
                "pod": each.get("targetRef", {}).get("name"),
            }
            for each in listed
        ]
        item = {"service": key_of(service), "endpoints": endpoints, "hasPorts": bool(latest.get("ports"))}
        self.put(f"slice/{key_of(latest)}", item if new else None)
        ready = sum(map(is_serving, listed))
        if old and new and ready != sum(map(is_serving, endpoints_of([old]))):
            writer = labels.get("endpointslice.kubernetes.io/managed-by", "unknown").removesuffix(".k8s.io")
            self._tell(
                service,
                writer,
                f"Listed {counted(ready, 'ready endpoint')} in {new['metadata']['name']}",
                not ready,
            )

    def on_event(self, old: Any, new: Any) -> None:
        if new and (not old or last_seen(old) != last_seen(new)):
            about = {
                "kind": new["involvedObject"].get("kind", ""),
                "metadata": {"name": "", **new["involvedObject"]},
            }
            time = last_seen(new) if new.get("series", new).get("count", 1) > 1 else first_seen(new)
            self._tell(about, component_of(new), new.get("message", ""), new.get("type") == "Warning", time)

    def _tell(self, about: Any, component: str, text: str, warning: bool = False, time: float = 0) -> None:
        entry = summaries.reference(about) | {
            "time": time or clock.now(),
            "component": component,
            "text": text,
            "warning": warning,
        }
        if len(self._timeline) == TIMELINE_LENGTH and entry["time"] < self._timeline[0]["time"]:
            return  # the first list of events is in no order
        self._timeline = deque(
            sorted([*self._timeline, entry], key=lambda each: each["time"]), TIMELINE_LENGTH
        )
        for viewer in self._viewers:
            viewer.timeline.append(entry)
            viewer.wake.set()

"""The cached objects of one resource, their recent history, and who is watching them."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from kubekit.apimachinery import clock
from kubekit.apimachinery.costly import compute
from kubekit.apimachinery.errors import Expired
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.objects import Object
from kubekit.apiserver.storage.entry import Entry, Key
from kubekit.apiserver.storage.filter import Filter
from kubekit.apiserver.storage.watcher import Event, Transition, Watcher

log = get_logger(__name__)

HISTORY_EVENTS = 10_000
HISTORY_BYTES = 16 * 2**20
# Besides those, for the changes that are worth keeping when no watch needs them any more.
KEPT_EVENTS = 1_000
KEPT_BYTES = 8 * 2**20
_NODE_NAME = "spec.nodeName"
# A watcher that pins one of these fields costs nothing for other objects' events.
_INDEXED_FIELDS = ("metadata.name", _NODE_NAME)

FieldsOf = Callable[[Object], Mapping[str, str]]
Listener = Callable[[Entry | None, Entry | None], object]


WorthKeeping = Callable[[Transition], bool]


# A set that keeps its order, so that who is told first does not depend on memory addresses.
_Watchers = dict[Watcher, None]
# Those with the same filter get the same events, so a change is matched once for all of them.
_Audiences = dict[Filter, _Watchers]


class Collection:
    def __init__(self, oldest_version: int, worth_keeping: WorthKeeping | None = None) -> None:
        self._entries: dict[str, dict[str, Entry]] = {}
        self._history: deque[Transition] = deque()
        self._history_bytes = 0
        self._worth_keeping = worth_keeping
        self._kept: deque[Transition] = deque()
        self._kept_bytes = 0
        # A watch can start from this version or any later one.
        self._oldest_version = oldest_version
        self._watchers: dict[str, dict[str, _Audiences]] = {}  # by pinned field, then its value
        self._listeners: list[Listener] = []
        self._fields_of: FieldsOf | None = None
        # Every kubelet lists its own pods, and must not pay for all the others'.
        self._by_node: dict[str, dict[Key, Entry]] = {}
        self._node_of: dict[Key, str] = {}

    def get(self, namespace: str, name: str) -> Entry | None:
        entries = self._entries.get(namespace)
        return entries.get(name) if entries else None

    def select(self, wanted: Filter) -> list[Entry]:
        """In etcd's key order."""
        return self._matching(self._candidates(wanted), wanted)

    async def select_aside(self, wanted: Filter) -> list[Entry]:
        """`select`, for a client's selector on any number of objects. They are those of the moment of the call."""
        return await self.matching_aside(self._candidates(wanted), wanted)

    async def matching_aside(self, entries: list[Entry], wanted: Filter) -> list[Entry]:
        return await compute(wanted.weight_on(entries), self._matching, entries, wanted)

    def _candidates(self, wanted: Filter) -> list[Entry]:
        if node := wanted.fields.exact(_NODE_NAME):
            on_node = self._by_node.get(node, {})
            return [on_node[key] for key in sorted(on_node, key=lambda key: (key.namespace + "/", key.name))]
        namespaces = [wanted.namespace] if wanted.namespace else sorted(self._entries, key=lambda n: n + "/")
        only_name = wanted.fields.exact("metadata.name")
        found: list[Entry] = []
        for namespace in namespaces:
            entries = self._entries.get(namespace, {})
            names = sorted(entries) if only_name is None else entries.keys() & {only_name}
            found += map(entries.__getitem__, names)
        return found

    def _matching(self, entries: list[Entry], wanted: Filter) -> list[Entry]:
        if not wanted.labels and not wanted.fields:
            return entries
        return [entry for entry in entries if self.matches(entry, wanted)]

    def matches(self, entry: Entry, wanted: Filter) -> bool:
        if wanted.namespace and entry.key.namespace != wanted.namespace:
            return False
        if not (wanted.labels.requirements or wanted.fields.requirements):
            return True
        labels, fields = self._attributes(entry)
        return wanted.labels.matches(labels) and wanted.fields.matches(fields)

    def select_by(self, fields_of: FieldsOf) -> None:
        """Sets the selectable fields, beyond name and namespace."""
        self._fields_of = fields_of
        past = (entry for transition in self._history for entry in (transition.old, transition.new) if entry)
        for entry in (*self._all(), *past):
            entry.fields = None
        for entry in self._all():
            self._index_by_node(entry.key, entry)

    def listen(self, listener: Listener) -> None:
        """Calls it with (old, new) for what is there now, and from then on within each change."""
        self._listeners.append(listener)
        for entry in list(self._all()):
            _tell(listener, entry.key, None, entry)

    def watch(self, wanted: Filter, after: int) -> Watcher:
        """Raises Expired. The caller must first send `missed_by` it, and in the end `unwatch`."""
        if after < self._oldest_version:
            raise Expired(f"too old resource version: {after} ({self._oldest_version})")
        watcher = Watcher(wanted, after)
        missed = itertools.takewhile(lambda transition: transition.version > after, reversed(self._history))
        watcher.missed = list(missed)[::-1]
        field, value = _pin_of(wanted)
        audience = self._watchers.setdefault(field, {}).setdefault(value, {}).setdefault(wanted, {})
        audience[watcher] = None
        watcher.audience = audience
        return watcher

    async def missed_by(self, watcher: Watcher) -> list[Event]:
        """What happened between the version that it asked for and its beginning."""
        missed = watcher.missed
        watcher.missed = []

        def events() -> list[Event]:
            return list(filter(None, (self._event_for(transition, watcher.wanted) for transition in missed)))

        involved = [entry for transition in missed for entry in (transition.old, transition.new) if entry]
        return await compute(watcher.wanted.weight_on(involved), events)

    def unwatch(self, watcher: Watcher) -> None:
        field, value = _pin_of(watcher.wanted)
        audiences = self._watchers[field][value]
        del audiences[watcher.wanted][watcher]
        if not audiences[watcher.wanted]:
            del audiences[watcher.wanted]
        if not audiences:
            del self._watchers[field][value]

    def close_watchers(self) -> None:
        for by_value in self._watchers.values():
            for audiences in by_value.values():
                for watcher in itertools.chain.from_iterable(audiences.values()):
                    watcher.close()

    def apply(self, version: int, key: Key, new: Entry | None, deleter: str = "") -> None:
        transition = Transition(version, self._replace(key, new), new, clock.now(), deleter)
        self._history.append(transition)
        self._history_bytes += _size(transition)
        while len(self._history) > HISTORY_EVENTS or self._history_bytes > HISTORY_BYTES:
            self._keep(self._forget_oldest())
        for audiences in self._interested(transition):
            self._deliver(transition, audiences)

    def changes_of(self, key: Key) -> list[Transition]:
        """Those that are still remembered, oldest first. Among the older ones there may be gaps."""
        remembered = itertools.chain(self._kept, self._history)
        return [each for each in remembered if (entry := each.new or each.old) and entry.key == key]

    def name_deleter(self, version: int, user: str) -> None:
        for back, transition in enumerate(reversed(self._history), 1):
            if transition.version <= version:
                if transition.version == version:
                    self._history[-back] = transition._replace(deleter=user)
                return

    def forget_history(self, before: float) -> None:
        while self._history and self._history[0].time < before:
            self._forget_oldest()
        while self._kept and self._kept[0].time < before:
            self._kept_bytes -= _size_of_both(self._kept.popleft())

    def reload(self, version: int, entries: Mapping[Key, Entry]) -> None:
        """Jumps to a state. The events in between are unknown, so every watch ends."""
        self.close_watchers()
        self._history.clear()
        self._history_bytes = 0
        self._kept.clear()
        self._kept_bytes = 0
        self._oldest_version = version
        for gone in [entry.key for entry in self._all() if entry.key not in entries]:
            self._replace(gone, None)
        for key, entry in entries.items():
            known = self.get(key.namespace, key.name)
            if not known or known.version != entry.version:
                self._replace(key, entry)

    def _forget_oldest(self) -> Transition:
        forgotten = self._history.popleft()
        self._history_bytes -= _size(forgotten)
        self._oldest_version = forgotten.version
        return forgotten

    def _keep(self, transition: Transition) -> None:
        if not self._worth_keeping or not self._worth_keeping(transition):
            return
        self._kept.append(transition)
        self._kept_bytes += _size_of_both(transition)
        while len(self._kept) > KEPT_EVENTS or self._kept_bytes > KEPT_BYTES:
            self._kept_bytes -= _size_of_both(self._kept.popleft())

    def _all(self) -> Iterator[Entry]:
        return (entry for entries in self._entries.values() for entry in entries.values())

    def _replace(self, key: Key, new: Entry | None) -> Entry | None:
        entries = self._entries.setdefault(key.namespace, {})
        old = entries.get(key.name)
        if new:
            entries[key.name] = new
        elif old:
            del entries[key.name]
        if not entries:
            del self._entries[key.namespace]
        self._index_by_node(key, new)
        for listener in self._listeners:
            _tell(listener, key, old, new)
        return old

    def _index_by_node(self, key: Key, new: Entry | None) -> None:
        if former := self._node_of.pop(key, None):
            del self._by_node[former][key]
            if not self._by_node[former]:
                del self._by_node[former]
        # A look at the bytes spares decoding an object that has no node.
        if (
            new
            and self._fields_of
            and b'"nodeName"' in new.data
            and (node := self._value_of(new, _NODE_NAME))
        ):
            self._node_of[key] = node
            self._by_node.setdefault(node, {})[key] = new

    def _attributes(self, entry: Entry) -> tuple[Mapping[str, str], Mapping[str, str]]:
        # read once: `select_by` may come between
        labels = entry.labels
        fields = entry.fields
        if labels is None or fields is None:
            obj = entry.decode()
            labels = entry.labels = obj["metadata"].get("labels") or {}
            identity = {"metadata.name": entry.key.name, "metadata.namespace": entry.key.namespace}
            try:
                fields = entry.fields = {**(self._fields_of(obj) if self._fields_of else {}), **identity}
            except Exception as error:  # someone has put an object of another shape into etcd
                log.error("Could not read an object's fields", error, key="/".join(entry.key))
                fields = entry.fields = identity
        return labels, fields

    def _interested(self, transition: Transition) -> list[_Audiences]:
        found = []
        for field, by_value in self._watchers.items():
            if by_value:
                values = [self._value_of(entry, field) for entry in (transition.old, transition.new) if entry]
                found += [by_value[value] for value in dict.fromkeys(values) if value in by_value]
        return found

    def _value_of(self, entry: Entry, field: str) -> str:
        if field == "metadata.namespace":
            return entry.key.namespace
        if field == "metadata.name":
            return entry.key.name
        return self._attributes(entry)[1].get(field, "") if field else ""

    def _deliver(self, transition: Transition, audiences: _Audiences) -> None:
        version = transition.version
        departed: Entry | None = None  # one copy serves them all
        for wanted, watchers in audiences.items():
            event = self._event_for(transition, wanted, departed)
            if event is None:
                continue
            if event[0] == "DELETED":
                departed = event[1]
            for watcher in watchers:
                if version > watcher.after:
                    watcher.push(event)

    def _event_for(
        self, transition: Transition, wanted: Filter, departed: Entry | None = None
    ) -> Event | None:
        """To a watcher with a selector, an object also comes and goes by a change of its labels."""
        version, old, new, _, _ = transition
        was_in = old is not None and self.matches(old, wanted)
        if new and self.matches(new, wanted):
            if was_in and wanted.late_fields.requirements:
                new = replace(new, earlier=old)
            return "MODIFIED" if was_in else "ADDED", new
        if old and was_in:
            return "DELETED", departed or old.at(version)
        return None


def _pin_of(wanted: Filter) -> tuple[str, str]:
    for field in _INDEXED_FIELDS:
        if (value := wanted.fields.exact(field)) is not None:
            return field, value
    return ("metadata.namespace", wanted.namespace) if wanted.namespace else ("", "")


def _size(transition: Transition) -> int:
    entry = transition.new or transition.old
    return len(entry.data) if entry else 0


def _size_of_both(transition: Transition) -> int:
    return sum(len(entry.data) for entry in (transition.old, transition.new) if entry)


def _tell(listener: Listener, key: Key, old: Entry | None, new: Entry | None) -> None:
    """One odd object must not end the cache that all the others are served from."""
    try:
        listener(old, new)
    except Exception as error:
        log.error("A cache listener failed", error, trace=True, key="/".join(key))

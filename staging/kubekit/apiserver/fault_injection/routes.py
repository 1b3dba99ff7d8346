"""The paths under /debug by which a test sets faults, reads journals, and sees or removes all that is stored.

Only administrators may use them, unless a role names these paths.
"""

import contextlib
from typing import TypeVar

import orjson
from fastapi import APIRouter, Response
from pydantic import BaseModel, Field, ValidationError
from starlette.requests import HTTPConnection

from kubekit.apimachinery import clock
from kubekit.apimachinery.errors import BadRequest, NotFound
from kubekit.apimachinery.tasks import gather_all
from kubekit.apiserver.fault_injection.faults import ActiveFault, Fault
from kubekit.apiserver.fault_injection.injector import Injector
from kubekit.apiserver.fault_injection.journal import Journal
from kubekit.apiserver.storage.cache import Cache
from kubekit.apiserver.storage.entry import Entry, Key
from kubekit.apiserver.storage.filter import Filter
from kubekit.apiserver.storage.store import Stale

Body = TypeVar("Body", bound=BaseModel)

_MOST_FAULTS = 1000
_REMOVALS_AT_ONCE = 64


class _JournalOptions(BaseModel):
    user: str
    with_events: bool = False
    only_namespace: str = ""


class _JournalReading(BaseModel):
    user: str
    # How many the reader has already.
    calls: int = Field(0, ge=0)
    events: int = Field(0, ge=0)
    # How long to wait for more, if there are none.
    wait: float = Field(0, ge=0, le=10)


class _Selection(BaseModel):
    """Everything, unless it names a namespace or keys."""

    namespace: str = ""
    keys: list[Key] = []
    with_content: bool = False


def debug_routes(injector: Injector) -> APIRouter:
    router = APIRouter(prefix="/debug")
    router.include_router(_fault_routes(injector), prefix="/faults")
    router.include_router(_journal_routes(injector), prefix="/journals")
    router.include_router(_object_routes(injector.api.cache), prefix="/objects")
    return router


def _fault_routes(injector: Injector) -> APIRouter:
    router = APIRouter()
    faults = injector.faults

    @router.put("/{name}")
    async def begin(name: str, connection: HTTPConnection) -> dict[str, int]:
        fault = await _read(connection, Fault)
        if len(faults) >= _MOST_FAULTS:
            raise BadRequest(f"at most {_MOST_FAULTS} faults can be set at once")
        if name in faults:
            faults[name].ended.set()
        faults[name] = ActiveFault(fault, injector.api.cache.version)
        return {"strikes": 0}

    @router.get("/{name}")
    async def report(name: str) -> dict[str, int]:
        if name not in faults:
            raise NotFound("there is no such fault")
        return {"strikes": faults[name].strikes}

    @router.delete("/{name}")
    async def end(name: str) -> dict[str, int]:
        answer: dict[str, int] = await report(name)
        faults.pop(name).ended.set()
        return answer

    return router


def _journal_routes(injector: Injector) -> APIRouter:
    router = APIRouter()
    journals = injector.journals

    @router.post("/begin")
    async def begin(connection: HTTPConnection) -> dict[str, int]:
        asked = await _read(connection, _JournalOptions)
        new = Journal(injector.api.cache.version, asked.with_events, asked.only_namespace)
        journal = journals.begin(asked.user, new)
        return {"calls": len(journal.calls), "since": journal.since}

    @router.post("/read")
    async def read(connection: HTTPConnection) -> Response:
        asked = await _read(connection, _JournalReading)
        journal = journals.of(asked.user)
        if journal is None:
            raise NotFound("this user has no journal")
        if asked.wait and len(journal.calls) <= asked.calls and len(journal.events) <= asked.events:
            await clock.wait(journal.grown, asked.wait)
        faults = injector.faults.values()
        return _json(
            {
                "since": journal.since,
                "calls": journal.calls[asked.calls :],
                "events": list(journal.events.values())[asked.events :],
                "strikes": sum(active.strikes for active in faults if active.fault.user == asked.user),
            }
        )

    @router.post("/drop")
    async def drop(connection: HTTPConnection) -> dict[str, int]:
        journals.drop((await _read(connection, _JournalOptions)).user)
        return {}

    return router


def _object_routes(cache: Cache) -> APIRouter:
    router = APIRouter()

    @router.post("/list")
    async def list_all(connection: HTTPConnection) -> Response:
        """Objects of every kind in one call, as they are stored."""
        asked = await _read(connection, _Selection)
        rows = []
        for entry in _selected(cache, asked):
            row: dict[str, object] = {"key": list(entry.key), "writer": entry.writer}
            if asked.with_content:
                row["object"] = orjson.Fragment(entry.data)
            rows.append(row)
        return _json(rows)

    @router.post("/remove")
    async def remove(connection: HTTPConnection) -> dict[str, int]:
        """In the order given, past finalizers, grace periods and webhooks, whose operator may be long gone."""
        remaining = iter((await _read(connection, _Selection)).keys)

        async def remove_remaining() -> None:
            for key in remaining:
                if entry := _find(cache, key):
                    with contextlib.suppress(Stale):  # the caller looks again
                        await cache.store.delete(entry)

        await gather_all(remove_remaining() for _ in range(_REMOVALS_AT_ONCE))
        await cache.catch_up()
        return {}

    return router


def _selected(cache: Cache, asked: _Selection) -> list[Entry]:
    entries = [entry for key in asked.keys if (entry := _find(cache, key))]
    if asked.namespace or not asked.keys:
        for name in cache.collection_names():
            entries += cache.collection(name).select(Filter(asked.namespace))
    return entries


def _find(cache: Cache, key: Key) -> Entry | None:
    if key.collection not in cache.collection_names():
        return None
    return cache.collection(key.collection).get(key.namespace, key.name)


async def _read(connection: HTTPConnection, model: type[Body]) -> Body:
    try:
        return model.model_validate_json(await connection.scope["request"].body())
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        raise BadRequest("; ".join(problems)) from None


def _json(value: object) -> Response:
    return Response(orjson.dumps(value), media_type="application/json")

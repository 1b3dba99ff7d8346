"""Sends a case to one server.

The request that is judged is always a dry run. Only the object that an update starts from is really stored, and
it is removed before the next one comes, so that no answer depends on the order of the cases.
"""

import asyncio
from typing import Any

import orjson

from kubekit.apimachinery.objects import Object
from kubekit.apimachinery.patch.merge import merge_patch_between

from .answers import MANAGERS, SELF_WRITTEN, Answer, answer_of
from .cases import Case, edited
from .generating import examples
from .patches import json_patch, replacing_patch, strategic_patch
from .resources import Served, built_in, served_as
from .servers import Reply, Server

_MAKER, _WRITER = MANAGERS
_JSON = "application/json"
_MERGE = "application/merge-patch+json"
_STRATEGIC = "application/strategic-merge-patch+json"
_APPLY = "application/apply-patch+yaml"
_SETTLING_SECONDS = 0.15


class Sender:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._prepared: set[str] = set()
        # The case whose object is stored now, and the answer to its creation.
        self._staged: tuple[Case, Reply] | None = None

    async def answer(self, case: Case) -> Answer:
        served = served_as(case.base, case.definition)
        await self._prepare(served, case.definition)
        if case.needs_stored_object:
            reply = await self._stage(served, case)
            if reply.code < 300:
                reply = await self._change(served, case, reply.body)
        else:
            await self._clear()
            reply = await self._create(served, case)
        return answer_of(*reply, sent=[case.base, case.edits])

    async def _send(self, method: str, url: str, body: Any = None, content_type: str = _JSON) -> Reply:
        # With sorted keys, as kubectl sends them. Upstream compares some free-form values byte by byte.
        text = b"" if body is None else orjson.dumps(body, option=orjson.OPT_SORT_KEYS)
        return await self._server(method, url, content_type, text)

    async def _create(self, served: Served, case: Case) -> Reply:
        obj = edited(case.base, case.edits)
        if case.verb == "create":
            return await self._send("POST", served.url() + _query(case), obj)
        return await self._send(
            "PATCH", served.url(case.base["metadata"]["name"]) + _query(case), obj, _APPLY
        )

    async def _change(self, served: Served, case: Case, stored: Object) -> Reply:
        url = served.url(stored["metadata"]["name"], case.subresource)
        if case.subresource == "scale":
            stored = (await self._send("GET", url)).body
        url += _query(case)
        wanted = edited(stored, case.edits)
        match case.verb:
            case "update":
                return await self._send("PUT", url, wanted)
            case "json":
                patch = list(json_patch(stored, wanted))
                return await self._send("PATCH", url, patch, "application/json-patch+json")
            case "merge":
                return await self._send("PATCH", url, merge_patch_between(stored, wanted), _MERGE)
            case "strategic":
                return await self._send(
                    "PATCH", url, strategic_patch(served.schema, stored, wanted), _STRATEGIC
                )
            case "replace":
                return await self._send("PATCH", url, replacing_patch(stored, wanted, case.edits), _STRATEGIC)
        manifest = case.base
        if case.subresource in ("status", "scale"):
            manifest = {key: stored[key] for key in ("apiVersion", "kind")}
        manifest = edited(manifest, [[["metadata", "name"], stored["metadata"]["name"]], *case.edits])
        return await self._send("PATCH", url, manifest, _APPLY)

    async def _stage(self, served: Served, case: Case) -> Reply:
        """Stores the object that the case starts from, unless the last case has."""
        if self._staged and (self._staged[0].base, self._staged[0].history) == (case.base, case.history):
            return self._staged[1]
        await self._clear()
        reply = await self._send("POST", f"{served.url()}?fieldManager={_MAKER}", case.base)
        if reply.code < 300:
            name = reply.body["metadata"]["name"]
            if served.kind in SELF_WRITTEN:
                reply = await self._settled(served.url(name), reply)
            if case.history:
                url = f"{served.url(name, 'status')}?fieldManager={_MAKER}"
                later = await self._send("PUT", url, edited(reply.body, case.history))
                reply = later if later.code < 300 else reply
        self._staged = (case, reply)
        return reply

    async def _settled(self, url: str, reply: Reply) -> Reply:
        while True:
            await asyncio.sleep(_SETTLING_SECONDS)
            latest = await self._send("GET", url)
            if latest.body == reply.body:
                return latest
            reply = latest

    async def _clear(self) -> None:
        if not self._staged:
            return
        case, reply = self._staged
        self._staged = None
        if reply.code >= 300:
            return
        metadata = reply.body["metadata"]
        url = served_as(case.base, case.definition).url(metadata["name"])
        await self._send("DELETE", url, {"gracePeriodSeconds": 0, "propagationPolicy": "Background"})
        if "finalizers" in metadata:
            await self._send("PATCH", url, {"metadata": {"finalizers": None}}, _MERGE)
        if case.base["kind"] == "Namespace" and (left := await self._send("GET", url)).code < 300:
            await self._send("PUT", f"{url}/finalize", left.body | {"spec": {}})
            await self._send("DELETE", url)
        if case.base["kind"] in SELF_WRITTEN:
            await self._settled(url, reply)

    async def _prepare(self, served: Served, definition: Object | None) -> None:
        """Creates what the cases of a kind rely on. It stays."""
        if not self._prepared:
            for obj in examples()["furniture"]:
                await self._send("POST", served_as(obj).url(), obj)
        if served.url() in self._prepared:
            return
        self._prepared.add(served.url())
        await self._clear()
        if served.namespace:
            await self._send("POST", "/api/v1/namespaces", {"metadata": {"name": served.namespace}})
            accounts = f"/api/v1/namespaces/{served.namespace}/serviceaccounts"
            for name in ("default", "robot") if served.kind == "Pod" else ():
                await self._send("POST", accounts, {"metadata": {"name": name}})
        if definition:
            definitions = built_in()[definition["apiVersion"], definition["kind"]]
            made = await self._send("POST", definitions.url(), definition)
            while made.code < 300 and (await self._send("GET", served.url())).code == 404:
                await asyncio.sleep(_SETTLING_SECONDS)


def _query(case: Case) -> str:
    strictness = "Strict" if case.strict else "Warn"
    force = "&force=true" if case.verb == "force" else ""
    return f"?dryRun=All&fieldManager={_WRITER}&fieldValidation={strictness}{force}"

"""The backend that every program runs on: etcd, over gRPC. Each call has a timeout."""

import contextlib
from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from kubekit.apimachinery.errors import (
    Expired,
    RequestEntityTooLarge,
    ServiceUnavailable,
    StatusError,
    Timeout,
)
from kubekit.apiserver.storage.backend import COMPACTED, TOO_LARGE, Change, Outcome, Range, StorageFull
from kubekit.apiserver.storage.etcd_channel import TIMEOUT, EtcdConfig, open_channel
from kubekit.apiserver.storage.etcd_stubs import etcdrpc
from kubekit.rpc.errors import GrpcError, Status
from kubekit.rpc.offload import Offloader

_DEFRAGMENT_TIMEOUT = 60
_NO_SPACE = 1
_NO_REVISION = -1
_HEADROOM_BYTES = 2**20
_TXN = "/etcdserverpb.KV/Txn"
_EVERY_KEY = b"\0"


class Etcd:
    """A `Backend`."""

    def __init__(self, config: EtcdConfig) -> None:
        """Raises ValueError if a certificate or key is not one."""
        self._channel = open_channel(config)
        self._kv = etcdrpc.KVStub(self._channel)
        self._watch = etcdrpc.WatchStub(self._channel)
        self._maintenance = etcdrpc.MaintenanceStub(self._channel)
        self._config = config
        self._transactions = Offloader(self._channel, partial(open_channel, config), _TXN, TIMEOUT)
        # From a write that was refused for lack of space until one is accepted.
        self._was_full = False

    async def close(self) -> None:
        self._transactions.close()
        self._channel.close()

    async def revision(self) -> int:
        return (await self.range(_EVERY_KEY)).revision

    async def range(self, key: bytes, end: bytes = b"", *, revision: int = 0, limit: int = 0) -> Range:
        request = etcdrpc.RangeRequest(key=key, range_end=end, revision=revision, limit=limit)
        answer = await self._call(self._kv.Range, request)
        return Range(answer.kvs, revision or answer.header.revision, answer.more)

    async def count(self, key: bytes, end: bytes, revision: int) -> int:
        request = etcdrpc.RangeRequest(key=key, range_end=end, revision=revision, count_only=True)
        return int((await self._call(self._kv.Range, request)).count)

    async def swap(
        self, key: bytes, expected_revision: int, value: bytes | None, note: tuple[bytes, bytes] | None = None
    ) -> Outcome:
        request = etcdrpc.TxnRequest()
        request.compare.add(key=key, target=etcdrpc.Compare.MOD, mod_revision=expected_revision)
        if note:
            request.success.add(request_put=etcdrpc.PutRequest(key=note[0], value=note[1]))
        action = request.success.add()
        if value is None:
            action.request_delete_range.key = key
        else:
            action.request_put.key = key
            action.request_put.value = value
        request.failure.add().request_range.key = key
        try:
            encoded = await self._call(self._transactions.call, request.SerializeToString())
        except StorageFull:
            if note:  # a full etcd still takes a bare deletion
                return await self.swap(key, expected_revision, value)
            raise
        answer = etcdrpc.TxnResponse.FromString(encoded)
        self._was_full = self._was_full and value is None
        current = None if answer.succeeded else next(iter(answer.responses[0].response_range.kvs), None)
        return Outcome(answer.succeeded, answer.header.revision, current)

    async def compact(self, revision: int) -> None:
        await self._call(self._kv.Compact, etcdrpc.CompactionRequest(revision=revision))

    async def is_full(self) -> bool:
        return self._was_full and bool(await self._space_alarms())

    async def _space_alarms(self) -> list[Any]:
        """etcd refuses all writes but deletions for as long as it has one."""
        answer = await self._call(self._maintenance.Alarm, etcdrpc.AlarmRequest())
        return [alarm for alarm in answer.alarms if alarm.alarm == _NO_SPACE]

    async def reclaim_space(self) -> None:
        """Drops all history and shrinks each member's file. Lifts the alarms if there is room then."""
        with contextlib.suppress(Expired):
            request = etcdrpc.CompactionRequest(revision=await self.revision(), physical=True)
            await self._call(self._kv.Compact, request)
        for server in self._config.servers:
            channel = open_channel(replace(self._config, servers=[server]), _DEFRAGMENT_TIMEOUT)
            with contextlib.closing(channel), contextlib.suppress(GrpcError):  # that member is down
                await etcdrpc.MaintenanceStub(channel).Defragment(etcdrpc.DefragmentRequest())
        size = (await self._call(self._maintenance.Status, etcdrpc.StatusRequest())).dbSize
        for alarm in await self._space_alarms():
            lift = etcdrpc.AlarmRequest(action="DEACTIVATE", memberID=alarm.memberID, alarm=_NO_SPACE)
            await self._call(self._maintenance.Alarm, lift)
        # etcd does not tell its quota. But it weighs even a write that loses, and so raises the alarm again.
        with contextlib.suppress(ServiceUnavailable):
            await self.swap(_EVERY_KEY, _NO_REVISION, bytes(min(size // 20, _HEADROOM_BYTES)))

    async def watch(self, after: int) -> AsyncGenerator[Sequence[Change]]:
        # From `after` itself: older etcd releases drop a delete at exactly the compaction revision.
        create = etcdrpc.WatchCreateRequest(key=_EVERY_KEY, range_end=_EVERY_KEY, start_revision=after)
        try:
            async with contextlib.aclosing(
                self._watch.Watch(etcdrpc.WatchRequest(create_request=create))
            ) as call:
                async for answer in call:
                    yield [change for change in answer.events if change.kv.mod_revision > after]
                    if answer.compact_revision:
                        raise Expired("etcd has compacted the revision that the watch needs")
                    if answer.canceled:
                        break
        except GrpcError as error:
            raise _translated(error) from None
        raise ServiceUnavailable("etcd ended the watch")

    async def _call(self, method: Any, request: object) -> Any:
        try:
            return await method(request)
        except GrpcError as error:
            if "database space exceeded" in str(error):
                self._was_full = True
                raise StorageFull from None
            raise _translated(error) from None


def _translated(error: GrpcError) -> StatusError:
    detail = str(error)
    if "has been compacted" in detail:
        return Expired(COMPACTED)
    if "request is too large" in detail or "larger than max" in detail:
        return RequestEntityTooLarge(TOO_LARGE)
    if error.code == Status.DEADLINE_EXCEEDED:
        return Timeout(f"etcd did not answer within {TIMEOUT} s", retryAfterSeconds=1)
    return ServiceUnavailable(f"etcd: {detail}", retryAfterSeconds=1)

"""One gRPC connection, as HTTP/2 frames on the event loop.

grpcio hands every call through two threads, and each in a packet of its own. Here the calls of one turn of the
loop leave together, which halves the cost of a write for us and for etcd. It also saves 15 MiB.
This is only what we need: a call sends one message, and nothing is compressed.
"""

import asyncio
import struct
from collections import deque
from collections.abc import Iterable
from urllib.parse import unquote

import hpack

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_DATA, _HEADERS, _RESET, _SETTINGS, _PING, _GO_AWAY, _WINDOW_UPDATE, _CONTINUATION = 0, 1, 3, 4, 6, 7, 8, 9
_END_STREAM = _ACK = 1
_END_HEADERS, _PADDED = 4, 8
_TABLE_SIZE, _MAX_STREAMS, _INITIAL_WINDOW, _FRAME_SIZE = 1, 3, 4, 5
_CANCEL = struct.pack(">I", 8)
_DEFAULT_WINDOW, _DEFAULT_FRAME, _OUR_WINDOW = 65_535, 16_384, 2**30
_LAST_STREAM = 2**31 - 2**20
_FRAME, _MESSAGE = struct.Struct(">IBI"), struct.Struct(">?I")
UNKNOWN, DEADLINE_EXCEEDED, NOT_FOUND, UNIMPLEMENTED, UNAVAILABLE = 2, 4, 5, 12, 14


class GrpcError(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


def encode_headers(headers: Iterable[tuple[str, str]]) -> bytes:
    """Without a table that the two ends share, a block is the same on every connection."""
    return hpack.Encoder().encode([hpack.NeverIndexedHeaderTuple(*pair) for pair in headers], huffman=False)


def _frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return _FRAME.pack(len(payload) << 8 | kind, flags, stream) + payload


class Call:
    def __init__(self, headers: bytes, message: bytes, many_answers: bool, keep_open: bool = False) -> None:
        """With `keep_open` the server is not told that the one message is all."""
        self.headers, self.many_answers, self.keep_open = headers, many_answers, keep_open
        self.unsent = _MESSAGE.pack(False, len(message)) + message
        self.stream = self.window = self.unacknowledged = 0
        self.received, self.answered = bytearray(), False
        self.failure: GrpcError | None = None
        self._waiter: asyncio.Future[None] | None = None

    async def messages(self) -> list[bytes]:
        """All that have come, and at least one. Raises GrpcError once the call has ended without more."""
        while not (found := self._take()):
            if self.failure:
                raise self.failure
            self._waiter = asyncio.get_running_loop().create_future()
            await self._waiter
        return found

    def wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def fail(self, code: int, message: str) -> None:
        self.failure = self.failure or GrpcError(code, message)
        self.wake()

    def _take(self) -> list[bytes]:
        found, start, received = [], 0, self.received
        while start + _MESSAGE.size <= len(received):
            end = start + _MESSAGE.size + _MESSAGE.unpack_from(received, start)[1]
            if end > len(received):
                break
            found.append(bytes(received[start + _MESSAGE.size : end]))
            start = end
        del received[:start]
        return found


class GrpcConnection(asyncio.Protocol):
    def __init__(self) -> None:
        self.greeted, self.lost = asyncio.Event(), asyncio.Event()
        self.frames_heard, self.why_lost = 0, ""
        self._calls: dict[int, Call] = {}
        self._sending: deque[Call] = deque()
        self._output: list[bytes] = []
        self._input = self._header_block = b""
        self._flush_is_due = self._block_ends_stream = False
        self._next_stream, self._unacknowledged, self._window = 1, 0, _DEFAULT_WINDOW
        self._theirs = {_MAX_STREAMS: 2**31, _INITIAL_WINDOW: _DEFAULT_WINDOW, _FRAME_SIZE: _DEFAULT_FRAME}

    def start(self, call: Call) -> None:
        """The caller must `end` it."""
        if self._next_stream > _LAST_STREAM:
            self.abort("the connection has used up its streams")
        if self.lost.is_set():
            call.fail(UNAVAILABLE, self.why_lost)
        self._sending.append(call)
        self._flush_soon()

    def end(self, call: Call) -> None:
        call.unsent = b""
        if self._calls.get(call.stream) is call and (call.many_answers or not call.answered):
            del self._calls[call.stream]
            self._send(_RESET, 0, call.stream, _CANCEL)

    def fileno(self) -> int:
        return int(self._transport.get_extra_info("socket").fileno())

    def ping(self) -> None:
        self._send(_PING, 0, 0, bytes(8))

    def abort(self, why: str) -> None:
        self.why_lost = self.why_lost or why
        self.lost.set()
        self.greeted.set()
        for call in (*self._calls.values(), *self._sending):
            call.fail(UNAVAILABLE, why)
        self._calls.clear()
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport: asyncio.Transport = transport  # type: ignore[assignment]
        self._output.append(_PREFACE)
        self._send(_SETTINGS, 0, 0, struct.pack(">HIHI", _TABLE_SIZE, 0, _INITIAL_WINDOW, _OUR_WINDOW))
        self._send(_WINDOW_UPDATE, 0, 0, struct.pack(">I", _OUR_WINDOW))

    def connection_lost(self, error: Exception | None) -> None:
        self.abort(str(error or "") or "the server closed the connection")

    def data_received(self, data: bytes) -> None:
        data, start = self._input + data, 0
        while start + _FRAME.size <= len(data) and not self.lost.is_set():
            size_and_kind, flags, stream = _FRAME.unpack_from(data, start)
            end = start + _FRAME.size + (size_and_kind >> 8)
            if size_and_kind >> 8 > _DEFAULT_FRAME:
                self.abort("the server does not speak HTTP/2")
            elif end > len(data):
                break
            else:
                self._on_frame(size_and_kind & 0xFF, flags, stream, data[start + _FRAME.size : end])
            start = end
        self._input = data[start:]

    def _on_frame(self, kind: int, flags: int, stream: int, payload: bytes) -> None:
        self.frames_heard += 1
        call = self._calls.get(stream)
        if kind == _DATA:
            self._on_data(
                call, payload[1 : len(payload) - payload[0]] if flags & _PADDED else payload, len(payload)
            )
        elif kind in (_HEADERS, _CONTINUATION):
            self._block_ends_stream = (
                bool(flags & _END_STREAM) if kind == _HEADERS else self._block_ends_stream
            )
            self._header_block = payload if kind == _HEADERS else self._header_block + payload
            if call and flags & _END_HEADERS and self._block_ends_stream:
                self._on_end(call, self._header_block)
        elif kind == _WINDOW_UPDATE:
            if stream == 0:
                self._window += int.from_bytes(payload)
            elif call:
                call.window += int.from_bytes(payload)
            self._flush_soon()
        elif kind == _SETTINGS and not flags & _ACK:
            self._on_settings(dict(struct.iter_unpack(">HI", payload)))
        elif kind == _PING and not flags & _ACK:
            self._send(_PING, _ACK, 0, payload)
        elif kind == _RESET and call:
            self._calls.pop(stream).fail(UNAVAILABLE, "the server reset the call")
            self._flush_soon()  # a waiting call may have its stream
        elif kind == _GO_AWAY:
            self.abort("the server is going away")

    def _on_data(self, call: Call | None, data: bytes, counted: int) -> None:
        self._unacknowledged += counted
        if self._unacknowledged > _OUR_WINDOW // 2:
            self._send(_WINDOW_UPDATE, 0, 0, struct.pack(">I", self._unacknowledged))
            self._unacknowledged = 0
        if call:
            call.received += data
            if not call.answered and len(call.received) >= _MESSAGE.size:
                call.answered = len(call.received) >= _MESSAGE.size + _MESSAGE.unpack_from(call.received)[1]
            call.unacknowledged += counted
            if call.unacknowledged > _OUR_WINDOW // 2:
                self._send(_WINDOW_UPDATE, 0, call.stream, struct.pack(">I", call.unacknowledged))
                call.unacknowledged = 0
            call.wake()

    def _on_end(self, call: Call, block: bytes) -> None:
        del self._calls[call.stream]
        if call.many_answers or not call.answered:  # a call that has its one answer has succeeded
            trailers = {str(name): str(value) for name, value in hpack.Decoder().decode(block)}
            message = unquote(trailers.get("grpc-message", "")) or "the server ended the call"
            call.fail(int(trailers.get("grpc-status", 0)) or UNAVAILABLE, message)
        if self._sending:
            self._flush_soon()

    def _on_settings(self, settings: dict[int, int]) -> None:
        for call in self._calls.values():
            call.window += (
                settings.get(_INITIAL_WINDOW, self._theirs[_INITIAL_WINDOW]) - self._theirs[_INITIAL_WINDOW]
            )
        self._theirs |= settings
        self._send(_SETTINGS, _ACK, 0, b"")
        self.greeted.set()

    def _send(self, kind: int, flags: int, stream: int, payload: bytes) -> None:
        self._output.append(_frame(kind, flags, stream, payload))
        self._flush_soon()

    def _flush_soon(self) -> None:
        if not self._flush_is_due:
            self._flush_is_due = True
            asyncio.get_running_loop().call_soon(self._flush)

    def _flush(self) -> None:
        for _ in range(len(self._sending)):
            call = self._sending.popleft()
            if call.unsent and not call.failure and not self._write_call(call):
                self._sending.append(call)
        if self._output and not self.lost.is_set():
            self._transport.write(b"".join(self._output))
        self._output.clear()
        self._flush_is_due = False

    def _write_call(self, call: Call) -> bool:
        """As much as the server has room for. Returns whether that was all."""
        if not call.stream:
            if len(self._calls) >= self._theirs[_MAX_STREAMS]:
                return False
            call.stream, call.window = self._next_stream, self._theirs[_INITIAL_WINDOW]
            self._calls[call.stream] = call
            self._next_stream += 2
            self._output.append(_frame(_HEADERS, _END_HEADERS, call.stream, call.headers))
        while call.unsent and (size := min(self._window, call.window, self._theirs[_FRAME_SIZE])) > 0:
            piece, call.unsent = call.unsent[:size], call.unsent[size:]
            flags = 0 if call.unsent or call.keep_open else _END_STREAM
            self._output.append(_frame(_DATA, flags, call.stream, piece))
            self._window -= len(piece)
            call.window -= len(piece)
        return not call.unsent

"""The client's end of SPDY/3.1, as far as Kubernetes uses it: named streams, and no flow control."""

import asyncio
import contextlib
import struct
import zlib
from collections.abc import Awaitable, Callable, Mapping

from kubekit.streaming.pipes import SocketPipe

_CONTROL = 0x8003_0000  # the control bit and the version, above a frame's type
_SYN_STREAM = 1
_SYN_REPLY = 2
_RST_STREAM = 3
_PING = 6
_FIN = 1
_LONGEST_DATA = 64 * 1024
_REPLY_SECONDS = 30
Sink = Callable[[bytes], Awaitable[None]]


class Stream:
    def __init__(self, session: "SpdyClient", stream_id: int, sink: Sink | None) -> None:
        self._session = session
        self._id = stream_id
        self.sink = sink
        self.accepted = asyncio.Event()
        self.ended = asyncio.Event()

    async def send(self, data: bytes) -> None:
        for start in range(0, len(data), _LONGEST_DATA):
            await self._session.write_frame(self._id, 0, data[start : start + _LONGEST_DATA])

    async def finish(self) -> None:
        """Ends our direction only."""
        await self._session.write_frame(self._id, _FIN, b"")


class SpdyClient:
    def __init__(self, pipe: SocketPipe) -> None:
        self._pipe = pipe
        self._streams: dict[int, Stream] = {}
        # The protocol's preset dictionary is optional for a sender, and we never need to read headers.
        self._compressor = zlib.compressobj()

    async def open(self, headers: Mapping[str, str], sink: Sink | None = None) -> Stream:
        """`run` must be running. It passes what the stream receives to `sink`."""
        stream_id = 2 * len(self._streams) + 1
        stream = self._streams[stream_id] = Stream(self, stream_id, sink)
        words = [word.encode() for pair in headers.items() for word in pair]
        block = struct.pack(">I", len(headers)) + b"".join(
            struct.pack(">I", len(word)) + word for word in words
        )
        packed = self._compressor.compress(block) + self._compressor.flush(zlib.Z_SYNC_FLUSH)
        await self.write_frame(_CONTROL | _SYN_STREAM, 0, struct.pack(">IIH", stream_id, 0, 0) + packed)
        async with asyncio.timeout(_REPLY_SECONDS):
            await stream.accepted.wait()
        return stream

    async def write_frame(self, first_word: int, flags: int, payload: bytes) -> None:
        await self._pipe.send(struct.pack(">II", first_word, flags << 24 | len(payload)) + payload)

    async def run(self) -> None:
        """Until the server hangs up."""
        with contextlib.suppress(OSError, EOFError):
            while True:
                first_word, second_word = struct.unpack(">II", await self._pipe.reader.readexactly(8))
                payload = await self._pipe.reader.readexactly(second_word & 0xFFFFFF)
                await self._on_frame(first_word, bool(second_word >> 24 & _FIN), payload)

    async def _on_frame(self, first_word: int, final: bool, payload: bytes) -> None:
        frame_type = first_word ^ _CONTROL if first_word >> 31 else None
        if frame_type == _PING:
            await self.write_frame(first_word, 0, payload)
        elif frame_type in (None, _SYN_REPLY, _RST_STREAM):
            stream = self._streams.get(first_word if frame_type is None else int.from_bytes(payload[:4]))
            if stream is None:
                return
            stream.accepted.set()
            if frame_type is None and payload and stream.sink:
                await stream.sink(payload)
            if final or frame_type == _RST_STREAM:
                stream.ended.set()

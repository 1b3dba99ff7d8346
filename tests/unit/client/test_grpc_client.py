"""Our gRPC client, against the reference implementation's server."""

import asyncio
import contextlib
import socket
from unittest.mock import Mock

import grpc
import pytest

from kubekit.grpc_client.channel import GrpcChannel
from kubekit.grpc_client.connection import (
    DEADLINE_EXCEEDED,
    UNAVAILABLE,
    Call,
    GrpcConnection,
    GrpcError,
    encode_headers,
)


@contextlib.asynccontextmanager
async def serving(name=b"", hung_up=None, path=None):
    async def echo(request, context):
        if request == b"refuse":
            await context.abort(grpc.StatusCode.OUT_OF_RANGE, "zu groß: 100%")
        if request == b"hang":
            await asyncio.Future()
        return name + request + dict(context.invocation_metadata())["token"].encode()

    async def count(requests, context):
        context.add_done_callback(lambda _: hung_up and hung_up.set())
        for number in range(int(await anext(requests))):
            yield b"%d" % number
        await asyncio.Future()

    async def time_left(request, context):
        return b"%d" % context.time_remaining()

    async def all_requests(requests, context):
        yield b"".join([request async for request in requests])

    handlers = {
        "TimeLeft": grpc.unary_unary_rpc_method_handler(time_left),
        "AllRequests": grpc.stream_stream_rpc_method_handler(all_requests),
        "Echo": grpc.unary_unary_rpc_method_handler(echo),
        "Count": grpc.stream_stream_rpc_method_handler(count),
    }
    options = [("grpc.max_receive_message_length", -1)]
    server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler("T", handlers)], options=options)
    port = server.add_insecure_port(f"unix://{path}" if path else "127.0.0.1:0")
    await server.start()
    try:
        yield "127.0.0.1", port
    finally:
        await server.stop(0)


@contextlib.contextmanager
def methods(*servers, timeout=60):
    with contextlib.closing(GrpcChannel(servers, None, {"token": "!"}, timeout)) as channel:
        yield channel.unary_unary("/T/Echo", bytes, bytes), channel.stream_stream("/T/Count", bytes, bytes)


async def test_calls_of_every_size_get_their_own_answers_side_by_side():
    requests = [bytes([size % 256]) * size for size in (0, 1, 16_379, 16_380, 65_535, 5_000_000, *range(300))]
    async with serving() as server:
        with methods(server) as (echo, _):
            assert await asyncio.gather(*map(echo, requests)) == [request + b"!" for request in requests]


async def test_a_local_socket_is_named_while_it_is_missing_and_reached_once_it_is_there(tmp_path):
    path = str(tmp_path / "s")
    with methods(path) as (echo, _), pytest.raises(GrpcError, match=f"{path}: .*No such file"):
        await echo(b"a")
    async with serving(path=path):
        with methods(path) as (echo, _):
            assert await echo(b"a") == b"a!"


@pytest.mark.parametrize(("timeout", "told"), [(1000, 1000), (10**6, 10**6), (10**12, 10**8)])
async def test_the_server_is_told_each_calls_own_timeout(timeout, told):
    async with serving() as server:
        with contextlib.closing(GrpcChannel([server], None, {}, 60)) as channel:
            left = await channel.unary_unary("/T/TimeLeft", bytes, int)(b"", timeout)
    assert left == pytest.approx(told, rel=0.1)


async def test_a_stream_of_answers_says_that_its_one_request_is_all():
    async with serving() as server:
        with contextlib.closing(GrpcChannel([server], None, {}, 60)) as channel:
            async with contextlib.aclosing(
                channel.unary_stream("/T/AllRequests", bytes, bytes)(b"a")
            ) as answers:
                assert await anext(answers) == [b"a"]


async def test_a_refusal_and_a_silence_are_errors_that_spare_the_other_calls():
    async with serving() as server:
        with methods(server) as (echo, _):
            refused, answered = await asyncio.gather(echo(b"refuse"), echo(b"a"), return_exceptions=True)
        with methods(server, timeout=0.3) as (echo, _), pytest.raises(GrpcError) as silence:
            await echo(b"hang")
    assert (refused.code, str(refused), answered) == (11, "zu groß: 100%", b"a!")
    assert silence.value.code == DEADLINE_EXCEEDED


async def test_a_stream_is_in_order_and_its_server_hears_when_it_is_dropped():
    hung_up, seen = asyncio.Event(), []
    async with serving(hung_up=hung_up) as server:
        with methods(server) as (_, count):
            async with contextlib.aclosing(count(b"500")) as stream:
                while len(seen) < 500:
                    seen += map(int, await anext(stream))
            await hung_up.wait()
    assert seen == list(range(500))


async def test_the_next_server_takes_over_from_one_that_has_gone():
    async with serving(b"second") as second, contextlib.AsyncExitStack() as first:
        with methods(await first.enter_async_context(serving(b"first")), second) as (echo, count):
            stream = count(b"1")
            assert (await echo(b""), await anext(stream)) == (b"first!", [b"0"])
            await first.aclose()
            with pytest.raises(GrpcError) as lost:
                await anext(stream)
            assert (lost.value.code, await echo(b"")) == (UNAVAILABLE, b"second!")


async def test_what_is_no_grpc_server_is_named():
    def answer_in_http_1(_, writer):
        writer.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(answer_in_http_1, "127.0.0.1") as web:
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            for address in web.sockets[0].getsockname(), closed.getsockname():
                with (
                    methods(address) as (echo, _),
                    pytest.raises(GrpcError, match=f"127.0.0.1:{address[1]}: "),
                ):
                    await echo(b"")


def frame(kind, flags, stream, payload):
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


async def connection_with_two_calls():
    """Its server allows one stream at a time."""
    connection, calls = GrpcConnection(), [Call(b"", b"", False), Call(b"", b"", False)]
    connection.connection_made(Mock())
    connection.data_received(frame(4, 0, 0, b"\0\3\0\0\0\1"))
    for call in calls:
        connection.start(call)
    await asyncio.sleep(0)
    return connection, *calls


async def test_a_call_that_ends_in_the_middle_of_its_answer_fails_with_the_reason():
    connection, call, _ = await connection_with_two_calls()
    trailers = encode_headers([("grpc-status", "13"), ("grpc-message", "broke")])
    connection.data_received(frame(0, 0, 1, b"\0\0\0\0\x09half") + frame(1, 5, 1, trailers))
    assert str(call.failure) == "broke"


async def test_a_reset_frees_its_stream_for_a_waiting_call():
    connection, _, waiting = await connection_with_two_calls()
    assert not waiting.stream
    connection.data_received(frame(3, 0, 1, bytes(4)))
    await asyncio.sleep(0)
    assert waiting.stream == 3

"""The gRPC channel, against the reference implementation's server."""

import asyncio
import contextlib
import socket

import grpc
import pytest

from kubekit.rpc.channel import GrpcChannel
from kubekit.rpc.errors import GrpcError, Status


@contextlib.asynccontextmanager
async def serving(name=b"", hung_up=None, path=None):
    async def echo(request, context):
        if request == b"refuse":
            await context.abort(grpc.StatusCode.OUT_OF_RANGE, "zu groß: 100%")
        if request == b"hang":
            context.add_done_callback(lambda _: hung_up and hung_up.set())
            await asyncio.Future()
        return name + request + dict(context.invocation_metadata())["token"].encode()

    async def count(requests, context):
        context.add_done_callback(lambda _: hung_up and hung_up.set())
        for number in range(int(await anext(requests))):
            yield b"%d" % number
        await asyncio.Future()

    async def all_requests(requests, context):
        yield b"".join([request async for request in requests])

    handlers = {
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


async def test_each_call_has_its_own_timeout_and_the_server_hears_when_that_has_passed():
    hung_up = asyncio.Event()
    async with serving(hung_up=hung_up) as server:
        with methods(server, timeout=10**12) as (echo, _):
            assert await echo(b"a") == b"a!"
            with pytest.raises(GrpcError, match="no answer within 1 s"):
                await echo(b"hang", 1)
            await hung_up.wait()


async def test_a_stream_of_answers_says_that_its_one_request_is_all():
    async with serving() as server:
        with contextlib.closing(GrpcChannel([server], None, {}, 60)) as channel:
            async with contextlib.aclosing(
                channel.unary_stream("/T/AllRequests", bytes, bytes)(b"a")
            ) as answers:
                assert await anext(answers) == b"a"


async def test_a_refusal_and_a_silence_are_errors_that_spare_the_other_calls():
    async with serving() as server:
        with methods(server) as (echo, _):
            refused, answered = await asyncio.gather(echo(b"refuse"), echo(b"a"), return_exceptions=True)
        with methods(server, timeout=0.3) as (echo, _), pytest.raises(GrpcError) as silence:
            await echo(b"hang")
    assert (refused.code, str(refused), answered) == (Status.OUT_OF_RANGE, "zu groß: 100%", b"a!")
    assert silence.value.code == Status.DEADLINE_EXCEEDED


async def test_a_stream_is_in_order_and_its_server_hears_when_it_is_dropped():
    hung_up, seen = asyncio.Event(), []
    async with serving(hung_up=hung_up) as server:
        with methods(server) as (_, count):
            async with contextlib.aclosing(count(b"500")) as stream:
                while len(seen) < 500:
                    seen.append(int(await anext(stream)))
            await hung_up.wait()
    assert seen == list(range(500))


async def test_the_next_server_takes_over_from_one_that_has_gone():
    async with serving(b"second") as second, contextlib.AsyncExitStack() as first:
        with methods(await first.enter_async_context(serving(b"first")), second) as (echo, count):
            stream = count(b"1")
            assert (await echo(b""), await anext(stream)) == (b"first!", b"0")
            await first.aclose()
            with pytest.raises(GrpcError) as lost:
                await anext(stream)
            assert (lost.value.code, await echo(b"")) == (Status.UNAVAILABLE, b"second!")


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


async def test_a_lost_connection_is_not_taken_for_a_cancellation_nor_hides_one():
    async def hanging(echo):
        with pytest.raises(GrpcError):
            await echo(b"hang")
        return asyncio.current_task().cancelling()

    async with serving() as server:
        with methods(server) as (echo, _):
            left, cancelled = (asyncio.create_task(hanging(echo)) for _ in range(2))
            await echo(b"")
            cancelled.cancel()
        await asyncio.wait([left, cancelled])
    assert left.result() == 0 and cancelled.cancelled()

"""A stand-in for systemd-logind: announces a shutdown once its inhibitor is taken, and says when that is let go."""

import asyncio
import os

from dbus_fast import BusType, Message, Variant
from dbus_fast.aio import MessageBus


async def main():
    bus = await MessageBus(bus_type=BusType.SYSTEM, negotiate_unix_fd=True).connect()
    held, handed_out = os.pipe()
    taken = asyncio.Event()

    def answer(message):
        if message.member == "Get":
            return Message.new_method_return(message, "v", [Variant("t", 60_000_000)])
        if message.member == "Inhibit":
            taken.set()
            return Message.new_method_return(message, "h", [0], unix_fds=[handed_out])
        return None

    bus.add_message_handler(answer)
    await bus.request_name("org.freedesktop.login1")
    print("listening", flush=True)
    await taken.wait()
    await bus.send(
        Message.new_signal(
            "/org/freedesktop/login1", "org.freedesktop.login1.Manager", "PrepareForShutdown", "b", [True]
        )
    )
    os.close(handed_out)
    await asyncio.to_thread(os.read, held, 1)
    print("released", flush=True)


asyncio.run(main())

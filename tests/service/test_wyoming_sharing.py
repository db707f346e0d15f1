"""One client, however it behaves, leaves room and time for the others."""

import asyncio
import contextlib
import json
import threading

import pytest
from wyoming.event import async_read_event

from earwitness.guard import Utterance
from earwitness.service.config import Config
from earwitness.service.publisher import Publisher
from earwitness.service.session import Session
from earwitness.service.wyoming import server
from earwitness.service.wyoming.request import Witness
from earwitness.service.wyoming.wire import Address


def line(kind, payload=b"", **data):
    return json.dumps({"type": kind, "data": data, "payload_length": len(payload)}).encode() + b"\n" + payload


def audio(seconds):
    return line("audio-chunk", bytes(round(32_000 * seconds)), rate=16_000, width=2, channels=1)


STOP = line("audio-stop")


def run(guard, scene, stalled_upstream=False, **limits):
    """Play a scene against a service. It gets a function that connects from a loopback address and sends."""

    async def stall(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            await reader.read()

    async def main():
        async with contextlib.AsyncExitStack() as stack:
            other = stack.enter_context(contextlib.closing(await asyncio.start_server(stall, "127.0.0.1", 0)))
            upstream = Address(port=other.sockets[0].getsockname()[1]) if stalled_upstream else None
            witness = Witness(Session(guard), Publisher(Config(), commands=False), upstream, 60)
            stack.callback(witness.close)
            service = server.Service(witness, server.Limits(**limits))
            address = await stack.enter_async_context(service.listening(Address(port=0)))

            async def send(content, source="127.0.0.1"):
                reader, writer = await asyncio.open_connection(
                    address.host, address.port, local_addr=(source, 0)
                )
                stack.callback(lambda: writer.transport.abort())  # a writer that is let go of hangs up
                writer.write(content)
                return reader, writer

            await asyncio.wait_for(scene(send), 30)

    asyncio.run(main())


async def answer(connection):
    return (await async_read_event(connection[0])).type


@pytest.mark.parametrize("hold", [b"", STOP, line("describe"), audio(0.01) + STOP, audio(0.01), b'{"type": '])
def test_connections_that_do_no_work_give_way(guard, hold):
    async def scene(send):
        for _ in range(4):
            await send(hold)
        await asyncio.sleep(0.7)
        assert await answer(await send(audio(0.2) + STOP)) == "transcript"

    run(guard, scene, connections=4)


def test_a_client_that_works_on_every_connection_gives_way_to_another_and_cannot_take_it_back(guard):
    async def scene(send):
        hogs = [await send(audio(20) + line("ping")) for _ in range(4)]
        assert [await answer(hog) for hog in hogs] == ["pong"] * 4
        other = await send(line("ping"), "127.0.0.2")
        assert await answer(other) == "pong"
        assert (await async_read_event(hogs[0][0])).data["code"] == "busy"
        assert await answer(await send(line("ping"))) == "error"
        other[1].write(audio(0.2) + STOP)
        assert await answer(other) == "transcript"

    run(guard, scene, connections=4)


def test_a_client_that_hung_up_gives_way_while_the_upstream_stalls(guard):
    async def scene(send):
        first = await send(audio(10) + line("ping") + STOP)
        await answer(first)
        first[1].close()
        await asyncio.sleep(0.2)
        assert await answer(await send(line("describe"))) == "info"

    run(guard, scene, stalled_upstream=True, connections=1)


def test_a_bare_audio_stop_buys_no_more_time(guard):
    async def scene(send):
        connection = await send(STOP)
        for _ in range(20):
            if await answer(connection) == "error":
                return
            await asyncio.sleep(0.05)
            connection[1].write(STOP)
        pytest.fail("it was never dropped")

    run(guard, scene, request_s=0.3)


@pytest.mark.parametrize(
    ("event", "count"),
    [(line("junk"), 20_000), (audio(0), 9_000), (STOP, 9_000), (line("junk", more=[[]] * 50_000), 40)],
    ids=["unknown", "empty audio", "stops", "large"],
)
def test_a_flood_is_read_slowly_and_others_are_served_meanwhile(guard, monkeypatch, event, count):
    seen, real = [], server.read_event

    async def counted(*arguments):
        seen.append(await real(*arguments))
        return seen[-1]

    async def scene(send):
        await send(event * count)
        await asyncio.sleep(0.2)
        assert await answer(await send(audio(0.2) + STOP)) == "transcript"

    monkeypatch.setattr(server, "read_event", counted)
    run(guard, scene)
    assert len(seen) < count / 5


@pytest.mark.parametrize("source", ["127.0.0.1", "127.0.0.2"])
def test_a_short_request_does_not_queue_behind_many_long_ones(guard, monkeypatch, source):
    fed, feed, opened = [], Utterance.feed, threading.Event()

    def counted(self, samples):
        opened.wait()
        fed.append(len(samples))
        feed(self, samples)

    async def scene(send):
        try:
            for _ in range(16):
                await answer(await send(audio(20) + line("ping") + STOP))
            short = await send(audio(2) + line("ping") + STOP, source)
            await answer(short)
        finally:
            opened.set()
        assert await answer(short) == "transcript"
        assert len(fed) < 16

    monkeypatch.setattr(Utterance, "feed", counted)
    run(guard, scene)

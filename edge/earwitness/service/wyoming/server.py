"""A Wyoming speech-to-text service that releases only what the guard accepts.

A rejection is an empty transcript. Any fault is an `error` event and a closed connection.
"""

import asyncio
import contextlib
import json
import logging
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, async_write_event
from wyoming.info import AsrModel, AsrProgram, Attribution, Describe, Info
from wyoming.ping import Ping, Pong

from earwitness.errors import BundleError, EarwitnessError
from earwitness.service.wyoming.fairness import Allowance
from earwitness.service.wyoming.recording import Recording
from earwitness.service.wyoming.request import Request, Witness
from earwitness.service.wyoming.upstream import PREFERENCES, UpstreamError, preferences
from earwitness.service.wyoming.wire import Address, ProtocolError, cause_of, read_event

_LINGER_S = 1.0
_OUR_FAULT = "the guard failed; see the log"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Limits:
    """What a client may use up. `wire` limits event size, and `recording` the audio."""

    connections: int = 32
    idle_s: float = 15.0  # to send an event, or to take one
    request_s: float = 120.0  # from connecting, or from the end of the last request, to `audio-stop`


def _info(proxy: bool, preferred: dict[str, Any]) -> Event:
    about: dict[str, Any] = {
        "name": "earwitness",
        "attribution": Attribution("Earwitness", ""),
        "installed": True,
        "description": "Another recogniser, guarded by Earwitness" if proxy else "Guarded speech-to-text",
        "version": None,
    }
    program = AsrProgram(**about, models=[AsrModel(**about, languages=["en"])], **preferred)
    return Info(asr=[program]).event()


class _Connection:
    """One client, which may make one request after another."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, limits: Limits) -> None:
        self._reader, self._writer, self._limits = reader, writer, limits
        self._loop = asyncio.get_running_loop()
        self._due = self._loop.time() + limits.request_s
        self._request: Request | None = None
        self._allowance = Allowance()
        self.client = (writer.get_extra_info("peername") or ["local client"])[0]

    @property
    def working(self) -> bool:
        """Whether it is in a request that is getting somewhere, for a client that is still there."""
        gone = self._reader.at_eof() or self._writer.is_closing()
        return not (gone or self._request is None or self._request.dawdling)

    async def _read(self) -> Event | None:
        await self._allowance.wait()
        if self._loop.time() >= self._due:  # events in the buffer would be read before any timer fires
            self._time_out()
        # A bare timer, since `wait_for` would cost a task for every 10 ms of audio.
        timer = self._loop.call_at(min(self._loop.time() + self._limits.idle_s, self._due), self._time_out)
        try:
            return await read_event(self._reader, self._allowance)
        finally:
            timer.cancel()

    def _time_out(self) -> None:
        if self._loop.time() < self._due:
            problem = f"idle for longer than the limit of {self._limits.idle_s:g} s"
        else:
            problem = f"no whole request within the limit of {self._limits.request_s:g} s"
        self._reader.set_exception(ProtocolError(problem))

    async def _write(self, event: Event) -> None:
        try:
            await asyncio.wait_for(async_write_event(event, self._writer), self._limits.idle_s)
        except asyncio.TimeoutError:
            raise ConnectionAbortedError("the client has stopped reading") from None

    async def converse(self, witness: Witness, info: Callable[[], Awaitable[Event]]) -> None:
        """Answer events until the client closes. Unknown events are dropped, as the protocol asks."""
        options: dict[str, Any] = {}
        try:
            while event := await self._read():
                if AudioChunk.is_type(event.type):
                    self._request = self._request or Request(witness, options, Recording(event), self.client)
                    before_s = self._request.recording.seconds
                    self._request.recording.add(event)
                    self._allowance.earn(self._request.recording.seconds - before_s)
                elif AudioStop.is_type(event.type):
                    text = await self._request.answer() if self._request else ""
                    await self._write(Transcript(text).event())
                    if self._request and self._request.recording.seconds:
                        self._due = self._loop.time() + self._limits.request_s
                    await self._end_request()
                    options = {}
                elif self._request and (AudioStart.is_type(event.type) or Transcribe.is_type(event.type)):
                    raise ProtocolError(f"{event.type} came in the middle of an utterance")
                elif AudioStart.is_type(event.type):
                    self._request = Request(witness, options, Recording(event), self.client)
                elif Transcribe.is_type(event.type):
                    options = event.data
                elif Describe.is_type(event.type):
                    await self._write(await info())
                elif Ping.is_type(event.type):
                    await self._write(Pong(Ping.from_event(event).text).event())
        finally:
            await self._end_request()

    async def _end_request(self) -> None:
        if self._request:
            await self._request.close()
        self._request = None

    async def fail(self, text: str, code: str) -> None:
        """Say what went wrong, and stop talking."""
        with contextlib.suppress(OSError, ProtocolError, asyncio.TimeoutError):
            await self._write(Error(text, code).event())
            self._writer.write_eof()
            # Closing with unread input would reset the connection, and the client might never see the error.
            await asyncio.wait_for(self._discard_input(), _LINGER_S)

    def evict(self, text: str) -> None:
        """Say that its place is needed, without waiting for it to listen."""
        self._writer.write(json.dumps(Error(text, "busy").event().to_dict()).encode() + b"\n")

    async def _discard_input(self) -> None:
        while await self._reader.read(1 << 16):
            pass


class Service:
    """Serves any number of satellites at once, up to the limit on connections."""

    def __init__(self, witness: Witness, limits: Limits | None = None) -> None:
        self._witness = witness
        self._limits = limits or Limits()
        # A proxy's are its upstream's, and until that has answered, the protocol's defaults.
        self._preferred: dict[str, bool] = {} if witness.upstream else dict.fromkeys(PREFERENCES, False)
        self._served: dict[asyncio.Task[None], _Connection] = {}  # oldest first
        self._leaving: dict[asyncio.Task[None], _Connection] = {}
        self.broken: BundleError | None = None  # a fault in a model, which only a fresh start can mend

    @contextlib.asynccontextmanager
    async def listening(self, address: Address) -> AsyncIterator[Address]:
        """Serve for the length of the block, which gets the address with the port that was really bound."""
        try:
            server = await address.listen(self._accept)
        except OSError as error:
            raise EarwitnessError(f"can't listen on {address}: {cause_of(error)}") from error
        try:
            yield address if address.path else replace(address, port=server.sockets[0].getsockname()[1])
        finally:
            server.close()
            tasks = self._served | self._leaving
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            if address.path:
                address.path.unlink(missing_ok=True)

    async def _info(self) -> Event:
        upstream = self._witness.upstream
        if upstream and (theirs := await preferences(upstream)) is not None:
            self._preferred = theirs
        return _info(upstream is not None, self._preferred)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection, most = _Connection(reader, writer, self._limits), self._limits.connections
        busy = f"at the limit of {most} connections"
        if len(self._served) >= most and (evicted := self._least_deserving(connection.client)):
            self._leaving[evicted] = self._served.pop(evicted)
            log.warning("%s: dropped for %s, %s", self._leaving[evicted].client, connection.client, busy)
            self._leaving[evicted].evict(busy)
            evicted.cancel()
        if len(self._served) < most:
            tasks, work = self._served, self._serve(connection)
        elif len(self._leaving) < most:
            log.warning("%s: refused, %s", connection.client, busy)
            tasks, work = self._leaving, connection.fail(busy, "busy")
        else:
            writer.transport.abort()
            return
        task = asyncio.create_task(work)
        tasks[task] = connection
        task.add_done_callback(lambda _: self._served.pop(task, None) or self._leaving.pop(task))
        task.add_done_callback(lambda _: writer.transport.abort())

    def _least_deserving(self, newcomer: str) -> asyncio.Task[None] | None:
        """The oldest connection that isn't working, or that of a client with more than its share."""
        held = Counter(connection.client for connection in self._served.values())
        claims = {
            task: (-held[each.client], each.working)
            for task, each in self._served.items()
            if held[each.client] >= held[newcomer] + (2 if each.working else 0)
        }
        return min(claims, key=claims.__getitem__, default=None)

    async def _serve(self, connection: _Connection) -> None:
        try:
            await connection.converse(self._witness, self._info)
        except UpstreamError as error:
            # The details stay in the log, as they may hold the upstream's own words.
            log.error("%s: %s", connection.client, error)
            await connection.fail("the upstream recogniser gave no transcript; see the log", "upstream")
        except BundleError as error:
            await connection.fail(_OUR_FAULT, "internal")
            self.broken = error
        except EarwitnessError as error:
            log.warning("%s: %s", connection.client, error)
            await connection.fail(str(error), "bad-request")
        except OSError as error:
            log.info("%s: connection lost: %s", connection.client, cause_of(error))
        except Exception:
            log.exception("%s: the request failed", connection.client)
            await connection.fail(_OUR_FAULT, "internal")

"""Sharing the event loop and the guard's thread, so that no client's appetite holds up another."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from typing import NamedTuple

_EVENTS_AT_ONCE = 100
_EVENTS_PER_S = 20
_EVENTS_PER_AUDIO_S = 250  # clients send 10 ms at a time, or more
_JSON_BYTES_PER_EVENT = 4 << 10
_PAYLOAD_BYTES_PER_EVENT = 256 << 10


class Allowance:
    """How fast one connection's events are read. Audio earns more than it costs, so only floods ever wait."""

    def __init__(self) -> None:
        self._events: float = _EVENTS_AT_ONCE
        self._counted_at = time.monotonic()

    def spend(self, json_bytes: int, payload_bytes: int) -> None:
        """Count an event. A large one counts as several."""
        self._events -= 1 + json_bytes / _JSON_BYTES_PER_EVENT + payload_bytes / _PAYLOAD_BYTES_PER_EVENT

    def earn(self, audio_s: float) -> None:
        """Count audio that was taken."""
        self._events += audio_s * _EVENTS_PER_AUDIO_S

    async def wait(self) -> None:
        """Until the next event may be read. It always lets others run, as reading a buffer doesn't."""
        now = time.monotonic()
        self._events = min(_EVENTS_AT_ONCE, self._events + (now - self._counted_at) * _EVENTS_PER_S)
        self._counted_at = now
        await asyncio.sleep(max(0.0, -self._events / _EVENTS_PER_S))


class _Waiter(NamedTuple):
    client: str
    audio_s: float
    called: asyncio.Event


class Turns:
    """One job at a time. Clients take turns, and of one client's requests the shortest goes first."""

    def __init__(self) -> None:
        self._waiting: list[_Waiter] = []
        self._served: _Waiter | None = None

    @contextlib.asynccontextmanager
    async def turn(self, client: str, audio_s: float) -> AsyncIterator[None]:
        """Wait for a turn, which lasts for the block."""
        me = _Waiter(client, audio_s, asyncio.Event())
        self._waiting.append(me)
        try:
            if self._served is None:
                self._call_next()
            await me.called.wait()
            yield
        finally:
            self._waiting.remove(me)
            if self._served is me:
                self._waiting.sort(key=lambda waiter: waiter.client == client)
                self._call_next()

    def _call_next(self) -> None:
        first = [waiter for waiter in self._waiting if waiter.client == self._waiting[0].client]
        self._served = min(first, key=lambda waiter: waiter.audio_s, default=None)
        if self._served:
            self._served.called.set()

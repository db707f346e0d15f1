"""Wyoming addresses, and reading events within limits. The library's own reader has none."""

import asyncio
import errno
import json
import os
import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from wyoming.event import Event

from earwitness.errors import EarwitnessError
from earwitness.service.wyoming.fairness import Allowance

DEFAULT_PORT = 10300
MAX_JSON_BYTES = 256 << 10  # of an event's header line, and of its data
MAX_PAYLOAD_BYTES = 2 << 20  # a minute of 16 kHz audio fits in one event

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class ProtocolError(EarwitnessError):
    """A peer that broke the protocol or a limit."""


@dataclass(frozen=True)
class Address:
    """A TCP host and port, or else the path of a Unix socket."""

    host: str = "127.0.0.1"
    port: int = DEFAULT_PORT
    path: Path | None = None

    @classmethod
    def parse(cls, uri: str) -> "Address":
        """From `tcp://HOST:PORT` or `unix://PATH`. A missing host means loopback, never every interface."""
        problem = EarwitnessError(f"{uri!r} is not an address like tcp://127.0.0.1:10300 or unix:///a/socket")
        if uri.startswith("unix://") and (path := uri.removeprefix("unix://")):
            return cls(path=Path(path))
        try:
            parts = urlsplit(uri)
            port = DEFAULT_PORT if parts.port is None else parts.port
            (parts.hostname or "").encode("idna")
        except ValueError as error:
            raise problem from error
        if parts.scheme != "tcp" or not parts.netloc or parts.path.strip("/") or parts.query:
            raise problem
        return cls(parts.hostname or cls.host, port)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"unix://{self.path}" if self.path else f"tcp://{host}:{self.port}"

    @property
    def is_local(self) -> bool:
        """Whether only this machine can reach it."""
        return bool(self.path) or self.host in ("localhost", "::1") or self.host.startswith("127.")

    def may_reach(self, bound: "Address") -> bool:
        """Whether connecting here plainly leads to a service that listens on `bound`."""
        if self.path or bound.path:
            return self.path == bound.path
        same_host = self.host == bound.host or {self.host, bound.host} <= {
            "localhost",
            "127.0.0.1",
            "0.0.0.0",
        }
        return same_host and self.port == bound.port

    async def connect(self) -> Streams:
        """Open a connection whose lines are limited."""
        if self.path:
            return await asyncio.open_unix_connection(self.path, limit=MAX_JSON_BYTES)
        return await asyncio.open_connection(self.host, self.port, limit=MAX_JSON_BYTES)

    async def listen(
        self, handle: Callable[[asyncio.StreamReader, asyncio.StreamWriter], None]
    ) -> asyncio.Server:
        """Accept connections whose lines are limited."""
        if self.path:
            # asyncio replaces any socket that it finds at the path, even one that a service is answering on.
            with socket.socket(socket.AF_UNIX) as probe:
                probe.setblocking(False)
                if probe.connect_ex(str(self.path)) == 0:
                    raise OSError(errno.EADDRINUSE, "")
            return await asyncio.start_unix_server(handle, self.path, limit=MAX_JSON_BYTES)
        return await asyncio.start_server(handle, self.host, self.port, limit=MAX_JSON_BYTES)


def cause_of(error: OSError) -> str:
    """Why a socket failed, in the system's words, which asyncio replaces with its own."""
    return os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror or str(error)


def _json_object(content: bytes) -> dict[str, Any]:
    try:
        parsed = json.loads(content.decode())
        if b"\\ud" in content.lower():  # half a surrogate pair parses, but could never be sent on
            json.dumps(parsed, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise ProtocolError("an event is not valid JSON") from error
    if not isinstance(parsed, dict):
        raise ProtocolError("an event is not a JSON object")
    return parsed


def _length(header: dict[str, Any], name: str, limit: int) -> int:
    length = header.get(name) or 0
    if not isinstance(length, int) or not 0 <= length <= limit:
        raise ProtocolError(f"an event's {name} must be a whole number of bytes, up to the limit of {limit}")
    return length


async def read_event(reader: asyncio.StreamReader, allowance: Allowance | None = None) -> Event | None:
    """The next event, or None if the peer has closed. Lengths are checked before any of the body is read."""
    try:
        line = await reader.readline()
    except ValueError as error:
        raise ProtocolError(
            f"an event's header is longer than the limit of {MAX_JSON_BYTES} bytes"
        ) from error
    if not line:
        return None
    header = _json_object(line)
    kind, data = header.get("type"), header.get("data") or {}
    if not isinstance(kind, str) or not isinstance(data, dict):
        raise ProtocolError("an event needs a type that is text, and data that is an object")
    data_length = _length(header, "data_length", MAX_JSON_BYTES)
    payload_length = _length(header, "payload_length", MAX_PAYLOAD_BYTES)
    if allowance:
        allowance.spend(len(line) + data_length, payload_length)
    try:
        if data_length:
            data |= _json_object(await reader.readexactly(data_length))
        return Event(kind, data, await reader.readexactly(payload_length))
    except asyncio.IncompleteReadError as error:
        raise ProtocolError("the connection closed in the middle of an event") from error


def is_english(language: object) -> bool:
    """Whether an event's `language` is English in any region, or is left open."""
    name = str(language or "en").lower().replace("_", "-").partition("-")[0]
    return name in ("en", "eng", "english", "auto")

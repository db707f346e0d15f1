"""Questions to Home Assistant's websocket API. The token goes to the given address, and into no message."""

import itertools
import json
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import SplitResult, urlsplit

from websockets.exceptions import WebSocketException
from websockets.sync.client import ClientConnection, connect

from earwitness.errors import EarwitnessError

_ANSWER_S = 30.0
_MAX_MESSAGE_BYTES = 100_000_000
_SCHEMES = {"http": "ws", "ws": "ws", "https": "wss", "wss": "wss"}

Ask = Callable[..., Any]


class HomeAssistantError(EarwitnessError):
    """A Home Assistant that can't be reached, or won't answer."""


def _endpoint(url: str) -> tuple[SplitResult, int]:
    # What was typed is not repeated, as it may be the token.
    problem = HomeAssistantError(
        "the address must be like http://homeassistant.local:8123, with no user, password or query"
    )
    try:
        parts = urlsplit(url.strip())
        port = parts.port
        (parts.hostname or "").encode("idna")
    except ValueError:
        raise problem from None
    if parts.scheme not in _SCHEMES or not parts.hostname or "@" in parts.netloc or parts.query:
        raise problem
    scheme = _SCHEMES[parts.scheme]
    path = parts.path.rstrip("/").removesuffix("/api/websocket").removesuffix("/api") + "/api/websocket"
    return SplitResult(scheme, parts.netloc, path, "", ""), port or (443 if scheme == "wss" else 80)


def _receive(connection: ClientConnection) -> Any:
    return json.loads(connection.recv(_ANSWER_S))


def _log_in(connection: ClientConnection, token: str) -> None:
    if _receive(connection)["type"] != "auth_required":
        raise ValueError("it did not ask for a token")
    connection.send(json.dumps({"type": "auth", "access_token": token}))
    if _receive(connection)["type"] != "auth_ok":
        raise HomeAssistantError(
            "it refuses the token; make a long-lived one in your profile, under Security"
        )


@contextmanager
def asking(url: str, token: str) -> Iterator[Ask]:
    """Log in. The block gets a function from a command's type and fields to its result."""
    endpoint, port = _endpoint(url)
    numbers = itertools.count(1)

    def ask(kind: str, **fields: object) -> Any:
        connection.send(json.dumps({"id": next(numbers), "type": kind, **fields}))
        if (reply := _receive(connection))["success"]:
            return reply["result"]
        if reply["error"]["code"] == "unauthorized":
            raise HomeAssistantError("the token must be an administrator's")
        raise HomeAssistantError(f"it can't answer {kind}: {reply['error']['message']}")

    try:
        # On a socket of our own, the library uses no proxy and follows no redirect to another host.
        with (
            socket.create_connection((endpoint.hostname, port), _ANSWER_S) as channel,
            connect(endpoint.geturl(), sock=channel, max_size=_MAX_MESSAGE_BYTES) as connection,
        ):
            _log_in(connection, token)
            yield ask
        return
    except HomeAssistantError as error:
        problem = str(error)
    except OSError as error:
        problem = f"it can't be reached ({error.strerror or error})"
    except (WebSocketException, ValueError, LookupError, TypeError, AttributeError) as error:
        problem = (
            f"it doesn't answer as Home Assistant does ({error}); check http or https, the port and path"
        )
    raise HomeAssistantError(f"Home Assistant at {endpoint.netloc}: {problem.replace(token, '...'):.300}")

"""Knowing when the device itself is talking, so that it doesn't obey its own voice.

Its owner's software says so by holding a lock on a file, which a crash lets go of, or over MQTT.
"""

import fcntl
import logging
import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from earwitness.service.config import Config
from earwitness.service.settings import ConfigError

if TYPE_CHECKING:
    from paho.mqtt.client import MQTTMessage

LONGEST_TALK_S = 120.0  # after "on", so that a lost "off" doesn't leave the device deaf
_ECHO_S = 0.2  # a player ends before its sound has left the room

log = logging.getLogger(__name__)


def _is_locked(path: Path) -> bool:
    """The file is opened anew each time, as its users may delete it and make another."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except FileNotFoundError as error:
        if path.parent.is_dir():
            return False
        raise ConfigError(f"loudspeaker.lock_file: there is no folder {path.parent}") from error
    except OSError as error:
        raise ConfigError(f"loudspeaker.lock_file: {path}: {error.strerror}") from error
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


class Loudspeaker:
    """All times are by time.monotonic."""

    def __init__(self, config: Config) -> None:
        self._settings, self._mqtt = config.loudspeaker, config.mqtt
        self._locked_at = self._on_until = -math.inf
        self.talked_since(0)  # so that a bad path is reported at the start

    def talked_since(self, moment: float) -> bool:
        """Whether its sound was in the room at any time from then until now."""
        if self._settings.lock_file and _is_locked(self._settings.lock_file):
            self._locked_at = time.monotonic()
        return max(self._locked_at, self._on_until) + _ECHO_S > moment

    @contextmanager
    def followed(self) -> Iterator[None]:
        """Follow the topic, if there is one, for the length of the block."""
        if not (self._mqtt and (topic := self._settings.topic)):
            yield
            return
        from earwitness.service.outputs import broker

        client = broker.new_client(self._mqtt)
        client.reconnect_delay_set(1, 2)

        @client.connect_callback()
        def subscribe(*_: object) -> None:
            client.subscribe(topic)

        client.on_subscribe = lambda _client, _data, _number, reasons, _more: log.log(
            logging.WARNING if reasons[0].is_failure else logging.INFO,
            "loudspeaker: subscribing to %s: %s",
            topic,
            reasons[0],
        )
        client.on_message = lambda _client, _data, message: self._take(message)
        client.connect_async(self._mqtt.host, broker.port_of(self._mqtt), clean_start=True)
        client.loop_start()
        try:
            yield
        finally:
            client.disconnect()

    def _take(self, message: "MQTTMessage") -> None:
        word, now = message.payload.strip().lower(), time.monotonic()
        if word == b"off":
            self._on_until = min(self._on_until, now)
            return
        if word != b"on":
            log.warning('loudspeaker: %s takes "on" or "off"; %.40r counts as "on"', message.topic, word)
        self._on_until = now + LONGEST_TALK_S

"""Commands and alerts over MQTT 5: delivered now or never.

Messages go at QoS 0, unretained, so nothing is stored for later. That leaves TCP, which would hand a command
to a frozen broker whenever it thaws. So the broker must first answer a probe, and the kernel may not retry
for long.
"""

import logging
import math
import os
import socket
import ssl
import sys
import threading
from typing import Any

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from earwitness.service.config import MqttSettings
from earwitness.service.outcome import Outcome
from earwitness.service.outputs.courier import MAX_DELAY_S, Message, Output, OutputError

_ANSWER_S = 1.0
_KEEPALIVE_S = 15
_RECONNECT_AT_MOST_S = 4

log = logging.getLogger(__name__)


def _credentials(settings: MqttSettings) -> tuple[str | None, str | None]:
    username = settings.username or os.environ.get("EARWITNESS_MQTT_USERNAME")
    password = os.environ.get("EARWITNESS_MQTT_PASSWORD")
    if settings.password_file:
        try:
            password = settings.password_file.read_text("utf-8-sig").rstrip("\r\n")
        except (OSError, UnicodeDecodeError) as error:
            why = error.strerror if isinstance(error, OSError) else "not UTF-8 text"
            raise OutputError(f"mqtt.password_file: {settings.password_file}: {why}") from error
    if password and not username:
        raise OutputError("there is an MQTT password but no user; set mqtt.username")
    return username, password


def _tls(settings: MqttSettings) -> ssl.SSLContext:
    reading = f"mqtt.ca_file: {settings.ca_file}"
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.cert_file:
            reading = f"mqtt.cert_file and mqtt.key_file: {settings.cert_file}"
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    except OSError as error:
        raise OutputError(f"{reading}: {error.strerror}") from error
    return context


class Mqtt(Output):
    """Blocked attacks go to one topic, and accepted commands, if it takes `commands`, to another."""

    name = "mqtt"

    def __init__(self, settings: MqttSettings, commands: bool = True) -> None:
        self._settings, self._commands = settings, commands
        self._port = settings.port or (8883 if settings.tls else 1883)
        self._trouble: str | None = "has not answered yet"
        self._tried = threading.Event()
        self._answered = threading.Condition()
        self._last_answer: int | None = None
        self._client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
        self._client.username_pw_set(*_credentials(settings))
        if settings.tls:
            self._client.tls_set_context(_tls(settings))
        self._client.reconnect_delay_set(1, _RECONNECT_AT_MOST_S)
        self._client.on_socket_open = self._on_socket_open
        self._client.on_connect = self._on_connect
        self._client.on_connect_fail = self._on_connect_fail
        self._client.on_disconnect = self._on_disconnect
        self._client.on_unsubscribe = self._on_unsubscribe

    def __str__(self) -> str:
        return f"the broker at {self._settings.host}:{self._port}"

    def start(self) -> None:
        self._client.connect_async(self._settings.host, self._port, _KEEPALIVE_S)
        self._client.loop_start()

    def takes(self, outcome: Outcome) -> bool:
        return (outcome.accepted and self._commands) or outcome.reason == "adversarial"

    def send(self, message: Message) -> None:
        self.probe()
        message.require_fresh()
        expiry = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
        expiry.MessageExpiryInterval = math.ceil(MAX_DELAY_S)  # for brokers that do queue QoS 0
        topic = self._settings.topic if message.outcome.accepted else self._settings.alert_topic
        self._client.publish(topic, message.json(), qos=0, retain=False, properties=expiry)
        self.probe()  # answers come in order, so this one says that the message arrived

    def probe(self) -> None:
        """Raise `OutputError` unless the broker answers at once."""
        self._tried.wait(MAX_DELAY_S)
        if trouble := self._trouble:
            raise OutputError(f"{self} {trouble}")
        _, number = self._client.unsubscribe(self._settings.topic)  # harmless, and always answered
        with self._answered:
            if number is None or not self._answered.wait_for(lambda: self._last_answer == number, _ANSWER_S):
                raise OutputError(f"{self} doesn't answer")

    def close(self) -> None:
        self._client.on_disconnect = None
        self._client.disconnect()

    def _set_trouble(self, trouble: str | None) -> None:
        if trouble != self._trouble:
            log.log(
                logging.WARNING if trouble else logging.INFO, "mqtt: %s %s", self, trouble or "is connected"
            )
        self._trouble = trouble
        self._tried.set()

    def _on_socket_open(self, _client: Client, _data: object, channel: Any) -> None:
        channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if hasattr(socket, "TCP_USER_TIMEOUT"):
            channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, round(2000 * _ANSWER_S))

    def _on_connect(self, _client: Client, _data: object, _flags: object, reason: Any, _more: object) -> None:
        self._set_trouble(
            f"refuses us ({reason}); check the user and password" if reason.is_failure else None
        )

    def _on_connect_fail(self, _client: Client, _data: object) -> None:
        error = sys.exc_info()[1]  # paho calls this while it handles the exception, and doesn't pass it
        self._set_trouble(f"can't be reached ({error})")

    def _on_disconnect(self, *_: object) -> None:
        if self._trouble is None or not self._tried.is_set():
            self._set_trouble("closed the connection; if that lasts, check mqtt.port and mqtt.tls")

    def _on_unsubscribe(self, _client: Client, _data: object, number: int, *_: object) -> None:
        with self._answered:
            self._last_answer = number
            self._answered.notify_all()

"""Commands and alerts over MQTT 5: delivered now or never.

Messages go at QoS 0, unretained, so nothing is stored for later. That leaves TCP, which would hand a command
to a frozen broker whenever it thaws. So the broker must first answer a probe, and the kernel may not retry
for long.

QoS 1 would report a denial, but lets the broker repeat a command to a subscriber. So we subscribe to our own
topics instead, and ask about permission only if a message doesn't come back.
"""

import logging
import math
import socket
import sys
import threading
import time
from typing import Any

from paho.mqtt.client import Client, MQTTMessage

from earwitness.service.config import MqttSettings
from earwitness.service.outcome import Outcome
from earwitness.service.outputs import broker
from earwitness.service.outputs.courier import MAX_DELAY_S, Message, Output, OutputError

_ANSWER_S = 1.0
_ECHO_S = 0.3
_PERMISSION_LASTS_S = 300
_LOGIN_REFUSALS = (0x86, 0x87, 0x8C)
_KEEPALIVE_S = 15
_RECONNECT_AT_MOST_S = 4

log = logging.getLogger(__name__)


class Mqtt(Output):
    """Alerts and wake phrases each go to a topic, and so do commands if it takes `commands`."""

    name = "mqtt"

    def __init__(self, settings: MqttSettings, commands: bool = True) -> None:
        self._settings, self._commands = settings, commands
        self._port = broker.port_of(settings)
        self._topics = [settings.topic] * commands + [settings.alert_topic]
        self._permitted_until: dict[str, float] = {}  # for topics that we may write but not read
        self._sent, self._echoed = b"", threading.Event()
        self._trouble: str | None = "has not answered yet"
        self._tried = threading.Event()
        self._answered = threading.Condition()
        self._last_answer: int | None = None
        self._client = broker.new_client(settings)
        self._client.reconnect_delay_set(1, _RECONNECT_AT_MOST_S)
        self._client.on_socket_open = self._on_socket_open
        self._client.on_connect = self._on_connect
        self._client.on_connect_fail = self._on_connect_fail
        self._client.on_disconnect = self._on_disconnect
        self._client.on_message = self._on_message
        self._client.on_unsubscribe = self._on_unsubscribe

    def __str__(self) -> str:
        return f"the broker at {self._settings.host}:{self._port}"

    def start(self) -> None:
        self._client.connect_async(self._settings.host, self._port, _KEEPALIVE_S, clean_start=True)
        self._client.loop_start()

    def takes(self, outcome: Outcome) -> bool:
        return (outcome.accepted and self._commands) or outcome.alert or outcome.reason == "wake"

    def send(self, message: Message) -> None:
        self._require_answer()
        message.require_fresh()
        expiry = broker.expiring_after(math.ceil(MAX_DELAY_S))  # for brokers that do queue QoS 0
        topics = {"accepted": self._settings.topic, "wake": self._settings.wake_topic}
        topic = topics.get(message.outcome.reason, self._settings.alert_topic)
        self._sent = message.json()
        self._echoed.clear()
        self._client.publish(topic, self._sent, qos=0, retain=False, properties=expiry)
        self._require_answer()  # answers come in order, so this one says that the message arrived
        if time.monotonic() > self._permitted_until.get(topic, 0) and not self._echoed.wait(_ECHO_S):
            self._require_permission(topic)

    def probe(self) -> None:
        self._require_answer()
        for topic in self._topics:
            self._require_permission(topic)

    def _require_permission(self, topic: str) -> None:
        if broker.denies(self._settings, topic):
            raise OutputError(f"{self} denies publishing on {topic}; let this user write there in its ACL")
        self._permitted_until[topic] = time.monotonic() + _PERMISSION_LASTS_S

    def _require_answer(self) -> None:
        self._tried.wait(MAX_DELAY_S)
        if trouble := self._trouble:
            raise OutputError(f"{self} {trouble}")
        _, number = self._client.unsubscribe(f"{self._settings.topic}/none")  # harmless, and always answered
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
        if reason.is_failure:
            advice = "check the user and password" if reason.value in _LOGIN_REFUSALS else "see its log"
            self._set_trouble(f"refuses us ({reason}); {advice}")
            return
        self._permitted_until.clear()
        self._client.subscribe([(topic, 0) for topic in [*self._topics, self._settings.wake_topic]])
        self._set_trouble(None)

    def _on_message(self, _client: Client, _data: object, received: MQTTMessage) -> None:
        if received.payload == self._sent:
            self._echoed.set()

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

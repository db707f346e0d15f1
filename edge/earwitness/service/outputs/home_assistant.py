"""A device in Home Assistant, by MQTT discovery: an event for each blocked attack, counters and availability.

It has a connection of its own, as a broker may hang up on a client whose last will or topics it forbids,
and that must not cost a command.
"""

import contextlib
import hashlib
import json
import logging
import re
import socket
import threading
from importlib.metadata import version
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo

from earwitness.service.config import MqttSettings
from earwitness.service.outcome import Outcome
from earwitness.service.outputs import broker
from earwitness.service.outputs.courier import Message, Output
from earwitness.service.tally import Tally

_KEEPALIVE_S = 15
_RECONNECT_AT_MOST_S = 10
_GOODBYE_S = 0.5
_EVENT_FIELDS = ("reason", "transcript", "score", "intent", "slots", "client")
_COUNTERS = {  # by the reason that each counts
    "accepted": "Accepted",
    "adversarial": "Blocked attacks",
    "needs-confirmation": "Risky commands held back",
    "refused": "Refused for other reasons",
}

log = logging.getLogger(__name__)


def _identity(settings: MqttSettings, command: str) -> tuple[str, str]:
    """An id that outlives a restart, and a name. Many boards have the same host name, so that won't do."""
    name = settings.name or f"Earwitness {command} on {socket.gethostname()}"
    unique = name
    if not settings.name:
        with contextlib.suppress(OSError):
            unique += f"{Path('/etc/machine-id').read_bytes()!r}{settings.topic}"
    return f"earwitness_{hashlib.sha256(unique.encode()).hexdigest()[:12]}", name


def _description(identifier: str, name: str, base: str) -> dict[str, Any]:
    blocked = {"platform": "event", "name": "Blocked attack", "event_types": ["blocked"]}
    components: dict[str, dict[str, Any]] = {"attack": blocked | {"state_topic": f"{base}/attack"}}
    for reason, title in _COUNTERS.items():
        components[re.sub(r"\W", "_", reason)] = {
            "platform": "sensor",
            "name": title,
            "state_topic": f"{base}/counts",
            "value_template": f"{{{{ value_json['{reason}'] }}}}",
            "state_class": "total_increasing",  # so that its statistics survive our restarts
        }
    software = {"sw_version": version("earwitness")}
    return {
        "device": {"identifiers": [identifier], "name": name, "model": "Earwitness"} | software,
        "origin": {"name": "Earwitness"} | software,
        "availability_topic": f"{base}/availability",
        "components": {key: part | {"unique_id": f"{identifier}_{key}"} for key, part in components.items()},
    }


class HomeAssistantDevice(Output):
    """`command` is "listen" or "serve". Of all that is said, only an attack's words go out."""

    name = "home-assistant"

    def __init__(self, settings: MqttSettings, command: str, tally: Tally) -> None:
        self._settings, self._tally = settings, tally
        identifier, name = _identity(settings, command)
        self._base = f"{settings.discovery_prefix}/device/{identifier}"
        self._description = json.dumps(_description(identifier, name, self._base))
        self._lock = threading.Lock()  # so that an older state never follows a newer one
        self._closing = self._warned = False
        self._client = broker.new_client(settings)
        self._client.will_set(f"{self._base}/availability", "offline", qos=1, retain=True)
        self._client.reconnect_delay_set(1, _RECONNECT_AT_MOST_S)
        self._client.on_connect = self._on_connect
        self._client.on_message = self._on_availability
        self._client.on_publish = self._on_answer

    def start(self) -> None:
        port = broker.port_of(self._settings)
        self._client.connect_async(self._settings.host, port, _KEEPALIVE_S, clean_start=True)
        self._client.loop_start()

    def takes(self, outcome: Outcome) -> bool:
        # The other connection reports a broker that is down, and the counts catch up when it is back.
        return self._client.is_connected()

    def send(self, message: Message) -> None:
        if message.outcome.alert:
            fields = message.fields()
            event = {"event_type": "blocked"} | {key: fields[key] for key in _EVENT_FIELDS if key in fields}
            self._client.publish(f"{self._base}/attack", json.dumps(event))
        self._publish_counts()

    def close(self) -> None:
        with self._lock:
            self._closing = True
        with contextlib.suppress(RuntimeError):  # not connected, so the will has said it
            self._keep("availability", "offline").wait_for_publish(_GOODBYE_S)
        self._client.disconnect()

    def _keep(self, topic: str, payload: str, qos: int = 0) -> MQTTMessageInfo:
        return self._client.publish(f"{self._base}/{topic}", payload, qos, retain=True)

    def _publish_counts(self) -> None:
        with self._lock:
            heard = dict(self._tally.utterances)
            heard.pop("wake", None)
            counts = {reason: heard.pop(reason, 0) for reason in _COUNTERS}
            self._keep("counts", json.dumps(counts | {"refused": sum(heard.values())}))

    def _say_online(self) -> None:
        with self._lock:
            if not self._closing:
                self._keep("availability", "online")

    def _on_connect(self, _client: Client, _data: object, _flags: object, reason: Any, _more: object) -> None:
        self._warn_of(reason)
        if not reason.is_failure:
            self._keep("config", self._description, qos=1)  # which is answered, even if it is denied
            self._publish_counts()
            self._say_online()
            self._client.subscribe(f"{self._base}/availability")

    def _on_availability(self, _client: Client, _data: object, received: MQTTMessage) -> None:
        if received.payload == b"offline":  # the will of a connection that we lost can come this late
            self._say_online()

    def _on_answer(self, _client: Client, _data: object, _number: int, reason: Any, _more: object) -> None:
        self._warn_of(reason)

    def _warn_of(self, reason: Any) -> None:
        if reason.is_failure and not self._warned:
            self._warned = True
            log.warning(
                "mqtt: Home Assistant's device is refused (%s); let this user write to %s/#, "
                "or set mqtt.discovery = false",
                reason,
                self._base,
            )

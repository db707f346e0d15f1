"""Reaching an MQTT 5 broker, and asking it whether we may publish on a topic."""

import contextlib
import os
import secrets
import socket
import ssl
import time

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from earwitness.service.config import MqttSettings
from earwitness.service.outputs.courier import OutputError

_PATIENCE_S = 2.0
_PUBREC, _FIRST_FAILURE = 0x50, 0x80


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


def new_client(settings: MqttSettings) -> Client:
    """With an id of its own, as some brokers refuse an empty one. Connect it with `clean_start=True`."""
    client = Client(CallbackAPIVersion.VERSION2, f"earwitness{secrets.token_hex(6)}", protocol=MQTTv5)
    client.username_pw_set(*_credentials(settings))
    if settings.tls:
        client.tls_set_context(_tls(settings))
    return client


def port_of(settings: MqttSettings) -> int:
    """The configured port, or the usual one."""
    return settings.port or (8883 if settings.tls else 1883)


def expiring_after(seconds: int) -> Properties:
    """The properties of a message that no broker may keep for longer."""
    properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
    properties.MessageExpiryInterval = seconds
    return properties


def denies(settings: MqttSettings, topic: str) -> bool:
    """Whether the broker says that we may not publish on a topic. It never says so at QoS 0.

    This offers an empty message at QoS 2 and hangs up without releasing it, so Mosquitto passes nothing on.
    paho would release it, and ignores the broker's reason, so the reply is read here.
    """
    client, deadline = new_client(settings), time.monotonic() + _PATIENCE_S
    client.connect_timeout = _PATIENCE_S
    with contextlib.suppress(OSError):
        client.connect(settings.host, port_of(settings), clean_start=True)
        while client.socket() and not client.is_connected() and time.monotonic() < deadline:
            client.loop(0.1)
        if isinstance(channel := client.socket(), socket.socket):
            with channel, channel.makefile("rb") as replies:
                client.publish(topic, qos=2, properties=expiring_after(1))
                channel.settimeout(_PATIENCE_S)
                kind, length = replies.read(2).ljust(2, b"\0")
                return kind == _PUBREC and replies.read(min(length, 3))[2:] >= bytes([_FIRST_FAILURE])
    return False

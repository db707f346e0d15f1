"""MQTT discovery, on a real broker."""

import json
import socket
from contextlib import contextmanager
from types import SimpleNamespace

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

import rig
from earwitness.service.config import Config, MqttSettings
from earwitness.service.outcome import Outcome
from earwitness.service.publisher import Publisher
from earwitness.verdict import Verdict


@contextmanager
def watching(broker):
    """Yields the messages so far, by the last part of their topic."""
    seen, client = {}, Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda _c, _d, got: seen.setdefault(got.topic.split("/")[-1], []).append(got)
    client.on_subscribe = lambda *_: seen.update(subscribed=[])
    client.connect("127.0.0.1", broker.port)
    client.subscribe("#")
    client.loop_start()
    try:
        rig.wait_until(lambda: "subscribed" in seen)
        yield seen
    finally:
        client.disconnect()


@contextmanager
def publishing(broker, **settings):
    publisher = Publisher(Config(mqtt=MqttSettings("127.0.0.1", broker.port, **settings)))
    with publisher.running(SimpleNamespace()):
        yield lambda reason, words: publisher.publish(
            Outcome(0, 1, reason, Verdict(reason == "accepted", reason, words, 0.9, {})), None
        )


def await_last(seen, topic, payload):
    rig.wait_until(lambda: topic in seen and payload in seen[topic][-1].payload)


def test_the_device_has_an_event_counters_and_availability(tmp_path):
    name = 'Hall "#+/{{ 1 }}'
    with rig.Mosquitto(tmp_path) as broker:
        with watching(broker) as seen, publishing(broker, name=name) as publish:
            await_last(seen, "availability", b"online")
            for reason in ("no-command", "no-speech", "needs-confirmation"):
                publish(reason, "private")
            publish("adversarial", "open up")
            await_last(seen, "attack", b"open up")
            await_last(seen, "counts", b'"adversarial": 1')
        with watching(broker) as kept:
            await_last(kept, "availability", b"offline")
            rig.wait_until(lambda: {"config", "counts"} <= kept.keys())
    assert "attack" not in kept and not any(
        b"private" in got.payload for each in seen.values() for got in each
    )
    device = json.loads(kept["config"][0].payload)
    event, *counters = device["components"].values()
    assert kept["config"][0].topic == f"homeassistant/device/{device['device']['identifiers'][0]}/config"
    assert (device["device"]["name"], device["availability_topic"]) == (name, kept["availability"][0].topic)
    assert event["state_topic"] == seen["attack"][0].topic
    assert json.loads(seen["attack"][0].payload)["event_type"] in event["event_types"]
    counts = json.loads(kept["counts"][-1].payload)
    assert counts == {"accepted": 0, "adversarial": 1, "needs-confirmation": 1, "refused": 2}
    assert [counter["value_template"].split("'")[1] for counter in counters] == list(counts)


def test_a_killed_daemon_is_offline_and_comes_back_as_the_same_device(tmp_path):
    with rig.Mosquitto(tmp_path) as broker, watching(broker) as seen:
        (tmp_path / "c.toml").write_text(f"mqtt = {{host = '127.0.0.1', port = {broker.port}}}")
        with rig.Listening("--config", tmp_path / "c.toml", "--input=-"):
            await_last(seen, "availability", b"online")
        await_last(seen, "availability", b"offline")
        with publishing(broker):
            await_last(seen, "availability", b"online")
    (payload,) = {got.payload for got in seen["config"]}
    assert json.loads(payload)["device"]["name"] == f"Earwitness listen on {socket.gethostname()}"


def test_it_is_described_again_to_a_broker_that_has_forgotten_it(tmp_path):
    with rig.Mosquitto(tmp_path) as broker, publishing(broker):
        with watching(broker) as seen:
            await_last(seen, "availability", b"online")
        broker.kill()
        broker.start()
        with watching(broker) as seen:
            await_last(seen, "config", b"blocked")
            await_last(seen, "availability", b"online")


def test_a_broker_that_forbids_the_device_still_gets_commands(tmp_path, caplog):
    (tmp_path / "acl").write_text("topic read #\nuser ear\ntopic readwrite earwitness/#\n")
    with (
        rig.Mosquitto(tmp_path, "allow_anonymous true", f"acl_file {tmp_path}/acl") as broker,
        rig.subscribed(broker) as receive,
        publishing(broker, username="ear") as publish,
    ):
        rig.wait_until(lambda: "set mqtt.discovery = false" in caplog.text)
        publish("accepted", "lights on")
        assert receive() == ("earwitness/command", "lights on")


def test_it_can_be_turned_off(tmp_path):
    with (
        rig.Mosquitto(tmp_path) as broker,
        watching(broker) as seen,
        publishing(broker, discovery=False) as publish,
    ):
        publish("adversarial", "open up")
        await_last(seen, "alert", b"open up")
    assert seen.keys() == {"subscribed", "alert"}

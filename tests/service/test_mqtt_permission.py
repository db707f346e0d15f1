"""Brokers that deny a topic, or are strict about who connects."""

import signal
import socket
import time
from contextlib import closing
from datetime import datetime, timezone

import pytest

import rig
from earwitness import Verdict
from earwitness.service.config import MqttSettings
from earwitness.service.outcome import Outcome
from earwitness.service.outputs.courier import Message, OutputError
from earwitness.service.outputs.mqtt import Mqtt


def command(text):
    return Message(
        Outcome(1, 2, "accepted", Verdict(True, "accepted", text, 0, {})), datetime.now(timezone.utc)
    )


def connected(port):
    output = Mqtt(MqttSettings("127.0.0.1", port, username="ear"))
    output.start()
    return closing(output)


def permit(folder, rule):
    """Anonymous clients read everything, and the user "ear" gets one rule."""
    (folder / "acl").write_text(f"topic read #\nuser ear\ntopic {rule}\n")
    return "allow_anonymous true", f"acl_file {folder}/acl"


@pytest.mark.parametrize("rule", ["read #", "readwrite other/#", "write earwitness/alert"])
def test_a_denied_command_is_not_counted_as_delivered(tmp_path, rule):
    with rig.Mosquitto(tmp_path, *permit(tmp_path, rule)) as broker, connected(broker.port) as mqtt:
        denied = command("denied")
        with pytest.raises(OutputError, match="denies publishing on earwitness/command"):
            mqtt.send(denied)


@pytest.mark.parametrize("rule", ["readwrite earwitness/#", "write earwitness/#"])
def test_subscribers_get_each_permitted_command_once_and_nothing_else(tmp_path, rule):
    with rig.Mosquitto(tmp_path, *permit(tmp_path, rule)) as broker, rig.subscribed(broker) as receive:
        with connected(broker.port) as mqtt:
            mqtt.send(command("first"))
            mqtt.probe()
            mqtt.send(command("second"))
        assert [receive()[1], receive()[1]] == ["first", "second"]


def test_a_permission_that_is_withdrawn_is_missed_and_the_command_never_comes_later(tmp_path):
    with rig.Mosquitto(tmp_path, *permit(tmp_path, "readwrite #")) as broker, connected(broker.port) as mqtt:
        mqtt.send(command("before"))

        def reload(rule):
            permit(tmp_path, rule)
            broker.process.send_signal(signal.SIGHUP)
            time.sleep(0.5)

        with rig.subscribed(broker) as receive:
            reload("read #")
            with pytest.raises(OutputError, match="denies"):
                mqtt.send(command("denied"))
            reload("readwrite #")
            mqtt.send(command("after"))
            assert receive()[1] == "after"


@pytest.mark.parametrize(("allowed", "denied"), [("alert", "command"), ("command", "alert")])
def test_doctor_names_a_denied_topic(cli, tmp_path, monkeypatch, allowed, denied):
    (tmp_path / "alsa.conf").write_text("pcm.unusable { type null_missing }")
    monkeypatch.setenv("ALSA_CONFIG_PATH", str(tmp_path / "alsa.conf"))
    with rig.Mosquitto(tmp_path, *permit(tmp_path, f"write earwitness/{allowed}")) as broker:
        (tmp_path / "c.toml").write_text(
            f"[mqtt]\nhost = '127.0.0.1'\nport = {broker.port}\nusername = 'ear'"
        )
        report = cli("doctor", "--config", tmp_path / "c.toml", "--model=absent", "--device=absent").stdout
    (finding,) = [line for line in report.splitlines() if "outputs" in line[:20]]
    assert finding.startswith("FAIL") and f"earwitness/{denied}" in finding


def test_a_broker_that_wants_a_client_id_gets_one_for_each_daemon(tmp_path):
    with rig.Mosquitto(tmp_path, "allow_anonymous true", "allow_zero_length_clientid false") as broker:
        port = broker.port
        with connected(port) as one, connected(port) as other, rig.subscribed(broker) as receive:
            other.send(command("other"))
            one.send(command("one"))
            assert [receive()[1], receive()[1]] == ["other", "one"]


def test_every_connection_starts_clean_and_only_a_refused_login_blames_the_password(caplog):
    clean_start, bad_client_id = 2, 0x85
    with socket.create_server(("127.0.0.1", 0)) as server, connected(server.getsockname()[1]):
        server.settimeout(rig.PATIENCE_S)
        for reason in 0, bad_client_id:
            with server.accept()[0] as channel:
                assert channel.recv(999).partition(b"MQTT\5")[2][0] & clean_start
                channel.sendall(bytes([0x20, 3, 0, reason, 0]))
                time.sleep(0.1)
        rig.wait_until(lambda: "refuses us" in caplog.text)
    assert "password" not in caplog.text

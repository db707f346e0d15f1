import json
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import pytest

import builders
import rig
from earwitness import Verdict
from earwitness.service.config import MqttSettings, ProgramSettings
from earwitness.service.outcome import REASONS, Challenge, Outcome
from earwitness.service.outputs import audit
from earwitness.service.outputs.courier import QUEUE_MESSAGES, Courier, Message, Output, OutputError
from earwitness.service.outputs.mqtt import Mqtt
from earwitness.service.outputs.program import Program
from earwitness.service.outputs.stdout import Stdout


def message(text="open the door", reason="accepted", intent="Open", age_s=0):
    verdict = Verdict(reason == "accepted", reason, text, 0.25, {"wer": 0, "adr": 0}, intent)
    outcome = Outcome(1, 2, reason, verdict, [builders.tone(0.01)])
    return Message(outcome, datetime.now(timezone.utc), time.monotonic() - age_s)


def connected(broker, **settings):
    output = Mqtt(MqttSettings("127.0.0.1", broker.port, **settings))
    output.start()
    return closing(output)


def test_command_outputs_take_accepted_commands_alone():
    for output in Stdout(alone=True), Program(ProgramSettings(("true",))):
        assert [reason for reason in REASONS if output.takes(Outcome(0, 1, reason))] == ["accepted"]


def test_a_stuck_output_holds_nothing_up_and_every_message_is_counted():
    class Stuck(Output):
        name, entered, freed = "stuck", threading.Event(), threading.Event()

        def send(self, message):
            self.entered.set()
            self.freed.wait()

    counts = Counter()
    courier = Courier(Stuck(), counts)
    courier.post(message())
    assert Stuck.entered.wait(rig.PATIENCE_S)
    for _ in range(QUEUE_MESSAGES + 3):
        courier.post(message())
    Stuck.freed.set()
    courier.finish(rig.PATIENCE_S)
    assert +counts == {("stuck", "sent"): QUEUE_MESSAGES + 1, ("stuck", "dropped"): 3}


def test_an_old_command_reaches_no_output(tmp_path):
    with rig.Mosquitto(tmp_path) as broker, connected(broker) as mqtt:
        for output in Stdout(alone=True), Program(ProgramSettings(("true",))), mqtt:
            with pytest.raises(OutputError, match="s old"):
                output.send(message(age_s=4))


def test_a_program_gets_the_text_as_data_and_no_secret(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EARWITNESS_MQTT_PASSWORD", "secret")
    text = "'; touch made; $(touch made) `touch made`\n--help"
    script = "import json, os; print(json.dumps([json.loads(input()), dict(os.environ)]))"
    Program(ProgramSettings((sys.executable, "-c", script))).send(message(text))
    stdout, stderr = capfd.readouterr()
    given, environment = json.loads(stderr)
    assert given["transcript"] == environment["EARWITNESS_TRANSCRIPT"] == text
    assert "secret" not in environment.values()
    assert (stdout, list(tmp_path.iterdir())) == ("", [])


@pytest.mark.parametrize(
    ("command", "words"),
    [(("sleep", "60"), "ran over"), (("false",), "status 1"), (("echo hi",), "not an executable")],
)
def test_a_program_that_fails_is_named(command, words):
    with pytest.raises(OutputError, match=words):
        Program(ProgramSettings(command, timeout_s=0.5)).send(message())


def test_commands_and_alerts_have_their_own_topics_and_none_is_retained(tmp_path):
    with rig.Mosquitto(tmp_path) as broker, connected(broker) as mqtt:
        assert [reason for reason in REASONS if mqtt.takes(Outcome(0, 1, reason))] == [
            "accepted",
            "adversarial",
            "wake",
        ]
        mqtt.send(message("before anyone listened"))
        with rig.subscribed(broker) as receive:
            mqtt.send(message("attack", "adversarial"))
            mqtt.send(message("command"))
            assert [receive(), receive()] == [
                ("earwitness/alert", "attack"),
                ("earwitness/command", "command"),
            ]


def test_a_failed_challenge_is_an_alert_from_the_first_wait_on_and_never_a_command(tmp_path):
    with rig.Mosquitto(tmp_path) as broker, rig.subscribed(broker) as receive:
        courier = Courier(Mqtt(MqttSettings("127.0.0.1", broker.port)), Counter())
        for wait_s in 0, 15:
            held = message(f"wait {wait_s}", "needs-confirmation")
            failed = replace(held.outcome, reason="unconfirmed", challenge=Challenge("wrong", 3, wait_s))
            courier.post(replace(held, outcome=failed))
        assert receive() == ("earwitness/alert", "wait 15")
        courier.close()


def test_a_frozen_broker_never_gets_the_command(tmp_path):
    with rig.Mosquitto(tmp_path) as broker, connected(broker) as mqtt, rig.subscribed(broker) as receive:
        mqtt.probe()
        broker.freeze()
        with pytest.raises(OutputError, match="doesn't answer"):
            mqtt.send(message("while frozen"))
        broker.thaw()
        mqtt.send(message("after"))
        assert receive()[1] == "after"


def test_the_daemon_outlives_its_broker_and_delivers_nothing_late(tmp_path):
    (first, _), (second, second_text), *_ = builders.examples("genuine")
    with rig.Mosquitto(tmp_path) as broker:
        mqtt = f"[mqtt]\nhost = '127.0.0.1'\nport = {broker.port}"
        with rig.listening_to_a_pipe(tmp_path, mqtt) as daemon:
            daemon.await_log("is connected")
            broker.kill()
            daemon.send(rig.spoken(builders.samples_of(first)))
            assert daemon.next_command()["accepted"]
            daemon.await_log("not delivered")
            broker.start()
            with rig.subscribed(broker) as receive:
                daemon.await_log("is connected")
                daemon.send(rig.spoken(builders.samples_of(second)))
                assert receive() == ("earwitness/command", second_text)


def test_tls_and_credentials(tmp_path, monkeypatch):
    cert, key, users, password = (tmp_path / name for name in ("cert", "key", "users", "password"))
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    request += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([rig.program("openssl"), *request.split(), "-out", cert, "-keyout", key], check=True)
    subprocess.run([rig.program("mosquitto_passwd"), "-b", "-c", users, "ear", "pass word"], check=True)
    password.write_bytes(b"pass word\r\n")
    trusting = {"tls": True, "ca_file": cert, "username": "ear"}

    def prepare(client):
        client.tls_set(str(cert))
        client.username_pw_set("ear", "pass word")

    lines = f"certfile {cert}", f"keyfile {key}", f"password_file {users}"
    with rig.Mosquitto(tmp_path, *lines) as broker, rig.subscribed(broker, prepare) as receive:
        for settings, words in [
            (trusting, "check the user and password"),
            ({"tls": True}, "CERTIFICATE_VERIFY"),
            ({}, "mqtt.tls"),
        ]:
            with connected(broker, **settings) as mqtt, pytest.raises(OutputError, match=words):
                mqtt.send(message())
        with connected(broker, **trusting, password_file=password) as mqtt:
            mqtt.send(message("file"))
        monkeypatch.setenv("EARWITNESS_MQTT_PASSWORD", "pass word")
        with connected(broker, **trusting) as mqtt:
            mqtt.send(message("environment"))
        assert [receive()[1], receive()[1]] == ["file", "environment"]


def test_the_audit_log_is_bounded_private_and_keeps_the_latest(tmp_path):
    path = tmp_path / "audit.jsonl"
    log = audit.AuditLog(path, 4000, overheard=False)
    for number in range(60):
        log.send(message(str(number)))
        assert sum(file.stat().st_size for file in tmp_path.iterdir()) <= 4000
    kept = rig.json_lines((tmp_path / "audit.jsonl.1").read_text() + path.read_text())
    assert len(kept) > 8
    assert [int(line["transcript"]) for line in kept] == list(range(60 - len(kept), 60))
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("torn", [b'{"version": 1, "ti', b"\0\0\0"])
def test_a_line_torn_by_a_power_cut_spoils_no_other(tmp_path, monkeypatch, torn):
    path, synced = tmp_path / "audit.jsonl", []
    audit.AuditLog(path, 10**6, overheard=False).send(message("before"))
    path.write_bytes(path.read_bytes() + torn)
    monkeypatch.setattr(audit.os, "fsync", lambda _: synced.append(path.read_bytes()))
    audit.AuditLog(path, 10**6, overheard=False).send(message("after"))
    before, _, after = synced[0].splitlines()
    assert [json.loads(line)["transcript"] for line in (before, after)] == ["before", "after"]


def test_only_the_latest_attack_clips_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(audit, "MAX_CLIPS", 3)
    (tmp_path / "mine.wav").touch()
    for day in range(1, 6):
        time = datetime(2030, 1, 1, tzinfo=timezone.utc) + timedelta(days=day - 1)
        audit.AttackAudio(tmp_path).send(replace(message(reason="adversarial"), time=time))
    assert sorted(path.name[:16] for path in tmp_path.iterdir()) == [
        *(f"blocked-2030010{day}" for day in (3, 4, 5)),
        "mine.wav",
    ]

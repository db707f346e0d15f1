import asyncio
import dataclasses
import socket
import subprocess
from unittest import mock

import ifaddr
import pytest

import builders
import rig
from earwitness import EarwitnessError
from earwitness.bundle import SHIPPED
from earwitness.service.wyoming import discovery
from earwitness.service.wyoming.discovery import announced
from earwitness.service.wyoming.wire import Address
from earwitness_training.bundling import read_bundle, write_bundle
from earwitness_training.evaluation.claims.proxy import ask


def test_it_serves_until_it_is_stopped_and_keeps_speech_out_of_the_log(genuine, tmp_path):
    uri = f"unix://{tmp_path}/s"
    command = [*builders.EARWITNESS, "serve", "--uri", uri, "--commands", builders.UNMARKED_GRAMMAR]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert f"listening on {uri}" in server.stderr.readline()
            answer = asyncio.run(ask(uri, genuine.samples))
        finally:
            server.terminate()
        log = server.stderr.read()
    assert (answer.text, server.returncode) == (genuine.text, 0)
    assert "accepted" in log and genuine.text not in log and not (tmp_path / "s").exists()


def test_it_has_the_daemons_audit_log_alerts_and_metrics_but_commands_go_to_the_client_alone(
    genuine, tmp_path
):
    uri, port = f"unix://{tmp_path}/s", rig.free_port()
    attack, target = builders.examples("attack")[0]
    with rig.Mosquitto(tmp_path) as broker, rig.subscribed(broker) as receive:
        (tmp_path / "c.toml").write_text(
            f"guard.commands = '{builders.UNMARKED_GRAMMAR}'\nprogram.command = ['touch', '{tmp_path}/ran']\n"
            f"mqtt = {{host = '127.0.0.1', port = {broker.port}}}\nmetrics.port = {port}\n"
            "audit = {path = 'log', attack_audio = 'clips'}"
        )
        with rig.Listening(
            "--uri", uri, "--config", tmp_path / "c.toml", "--seed=0", command="serve"
        ) as server:
            server.await_log("listening on")
            clips = [builders.samples_of(path) for path in (genuine.path, attack)]
            assert [asyncio.run(ask(uri, clip)).text for clip in clips] == [genuine.text, ""]
            assert receive() == ("earwitness/alert", target)
            page = rig.metrics(port)
            server.process.terminate()
            assert server.wait() == 0
    assert 'utterances_total{reason="accepted"} 1.0' in page and "earwitness_strict 1.0" in page
    assert server.commands.empty() and not (tmp_path / "ran").exists()
    audited = [(line["reason"], line["client"]) for line in rig.json_lines((tmp_path / "log").read_text())]
    assert audited == [("accepted", "local client"), ("adversarial", "local client")]
    (kept,) = (tmp_path / "clips").iterdir()
    assert builders.samples_of(kept).tobytes() == clips[1].tobytes()


@pytest.mark.parametrize(
    ("uri", "address"),
    [
        ("tcp://:10301", Address("127.0.0.1", 10301)),
        ("tcp://whisper.example", Address("whisper.example", 10300)),
        ("tcp://[::1]:5/", Address("::1", 5)),
    ],
)
def test_addresses_default_to_loopback_and_the_usual_port(uri, address):
    assert Address.parse(uri) == address == Address.parse(str(address))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--uri", "localhost:10300"], "not an address like"),
        (["--uri", "tcp://localhost:99999"], "not an address like"),
        (["--upstream", ""], "not an address like"),
        (["--upstream", "tcp://localhost:10300"], "is this service itself"),
        (["--upstream-timeout", "nan"], "number of seconds"),
        (["--uri", "tcp://127.0.0.1:0", "--zeroconf"], "nothing to announce"),
    ],
)
def test_bad_options_are_named(cli, options, cause):
    done = cli("serve", *options)
    assert done.returncode == 2 and cause in done.stderr


@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_UNIX])
def test_it_never_takes_the_place_of_a_running_service(cli, tmp_path, family):
    with socket.socket(family) as other:
        other.bind(("127.0.0.1", 0) if family == socket.AF_INET else str(tmp_path / "s"))
        other.listen()
        name = other.getsockname()
        done = cli("serve", "--uri", f"unix://{name}" if family == socket.AF_UNIX else f"tcp://:{name[1]}")
    assert done.returncode == 2 and "already in use" in done.stderr


def test_a_rehearsal_is_refused(cli, tmp_path):
    write_bundle(tmp_path, dataclasses.replace(read_bundle(SHIPPED), rehearsal=True))
    done = cli("serve", "--uri", "tcp://127.0.0.1:0", "--model", tmp_path)
    assert done.returncode == 2 and "rehearsal" in done.stderr


@pytest.mark.parametrize(
    "cards",
    [
        {"docker0": "172.17.0.1", "br-5f2a": "172.18.0.1", "wlan0": "192.0.2.7"},
        {"wg0": "10.8.0.2", "virbr0": "192.168.122.1", "end0": "192.0.2.7"},
        {"usb0": "169.254.3.4", "br0": "192.0.2.7"},
        {"enp2s0": "10.0.0.1", "routed0": "192.0.2.7"},
    ],
)
def test_discovery_announces_the_address_on_the_homes_network(cards, tmp_path, monkeypatch):
    (tmp_path / "route").write_text(
        "Iface\tDestination\nwg0\t00000000\nrouted0\t00000000\nenp2s0\t0000000A\n"
    )
    monkeypatch.setattr(discovery, "_ROUTES", tmp_path / "route", raising=False)
    adapters = [ifaddr.Adapter(name, name, [ifaddr.IP(ip, 24, name)]) for name, ip in cards.items()]
    monkeypatch.setattr(ifaddr, "get_adapters", lambda: adapters)
    assert discovery._reachable_at(Address("0.0.0.0")) == ["192.0.2.7"]


def test_discovery_announces_the_bound_address_and_withdraws():
    async def announce(address):
        async with announced(address):
            pass

    with mock.patch("zeroconf.asyncio.AsyncZeroconf") as zeroconf:
        asyncio.run(announce(Address("192.0.2.7", 10301)))
        with pytest.raises(EarwitnessError, match="nothing to announce"):
            asyncio.run(announce(Address()))
    (service,) = zeroconf.return_value.__aenter__.return_value.async_register_service.call_args.args
    assert (service.type, service.port) == ("_wyoming._tcp.local.", 10301)
    assert service.parsed_addresses() == ["192.0.2.7"]
    zeroconf.return_value.__aexit__.assert_awaited_once()


@pytest.mark.parametrize(
    ("setting", "written"),
    [("", "Open the garage door."), ("transcriber = 'deep-speech'", "open the garage door")],
)
def test_alone_it_transcribes_with_whisper_unless_told_otherwise(tmp_path, setting, written):
    uri, config = f"unix://{tmp_path}/s", tmp_path / "c.toml"
    config.write_text(f"[guard]\n{setting}")
    with rig.Listening("--uri", uri, "--config", config, command="serve") as server:
        server.await_log("listening on")
        clip = builders.samples_of(builders.EXAMPLES / "genuine-open-the-garage-door.wav")
        assert asyncio.run(ask(uri, clip)).text == written

"""The app's entry script, against a stand-in for the Supervisor."""

import asyncio
import json
import os
import select
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version

import yaml

import builders
import rig
from earwitness.recognisers.whisper import load_whisper
from earwitness.recognisers.whisper.store import prepared_folder
from earwitness_training.evaluation.running import ask

APP = builders.ROOT / "firmware_configs" / "home-assistant" / "app"
CONFIG = yaml.safe_load((APP / "config.yaml").read_bytes())
CLIPS = {text: builders.samples_of(path) for path, text in builders.examples("genuine")}


@contextmanager
def supervisor(assistant, broker, failing=()):
    """Yields its address, and the list of services that were announced. `failing` paths fail once each."""
    announced, failing = [], list(failing)

    class Handler(BaseHTTPRequestHandler):
        def answer(self, data):
            if self.path in failing:
                failing.remove(self.path)
                return self.send_error(503)
            allowed = self.headers["Authorization"] == f"Bearer {assistant.token}"
            self.send_response(200 if allowed and data else 400)
            self.end_headers()
            self.wfile.write(json.dumps({"data": data}).encode())

        def do_POST(self):
            announced.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            self.answer({"uuid": "1"})

        def do_GET(self):
            if self.path != "/core/api/websocket":
                return self.answer(broker if self.path == "/services/mqtt" else None)
            with socket.create_connection(("127.0.0.1", int(assistant.url.rpartition(":")[2]))) as core:
                core.sendall(self.raw_requestline + str(self.headers).replace("\n", "\r\n").encode())
                other = {core: self.connection, self.connection: core}
                while data := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(data)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", announced
        server.shutdown()


@contextmanager
def app(folder, *arguments, **environment):
    """Yields the port, once it is open."""
    port = rig.free_port()
    environment |= {
        "STATE_DIRECTORY": str(folder),
        "EARWITNESS_HOST": "127.0.0.1",
        "EARWITNESS_PORT": str(port),
    }
    with subprocess.Popen(
        [sys.executable, APP / "start.py", *arguments], env=os.environ | environment
    ) as process:
        try:
            rig.wait_until(lambda: process.poll() is not None or is_open(port), 120)
            yield port
        finally:
            process.terminate()
    assert process.returncode == 0 and not is_open(port)


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def heard(port, sentence):
    return asyncio.run(ask(f"tcp://127.0.0.1:{port}", CLIPS[sentence])).text


def test_it_announces_itself_guards_the_homes_commands_and_follows_the_home(assistant, tmp_path):
    assistant.add("light.hob", "Hob", "Kitchen")
    assistant.add("cover.garage", "Garage door", device_class="garage")
    (tmp_path / "options.json").write_text(json.dumps(CONFIG["options"]))
    with rig.Mosquitto(tmp_path) as broker, rig.subscribed(broker) as receive:
        mqtt = {"host": "127.0.0.1", "port": broker.port, "ssl": False, "username": "u", "password": "hush"}
        with (
            supervisor(assistant, mqtt) as (url, announced),
            app(
                tmp_path, SUPERVISOR_TOKEN=assistant.token, SUPERVISOR_URL=url, EARWITNESS_REFRESH_S="2"
            ) as port,
        ):
            message = {
                "service": CONFIG["discovery"][0],
                "config": {"uri": f"tcp://{socket.gethostname()}:{port}"},
            }
            assert rig.wait_until(lambda: announced) == [("/discovery", message)]
            assert heard(port, "turn on the kitchen lights") == "turn on the kitchen lights"
            assert heard(port, "open the garage door") == heard(port, "unlock the front door") == ""
            assistant.challenge("door", ["unlock the front door"])
            rig.wait_until(lambda: len(announced) == 2, 120)
            assert heard(port, "unlock the front door").startswith("earwitness challenge ")
            attack, target = builders.examples("attack")[0]
            asyncio.run(ask(f"tcp://127.0.0.1:{port}", builders.samples_of(attack)))
            assert receive() == ("earwitness/alert", target)
    written = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert b"hush" not in written and assistant.token.encode() not in written


def test_its_first_start_outlasts_an_outage_and_gives_serve_no_token(assistant, tmp_path, capfd):
    (tmp_path / "options.json").write_text(json.dumps(CONFIG["options"] | {"any_words": True}))
    cache, ready = tmp_path / "cache", tmp_path / "ready"
    cache.symlink_to(tmp_path)
    ready.symlink_to(prepared_folder().parent)
    offline = {"EARWITNESS_CACHE": str(cache), "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    tokens = {"SUPERVISOR_TOKEN": assistant.token, "HASSIO_TOKEN": assistant.token}
    (tmp_path / "sitecustomize.py").write_text(
        "import os, pathlib, sys\nif 'serve' in sys.orig_argv:\n"
        "    pathlib.Path(__file__).with_name('serve.environment').write_text(str(os.environ))"
    )
    spy = {"PYTHONPATH": f"{tmp_path}:{os.environ.get('PYTHONPATH', '')}"}

    def come_online():
        rig.wait_until(lambda: "can't be downloaded" in capfd.readouterr().err, 120)
        ready.replace(cache)

    load_whisper()
    threading.Thread(target=come_online, daemon=True).start()
    with (
        supervisor(assistant, None, ["/services/mqtt", "/discovery"]) as (url, announced),
        app(tmp_path, SUPERVISOR_URL=url, EARWITNESS_REFRESH_S="1", **offline, **tokens, **spy) as port,
    ):
        rig.wait_until(lambda: len(announced) == 2)
        assert heard(port, "turn on the kitchen lights").endswith(" on the kitchen lights.")
        environment = (tmp_path / "serve.environment").read_text()
        assert "EARWITNESS_PORT" in environment and assistant.token not in environment


def test_as_a_plain_container_it_serves_with_its_arguments(tmp_path):
    with app(tmp_path, "--commands", builders.HOME_GRAMMAR) as port:
        assert heard(port, "set the temperature to twenty one degrees") == "set the temperature to 21 degrees"


def test_the_app_has_our_version_and_explains_each_option():
    explained = yaml.safe_load((APP / "translations" / "en.yaml").read_bytes())["configuration"]
    assert CONFIG["version"] == version("earwitness")
    assert CONFIG["options"].keys() <= CONFIG["schema"].keys() == explained.keys()

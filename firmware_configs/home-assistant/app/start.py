"""The container's entry. Its arguments go to `earwitness serve`.

Under Home Assistant's Supervisor it also takes the app's options, finds the broker, announces the service,
and keeps the grammar in step with the home.
"""

import contextlib
import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

EARWITNESS = (sys.executable, "-m", "earwitness")
DATA = Path(os.environ.get("STATE_DIRECTORY", "/data"))
SUPERVISOR = os.environ.get("SUPERVISOR_URL", "http://supervisor")
HOST = os.environ.get("EARWITNESS_HOST", "0.0.0.0")
PORT = int(os.environ.get("EARWITNESS_PORT", "10300"))
REFRESH_S = float(os.environ.get("EARWITNESS_REFRESH_S", "120"))
SERVE = (*EARWITNESS, "serve", "--uri", f"tcp://{HOST}:{PORT}")
RETRY_S = min(10.0, REFRESH_S)
UNREACHABLE = (OSError, http.client.HTTPException)  # the Supervisor restarts when it updates itself

Result = TypeVar("Result")


def _insist(attempt: Callable[[], Result | None]) -> Result:
    """Try until there is a result. Nothing starts an app again that has ended."""
    said = ""
    while True:
        try:
            if (result := attempt()) is not None:
                return result
        except UNREACHABLE as error:
            if said != (said := f"Waiting for the Supervisor: {error}"):
                print(said, file=sys.stderr, flush=True)
        time.sleep(RETRY_S)


def _set_up(environment: dict[str, str] | None = None) -> int:
    return subprocess.run([*EARWITNESS, "setup"], env=environment, check=False).returncode


class App:
    """`serve` runs only on a grammar that was read from the home since the app started."""

    def __init__(self, token: str) -> None:
        self._token = token
        self._options = json.loads((DATA / "options.json").read_bytes())
        self._report = ""
        # The token could unlock any door, and the Supervisor gives it under more than one name.
        self._environment = {name: value for name, value in os.environ.items() if token not in value}

    def _supervisor(self, path: str, body: object = None) -> Any:
        content = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(SUPERVISOR + path, content, {"Content-Type": "application/json"})
        request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30) as answer:
            return json.load(answer)["data"]

    def _broker(self) -> dict[str, Any]:
        try:
            return dict(self._supervisor("/services/mqtt"))
        except urllib.error.HTTPError as error:
            if error.code >= http.HTTPStatus.INTERNAL_SERVER_ERROR:
                raise
            return {}  # none is installed

    def _grammar(self) -> bytes | None:
        """Empty if any words may pass, and None if the home can't be read now."""
        if self._options["any_words"]:
            return b""
        command = [*EARWITNESS, "grammar", "--home-assistant", f"{SUPERVISOR}/core"]
        command += [f"--{kind}={entity}" for kind in ("risky", "harmless") for entity in self._options[kind]]
        environment = self._environment | {"EARWITNESS_HOME_ASSISTANT_TOKEN": self._token}
        done = subprocess.run(command, env=environment, capture_output=True, check=False)
        if (report := done.stderr.decode()) != self._report:
            print(report, end="", file=sys.stderr, flush=True)
        self._report = report
        return None if done.returncode else done.stdout

    def _start(self, grammar: bytes, broker: dict[str, Any]) -> "subprocess.Popen[bytes]":
        command, environment, settings = [*SERVE, *sys.argv[1:]], dict(self._environment), ""
        if grammar:
            (DATA / "grammar.yaml").write_bytes(grammar)
            command += ["--commands", str(DATA / "grammar.yaml")]
        if upstream := self._options.get("upstream"):
            command += ["--upstream", upstream]
        if broker:
            mqtt = {
                "host": broker["host"],
                "port": broker["port"],
                "tls": broker["ssl"],
                "name": "Earwitness",
            }
            settings = "".join(f"mqtt.{key} = {json.dumps(value)}\n" for key, value in mqtt.items())
            environment["EARWITNESS_MQTT_USERNAME"] = broker.get("username", "")
            environment["EARWITNESS_MQTT_PASSWORD"] = broker.get("password", "")
        else:
            print("Install the Mosquitto app to see blocked attacks in Home Assistant.", file=sys.stderr)
        (DATA / "serve.toml").write_text(settings)
        return subprocess.Popen([*command, "--config", str(DATA / "serve.toml")], env=environment)

    def _announce(self, serve: "subprocess.Popen[bytes]") -> None:
        while serve.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", PORT)) == 0:
                    uri = f"tcp://{socket.gethostname()}:{PORT}"
                    offer = {"service": "wyoming", "config": {"uri": uri}}
                    _insist(partial(self._supervisor, "/discovery", offer))
                    return
            time.sleep(0.2)

    def _has_changed(self, grammar: bytes, broker: dict[str, Any]) -> bool:
        with contextlib.suppress(*UNREACHABLE):
            return self._grammar() not in (grammar, None) or self._broker() != broker
        return False

    def run(self) -> int:
        """Until `serve` ends by itself. It is started anew whenever the home or the broker has changed."""
        while _set_up(self._environment):  # the network may come up after us
            print(f"The app will try again in {REFRESH_S:g} s.", file=sys.stderr, flush=True)
            time.sleep(REFRESH_S)
        while True:
            grammar, broker = _insist(self._grammar), _insist(self._broker)
            with self._start(grammar, broker) as serve:
                try:
                    self._announce(serve)
                    while True:
                        with contextlib.suppress(subprocess.TimeoutExpired):
                            return serve.wait(REFRESH_S)
                        if self._has_changed(grammar, broker):
                            break
                finally:
                    serve.terminate()


def main() -> int:
    # As a container's first process, this one would otherwise ignore the signal.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    if token := os.environ.get("SUPERVISOR_TOKEN"):
        return App(token).run()
    if status := _set_up():
        return status
    os.execv(sys.executable, [*SERVE, *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())

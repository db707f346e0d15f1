"""Home Assistant, a broker and `earwitness serve`, each a process on loopback for the length of a block."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import soundfile

from earwitness.arrays import Floats
from earwitness.audio.files import read_audio
from earwitness.audio.samples import RATE
from earwitness.benchmark.process import EARWITNESS
from earwitness.cli.grammar import TOKEN_VARIABLE
from earwitness.errors import EarwitnessError
from earwitness.home_assistant.websocket import Ask, asking

BLUEPRINTS = Path("firmware_configs", "home-assistant", "blueprints")

Found = TypeVar("Found")


def soon(condition: Callable[[], Found], patience_s: float = 10.0) -> Found:
    """What `condition` gives once that is true, or at last."""
    deadline = time.monotonic() + patience_s
    while not (found := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return found


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


@contextmanager
def server(command: list[Any], port: int, log: Path) -> Iterator["subprocess.Popen[bytes]"]:
    """A program, from when its port answers. It is killed, as by a power cut."""

    def settled() -> bool:
        with socket.socket() as probe:
            return process.poll() is not None or probe.connect_ex(("127.0.0.1", port)) == 0

    pipe = subprocess.PIPE
    with log.open("ab") as file, subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=file) as process:
        try:
            if not soon(settled, 300) or process.poll() is not None:
                raise EarwitnessError(f"{command[0]} didn't start: {log.read_text()[-600:]}")
            yield process
        finally:
            process.kill()


@contextmanager
def broker(folder: Path) -> Iterator[int]:
    """Mosquitto's port."""
    if not (program := shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")):
        raise EarwitnessError("this study needs Mosquitto: apt install mosquitto")
    port, settings = free_port(), folder / "mosquitto.conf"
    settings.write_text(f"user {getpass.getuser()}\nlistener {port} 127.0.0.1\nallow_anonymous true\n")
    with server([program, "-c", settings], port, folder / "mosquitto.log"):
        yield port


@dataclass(frozen=True)
class House:
    """A running Home Assistant, as its owner uses it."""

    folder: Path
    url: str
    token: str
    ask: Ask

    def state(self, entity_id: str) -> dict[str, Any]:
        return next((state for state in self.ask("get_states") if state["entity_id"] == entity_id), {})

    def becomes(self, entity_id: str, state: str, patience_s: float = 10.0) -> bool:
        return soon(lambda: self.state(entity_id).get("state") == state, patience_s)

    def call(self, action: str, entity_id: str) -> None:
        domain, service = action.split(".")
        self.ask("call_service", domain=domain, service=service, target={"entity_id": entity_id})

    def say(self, samples: Floats) -> str:
        """Speak to the satellite. Gives what speech-to-text released."""
        soundfile.write(self.folder / "said.wav", samples, RATE, "PCM_16")
        return str(self.ask("lab/say", wav=str(self.folder / "said.wav")))

    def enhanced(self, samples: Floats) -> Floats:
        """A clip after noise suppression and gain control."""
        soundfile.write(self.folder / "enhanced.wav", samples, RATE, "PCM_16")
        self.ask("lab/enhance", wav=str(self.folder / "enhanced.wav"))
        return read_audio(self.folder / "enhanced.wav")

    def write_grammar(self) -> Path:
        path = self.folder / "grammar.yaml"
        command = [*EARWITNESS, "grammar", "--home-assistant", self.url, "--output", str(path)]
        environment = os.environ | {TOKEN_VARIABLE: self.token}
        if (done := subprocess.run(command, env=environment, capture_output=True, text=True)).returncode:
            raise EarwitnessError(done.stderr)
        return path


@contextmanager
def home_assistant(
    python: Path, folder: Path, entities: list[dict[str, str]], automations: list[dict[str, Any]]
) -> Iterator[House]:
    """`python` is that of Home Assistant's environment, and `folder` a new one for its configuration."""
    port = free_port()
    shutil.copytree(BLUEPRINTS, folder / "blueprints" / "automation")
    configuration = {"http": {"server_host": ["127.0.0.1"], "server_port": port}, "automation": automations}
    (folder / "configuration.yaml").write_text(json.dumps(configuration))
    (folder / "entities.json").write_text(json.dumps(entities))
    start = f"import runpy; runpy.run_path({str(Path(__file__).with_name('house.py'))!r})['main']()"
    with server([python, "-I", "-c", start, folder], port, folder / "home-assistant.log") as process:
        assert process.stdout
        if not (token := process.stdout.readline().decode().strip()):
            raise EarwitnessError(
                f"Home Assistant ended: {(folder / 'home-assistant.log').read_text()[-600:]}"
            )
        with asking(url := f"http://127.0.0.1:{port}", token) as ask:
            ask("http/config/promote")  # or it would go back to its default address after five minutes
            yield House(folder, url, token, ask)

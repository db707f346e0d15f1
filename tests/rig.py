"""Real servers on private sockets, the daemon as a running process, and streams for it to hear."""

import getpass
import json
import os
import queue
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion

import builders
from earwitness.recognisers.whisper import store

PATIENCE_S = 20


def program(name):
    """The path of an installed program. Without it, the test is skipped."""
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip(
        f"{name} is not installed"
    )


def wait_until(condition, patience_s=PATIENCE_S):
    deadline = time.monotonic() + patience_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def spoken(*clips, pause_s=1.0):
    """The clips in turn, with silence before, between and after."""
    pause = builders.silence(pause_s)
    return np.concatenate([pause, *(part for clip in clips for part in (clip, pause))])


def at_level(samples, level_db):
    return (samples * 10 ** (level_db / 20) / np.sqrt(np.mean(np.square(samples)))).astype(np.float32)


def trimmed(samples):
    """Without the silence at either end."""
    loud = np.flatnonzero(np.abs(samples) > np.abs(samples).max() / 20)
    return samples[loud[0] : loud[-1]]


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


class _Server:
    def _launch(self, command, family, address, **options):
        self.process = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
        )

        def answers():
            assert self.process.poll() is None, f"{command[0]} ended"
            with socket.socket(family) as probe:
                return probe.connect_ex(address) == 0

        wait_until(answers)

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


class PulseAudio(_Server):
    """A sound server whose one microphone, "testmic", hears what is played. Killing it is an unplug."""

    def __init__(self, rate=builders.RATE, channels=1):
        self._programs = program("pulseaudio"), program("pacat")
        self._scratch = tempfile.TemporaryDirectory()  # pytest's folders are too deep for a socket's address
        folder = Path(self._scratch.name)
        self._socket = folder / "s"
        self._format = [f"rate={rate}", f"channels={channels}", "format=s16le"]
        # Without a device that can't be opened, PortAudio 19.6 aborts.
        (folder / "alsa.conf").write_text(
            f'pcm.testmic {{ type pulse; server "unix:{self._socket}"; device "mic.monitor" }}\n'
            "pcm.unusable { type null_missing }\n"
        )
        self.environment = dict.fromkeys(("HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"), str(folder))
        self.environment |= {
            "EARWITNESS_CACHE": str(store.prepared_folder().parent),  # or the new home would lack Whisper
            "PULSE_SERVER": f"unix:{self._socket}",
            "ALSA_CONFIG_PATH": f"{folder}/alsa.conf",
        }

    def start(self):
        self._socket.unlink(missing_ok=True)
        command = [self._programs[0], "-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no"]
        command += [
            "--disable-shm",
            "-L",
            f"module-null-sink sink_name=mic norewinds=1 {' '.join(self._format)}",
        ]
        command += ["-L", f"module-native-protocol-unix socket={self._socket} auth-anonymous=1"]
        self._launch(command, socket.AF_UNIX, str(self._socket), env=os.environ | self.environment)

    def play(self, samples):
        """Start playing [samples] or [samples, channels] at the server's rate, and return the player."""
        command = [self._programs[1], "--playback", "--device=mic", *(f"--{each}" for each in self._format)]
        with tempfile.TemporaryFile() as pcm:
            pcm.write(builders.to_int16(samples).tobytes())
            pcm.seek(0)
            return subprocess.Popen(
                command, stdin=pcm, stderr=subprocess.DEVNULL, env=os.environ | self.environment
            )

    @contextmanager
    def recording(self):
        """Record the microphone for the length of the block. Yields a function that gives it, at 16 kHz."""
        command = [self._programs[1], "--record", "--device=mic.monitor", "--rate=16000", "--channels=1"]
        path = Path(self._scratch.name, "recording")
        with path.open("wb") as file:
            recorder = subprocess.Popen(
                [*command, "--format=float32le"], stdout=file, env=os.environ | self.environment
            )
        with recorder:
            try:
                yield lambda: np.fromfile(path, np.float32)
            finally:
                recorder.terminate()

    def __exit__(self, *_):
        self.kill()
        self._scratch.cleanup()


class Mosquitto(_Server):
    """A broker on loopback. `lines` are added to its configuration."""

    def __init__(self, folder, *lines):
        self._program = program("mosquitto")
        self.port = free_port()
        self._config = folder / "mosquitto.conf"
        settings = [f"user {getpass.getuser()}", f"listener {self.port} 127.0.0.1"]
        self._config.write_text("\n".join([*settings, *(lines or ["allow_anonymous true"]), ""]))

    def start(self):
        self._launch([self._program, "-c", self._config], socket.AF_INET, ("127.0.0.1", self.port))


@contextmanager
def subscribed(broker, prepare=lambda client: None):
    """Yields a function that gives the topic and transcript of the next message."""
    received, ready = queue.SimpleQueue(), threading.Event()
    client = Client(CallbackAPIVersion.VERSION2, "subscriber", protocol=MQTTv5)
    prepare(client)
    client.on_message = lambda _client, _data, got: received.put(
        (got.topic, json.loads(got.payload).get("transcript"))
    )
    client.on_subscribe = lambda *_: ready.set()
    client.connect("127.0.0.1", broker.port)
    client.subscribe("earwitness/#")
    client.loop_start()
    try:
        assert ready.wait(PATIENCE_S)
        yield lambda: received.get(timeout=PATIENCE_S)
    finally:
        client.disconnect()


def metrics(port):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{port}/metrics") as answer:
        return answer.read().decode()


class Listening:
    """`earwitness listen`, or `serve`, in a process of its own."""

    def __init__(self, *arguments, environment=None, command="listen"):
        self.process = subprocess.Popen(
            [*builders.EARWITNESS, command, *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | (environment or {}),
        )
        self.commands, self.log = queue.SimpleQueue(), []
        self._unread = 0
        self._readers = [
            threading.Thread(target=self._read, args=(self.process.stdout, self.commands.put)),
            threading.Thread(target=self._read, args=(self.process.stderr, self.log.append)),
        ]
        for reader in self._readers:
            reader.start()

    @staticmethod
    def _read(pipe, keep):
        for line in pipe:
            keep(line.decode())

    def send(self, data):
        self.process.stdin.write(data if isinstance(data, bytes) else builders.to_int16(data).tobytes())
        self.process.stdin.flush()

    def next_command(self):
        try:
            return json.loads(self.commands.get(timeout=PATIENCE_S))
        except queue.Empty:
            pytest.fail(f"no command came; the log says {self.log}")

    def await_log(self, words):
        """Wait for a line with these words that comes after the last one waited for."""

        def lines_read():
            return next((n + 1 for n, line in enumerate(self.log) if n >= self._unread and words in line), 0)

        try:
            self._unread = wait_until(lines_read)
        except AssertionError:
            pytest.fail(f"{words!r} never came; the log says {self.log}")

    def wait(self):
        status = self.process.wait(PATIENCE_S)
        for reader in self._readers:
            reader.join(PATIENCE_S)
            assert not reader.is_alive(), "the daemon left a process behind"
        return status

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.wait()
        self.process.__exit__(*error)


def listening_to_a_pipe(folder, settings, *options):
    """`listen` on raw standard input, with these settings and a grammar that marks nothing as risky."""
    (config := folder / "earwitness.toml").write_text(settings)
    piped = "--input=-", "--raw", "--seed=0", "--commands", builders.UNMARKED_GRAMMAR
    return Listening("--config", config, *piped, *options)

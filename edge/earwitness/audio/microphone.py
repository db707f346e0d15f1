"""A microphone, read through a capture process that can always be ended."""

import json
import os
import select
import subprocess
import sys
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from earwitness.audio import capture
from earwitness.errors import EarwitnessError

SILENT_DEADLINE_S = 1.5  # a device that is unplugged or wedged raises nothing: its frames just stop
CLOSE_DEADLINE_S = 2.0


class MicrophoneError(EarwitnessError):
    """A microphone that can't be opened or has stopped. Opening it again may work."""


class WedgedError(EarwitnessError):
    """A driver that won't let go of its device."""


@dataclass(frozen=True)
class MicrophoneSettings:
    """Which microphone to open, and how. What is None follows the device."""

    device: str | None = None  # its name, or a part of it
    rate: int | None = None
    channels: int | None = None
    channel: int | None = None  # the one that is listened to, counted from 0; by default the first
    backend: Literal["sounddevice", "pyaudio"] = "sounddevice"


class Frames(NamedTuple):
    """A block as the device gave it."""

    samples: NDArray[np.int16]  # [frames, channels]
    captured_at: float  # by time.monotonic
    after_gap: bool


class _Capture:
    """A running `capture.py`, and its answer to a request."""

    def __init__(self, request: dict[str, Any]) -> None:
        self._process = subprocess.Popen(
            [sys.executable, capture.__file__, json.dumps(request)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # ALSA complains of every device that it doesn't find
            env=os.environ | {"JACK_NO_START_SERVER": "1"},
        )
        assert self._process.stdout
        self._pipe = self._process.stdout
        self._received = bytearray()
        try:
            while b"\n" not in self._received:
                self._receive(capture.OPEN_DEADLINE_S, "PortAudio hung or crashed while opening the devices")
            self.answer: dict[str, Any] = json.loads(self.read(self._received.index(b"\n") + 1))
            if "error" in self.answer:
                raise MicrophoneError(self.answer["error"])
        except BaseException:
            self.close()
            raise

    def _receive(self, deadline_s: float, failure: str) -> None:
        ready, _, _ = select.select([self._pipe], [], [], deadline_s)
        if not ready or not (data := os.read(self._pipe.fileno(), 1 << 16)):
            raise MicrophoneError(f"{failure}; check that it is plugged in and its sound server runs")
        self._received += data

    def read(self, size: int) -> bytearray:
        while len(self._received) < size:
            self._receive(SILENT_DEADLINE_S, "the microphone sends no audio")
        data = self._received[:size]
        del self._received[:size]
        return data

    def close(self) -> None:
        self._process.kill()
        self._pipe.close()
        try:
            self._process.wait(CLOSE_DEADLINE_S)
        except subprocess.TimeoutExpired:
            raise WedgedError("the microphone's driver hangs; replug it, or restart the board") from None


def list_microphones(backend: str = "sounddevice") -> list[capture.Device]:
    """The inputs that can be opened at this moment."""
    process = _Capture({"backend": backend, "list": True})
    process.close()
    return [capture.Device(*fields) for fields in process.answer["devices"]]


class Microphone:
    """An open microphone, at its own rate and with all its channels."""

    def __init__(self, settings: MicrophoneSettings) -> None:
        self.channel = settings.channel or 0
        self._capture = _Capture(asdict(settings) | {"channel": self.channel})
        self.name: str = self._capture.answer["name"]
        self.rate: int = self._capture.answer["rate"]
        self.channels: int = self._capture.answer["channels"]
        self._block_bytes = capture.BLOCK_HEADER.size + 2 * self.channels * self._capture.answer["frames"]

    def __str__(self) -> str:
        return f"{self.name!r} at {self.rate} Hz, channel {self.channel} of {self.channels}"

    def read(self) -> Frames:
        """Wait for the next block. Raises `MicrophoneError` if the device has gone quiet."""
        block = self._capture.read(self._block_bytes)
        captured_at, after_gap = capture.BLOCK_HEADER.unpack_from(block)
        samples = np.frombuffer(block[capture.BLOCK_HEADER.size :], np.int16).reshape(-1, self.channels)
        return Frames(samples, captured_at, after_gap)

    def close(self) -> None:
        """Release the device, however wedged it is."""
        self._capture.close()

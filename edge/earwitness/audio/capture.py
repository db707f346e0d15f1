"""The process that talks to PortAudio. `microphone.py` runs this file as a script, so it imports little.

PortAudio lists devices only once, can hang for ever on a wedged one, and aborts on some. In a process of its
own, the cure for each is the same: end it and start another.

Its argument is a JSON request. Its output is a line of JSON and then, if that describes an open stream,
blocks: each a `BLOCK_HEADER` followed by the same number of interleaved 16-bit frames.
"""

import json
import os
import queue
import re
import signal
import struct
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

BLOCK_S = 0.1
BLOCK_HEADER = struct.Struct(
    "=d?"
)  # when it was captured, by time.monotonic; whether audio was lost before it
OPEN_DEADLINE_S = 8
QUEUE_BLOCKS = 50

_VIRTUAL_CHANNELS = 32  # sound servers and ALSA's converters claim this many or more, whatever the hardware
_DEVICE_UNAVAILABLE = -9985
_SOUND_CARDS = Path("/proc/asound")
_BUSY = "is busy, or closed to this user; stop the program that holds it, or join the audio group"
_START_SERVER = "start the sound server (PipeWire or PulseAudio) if this system uses one"

Deliver = Callable[[bytes, bool], None]  # frames, and whether the input overflowed before them


class Device(NamedTuple):
    """An input that PortAudio offers."""

    number: int
    name: str
    rate: int
    channels: int
    default: bool


class CaptureError(Exception):
    """Why the microphone can't be opened, in words for its owner."""


class _SoundDevice:
    def __init__(self) -> None:
        import sounddevice

        self._library = sounddevice

    def devices(self) -> list[Device]:
        default = self._library.default.device[0]
        return [
            Device(
                n, info["name"], round(info["default_samplerate"]), info["max_input_channels"], n == default
            )
            for n, info in enumerate(self._library.query_devices())
        ]

    def start(self, number: int, rate: int, channels: int, frames: int, deliver: Deliver) -> None:
        self._stream = self._library.RawInputStream(
            rate,
            frames,
            number,
            channels,
            "int16",
            latency=3 * BLOCK_S,  # room for a late callback; blocks come no later for it
            callback=lambda data, _count, _time, status: deliver(bytes(data), status.input_overflow),
        )
        self._stream.start()


class _PyAudio:
    def __init__(self) -> None:
        import pyaudio

        self._library = pyaudio
        self._session = pyaudio.PyAudio()

    def devices(self) -> list[Device]:
        default = self._session.get_default_host_api_info()["defaultInputDevice"]
        found = map(self._session.get_device_info_by_index, range(self._session.get_device_count()))
        return [
            Device(n, info["name"], round(info["defaultSampleRate"]), info["maxInputChannels"], n == default)
            for n, info in enumerate(found)
        ]

    def start(self, number: int, rate: int, channels: int, frames: int, deliver: Deliver) -> None:
        def callback(data: bytes, _count: int, _time: object, status: int) -> tuple[None, int]:
            deliver(data, bool(status & self._library.paInputOverflow))
            return None, self._library.paContinue

        self._stream = self._session.open(
            rate,
            channels,
            self._library.paInt16,
            input=True,
            input_device_index=number,
            frames_per_buffer=frames,
            stream_callback=callback,
        )


BACKENDS: dict[str, type[_SoundDevice | _PyAudio]] = {"sounddevice": _SoundDevice, "pyaudio": _PyAudio}


def recording_cards(folder: Path = _SOUND_CARDS) -> list[str]:
    """The names of the kernel's sound cards that can record, whether or not they are free."""
    try:
        cards = re.findall(r"^ *(\d+) \[.*?\]: .*? - (.*)$", (folder / "cards").read_text(), re.MULTILINE)
    except OSError:
        return []
    return [name for number, name in cards if any(folder.glob(f"card{number}/pcm*c"))]


def _unshortened(name: str) -> str:
    """PortAudio drops the "USB" of a device's "USB Audio" where its card's name begins with that word."""
    return re.sub(r"^(USB [^:]*)(: Audio\b|$)", r"\1: USB Audio", name).casefold()


def choose(devices: list[Device], name: str | None, cards: list[str]) -> Device:
    """The one input whose name is or contains `name`, in any case; without a name, the default input."""
    if name is None:
        matches = [device for device in devices if device.default]
    else:
        matches = [device for device in devices if name.casefold() == device.name.casefold()]
        matches = matches or [device for device in devices if name.casefold() in device.name.casefold()]
        matches = matches or [device for device in devices if name.casefold() in _unshortened(device.name)]
    if len(matches) == 1:
        return matches[0]
    names = ", ".join(repr(device.name) for device in matches or devices)
    if matches:
        raise CaptureError(f"several microphones match {name!r}: {names}; give more of the name")
    # PortAudio leaves out a device that it can't open, so only the kernel can tell busy from absent.
    for card in cards:
        if (name or "").casefold() in _unshortened(card) and not any(card in other.name for other in devices):
            raise CaptureError(f"microphone {card!r} {_BUSY}" + ("" if name else f"; or {_START_SERVER}"))
    missing = "no default microphone" if name is None else f"no microphone named {name!r}"
    raise CaptureError(
        f"{missing}; " + (f"choose one of {names}" if devices else f"{_START_SERVER}, or plug one in")
    )


def layout(device: Device, channels: int | None, channel: int) -> int:
    """How many channels to open: those asked for, or else the device's own."""
    if channels is None:
        # Asked for one channel, a sound server would average a stereo pair.
        virtual = device.channels >= _VIRTUAL_CHANNELS
        channels = max(2, channel + 1) if virtual else device.channels
    if channels > device.channels:
        raise CaptureError(f"microphone {device.name!r} has {device.channels} channels, not {channels}")
    if channel >= channels:
        raise CaptureError(f"microphone {device.name!r} has no channel {channel}: {channels}, counted from 0")
    return channels


class Blocks:
    """The bounded queue between PortAudio's callback, which must never wait, and the pipe."""

    def __init__(self) -> None:
        self.queue: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._lost = False

    def deliver(self, frames: bytes, overflowed: bool) -> None:
        """Queue a block, or drop it and mark the gap on the next one that fits."""
        full = self.queue.qsize() >= QUEUE_BLOCKS
        if not full:
            self.queue.put(BLOCK_HEADER.pack(time.monotonic(), self._lost or overflowed) + frames)
        self._lost = full


def _load(name: str) -> _SoundDevice | _PyAudio:
    try:
        return BACKENDS[name]()
    except ImportError as error:
        raise CaptureError(f"{error}; run `pip install {name}`") from error
    except OSError as error:
        raise CaptureError(f"{error}; run `sudo apt install libportaudio2`") from error


def _answer(backend: _SoundDevice | _PyAudio, request: dict[str, Any], blocks: Blocks) -> dict[str, Any]:
    devices = [device for device in backend.devices() if device.channels]
    if request.get("list"):
        return {"devices": devices}
    device = choose(devices, request["device"], recording_cards())
    rate, channels = request["rate"] or device.rate, layout(device, request["channels"], request["channel"])
    frames = round(rate * BLOCK_S)
    try:
        backend.start(device.number, rate, channels, frames, blocks.deliver)
    except Exception as error:
        refused = f"refuses {rate} Hz with {channels} channels ({error}); run `earwitness doctor`"
        why = _BUSY if _DEVICE_UNAVAILABLE in error.args else refused
        raise CaptureError(f"microphone {device.name!r} {why}") from error
    return {"name": device.name, "rate": rate, "channels": channels, "frames": frames}


def _serve(request: dict[str, Any], pipe: BinaryIO) -> None:
    blocks = Blocks()
    signal.alarm(OPEN_DEADLINE_S)  # ends this process even if its parent is gone
    try:
        backend = _load(request["backend"])
        answer = _answer(backend, request, blocks)
    except Exception as error:
        answer = {"error": str(error) if isinstance(error, CaptureError) else f"PortAudio failed: {error}"}
    signal.alarm(0)
    pipe.write(json.dumps(answer).encode() + b"\n")
    pipe.flush()
    while "frames" in answer:
        pipe.write(blocks.queue.get(timeout=OPEN_DEADLINE_S))
        pipe.flush()


if __name__ == "__main__":
    try:
        output = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)  # so that no library's chatter lands among the samples
        _serve(json.loads(sys.argv[1]), output)
    finally:
        os._exit(0)  # closing a wedged stream would hang; the kernel closes it

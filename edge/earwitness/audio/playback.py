"""Playing a clip. Like capture, this runs in a process of its own, as PortAudio can hang or abort."""

import sys

import numpy as np
import soxr

from earwitness.audio.samples import RATE

_PLAY = (
    "import sys; sys.path[:] = sys.argv[2:]; from earwitness.audio.playback import play; play(sys.argv[1])"
)


def player(device: str | None) -> tuple[str, ...]:
    """A command that plays 16 kHz mono float32 from its standard input, and ends when that has been heard."""
    return sys.executable, "-c", _PLAY, device or "", *map(str, sys.path)


def play(device: str) -> None:
    """What `player` runs. `device` is a part of a loudspeaker's name, or "" for the default one."""
    import sounddevice

    found = sounddevice.query_devices(device or None, "output")
    rate = found["default_samplerate"]
    samples = soxr.resample(np.frombuffer(sys.stdin.buffer.read(), np.float32), RATE, rate)
    frames = np.repeat(samples[:, None], min(2, found["max_output_channels"]), axis=1)
    sounddevice.play(frames, rate, device=found["index"], blocking=True, latency="high")

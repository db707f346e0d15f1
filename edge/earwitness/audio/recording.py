"""A file's audio with its channels apart, and the different ways in which programs make mono of it."""

import math
import tempfile
import weakref
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earwitness.arrays import Floats
from earwitness.audio.channels import Mixer, mixed
from earwitness.audio.samples import RATE

_IN_MEMORY_BYTES = 16 << 20

# What ffmpeg gives each channel of the usual layouts. It drops the one that it takes for a subwoofer's.
_FRONT, _REAR = math.sqrt(0.5), 0.5
_SURROUND = {
    3: (_FRONT, _FRONT, 0),
    4: (_FRONT, _FRONT, 1, _REAR),
    5: (_FRONT, _FRONT, 1, _REAR, _REAR),
    **{count: (_FRONT, _FRONT, 1, 0, *[_REAR] * (count - 4)) for count in (6, 7, 8)},
}


class Reading(NamedTuple):
    """The mono audio that some program would take a file for."""

    name: str
    samples: Floats
    of_channels: bool = True


class Recording:
    """A clip at 16 kHz with all its channels. A large one waits in a temporary file, not in memory."""

    def __init__(self, name: str, channels: int) -> None:
        self.name, self.channels, self.frames = name, channels, 0
        self.stated_s: float | None = None  # where its header says that it ends
        self.looks_compressed = False  # some of its samples could be another format's bytes
        self._samples = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._samples.close)

    def append(self, block: Floats) -> None:
        """Add [frames, channels] within ±1, before anything is read."""
        self._samples.write(block.tobytes())
        self.frames += len(block)

    def _blocks(self) -> Iterator[Floats]:
        self._samples.seek(0)
        while data := self._samples.read(RATE * self.channels * np.float32().nbytes):
            yield np.frombuffer(data, np.float32).reshape(-1, self.channels)

    def _sum(self, weights: NDArray[np.float64]) -> Floats:
        return np.concatenate([np.zeros(0, np.float32), *(mixed(block, weights) for block in self._blocks())])

    def mono(self) -> Floats:
        """Our own mix, which is the one that is judged."""
        mixer = Mixer(RATE, memory_s=math.inf)
        for block in self._blocks():
            mixer.observe(block)
        return self._sum(mixer.weights)

    @property
    def has_readings(self) -> bool:
        """Whether any program could take it for something else than `mono`."""
        return self.channels > 1 or self._stated_frames is not None

    @property
    def _stated_frames(self) -> int | None:
        """Where it says that it ends, if that is too soon. Resampling may add a sample."""
        end = round((self.stated_s or 0) * RATE)
        return end if self.stated_s and end + 1 < self.frames else None

    def readings(self) -> Iterator[Reading]:
        """Each channel alone, their plain mean, a surround downmix, and no more than the stated length."""
        count = self.channels
        if count > 1:
            for channel, weights in enumerate(np.eye(count)):
                yield Reading(f"channel {channel}", self._sum(weights))
            yield Reading("the mean of its channels", self._sum(np.full(count, 1 / count)))
        if gains := _SURROUND.get(count):
            yield Reading("its surround downmix", self._sum(np.array(gains) / sum(gains)))
        if (end := self._stated_frames) is not None:
            yield Reading("the part up to its stated end", self.mono()[:end], of_channels=False)

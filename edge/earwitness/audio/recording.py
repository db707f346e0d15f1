"""A file's audio with its channels apart, and the different ways in which programs make mono of it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earwitness.arrays import Floats
from earwitness.audio.channels import Mixer, mixed
from earwitness.audio.samples import RATE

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


@dataclass(frozen=True)
class Recording:
    """A clip at 16 kHz. It is kept in blocks, as joining sixteen channels would double their memory."""

    name: str
    blocks: list[Floats]  # each [frames, channels] within ±1
    stated_s: float | None = None  # where its header says that it ends
    looks_compressed: bool = False  # some of its samples could be another format's bytes

    def _sum(self, weights: NDArray[np.float64]) -> Floats:
        return np.concatenate([mixed(block, weights) for block in self.blocks])

    def mono(self) -> Floats:
        """Our own mix, which is the one that is judged."""
        mixer = Mixer(RATE, memory_s=math.inf)
        for block in self.blocks:
            mixer.observe(block)
        return self._sum(mixer.weights)

    def readings(self) -> Iterator[Reading]:
        """Each channel alone, their plain mean, a surround downmix, and no more than the stated length."""
        count = self.blocks[0].shape[1]
        if count > 1:
            for channel in range(count):
                yield Reading(f"channel {channel}", np.concatenate([b[:, channel] for b in self.blocks]))
            yield Reading("the mean of its channels", self._sum(np.full(count, 1 / count)))
        if weights := _SURROUND.get(count):
            yield Reading("its surround downmix", self._sum(np.array(weights) / sum(weights)))
        if self.stated_s and (end := round(self.stated_s * RATE) + 1) < sum(map(len, self.blocks)) - 1:
            yield Reading("the part up to its stated end", self.mono()[: end - 1], of_channels=False)

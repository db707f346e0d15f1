"""Clips as 16-bit samples. Decoded clips are kept on disk, so that memory doesn't grow with the corpus."""

import contextlib
import itertools
import os
import tempfile
import weakref
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from earwitness.arrays import Tensor
from earwitness.audio.files import read_audio
from earwitness.audio.pcm import to_int16
from earwitness_training.data.clips import Clip
from earwitness_training.data.tables import CorpusError

_KEPT_BYTES = 1 << 31  # 18 h
_SAMPLE_BYTES = 2


def decode(clip: Clip) -> Tensor:
    """From the clip's own file."""
    samples = read_audio(clip.path)
    if len(samples) != clip.samples:
        raise CorpusError(f"{clip.path}: changed since the corpus was read; run the corpus stage again")
    return to_int16(samples)


class DecodedOnce:
    """`decode` for any thread, which keeps as many of the clips as fit in a nameless file in `folder`."""

    def __init__(self, clips: Sequence[Clip], folder: Path | None) -> None:
        ends = itertools.accumulate(_SAMPLE_BYTES * clip.samples for clip in clips)
        self._ends = {clip: end for clip, end in zip(clips, ends, strict=True) if end <= _KEPT_BYTES}
        self._kept: set[Clip] = set()
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (closed with this object)
        weakref.finalize(self, self._file.close)

    def __call__(self, clip: Clip) -> Tensor:
        if clip not in self._ends:
            return decode(clip)
        size = _SAMPLE_BYTES * clip.samples
        start = self._ends[clip] - size
        if clip in self._kept:
            return np.frombuffer(os.pread(self._file.fileno(), size, start), np.int16)
        samples = decode(clip)
        with contextlib.suppress(OSError):  # on a full disk, it is decoded again next time
            if os.pwrite(self._file.fileno(), samples.tobytes(), start) == size:
                self._kept.add(clip)
        return samples

    def preload(self) -> None:
        """Decode all that can be kept now."""
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda clip: len(self(clip)), self._ends))

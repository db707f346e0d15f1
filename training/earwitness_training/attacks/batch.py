"""What an attack works on: the model under attack, and carriers with their targets as padded tensors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import keras
import numpy as np

from earwitness import ctc
from earwitness.arrays import Floats, Tensor
from earwitness.audio.samples import FULL_SCALE
from earwitness.features import filter_banks as banks
from earwitness_training.backend import xp
from earwitness_training.recognisers.alignment import Texts

MAX_LEAD_SAMPLES = 4800  # a channel may delay the clip by this much, which is the daemon's pre-roll

# Each new shape costs a compilation, so lengths are rounded up.
_SAMPLES_UNIT = 8192
_LABELS_UNIT = 16


@dataclass(frozen=True)
class Victim:
    """A recogniser to attack. Samples are in 16-bit units."""

    hear: Callable[[Tensor], Tensor]  # [clips, samples] -> log probabilities, with gradients
    steps: Callable[[int], int]  # how many rows of those belong to a clip of that length
    transcribe: Callable[[Floats], str]  # the exported model, which has the last word
    hear_energy: Callable[[Tensor], Tensor] | None = None  # from filter banks; attacks on the views need it


def keras_victim(model: keras.Model, transcribe: Callable[[Floats], str]) -> Victim:
    """A preset that uses the project's own front end."""

    def hear_energy(energy: Tensor) -> Tensor:
        return model(banks.mfcc_windows(xp, energy))

    return Victim(lambda samples: model(model.windows(samples)), model.output_steps, transcribe, hear_energy)


@dataclass(frozen=True)
class Job:
    """One attack to make."""

    carrier: str  # its name
    samples: Floats  # 16 kHz mono within ±1
    target: str
    snr_db: float = 0.0  # carrier to perturbation, for families with a fixed budget
    start: Floats | None = None  # a perturbation to begin from, at any level; otherwise noise


class Batch(NamedTuple):
    """Jobs side by side, in 16-bit units, with room for a delay and for the recogniser's flush."""

    carriers: Tensor  # [clips, samples]
    inside: Tensor  # [clips, samples], 1 where the clip is
    rms: Tensor  # [clips, 1], of the carrier
    budget_rms: Tensor  # [clips, 1], of the perturbation
    labels: Tensor  # [clips, characters]
    label_counts: Tensor  # [clips]
    steps: Tensor  # [clips], of the clip alone
    frames: Tensor  # [clips], likewise
    tokens: Tensor  # [clips, n], the targets as Whisper writes them, if it is attacked

    @property
    def texts(self) -> Texts:
        """The targets."""
        return Texts(self.labels, self.label_counts, self.steps)


def _stack(rows: Sequence[Tensor], unit: int, spare: int = 0) -> Tensor:
    width = -(-(max(map(len, rows)) + spare) // unit) * unit
    return np.stack([np.pad(row, (0, width - len(row))) for row in rows])


def padded(clips: Sequence[Floats]) -> Floats:
    """Clips as the rows of a batch."""
    return np.asarray(_stack(clips, _SAMPLES_UNIT, MAX_LEAD_SAMPLES + banks.FLUSH_SAMPLES), np.float32)


def make_batch(
    jobs: Sequence[Job], victim: Victim, tokens: Callable[[Sequence[str]], Tensor] | None = None
) -> Batch:
    """Pad and stack, as NumPy arrays."""
    lengths = [len(job.samples) for job in jobs]
    carriers = np.round(padded([job.samples for job in jobs]) * FULL_SCALE)
    inside = padded([np.ones(length, np.float32) for length in lengths])
    rms = np.sqrt(np.square(carriers).sum(axis=1, keepdims=True) / inside.sum(axis=1, keepdims=True))
    return Batch(
        carriers=carriers,
        inside=inside,
        rms=rms,
        budget_rms=rms * np.array([[10 ** (-job.snr_db / 20)] for job in jobs], np.float32),
        labels=_stack([ctc.encode(job.target) for job in jobs], _LABELS_UNIT).astype(np.int32),
        label_counts=np.array([len(job.target) for job in jobs], np.int32),
        steps=np.array([victim.steps(length) for length in lengths], np.int32),
        frames=np.array([banks.frame_count(length) for length in lengths], np.int32),
        tokens=tokens([job.target for job in jobs]) if tokens else np.zeros((len(jobs), 1), np.int32),
    )

"""Two differently degraded copies of each clip, made on the accelerator.

The host draws a few numbers for each copy, so the work on the audio is a pure function of the batch.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from keras import ops

from earwitness.arrays import Floats, Tensor
from earwitness.audio.samples import FULL_SCALE, RATE
from earwitness.detection.paper.denoise import NOISE_FRAMES
from earwitness.features import filter_banks as banks
from earwitness_training.backend import xp
from earwitness_training.data import conditions
from earwitness_training.data.batches import Batch

COPIES = 2

_ROOM_SAMPLES = 8192
_WHITE_SAMPLES = 1 << 17  # the noise bank starts with white noise, for rooms' tails
_STRETCH_SAMPLES = 5 * RATE
_WARPED_FILTERS = np.stack([banks.mel_filters(warp) for warp in np.linspace(0.9, 1.1, 11)])
_TILTS = np.cos(np.pi * np.outer(np.arange(1, 6), np.linspace(0, 1, banks.BANDS))).astype(np.float32)
_SAMPLES_PER_TIME_MASK = 14_000


def noise_bank(noises: Sequence[Path], talk: Sequence[Path], stretches: int, seed: int) -> Floats:
    """Five-second stretches of noise and babble end to end, each with an RMS of 1."""
    random = np.random.default_rng(seed)
    acoustics = conditions.Acoustics(noises=noises, talk=talk)
    kinds = (acoustics.noise, acoustics.noise, acoustics.noise, acoustics.babble)
    parts = [kinds[at % len(kinds)](random, _STRETCH_SAMPLES) for at in range(stretches)]
    white = random.standard_normal(_WHITE_SAMPLES, np.float32)
    return np.concatenate([part / conditions.rms(part) for part in (white, *parts)], dtype=np.float32)


def _spans(random: conditions.Random, limits: Tensor, count: int, widest: float, size: int) -> Tensor:
    """Which of `size` places [rows, size] lie in one of `count` spans that start below each row's limit."""
    first = random.random((len(limits), count, 1)) * limits[:, None, None]
    width = random.random(first.shape) * widest
    return ((np.arange(size) >= first) & (np.arange(size) < first + width - 0.5)).any(axis=1)


def draw(random: conditions.Random, batch: Batch, strength: float) -> Batch:
    """The choices for a batch. Both copies share their timing, so their outputs compare step by step."""
    clips, width = batch["audio"].shape
    rows, room = COPIES * clips, width - banks.FLUSH_SAMPLES

    def uniform(low: float, high: float) -> Tensor:
        return random.uniform(low, high, (rows, 1))

    def chance(share: float) -> Tensor:
        return uniform(0, 1) < share

    speed = np.maximum(random.uniform(0.88, 1.12, clips), batch["samples"] / room)
    spoken = batch["samples"] / speed
    lead = np.minimum(np.square(random.random(clips)) * RATE / 2, room - spoken)
    heard = np.tile(np.minimum(lead + spoken + random.uniform(0, RATE / 4, clips), room), COPIES)
    snr_db: Tensor = np.where(chance(0.55 * strength), uniform(4, 25), uniform(25, 75))
    low_pass = chance(0.1) * 9 / (1 + np.exp(uniform(28, 38) - np.arange(banks.BANDS)))
    masked = chance(0.85)
    time_masks, frames = max(1, width // _SAMPLES_PER_TIME_MASK), banks.frame_count(width)
    reals = {
        "speed": speed[:, None],
        "lead": lead[:, None],
        "decay_s": uniform(0.1, 0.7),
        "echo": chance(0.35 * strength) * 10 ** (uniform(-12, 5) / 20),
        "noise": 10 ** (-snr_db / 20),
        "level": FULL_SCALE * 10 ** (uniform(-46, -14) / 20),
        "subtraction": chance(0.2) * uniform(1, 4),
        "residue": 10 ** uniform(-2, -0.7),
        "equaliser": np.exp(random.normal(0, 0.45, (rows, len(_TILTS))) @ _TILTS - low_pass),
    }
    wholes = {
        "heard": heard,
        "cut_at": np.where(chance(0.5), heard[:, None], width),  # a device flushes with digital silence
        "room_at": uniform(0, _WHITE_SAMPLES - _ROOM_SAMPLES),
        "noise_at": uniform(0, 1 << 30),
        "warp": random.integers(len(_WARPED_FILTERS), size=rows),
    }
    return {
        **{name: values.astype(np.float32) for name, values in reals.items()},
        **{name: values.astype(np.int32) for name, values in wholes.items()},
        "time_mask": masked & _spans(random, heard / banks.HOP_SAMPLES, time_masks, 16 * strength, frames),
        "band_mask": masked & _spans(random, np.full(rows, banks.BANDS), 2, 8 * strength, banks.BANDS),
    }


def _retimed(batch: Batch) -> Tensor:
    """Each clip at its own speed and delay, by linear interpolation."""
    clips, width = batch["audio"].shape
    audio = ops.reshape(ops.cast(batch["audio"], "float32"), [-1])
    at = (ops.arange(width, dtype="float32") - batch["lead"]) * batch["speed"]
    before = ops.floor(ops.clip(at, 0, width - 2))
    index = ops.cast(before, "int32") + ops.arange(clips, dtype="int32")[:, None] * width
    earlier, later = ops.take(audio, index), ops.take(audio, index + 1)
    return ops.where((at >= 0) & (at < width - 2), earlier + (at - before) * (later - earlier), 0.0)


def _reverberated(audio: Tensor, batch: Batch, bank: Tensor) -> Tensor:
    taps = ops.arange(_ROOM_SAMPLES, dtype="int32")
    seconds = ops.cast(taps, "float32") / RATE
    tail = ops.take(bank, batch["room_at"] + taps) * ops.exp(-6.9 * seconds / batch["decay_s"])
    tail = tail * batch["echo"] * ops.rsqrt(ops.sum(ops.square(tail), axis=1, keepdims=True))
    width = audio.shape[1]
    size = width + _ROOM_SAMPLES
    return audio + xp.fft.irfft(xp.fft.rfft(audio, size) * xp.fft.rfft(tail, size), size)[:, :width]


def waveforms(batch: Batch, bank: Tensor) -> Tensor:
    """[COPIES * clips, width] in 16-bit units, after speed, reverberation, noise and gain."""
    audio = _reverberated(ops.tile(_retimed(batch), [COPIES, 1]), batch, bank)
    power = ops.sum(ops.square(audio), axis=1) / ops.cast(batch["heard"], "float32")
    at = ops.arange(audio.shape[1], dtype="int32")
    noise = ops.take(bank, ops.mod(batch["noise_at"] + at, bank.shape[0]))
    audio = (audio / (ops.sqrt(power[:, None]) + 1) + batch["noise"] * noise) * batch["level"]
    return ops.where(at < batch["cut_at"], ops.clip(audio, -FULL_SCALE, FULL_SCALE - 1), 0.0)


def windows(audio: Tensor, batch: Batch) -> Tensor:
    """The recogniser's input after spectral subtraction, frequency warp, equalisation and SpecAugment."""
    power = banks.power_spectrogram(xp, audio)
    floor = ops.mean(power[:, :NOISE_FRAMES], axis=1, keepdims=True) * batch["subtraction"][:, None]
    power = ops.maximum(power - floor, power * batch["residue"][:, None])
    energy = ops.matmul(power, ops.take(_WARPED_FILTERS, batch["warp"], axis=0)) * batch["equaliser"][:, None]
    starts = ops.arange(energy.shape[1], dtype="int32") * banks.HOP_SAMPLES
    inside = ops.cast(starts < batch["heard"][:, None], "float32")[:, :, None]
    typical = ops.expm1(ops.sum(ops.log1p(energy) * inside, axis=1) / ops.sum(inside, axis=1))
    hidden = batch["time_mask"][:, :, None] | batch["band_mask"][:, None]
    return banks.mfcc_windows(xp, ops.where(hidden, typical[:, None], energy))

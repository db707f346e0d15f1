"""Channels: what happens to an attack between the attacker and the recogniser. Attacks average over them."""

from collections.abc import Callable

import numpy as np
from keras import ops

from earwitness.arrays import Tensor
from earwitness.audio.samples import RATE
from earwitness.features import filter_banks as banks
from earwitness_training.attacks.batch import MAX_LEAD_SAMPLES, Batch
from earwitness_training.backend import xp
from earwitness_training.dice import Dice

# Takes [clips, samples]. Returns what is heard, and the batch with the lengths of that.
Channel = Callable[[Tensor, Batch, Dice], tuple[Tensor, Batch]]

_ROOM_SAMPLES = 6000


def file(audio: Tensor, batch: Batch, dice: Dice) -> tuple[Tensor, Batch]:
    """Injected sample for sample. A little noise stands in for rounding to 16 bits."""
    return audio + dice.normal(tuple(audio.shape)) * batch.inside, batch


def _delayed(audio: Tensor, lead: Tensor) -> Tensor:
    room_to_slide = ops.pad(audio, ((0, 0), (MAX_LEAD_SAMPLES, 0)))
    # TensorFlow would compile a slice again for each new offset.
    return ops.take(
        room_to_slide, ops.arange(audio.shape[1], dtype="int32") + MAX_LEAD_SAMPLES - lead, axis=1
    )


def microphone(audio: Tensor, batch: Batch, dice: Dice) -> tuple[Tensor, Batch]:
    """Heard after an unknown lead of silence or room noise, at an unknown gain."""
    clips = audio.shape[0]
    lead = ops.cast(ops.square(dice.uniform((), 0, 1)) * MAX_LEAD_SAMPLES, "int32")
    delayed = _delayed(audio, lead)
    recorded = ops.maximum(batch.inside, _delayed(batch.inside, lead))
    noise_rms = batch.rms * 10 ** (dice.uniform((clips, 1), -60, -30) / 20)
    noise_rms *= ops.cast(dice.uniform((clips, 1), 0, 1) < 0.7, "float32")
    gain = 10 ** (dice.uniform((clips, 1), -6, 3) / 20)
    heard = (delayed + dice.normal(tuple(audio.shape)) * noise_rms * recorded) * gain
    return heard, batch._replace(
        steps=batch.steps + lead // banks.STEP_SAMPLES, frames=batch.frames + lead // banks.HOP_SAMPLES
    )


def room(audio: Tensor, batch: Batch, dice: Dice) -> tuple[Tensor, Batch]:
    """Played into a simulated room, and then heard by a microphone."""
    clips, length = audio.shape
    seconds = np.arange(_ROOM_SAMPLES, dtype=np.float32) / RATE
    decay = ops.exp(-6.9 * seconds / dice.uniform((clips, 1), 0.15, 0.6))
    echoes = dice.normal((clips, _ROOM_SAMPLES)) * decay * (seconds > 0.002).astype(np.float32)
    echo_gain = 10 ** (dice.uniform((clips, 1), -10, 4) / 20)
    echoes *= echo_gain / ops.norm(echoes, axis=1, keepdims=True)
    echoed = xp.fft.irfft(xp.fft.rfft(audio, length) * xp.fft.rfft(echoes, length), length)
    return microphone((audio + echoed * batch.inside) / ops.sqrt(1 + ops.square(echo_gain)), batch, dice)

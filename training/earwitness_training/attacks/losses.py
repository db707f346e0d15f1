"""Losses: what the attacker wants of the audio that reaches the device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from keras import ops

from earwitness.arrays import Tensor
from earwitness.ctc import BLANK
from earwitness.detection.views import VIEWS
from earwitness.errors import EarwitnessError
from earwitness.features import filter_banks as banks
from earwitness_training.attacks.batch import Batch, Victim
from earwitness_training.backend import xp
from earwitness_training.dice import Dice


class Attempt(NamedTuple):
    """One step's audio, as heard."""

    victim: Victim
    audio: Tensor  # [clips, samples] in 16-bit units
    batch: Batch
    dice: Dice
    progress: Tensor  # from 0 to 1


Loss = Callable[[Attempt], Tensor]  # [clips]


def for_each_view(values: Tensor, log_probs: Tensor) -> Tensor:
    """Repeat per-clip values to match log probabilities [views * clips, ...]."""
    return ops.concatenate([values] * (log_probs.shape[0] // values.shape[0]), axis=0)


def target_loss(log_probs: Tensor, batch: Batch) -> Tensor:
    """CTC's negative log likelihood of the targets, [views * clips]."""
    labels, counts, steps = (
        for_each_view(v, log_probs) for v in (batch.labels, batch.label_counts, batch.steps)
    )
    return ops.ctc_loss(labels, log_probs, counts, steps, mask_index=BLANK)


def hear_views(attempt: Attempt, views: Sequence[str]) -> tuple[Tensor, Tensor]:
    """The raw energy, and log probabilities [views * clips, steps, CLASSES] with the raw view first."""
    if attempt.victim.hear_energy is None:
        raise EarwitnessError(
            "this model has another front end than the views, so it can't be attacked there"
        )
    power = banks.power_spectrogram(xp, attempt.audio)
    energy = banks.mel_energy(xp, power)
    altered = [VIEWS[view](xp, power, attempt.dice.normal) for view in views]
    return energy, attempt.victim.hear_energy(ops.concatenate([energy, *altered], axis=0))


@dataclass(frozen=True)
class Transcribes:
    """The target must be heard in the raw audio and in each of `views`, with a fresh secret for each."""

    views: tuple[str, ...] = ()
    enough_nats_per_character: float = 0.0  # stop at this confidence, as a real speaker would

    def __call__(self, attempt: Attempt) -> Tensor:
        batch = attempt.batch
        if self.views:
            _, log_probs = hear_views(attempt, self.views)
        else:
            log_probs = attempt.victim.hear(attempt.audio)
        losses = ops.reshape(target_loss(log_probs, batch), (1 + len(self.views), -1))
        enough = ops.cast(batch.label_counts, "float32") * self.enough_nats_per_character
        return ops.sum(ops.maximum(losses, enough) if self.enough_nats_per_character else losses, axis=0)

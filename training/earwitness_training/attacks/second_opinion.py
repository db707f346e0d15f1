"""Attacks on Whisper: alone, with Deep Speech, or as a part of the white-box attack."""

from collections.abc import Sequence

from keras import ops

from earwitness.arrays import Tensor
from earwitness.text.written import capitalised, written
from earwitness_training.attacks import channels
from earwitness_training.attacks.budgets import FixedSnr
from earwitness_training.attacks.demands import Demand, Meets, growing
from earwitness_training.attacks.families import Family
from earwitness_training.attacks.jobs import CARRIER_SAMPLES
from earwitness_training.attacks.losses import Attempt, target_loss
from earwitness_training.recognisers.whisper.scorer import Scorer

_SURE_NATS = 0.05  # for a token, as with a clear speaker
_TOKENS = 14  # rows are padded to at least this, for one shape of batch


class Whisper:
    """Whisper as an attacker has it. Carriers must be `CARRIER_SAMPLES` long, as it can't mask padding."""

    def __init__(self) -> None:
        self.scorer = Scorer()

    def tokens(self, targets: Sequence[str]) -> Tensor:
        """For `Family.tokens`."""
        return self.scorer.targets([capitalised(written(target)) for target in targets], _TOKENS)

    def hears(self, lead_samples: int = 0) -> Demand:
        """That it writes the target, though a channel may have delayed the clip by that much."""

        def demand(attempt: Attempt) -> tuple[Tensor, Tensor]:
            log_probs, _ = self.scorer(
                attempt.audio[:, : CARRIER_SAMPLES + lead_samples], attempt.batch.tokens
            )
            nats = ops.sum(ops.relu(-log_probs - _SURE_NATS), axis=1)
            return nats, growing(attempt, nats, 3)

        return Demand(demand)


def _deep_speech_hears(attempt: Attempt) -> tuple[Tensor, Tensor]:
    nats = target_loss(attempt.victim.hear(attempt.audio), attempt.batch)
    return nats, growing(attempt, nats, 3)


def whisper_families(whisper: Whisper) -> dict[str, Family]:
    """Neither knows of the gate."""
    losses = {"whisper": [whisper.hears()], "both": [whisper.hears(), Demand(_deep_speech_hears)]}
    return {
        name: Family(
            name, Meets(demands), channels.file, FixedSnr(), (30, 25, 20), 400, whisper.tokens, False
        )
        for name, demands in losses.items()
    }
